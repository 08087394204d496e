import { randomBytes } from "node:crypto";
import { Refusal } from "../contract/refusal.ts";
import type { Schedule, ScheduleRequest } from "../contract/schedule.ts";
import { checkDepth } from "../drivers/child.ts";
import { projectAround } from "../git/paths.ts";
import { noSignal, type Runs } from "../runs/service.ts";
import { rememberFolder } from "../store/folders.ts";
import { ScheduleStore } from "../store/schedules.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/plain.ts";
import { findWorkflow } from "../workflows/discovery.ts";
import { loadWorkflow } from "../workflows/load.ts";
import { isAgentOf, placesOf, readApproved } from "../workflows/start.ts";
import { nextOccurrence } from "./cron.ts";

async function timing(when: ScheduleRequest["when"]): Promise<Pick<Schedule, "cron" | "dueAt">> {
  if ("delayMs" in when) return { dueAt: Date.now() + when.delayMs };
  const cron = { expression: when.cron, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const dueAt = await nextOccurrence(cron);
  if (!dueAt) throw new Refusal(`--cron ${quoted(when.cron)} never comes round. Check its day and month.`);
  return { cron, dueAt };
}

/** Refuses now what would be refused at firing, and asks for approvals while someone is there to give them. */
export async function addSchedule(
  runs: Runs,
  { when, what, approve, quotaWaitMs }: ScheduleRequest,
): Promise<Schedule> {
  checkDepth();
  const { parent } = runs.session;
  const times = await timing(when);
  await parent.toolsSettled();
  const ceiling = runs.ceiling();
  if ("task" in what) {
    await runs.check([what.task], { signal: noSignal(), ceiling, approved: approve });
  } else {
    const source = findWorkflow(what.workflow.name, placesOf(runs));
    await loadWorkflow(source.file, await readApproved(runs, source, approve), isAgentOf(runs));
  }
  const id = `s${randomBytes(4).toString("hex")}`;
  const schedule = { id, cwd: parent.cwd, createdAt: Date.now(), ...times, what, ceiling, quotaWaitMs };
  rememberFolder(runs.store.folder, projectAround(parent.cwd));
  new ScheduleStore(parent.agentDir).write(schedule);
  return schedule;
}

/** By its id or a prefix of it. Returns the id. What it has started goes on. */
export async function removeSchedule(schedules: ScheduleStore, reference: string): Promise<string> {
  checkDepth();
  const ids = schedules.ids();
  const [id, another] = ids.filter((known) => reference && known.startsWith(reference.toLowerCase()));
  if (!id || another) throw new Refusal(`${quoted(reference)} is not one schedule. ${nearest(reference, ids)}`);
  await schedules.remove(id);
  return id;
}
