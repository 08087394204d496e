/** A request that Belay declines before anything has changed. The message says what, why and what to do next. */
export class Refusal extends Error {
  override name = "Refusal";
}

/** Runs `check`, and says which part of a request any refusal from it is about. */
export function about<T>(subject: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`${subject}: ${error.message}`) : error;
  }
}

/** The message without its task's number, for a route that only ever gives one task. */
export const unnumbered = (message: string): string => message.replace(/^Task 1: /, "");

/** Refused because a spend cap is used up, which pauses a workflow where any other refusal fails it. */
export class CapReached extends Refusal {}

/** Refused because the Pi session is ending. */
export class ShuttingDown extends Refusal {
  constructor() {
    super("Pi is shutting down, so nothing was started.");
  }
}

/** Asked of Belay outside Pi, and possible only inside. Nothing has changed, so the caller can start Pi and ask there. */
export class NeedsPi extends Refusal {}
