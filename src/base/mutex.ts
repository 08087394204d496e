/** Runs asynchronous work in this process one piece at a time, in the order of the calls. It is not re-entrant. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve();
  #pending = 0;

  /** A failure goes to this caller alone, and the next piece still runs. */
  run<T>(work: () => T | Promise<T>): Promise<T> {
    this.#pending++;
    const result = this.#last.then(work).finally(() => this.#pending--);
    this.#last = result.catch(() => undefined);
    return result;
  }

  /** Whether nothing is running or waiting. */
  get isIdle(): boolean {
    return this.#pending === 0;
  }
}
