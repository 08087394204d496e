import { type Fleet, SHORT_GRACE_MS } from "./fleet.ts";
import type { Supervisor } from "./supervisor.ts";

/** Waits until all have a result or one has a question. Running out of time affects no run. */
export function waitFor(fleet: Fleet, supervisors: readonly Supervisor[], timeoutMs?: number): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      fleet.off("news", check);
      resolve();
    };
    const check = (): void => {
      if (supervisors.every(({ phase }) => phase === "settled") || supervisors.some(({ isAsking }) => isAsking))
        finish();
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs);
    fleet.on("news", check);
    check();
  });
}

/** What Escape does to the runs that were being waited for. */
export function interrupt(supervisors: readonly Supervisor[]): void {
  for (const supervisor of supervisors) supervisor.send({ type: "pause", reason: "user", graceMs: SHORT_GRACE_MS });
}
