import type { Fleet } from "./fleet.ts";

/** Does `work` as one of the fleet's jobs: a signal or a shutdown aborts it, and waits until it has tidied up. */
export function asJob<T>(fleet: Fleet, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const ending = new AbortController();
  const result = work(ending.signal);
  const over = (): void => {};
  fleet.addJob({ settled: result.then(over, over), pause: () => ending.abort(new Error("It was interrupted.")) });
  return result;
}
