import { setTimeout as sleep } from "node:timers/promises";
import { isActive } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { type Fleet, SHORT_GRACE_MS } from "./fleet.ts";
import { recoverCrashed } from "./recovery.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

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

/** A run that another process owns can only be watched through the store. */
export async function waitElsewhere(
  store: Store,
  record: RunRecord,
  timeoutMs = Infinity,
  signal?: AbortSignal,
): Promise<RunRecord> {
  const until = performance.now() + timeoutMs;
  let latest = record;
  while (
    isActive(latest) &&
    store.ownerOf(record.id).state !== "free" &&
    !signal?.aborted &&
    performance.now() < until
  ) {
    await sleep(Math.min(200, until - performance.now()));
    await recoverCrashed(store);
    latest = store.read(record.id) ?? latest;
  }
  return store.read(record.id) ?? latest;
}
