import { setTimeout as sleep } from "node:timers/promises";
import { isActive } from "../contract/run.ts";
import { driverOf } from "../drivers/choose.ts";
import { SHORT_GRACE_MS } from "../rules/lifecycle/state.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { attempt } from "../text/plain.ts";
import { recoverCrashed } from "./recovery.ts";
import { wakerOf } from "./report.ts";
import type { Session } from "./session.ts";
import type { RunHandle } from "./supervisor/supervisor.ts";

const WATCH_MS = 100;
const BACKGROUND_WATCH_MS = 500;

/** The active runs that these wait for through `after`, directly or not, in whichever process. */
function activeDependencies(session: Session, dependents: readonly RunRecord[]): RunRecord[] {
  const ids = new Set(dependents.flatMap(({ after = [] }) => after));
  const found: RunRecord[] = [];
  for (const id of ids) {
    const record = attempt(() => session.read(id));
    if (!record || !isActive(record)) continue;
    found.push(record);
    for (const next of record.after ?? []) ids.add(next);
  }
  return found;
}

/**
 * The children whose questions keep a wait for `waited` from ending: a dependency that asks, or those that hold every
 * place while one of `waited` or of its dependencies needs one.
 */
export function blockersOf(session: Session, waited: readonly RunRecord[]): RunRecord[] {
  const isQueued = ({ id }: RunRecord): boolean => session.supervisorOf(id)?.phase === "queued";
  const queued = waited.filter(isQueued);
  const dependencies = activeDependencies(session, queued);
  const asking = dependencies.filter(({ question }) => question);
  const needsPlace = (record: RunRecord): boolean =>
    isQueued(record) && !dependencies.some(({ id }) => record.after?.includes(id));
  if (asking.length || ![...queued, ...dependencies].some(needsPlace)) return asking;
  const started = session
    .supervisors()
    .filter(({ phase, record }) => phase !== "queued" && driverOf(record.plan).takesPlace);
  return started.every(({ isAsking }) => isAsking) ? started.map(({ record }) => record) : [];
}

/**
 * Waits until all of these runs have a result, or a question stands in the way. `signal` pauses them, and the wait goes
 * on until they have. Running out of time affects no run.
 */
export function waitFor(
  session: Session,
  runs: readonly RunHandle[],
  signal: AbortSignal,
  timeoutMs?: number,
): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const records = runs.map(({ record }) => record);
  const isOver = (run: RunHandle): boolean => session.supervisorOf(run.record.id) !== run;
  const check = (): void => {
    if (runs.every(isOver) || runs.some(({ isAsking }) => isAsking) || blockersOf(session, records).length) resolve();
  };
  const pause = (): void => {
    for (const run of runs) run.pause("user", SHORT_GRACE_MS);
  };
  const timer = timeoutMs === undefined ? undefined : setTimeout(resolve, timeoutMs);
  if (signal.aborted) pause();
  signal.addEventListener("abort", pause);
  session.on("news", check).on("polled", check);
  check();
  return promise.finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", pause);
    session.off("news", check).off("polled", check);
  });
}

/**
 * Follows a run through the store, whichever process has it: gives its record now, and again from time to time until
 * it has a result, no process has it, or `signal` aborts. A watch in the background does not keep this process open,
 * and outlasts the run's owner. A pause from which the run will be woken is no result.
 */
export async function* watch(
  store: Store,
  id: string,
  signal: AbortSignal,
  inBackground = false,
): AsyncGenerator<RunRecord> {
  for (;;) {
    if (store.ownerOf(id).state === "dead") await recoverCrashed(store);
    // Asked before the record is read, since an owner stores its result and only then lets go.
    const isOwned = store.ownerOf(id).state === "alive";
    const record = store.read(id);
    if (!record) return;
    yield record;
    const waker = wakerOf(store, record);
    const goesOn = isActive(record) ? isOwned || inBackground : waker === "process" || (waker && inBackground);
    if (!goesOn || signal.aborted) return;
    await sleep(inBackground || waker ? BACKGROUND_WATCH_MS : WATCH_MS, undefined, {
      signal,
      ref: !inBackground,
    }).catch(() => {});
  }
}
