import { setTimeout as sleep } from "node:timers/promises";
import type { Usage } from "../../contract/run.ts";
import { messageOf } from "../../text/plain.ts";
import type { Order, Ticket } from "./protocol.ts";
import type { Temporal, WorkflowState } from "./temporal.ts";

/** However many runs are watched, they make about 50 calls to the server and 5 fetches a second. */
const LOOK = { leastMs: 250, eachMs: 20 };
const FETCH = { leastMs: 500, eachMs: 200 };
/** How long a run waits for a place before the queue is asked whether it has any worker. */
const SUSPECT_MS = 5000;
/** How long a worker has to hand a run in, once its grace is over. */
const HAND_IN_MS = 20_000;

let watched = 0;
const pace = ({ leastMs, eachMs }: typeof LOOK): number => Math.max(leastMs, eachMs * watched);

export interface Watcher {
  /** Whether a server that does not answer the first call is an error, and not an outage to sit out. */
  mustAnswer: boolean;
  beforeSteer(): Promise<void>;
  /** Takes in the newest checkpoint, and gives its commit. */
  checkpointed(signal: AbortSignal): Promise<string>;
  saw(status: "queued" | "running" | undefined, usage?: Usage, trouble?: string): void;
}

/** "recalled" means that it is to pause, and no worker is there to be asked. */
export type WatchEnding = { ending: "over" | "recalled" | "left"; failure?: string };

/** Watches a run's workflow, and passes orders on to it. */
export class Watch {
  readonly #due = new Set<Order>();
  readonly #given = new Set<Order>();
  #isLeaving = false;
  #recallAt = Infinity;
  #wake = (): void => {};

  get isHalted(): boolean {
    return this.#given.has("pause");
  }

  order(order: Order): void {
    if (order !== "steer" && this.#given.has(order)) return;
    this.#given.add(order);
    this.#due.add(order);
    if (order === "cut") this.#recallAt = performance.now() + HAND_IN_MS;
    this.#wake();
  }

  leave(): void {
    this.#isLeaving = true;
    this.#wake();
  }

  async #passOrders(temporal: Temporal, ticket: Ticket, watcher: Watcher): Promise<void> {
    for (const order of this.#due) {
      this.#due.delete(order);
      try {
        if (order === "steer") await watcher.beforeSteer();
        await temporal.order(ticket, order);
      } catch (error) {
        this.#due.add(order);
        throw error;
      }
    }
  }

  /** Starts the workflow if it does not exist yet. */
  async #look(temporal: Temporal, ticket: Ticket, watcher: Watcher): Promise<WorkflowState> {
    const seen = await temporal.look(ticket);
    if (seen.state === "missing" && !this.isHalted) await temporal.start(ticket);
    if (seen.state !== "over") await this.#passOrders(temporal, ticket, watcher);
    return seen;
  }

  async follow(temporal: Temporal, ticket: Ticket, watcher: Watcher): Promise<WatchEnding> {
    const done = new AbortController();
    let isAwaitingEnd = false;
    let fetched = { commit: "", at: 0 };
    let workingAt = performance.now();
    let noWorker: string | undefined;
    watched++;
    try {
      for (let isFirst = true; ; isFirst = false) {
        const woken = new AbortController();
        const { signal } = woken;
        this.#wake = () => woken.abort();
        try {
          const { state, heartbeat, failure } = await this.#look(temporal, ticket, watcher);
          const now = performance.now();
          if (state === "over") return { ending: "over", failure: await temporal.ending(ticket) };
          if (this.isHalted && (state !== "working" || now > this.#recallAt)) return { ending: "recalled" };
          if (state === "working") {
            workingAt = now;
            noWorker = undefined;
          } else if (now - workingAt > SUSPECT_MS) {
            workingAt = now;
            void temporal
              .checkWorker()
              .then(() => undefined, messageOf)
              .then((problem) => (noWorker = problem));
          }
          watcher.saw(
            state === "working" ? "running" : "queued",
            heartbeat?.usage,
            state === "working" ? undefined : (noWorker ?? failure),
          );
          if (this.#isLeaving && !this.#due.size) return { ending: "left" };
          // Only now: the SDK misses an abort that comes before its call has begun, and that call would keep Pi open.
          if (!isAwaitingEnd) void temporal.ending(ticket, done.signal).then(() => this.#wake());
          isAwaitingEnd = true;
          if (heartbeat && heartbeat.commit !== fetched.commit && now - fetched.at > pace(FETCH)) {
            // An order must not wait behind a fetch that hangs.
            const commit = await watcher
              .checkpointed(signal)
              .catch((error) => (signal.aborted ? "" : Promise.reject(error)));
            fetched = { commit, at: now };
          }
        } catch (error) {
          if (this.isHalted) return { ending: "recalled" };
          if (this.#isLeaving || (isFirst && watcher.mustAnswer)) throw error;
          watcher.saw(undefined, undefined, messageOf(error));
        }
        await sleep(pace(LOOK), undefined, { signal }).catch(() => undefined);
      }
    } finally {
      watched--;
      done.abort();
    }
  }
}
