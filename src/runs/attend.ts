// Taking up runs that were left with the workers.
import type { Attend } from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Report } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import { messageOf } from "../text/plain.ts";
import { isUnattended } from "./away.ts";
import { obey } from "./control.ts";
import type { Fleet } from "./fleet.ts";
import { launch } from "./launch/launch.ts";
import { reportOf } from "./lookup.ts";

/** The run, ready for `action`. If no one was watching it, this fleet is from now on, and will land its result. */
export async function attend(fleet: Fleet, record: RunRecord, action = "wait", approve?: boolean): Promise<RunRecord> {
  // A resume takes a run up by itself, with its message.
  if (action !== "resume" && isUnattended(fleet.store, record))
    await launch(
      fleet,
      action === "pause" || action === "stop" ? { toHalt: record.id } : { resume: record.id, approve },
    );
  return fleet.supervisorOf(record.id)?.record ?? record;
}

/** A run that is refused costs only itself, and its report says why. */
export async function attendAll(fleet: Fleet, { attend: ids, order, approve }: Attend): Promise<Report[]> {
  const records: RunRecord[] = [];
  for (const stored of fleet.store.readAll(ids)) {
    try {
      const record = await attend(fleet, stored, order?.action, approve);
      const supervisor = fleet.supervisorOf(record.id);
      if (!supervisor) throw new Refusal(`Another process has just taken up run ${record.id}.`);
      if (order) obey(supervisor, order);
      if (order?.action === "steer") supervisor.send({ type: "pause", reason: "shutdown" });
      records.push(record);
    } catch (error) {
      if (ids.length === 1) throw error;
      records.push({ ...stored, notes: [...stored.notes, messageOf(error)] });
    }
  }
  await Promise.all(fleet.supervisors().map(({ settled }) => settled));
  return records.map((record) => reportOf(fleet.store, record));
}
