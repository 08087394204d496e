import { systemClock } from "../../base/clock.ts";
import { COMPUTING_MS } from "./limits.ts";

/** Adds up the time in which a script computes. Waiting for a child costs none. */
export class ComputingTime {
  #leftMs = COMPUTING_MS;
  #running?: { since: number; cancel(): void };
  readonly #onSpent: () => void;

  constructor(onSpent: () => void) {
    this.#onSpent = onSpent;
  }

  start(): void {
    this.#running ??= { since: systemClock.now(), cancel: systemClock.after(Math.max(0, this.#leftMs), this.#onSpent) };
  }

  stop(): void {
    if (!this.#running) return;
    this.#running.cancel();
    this.#leftMs -= systemClock.now() - this.#running.since;
    this.#running = undefined;
  }
}
