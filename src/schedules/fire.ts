import { unnumbered } from "../contract/refusal.ts";
import type { Outcome, Schedule } from "../contract/schedule.ts";
import type { ScheduleStore } from "../store/schedules.ts";
import { messageOf } from "../text/plain.ts";
import { nextOccurrence } from "./cron.ts";

/**
 * Takes a schedule's due occurrence, unless another process does, and runs it to its end. The occurrence is used up
 * before `run` starts, so no crash repeats it. `run` returns nothing to hand it back.
 */
export async function fire(
  schedules: ScheduleStore,
  id: string,
  run: (schedule: Schedule) => Promise<Outcome | undefined>,
): Promise<Outcome | undefined> {
  if (!schedules.claim(id)) return undefined;
  try {
    const at = Date.now();
    let before: Schedule | undefined;
    const taken = await schedules.update(id, async (stored) => {
      before = stored;
      if ((stored.dueAt ?? Infinity) > at) return undefined;
      // Counted from now, so that many missed occurrences are one.
      return { ...stored, dueAt: stored.cron && (await nextOccurrence(stored.cron)), last: { at } };
    });
    if (!taken) return undefined;
    const outcome = await run(taken).catch((error: unknown) => ({
      refusal: unnumbered(messageOf(error)),
    }));
    if (outcome && "run" in outcome && taken.dueAt === undefined) await schedules.remove(id);
    else await schedules.update(id, async (stored) => (outcome ? { ...stored, last: { at, outcome } } : before));
    return outcome;
  } finally {
    schedules.release(id);
  }
}
