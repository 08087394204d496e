// A wake is the user's permission for a paused run or workflow to go on by itself, with the terms on which it may.
// The process that will do that holds the wake's claim. A wake with no live claim is left to `belay schedule tick`.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { holderOf, tryLock, unlock } from "../base/lock.ts";
import { boolean, fields, number, optional, text, texts } from "../base/shape.ts";
import { type Kind, readEach, readStored, withId, writeStored } from "../base/stored.ts";
import type { Ceiling } from "../contract/schedule.ts";
import type { Spend } from "../rules/budget.ts";
import { attempt } from "../text/plain.ts";
import { isCeiling } from "./schedules.ts";

export interface Wake {
  /** That of the run or the workflow. */
  id: string;
  createdAt: number;
  /** The Pi session that launched it, whose spend caps it shares and which is owed its result. */
  session: string;
  cwd: string;
  /** What counted against that session's caps before its own runs did. */
  inherited: Spend;
  ceiling: Ceiling;
  /** The extensions whose hooks held it. */
  hooks: readonly string[];
  /** The project's branch, for work that is done in the checkout. */
  branch?: string;
  /** Set if it was paused by a quit, and the user wants it to go on. */
  afterShutdown?: boolean;
  /** How often it has been woken after a crash. */
  crashes?: number;
  /** Why it could not be woken at the last try. */
  obstacle?: string;
}

const WAKE: Kind<Wake> = {
  name: "wake",
  format: 1,
  shape: fields<Wake>({
    id: text,
    createdAt: number,
    session: text,
    cwd: text,
    inherited: fields({ tokens: number, cost: number }),
    ceiling: isCeiling,
    hooks: texts,
    branch: optional(text),
    afterShutdown: optional(boolean),
    crashes: optional(number),
    obstacle: optional(text),
  }),
};

/** Work that brings its process down each time must not be started for ever. */
const MOST_CRASHES = 5;

/** Whether the wake is for the state that its run or workflow is in. */
export function covers(wake: Wake, { status, reason }: { status: string; reason?: string }): boolean {
  if (status !== "paused") return false;
  if (reason === "crash") return (wake.crashes ?? 0) < MOST_CRASHES;
  return reason === "quota" || (reason === "shutdown" && wake.afterShutdown === true);
}

export class WakeStore {
  readonly #folder: string;

  constructor(state: string) {
    this.#folder = join(state, "wakes");
  }

  #path(id: string, kind: "json" | "claim"): string {
    return join(this.#folder, `${id}.${kind}`);
  }

  #read(id: string): Wake | undefined {
    return readStored(withId(WAKE, id), this.#path(id, "json"));
  }

  /** One that cannot be read wakes nothing. */
  read(id: string): Wake | undefined {
    return attempt(() => this.#read(id));
  }

  all(onProblem?: (problem: string) => void): Wake[] {
    const ids = namesIn(this.#folder).flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []);
    return readEach(ids, (id) => this.#read(id), onProblem);
  }

  write(wake: Wake): void {
    writeStored(WAKE, this.#path(wake.id, "json"), wake);
  }

  remove(id: string): void {
    rmSync(this.#path(id, "json"), { force: true });
    if (!this.isClaimed(id)) this.release(id);
  }

  claim(id: string): boolean {
    return tryLock(this.#path(id, "claim"));
  }

  isClaimed(id: string): boolean {
    return holderOf(this.#path(id, "claim")).state === "alive";
  }

  /** False also for a claim that names no process, as one does whose maker was killed in the middle of it. */
  hasKnownClaimer(id: string): boolean {
    const holder = holderOf(this.#path(id, "claim"));
    return holder.state === "alive" && holder.pid !== undefined;
  }

  release(id: string): void {
    unlock(this.#path(id, "claim"));
  }

  /** Who will wake a paused run or workflow, if anyone will. */
  wakerOf(record: { id: string; status: string; reason?: string }): "process" | "timer" | undefined {
    const wake = record.status === "paused" ? this.read(record.id) : undefined;
    if (!wake || wake.obstacle || !covers(wake, record)) return undefined;
    return this.isClaimed(record.id) ? "process" : "timer";
  }
}
