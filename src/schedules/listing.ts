import type { Outcome, Schedule } from "../contract/schedule.ts";
import { rows } from "../reports/terminal.ts";
import type { ScheduleStore } from "../store/schedules.ts";
import { inert, oneLine } from "../text/plain.ts";

/** Local time, as 2026-03-01 09:00:00. */
const timeOf = (ms: number): string => new Date(ms).toLocaleString("sv-SE");

export const outcomeText = (outcome: Outcome): string =>
  "refusal" in outcome ? `refused: ${oneLine(outcome.refusal, 1000)}` : `${outcome.run} ${outcome.status}`;

export function scheduleText({ id, cwd, cron, what, dueAt, last }: Schedule, isFiring = false): string {
  const title = "task" in what ? (what.task.name ?? what.task.task) : `workflow ${what.workflow.name}`;
  const unended = isFiring ? "running" : 'interrupted; "belay ls" shows any run that it began';
  const details = rows([
    ["Folder", cwd],
    ["Runs", ("task" in what ? what.task : what.workflow).remote ? "on remote workers" : undefined],
    ["Cron", cron && `${cron.expression} (${cron.timezone})`],
    ["Next", dueAt === undefined ? "never" : timeOf(dueAt)],
    ["Last", last && `${timeOf(last.at)}, ${last.outcome ? outcomeText(last.outcome) : unended}`],
  ]);
  return inert([`Schedule ${id}: ${oneLine(title, 60)}`, ...details].join("\n"));
}

export function scheduleList(schedules: ScheduleStore, onProblem: (problem: string) => void): string {
  const texts = schedules.all(onProblem).map((schedule) => scheduleText(schedule, schedules.isClaimed(schedule.id)));
  return texts.join("\n\n") || "No schedules.";
}
