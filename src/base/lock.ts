import { statSync, unlinkSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrapJson } from "../contract/values.ts";
import { codeOf, hasCode } from "../text/plain.ts";
import { ifExists, inFolderOf, textIfExists } from "./files.ts";
import { Mutex } from "./mutex.ts";
import { isAlive, isOwner, type Owner, thisProcess } from "./owner.ts";
import { type Kind, storedText, writeStored } from "./stored.ts";

/** Its format is not checked: a lock must also hold against an older Belay, so every format keeps these fields. */
const LOCK: Kind<Owner> = { name: "lock", format: 1, shape: isOwner };

/** How long a lock may stay unreadable between its creation and its content. */
const WRITE_WINDOW_MS = 10_000;

export type Holder = { state: "free" } | { state: "dead" } | { state: "alive"; pid?: number };

/** A lock is a file that names its process. It never expires: a slow holder keeps it, and a dead one frees it at once. */
export function holderOf(lock: string): Holder {
  const text = textIfExists(lock);
  if (text === undefined) return { state: "free" };
  const owner = unwrapJson(text);
  if (LOCK.shape(owner)) {
    if (isAlive(owner)) return { state: "alive", pid: owner.pid };
  } else {
    const madeAt = ifExists(() => statSync(lock).mtimeMs) ?? Date.now();
    if (Date.now() - madeAt < WRITE_WINDOW_MS) return { state: "alive" };
  }
  // The holder may have let go and exited since the reading, and another may hold the lock by now.
  return textIfExists(lock) === text ? { state: "dead" } : holderOf(lock);
}

export function tryLock(lock: string): boolean {
  try {
    const content = storedText(LOCK, thisProcess()).trimEnd();
    inFolderOf(lock, () => writeFileSync(lock, content, { flag: "wx", mode: 0o600 }));
    return true;
  } catch (error) {
    // A full disk has room for the file but not for its content, and an empty lock would hold everyone up.
    if (hasCode(error, "ENOSPC", "EDQUOT") && ifExists(() => statSync(lock).size) === 0) unlock(lock);
    if (codeOf(error) !== "EEXIST") throw error;
  }
  // Two processes may find the same dead holder, so taking over needs a lock of its own.
  const takeover = `${lock}.takeover`;
  if (holderOf(lock).state !== "dead" || !tryLock(takeover)) return false;
  try {
    if (holderOf(lock).state !== "dead") return false;
    writeStored(LOCK, lock, thisProcess());
    return true;
  } finally {
    unlock(takeover);
  }
}

export function unlock(lock: string): void {
  ifExists(() => unlinkSync(lock));
}

const mutexes = new Map<string, Mutex>();

/**
 * Runs `work` holding the lock. Callers in this process take turns in order, and poll only for other processes.
 * `signal` gives up the wait, never the work.
 */
export function withLock<T>(lock: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  const giveUp = (): void => reject(signal?.reason);
  if (signal?.aborted) giveUp();
  signal?.addEventListener("abort", giveUp);
  const takeTurn = async (): Promise<T> => {
    signal?.throwIfAborted();
    while (!tryLock(lock)) await sleep(5 + Math.random() * 20, undefined, { signal });
    signal?.removeEventListener("abort", giveUp);
    try {
      return await work();
    } finally {
      unlock(lock);
    }
  };
  const mutex = mutexes.get(lock) ?? new Mutex();
  mutexes.set(lock, mutex);
  void mutex
    .run(takeTurn)
    .then(resolve, reject)
    .then(() => mutex.isIdle && mutexes.get(lock) === mutex && mutexes.delete(lock));
  return promise;
}
