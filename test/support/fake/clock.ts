import { AsyncLocalStorage } from "node:async_hooks";
import { vi } from "vitest";
import { type Clock, systemClock } from "../../../src/base/clock.ts";

interface Timer {
  dueAt: number;
  fire(): void;
  real?: NodeJS.Timeout;
}

/**
 * A clock that a test can move forward. It also runs by itself, because git and commands take real time and Belay's
 * short waits for them must end. So a test sets a limit that it will never reach by waiting, such as a minute, waits for
 * the moment that it is about, and calls `advance`.
 */
export class FakeClock implements Clock {
  readonly #timers = new Set<Timer>();
  readonly #intervals = new Map<NodeJS.Timeout, { ms: number; fire(): void }>();
  #skippedMs = 0;

  now() {
    return performance.now() + this.#skippedMs;
  }

  wallTime() {
    return Date.now() + Math.round(this.#skippedMs);
  }

  after(ms: number, fire: () => void) {
    // Bound, so that it fires inside the fake process that set it.
    const timer = { dueAt: this.now() + ms, fire: AsyncLocalStorage.bind(fire) };
    this.#timers.add(timer);
    this.#arm(timer);
    return () => this.#remove(timer);
  }

  /**
   * Fires the timers that fall due in order, each at its own time, including those that they set. Then each
   * `setInterval` that would have fired does so once.
   */
  advance(ms: number) {
    const skippedAtEnd = this.#skippedMs + ms;
    const end = this.now() + ms;
    for (let timer = this.#firstDueBy(end); timer; timer = this.#firstDueBy(end)) {
      this.#skippedMs += Math.max(0, timer.dueAt - this.now());
      this.#fire(timer);
    }
    this.#skippedMs = skippedAtEnd;
    for (const timer of this.#timers) this.#arm(timer);
    for (const interval of [...this.#intervals.values()]) if (interval.ms <= ms) interval.fire();
  }

  /** Becomes Belay's clock, and that of `AbortSignal.timeout` and `setInterval`. Returns the way to undo that. */
  install() {
    const { setInterval, clearInterval } = globalThis;
    const spies = [
      vi.spyOn(globalThis, "setInterval").mockImplementation((fire, ms) => {
        const interval = setInterval(fire, ms);
        this.#intervals.set(interval, { ms, fire: AsyncLocalStorage.bind(fire) });
        return interval;
      }),
      vi.spyOn(globalThis, "clearInterval").mockImplementation((interval) => {
        this.#intervals.delete(interval);
        clearInterval(interval);
      }),
      vi.spyOn(systemClock, "now").mockImplementation(() => this.now()),
      vi.spyOn(systemClock, "wallTime").mockImplementation(() => this.wallTime()),
      vi.spyOn(systemClock, "after").mockImplementation((ms, fire) => this.after(ms, fire)),
      vi.spyOn(AbortSignal, "timeout").mockImplementation((ms) => {
        const controller = new AbortController();
        this.after(ms, () => controller.abort(new DOMException("The operation timed out.", "TimeoutError")));
        return controller.signal;
      }),
    ];
    return () => {
      for (const spy of spies) spy.mockRestore();
      for (const timer of this.#timers) this.#remove(timer);
      for (const interval of this.#intervals.keys()) clearInterval(interval);
    };
  }

  #firstDueBy(time: number) {
    return [...this.#timers].filter(({ dueAt }) => dueAt <= time).sort((a, b) => a.dueAt - b.dueAt)[0];
  }

  #arm(timer: Timer) {
    clearTimeout(timer.real);
    timer.real = setTimeout(() => this.#fire(timer), Math.max(0, Math.ceil(timer.dueAt - this.now())));
  }

  #fire(timer: Timer) {
    this.#remove(timer);
    timer.fire();
  }

  #remove(timer: Timer) {
    clearTimeout(timer.real);
    this.#timers.delete(timer);
  }
}
