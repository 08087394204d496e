import { Refusal } from "../../contract/refusal.ts";
import { waitsForQuota } from "../../contract/run.ts";
import type { Outcome, Schedule } from "../../contract/schedule.ts";
import { CALL_LIMIT, fullReports } from "../../reports/report.ts";
import { noSignal, type Runs } from "../../runs/service.ts";
import { fire } from "../../schedules/fire.ts";
import { scheduleList, scheduleText } from "../../schedules/listing.ts";
import { addSchedule, removeSchedule } from "../../schedules/manage.ts";
import { readScheduleRequest } from "../../schedules/request.ts";
import { ScheduleStore } from "../../store/schedules.ts";
import { quoted } from "../../text/plain.ts";
import { detailsOf, type Reporting } from "../extension/delivery.ts";
import { workflowInBackground } from "../tool/workflow-calls.ts";

export const SCHEDULE_USAGE =
  'schedule ls | rm ID | add (--cron "EXPR" | --in DELAY) ([OPTIONS] TASK | --workflow NAME [INPUT])';

const OPTION = /^\s*--(?:no-([\w-]+)(?=\s|$)|([\w-]+)(?:=|\s+)(?:"([^"]*)"|'([^']*)'|(?!--)(\S+)))/;

/** The options at the front, and the rest as it was typed. */
function splitOptions(typed: string): [Record<string, unknown>, string] {
  const options = new Map<string, unknown>();
  let rest = typed;
  for (let found = OPTION.exec(rest); found; found = OPTION.exec(rest)) {
    const [whole, negated, name = "", double, single, bare] = found;
    if (options.has(negated ?? name)) throw new Refusal(`--${negated ?? name} is given twice. Keep one.`);
    options.set(negated ?? name, double ?? single ?? bare ?? false);
    rest = rest.slice(whole.length);
  }
  if (options.has("approve")) throw new Refusal("Pi asks for any approval that this needs. Leave --approve out.");
  const [stray] = /^--\S+/.exec(rest.trimStart()) ?? [];
  if (stray) throw new Refusal(`${quoted(stray)} needs a value. Put "--" before a task that starts with "--".`);
  return [Object.fromEntries(options), rest.replace(/^\s*(--\s+)?/, "")];
}

/** `/belay schedule`. Returns what to tell the user. */
export async function scheduleCommand(runs: Runs, verb: string, rest: string): Promise<string> {
  const schedules = new ScheduleStore(runs.store.agentDir);
  if (verb === "add") return scheduleText(await addSchedule(runs, readScheduleRequest(...splitOptions(rest))));
  if (verb === "rm" && rest) return `Removed schedule ${await removeSchedule(schedules, rest.trim())}.`;
  if ((verb && verb !== "ls") || rest) throw new Refusal(`Usage: /belay ${SCHEDULE_USAGE}`);
  const problems: string[] = [];
  return [scheduleList(schedules, (problem) => problems.push(problem)), ...problems].join("\n");
}

/** The result joins the conversation but starts no turn: the parent may have more rights than the creator had. */
async function runHere(reporting: Reporting, { what, ceiling, quotaWaitMs }: Schedule): Promise<Outcome> {
  const { runs, delivery } = reporting;
  if ("workflow" in what) {
    const { id, status } = await (await workflowInBackground(reporting, { ...what.workflow, ceiling, quotaWaitMs }))
      .ended;
    return { run: id, status };
  }
  const [run] = await runs.start([what.task], { signal: noSignal(), ceiling, quotaWaitMs });
  if (!run) throw new Error("Nothing was started.");
  const { record, settled } = run;
  await settled;
  if (waitsForQuota(record)) return { run: record.id, status: record.status };
  const reports = delivery.hand([record]);
  delivery.oweText(fullReports(reports, CALL_LIMIT), detailsOf(reports), false);
  return { run: record.id, status: record.status };
}

/** Fires a due schedule in this Pi. One that a shutdown keeps from starting stays due. */
export function fireHere(reporting: Reporting, id: string): Promise<Outcome | undefined> {
  const { runs } = reporting;
  return fire(new ScheduleStore(runs.store.agentDir), id, (schedule) =>
    runHere(reporting, schedule).catch((error: unknown) =>
      runs.session.isClosed && error instanceof Refusal ? undefined : Promise.reject(error),
    ),
  );
}
