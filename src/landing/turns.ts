// The order in which candidates with one `verify` command take their turns, across processes. Each holds a lock file
// whose name sorts by its arrival, and waits for those before it. The order only saves work: the landing lock and the
// mark of the last landing keep a write safe. So a dead or suspended process is simply passed.

import { hash, randomUUID } from "node:crypto";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { withLock } from "../base/lock.ts";
import { type Waiter, waitForLock } from "../base/waiting.ts";

let arrivals = 0;

export interface Turn {
  folder: string;
  command: string;
  /** Ends the wait. */
  signal: AbortSignal;
  waiter?: Waiter;
  onWaiting?(): void;
}

async function waitBehind(file: string, { signal, waiter }: Turn): Promise<void> {
  const passing = new AbortController();
  const onWait: Waiter["onWait"] = (blocker) => (blocker?.isSuspended ? passing.abort() : waiter?.onWait?.(blocker));
  try {
    await waitForLock(
      { file, name: "its turn to land" },
      { signal, onWait },
      async () => {},
      AbortSignal.any([signal, passing.signal]),
    );
  } catch (error) {
    if (!passing.signal.aborted) throw error;
    waiter?.onWait?.(undefined);
  }
}

export function inTurn<T>(turn: Turn, work: () => Promise<T>): Promise<T> {
  const queue = hash("sha256", turn.command).slice(0, 12);
  const own = `${queue}-${Date.now()}-${`${arrivals++}`.padStart(9, "0")}-${randomUUID()}`;
  const wait = async (): Promise<T> => {
    const earlier = namesIn(turn.folder).filter((name) => name.startsWith(queue) && name < own && !name.includes("."));
    if (earlier.length) turn.onWaiting?.();
    for (const name of earlier.sort()) await waitBehind(join(turn.folder, name), turn);
    turn.signal.throwIfAborted();
    return work();
  };
  return withLock(join(turn.folder, own), wait, turn.signal);
}
