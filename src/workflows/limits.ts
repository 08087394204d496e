import { systemClock } from "../base/clock.ts";
import type { RunHandle, Runs } from "../runs/service.ts";
import type { WorkflowRecord } from "../store/workflows.ts";
import { usageOf } from "./terms.ts";

/** Holds one attempt at a workflow to the time and the cost that are left to the run as a whole. */
export class Limits {
  readonly #runs: Runs;
  readonly #record: WorkflowRecord;
  readonly #startedAt = systemClock.now();
  /** The steps at work, each with what its child had cost before. */
  readonly #live = new Map<RunHandle, number>();
  #costOfOthers: number;
  #cancelDeadline?: () => void;

  constructor(runs: Runs, record: WorkflowRecord) {
    this.#runs = runs;
    this.#record = record;
    this.#costOfOthers = record.maxCost ? usageOf(runs.store, record.id).cost - (record.costAtResume ?? 0) : 0;
  }

  start(atDeadline: () => void): void {
    const { timeoutMs, spentMs = 0, maxCost } = this.#record;
    if (timeoutMs) this.#cancelDeadline = systemClock.after(Math.max(0, timeoutMs - spentMs), atDeadline);
    if (maxCost) this.#runs.session.on("spent", this.#pauseAtCap);
  }

  get isAtCap(): boolean {
    let cost = this.#costOfOthers;
    for (const [run, before] of this.#live) cost += run.record.usage.cost - before;
    return cost >= (this.#record.maxCost ?? Infinity);
  }

  readonly #pauseAtCap = (): void => {
    if (this.isAtCap) for (const run of this.#live.keys()) run.pause("budget");
  };

  count(run: RunHandle): void {
    const before = run.record.usage.cost;
    this.#live.set(run, before);
    void run.settled.then(() => {
      this.#live.delete(run);
      this.#costOfOthers += run.record.usage.cost - before;
    });
    // The cap may have been reached while this one was being launched.
    if (this.isAtCap) run.pause("budget");
  }

  end(): void {
    const record = this.#record;
    this.#cancelDeadline?.();
    this.#runs.session.off("spent", this.#pauseAtCap);
    if (record.timeoutMs) record.spentMs = (record.spentMs ?? 0) + Math.round(systemClock.now() - this.#startedAt);
  }
}
