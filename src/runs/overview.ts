// What `status` shows: the runs of a project, by what they ask of the user.
import { systemClock } from "../base/clock.ts";
import { hasUnappliedWork, isActive, type Overview, type Report } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { attempt } from "../text/plain.ts";
import { endOf, reportOf, wakerOf } from "./report.ts";

/** A timer that has not woken a run by this long after its time is probably not there. */
const OVERDUE_MS = 2 * 60_000;

/** Lower comes first. */
function urgencyOf({ run: { question, status, changes } }: Report): number {
  return [Boolean(question), changes.state === "conflict", status === "failed", changes.state === "held", true].indexOf(
    true,
  );
}

function placeOf(store: Store, record: RunRecord, isRecent: boolean): Exclude<keyof Overview, "usage"> | undefined {
  const { status, question, workflow, remoteState, retryAt, endedAt = 0 } = record;
  const finished = isRecent ? "finished" : undefined;
  if (isActive(record))
    return question || (remoteState && store.ownerOf(record.id).state !== "alive") ? "needsYou" : "running";
  const waker = wakerOf(store, record);
  if (waker === "process" || (waker && systemClock.wallTime() < (retryAt ?? endedAt) + OVERDUE_MS)) return "running";
  // What a finished workflow has left, such as the attempts that lost, was its own choice.
  if (workflow && (attempt(() => store.workflows.read(workflow))?.status ?? "completed") === "completed")
    return finished;
  return status === "paused" || hasUnappliedWork(record) || (status === "failed" && isRecent) ? "needsYou" : finished;
}

/** What waits for the user is shown however old it is. The rest, and the cost, are of the runs that worked after `since`. */
export function overviewOf(store: Store, records: readonly RunRecord[], since: number): Overview<Report> {
  const overview: Overview<Report> = { needsYou: [], running: [], finished: [], usage: { tokens: 0, cost: 0 } };
  for (const record of records) {
    const isRecent = (endOf(record) ?? Infinity) >= since;
    const place = record.asideOf ? undefined : placeOf(store, record, isRecent);
    if (place) overview[place].push(reportOf(store, record));
    if (!isRecent) continue;
    overview.usage.tokens += record.usage.tokens;
    overview.usage.cost += record.usage.cost;
  }
  overview.needsYou.sort((a, b) => urgencyOf(a) - urgencyOf(b));
  return overview;
}
