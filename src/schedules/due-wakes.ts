import { systemClock } from "../base/clock.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { covers, type Wake } from "../store/wakes.ts";
import type { WorkflowRecord } from "../store/workflows.ts";
import { attempt } from "../text/plain.ts";

export const subjectOf = (store: Store, id: string): RunRecord | WorkflowRecord | undefined =>
  attempt(() => store.read(id) ?? store.workflows.read(id));

/** Whether a wake's run or workflow is at work, is waiting for its time, is due, or has no more use for the wake. */
export function standingOf(store: Store, wake: Wake): "active" | "waiting" | "due" | "over" {
  const subject = subjectOf(store, wake.id);
  if (subject?.status === "running" || subject?.status === "queued") return "active";
  if (!subject || !covers(wake, subject)) return "over";
  return new Date(subject.retryAt ?? 0).getTime() <= systemClock.wallTime() ? "due" : "waiting";
}

/** The wakes that are due and that no live process will see to. Drops those that are of no more use. */
export function dueWakes(store: Store, onProblem: (problem: string) => void): Wake[] {
  return store.wakes.all(onProblem).filter((wake) => {
    if (store.wakes.isClaimed(wake.id)) return false;
    const standing = standingOf(store, wake);
    if (standing === "over") store.wakes.remove(wake.id);
    return standing === "due";
  });
}
