import { expect, onTestFinished, vi } from "vitest";

/** No test waits this long, and no other timer is near it. */
const LIMIT_MS = 7_777_000;
/** More than a test can have used of the limit when the timer is set. */
const USED_MS = 100_000;

/** A time limit for one run in the world of ./embedded.ts, which has no fake clock. `reach` fires its timer now. */
export function timeLimit() {
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  return {
    ms: LIMIT_MS,
    reach() {
      const [fire] = timers.mock.calls.findLast(([, ms]) => ms <= LIMIT_MS && ms > LIMIT_MS - USED_MS) ?? [];
      expect(fire, "a timer for the limit").toBeDefined();
      fire();
    },
  };
}
