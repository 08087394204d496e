// On Pi's start-up path.

const LOOK_MS = 40;
/** The share of the time since the last look that the process must have spent waiting. */
const IDLE_SHARE = 0.75;
const MOST_LOOKS = 12;

/**
 * Calls `act` once Pi is only waiting, as it does for a model, or after about half a second if it stays busy.
 * A fixed delay would hold up the first request on a slow machine. This does not keep Pi open.
 */
export function whenIdle(act: () => void, looksLeft = MOST_LOOKS): void {
  const before = performance.eventLoopUtilization();
  const look = (): void => {
    const isIdle = 1 - performance.eventLoopUtilization(before).utilization >= IDLE_SHARE;
    if (isIdle || !looksLeft) act();
    else whenIdle(act, looksLeft - 1);
  };
  setTimeout(look, LOOK_MS).unref();
}
