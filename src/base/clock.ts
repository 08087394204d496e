export interface Clock {
  now(): number;
  /** The time of day, which other processes share and which goes on while the machine sleeps. */
  wallTime(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, fire: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  after(ms, fire) {
    const timer = setTimeout(fire, ms);
    return () => clearTimeout(timer);
  },
};
