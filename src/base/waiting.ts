// A wait for a lock that says whom it waits for, and that can be ended.

import { attempt } from "../text/plain.ts";
import { type Holder, holderOf, withLock } from "./lock.ts";
import { isSuspended } from "./owner.ts";

const LOOK_MS = 250;
/** For how many looks one process may keep the lock after the wait was told to end: five seconds. */
const PATIENCE = 20;

export interface Blocker {
  /** Completes the sentence "It waits for …". */
  text: string;
  isSuspended: boolean;
}

export interface Waiter {
  /**
   * Ends a wait for a process that is suspended or slow. Others are waited for, since a run that is told to pause still
   * needs the lock to save its work.
   */
  signal: AbortSignal;
  /** Told when another process holds the lock for more than a moment, and with undefined once the lock is had. */
  onWait?(blocker: Blocker | undefined): void;
}

/** For upkeep that can be done another time, and that must not hang the command which it comes with. */
export const IMPATIENT: Waiter = { signal: AbortSignal.abort() };

/** What to do about a run's owner that is suspended. Empty if it is not. */
export function suspendedText(owner: Holder): string {
  const pid = owner.state === "alive" && owner.pid !== process.pid ? owner.pid : undefined;
  return pid && isSuspended(pid)
    ? `Its process is suspended: "fg" in its terminal, or "kill -CONT ${pid}", lets it go on.`
    : "";
}

/** `withLock`, for a waiter. `name` is what a report calls the lock, and `signal` ends the wait at once. */
export function waitForLock<T>(
  { file, name }: { file: string; name: string },
  waiter: Waiter | undefined,
  work: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  if (!waiter) return withLock(file, work, signal);
  const givingUp = new AbortController();
  let told: string | undefined;
  let looks = 0;
  const look = (): void => {
    const holder = holderOf(file);
    const pid = holder.state === "alive" && holder.pid !== process.pid ? holder.pid : undefined;
    if (!pid) {
      looks = 0;
      return;
    }
    const isStopped = isSuspended(pid);
    const text = `${name}, held by process ${pid}${isStopped ? ", which is suspended" : ""}`;
    if (text !== told) {
      looks = 0;
      told = text;
      waiter.onWait?.({ text, isSuspended: isStopped });
    }
    if (waiter.signal.aborted && (isStopped || ++looks > PATIENCE))
      givingUp.abort(new Error(`It gave up waiting for ${text}`));
  };
  const timer = setInterval(() => attempt(look), LOOK_MS).unref();
  const whenHeld = (): Promise<T> => {
    clearInterval(timer);
    if (told) waiter.onWait?.(undefined);
    return work();
  };
  const ended = signal ? AbortSignal.any([signal, givingUp.signal]) : givingUp.signal;
  return withLock(file, whenHeld, ended).finally(() => clearInterval(timer));
}
