import { writeStored } from "../base/stored.ts";
import type { Waiter } from "../base/waiting.ts";
import type { Evidence, Warning, WarningCode } from "../contract/run.ts";
import { type ChangeEvent, type Changes, NO_CHANGES, nextChanges } from "../rules/lifecycle/changes.ts";
import { messageOf } from "../text/plain.ts";
import type { RunRecord } from "./record.ts";
import { RUN, toStored } from "./record-shape.ts";
import type { Store } from "./store.ts";

const ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789";

export type RunChange = Partial<Omit<RunRecord, "id" | "revision" | "changes" | "storeError">>;

export type NewRun = RunChange & Pick<RunRecord, "name" | "launchedIn" | "plan" | "status">;

/**
 * The right to change one run, which one process has at a time. It stands on the run's claim, a lock that a dead
 * process gives up. `record` is the same object throughout, so whoever holds it sees every change.
 */
export class Lease {
  readonly store: Store;
  readonly record: RunRecord;
  /** How its holder waits for the locks of the run's project. */
  waiter?: Waiter;

  /** The caller has claimed the run, and read `record` since. */
  constructor(store: Store, record: RunRecord) {
    this.store = store;
    this.record = record;
  }

  /** A run under a new id. It is stored at its first `update`. */
  static create(store: Store, run: NewRun): Lease {
    const letter = (): string | undefined => ID_LETTERS[Math.floor(Math.random() * ID_LETTERS.length)];
    const id = Array.from({ length: 10 }, letter).join("");
    if (!store.claim(id)) return Lease.create(store, run);
    const usage = { turns: 0, toolCalls: 0, tokens: 0, cost: 0, ms: 0 };
    const empty = { createdAt: Date.now(), inbox: [], changes: NO_CHANGES, evidence: [], notes: [], usage, results: 0 };
    return new Lease(store, { id, ...empty, ...run });
  }

  /** Undefined if the run is gone or claimed. The claim of a process that died is for recovery to take. */
  static ifFree(store: Store, id: string): Lease | undefined {
    if (store.ownerOf(id).state !== "free" || !store.claim(id)) return undefined;
    let record: RunRecord | undefined;
    try {
      record = store.read(id);
      return record && new Lease(store, record);
    } finally {
      if (!record) store.release(id);
    }
  }

  /** Changes the record in memory. The next `update` stores it. */
  set(change: RunChange): void {
    Object.assign(this.record, change);
  }

  /** Moves the state of the run's changes, in memory. */
  advance(event: ChangeEvent): void {
    Object.assign(this.record, { changes: nextChanges(this.record.changes, event) });
    // A verdict holds only for the files that it was given on.
    if (event.type === "checkpointed")
      this.dropEvidence(({ check, tree }) => check === "verify" && (!tree || tree !== event.checkpoint.tree));
  }

  update(change: RunChange = {}): void {
    const { record, store } = this;
    Object.assign(record, change, { revision: (record.revision ?? 0) + 1 });
    writeStored(RUN, store.recordFile(record.id), toStored(record));
  }

  /** Stores the changes that a whole write to the user's tree has made true. */
  commit(changes: Changes): void {
    Object.assign(this.record, { changes });
    this.update();
  }

  /** Runs a write that must not throw. Reports name its failure until a later one succeeds. */
  tryTo(write: () => void): boolean {
    let storeError: string | undefined;
    try {
      write();
    } catch (error) {
      storeError = messageOf(error);
    }
    Object.assign(this.record, { storeError });
    return storeError === undefined;
  }

  note(text: string): void {
    this.set({ notes: [...new Set([...this.record.notes, text])] });
  }

  hint(text: string): void {
    this.set({ hints: [...new Set([...(this.record.hints ?? []), text])] });
  }

  /** Takes the place of the run's warning with the same code. With no text, that warning goes. */
  warn(code: WarningCode, text: string | undefined): void {
    const others: Warning[] = (this.record.warnings ?? []).filter((warning) => warning.code !== code);
    this.set({ warnings: text ? [...others, { code, text }] : others });
  }

  /** Takes the place of what the same check showed before. */
  addEvidence(seen: Evidence): void {
    this.dropEvidence(({ check }) => check === seen.check);
    this.set({ evidence: [...this.record.evidence, seen] });
  }

  dropEvidence(isOver: (seen: Evidence) => boolean): void {
    this.set({ evidence: this.record.evidence.filter((seen) => !isOver(seen)) });
  }

  /** After its release: shows those who hold `record` what another process has stored since. */
  reread(): void {
    const unset = { reason: undefined, interrupted: undefined, question: undefined, retryAt: undefined };
    Object.assign(this.record, unset, this.store.read(this.record.id));
  }

  release(): void {
    this.store.release(this.record.id);
  }
}
