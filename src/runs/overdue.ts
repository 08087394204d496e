// What a full disk kept from being stored. The run stays claimed, so that if this process ends first, the next recovers it.
import { EventEmitter } from "node:events";

const RETRY_MS = 250;

const overdue = new Map<string, () => Promise<void>>();

/** Emits "stored" with a run's id once it is stored after all. */
export const storedLate = new EventEmitter().setMaxListeners(0);

/** Calls `attempt` from time to time until it returns true. That does not keep the process open. */
export function retryUntilStored(id: string, attempt: () => boolean | Promise<boolean>): void {
  let trying: Promise<void> | undefined;
  const tryOnce = async (): Promise<void> => {
    try {
      if (!(await attempt())) return;
      clearInterval(timer);
      overdue.delete(id);
      storedLate.emit("stored", id);
    } catch {
      // The next attempt may do better.
    }
  };
  const retry = (): Promise<void> => {
    trying ??= tryOnce().finally(() => {
      trying = undefined;
    });
    return trying;
  };
  const timer = setInterval(retry, RETRY_MS).unref();
  overdue.set(id, retry);
}

/** For a caller who is about to read or take runs, and should not have to wait for the timer. */
export async function storeOverdue(): Promise<void> {
  for (const retry of overdue.values()) await retry();
}
