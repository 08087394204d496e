// Taking up runs that were left with the workers.
import type { Attend } from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Report } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import { isUnattended } from "./away.ts";
import { obey } from "./control.ts";
import type { Fleet } from "./fleet.ts";
import { launch } from "./launch.ts";
import { reportOf } from "./lookup.ts";

/** The run as it is now. If no one was watching it, this fleet is from now on, and will land its result. */
export async function attend(fleet: Fleet, record: RunRecord, approve?: boolean): Promise<RunRecord> {
  if (isUnattended(fleet.store, record)) await launch(fleet, { resume: record.id, approve });
  return fleet.supervisorOf(record.id)?.record ?? record;
}

export async function attendAll(fleet: Fleet, { attend: ids, order, approve }: Attend): Promise<Report[]> {
  const records: RunRecord[] = [];
  for (const stored of fleet.store.readAll(ids)) {
    const record = await attend(fleet, stored, approve);
    records.push(record);
    const supervisor = fleet.supervisorOf(record.id);
    if (!order) continue;
    if (!supervisor) throw new Refusal(`Another process has just taken up run ${record.id}. Try again.`);
    obey(supervisor, order);
    if (order.action === "steer") supervisor.send({ type: "pause", reason: "shutdown" });
  }
  await Promise.all(fleet.supervisors().map(({ settled }) => settled));
  return records.map((record) => reportOf(fleet.store, record));
}
