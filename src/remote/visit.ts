import { setTimeout as sleep } from "node:timers/promises";
import { Project } from "../changes/project.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import type { Usage } from "../contract/run.ts";
import type { Outcome } from "../lifecycle/state.ts";
import { type Fleet, SHORT_GRACE_MS } from "../runs/fleet.ts";
import { launch } from "../runs/launch.ts";
import type { Supervisor } from "../runs/supervisor.ts";
import { messageOf } from "../text/plain.ts";
import { Depot, Overtaken } from "./depot.ts";
import { admitGuest, dismissGuest } from "./guest.ts";
import { fetchMessages } from "./messages.ts";
import { type Parcel, pack, readRunFiles, unpack } from "./parcel.ts";
import type { Pulse, Ticket } from "./protocol.ts";
import type { Temporal } from "./temporal.ts";

const PULSE_MS = 500;
/** A call that runs this long is pushed as it stands, so that the user can see it. */
const LONG_CALL_MS = 1500;

/** Trying again on another worker would not help. */
export class Hopeless extends Error {}

export interface Host {
  fleet: Fleet;
  remote: Remote;
  temporal: Temporal;
  project: string;
  approve?: boolean;
}

/** Temporal's side of one attempt. */
export interface Attempt {
  number: number;
  /** The last heartbeat of an earlier one. */
  earlier?: Pulse;
  heartbeat(pulse: Pulse | undefined): void;
  /** Aborts when the worker quits, or Temporal has given the run to another. */
  cancelled: AbortSignal;
}

/** A run's stay on this worker: taken from git, resumed through the launch boundary, and pushed back turn by turn. */
export class Visit {
  readonly #host: Host;
  readonly #ticket: Ticket;
  readonly #attempt: Attempt;
  readonly #project: Project;
  readonly #depot: Depot;
  #parcel!: Parcel;
  #commit?: string;
  #supervisor?: Supervisor;
  #steers = 0;
  /** Pushes take turns. Once one has failed, all later ones do. */
  #pushing = Promise.resolve();

  constructor(host: Host, ticket: Ticket, attempt: Attempt) {
    this.#host = host;
    this.#ticket = ticket;
    this.#attempt = attempt;
    this.#project = new Project(host.fleet.store, host.project);
    this.#depot = new Depot(this.#project.repo, host.remote.git, ticket.run);
  }

  /** Gives how the run ended. Throws if another worker must go on with it. */
  async run(): Promise<Outcome> {
    const pulse = setInterval(() => this.#attempt.heartbeat(this.#pulse()), PULSE_MS);
    try {
      await this.#takeOver();
      return this.#parcel.progress.outcome ?? (await this.#stay());
    } finally {
      clearInterval(pulse);
    }
  }

  #pulse(): Pulse | undefined {
    const supervisor = this.#supervisor;
    if (!supervisor || !this.#commit) return this.#attempt.earlier;
    return { commit: this.#commit, usage: { ...supervisor.record.usage, ms: supervisor.elapsedMs } };
  }

  /** Moves the ref before anything else, so that the last worker's next push fails. */
  async #takeOver(): Promise<void> {
    const { number } = this.#attempt;
    const commit = await this.#project.exclusively(() => this.#depot.fetch("run"));
    // The twin is not needed here, and must not stand in for a ref that the user has removed.
    await this.#depot.forget(commit);
    const parcel = commit ? await unpack(this.#depot.repo, commit) : undefined;
    if (parcel?.brief.stretch !== this.#ticket.stretch)
      throw new Hopeless(
        `The worker did not find it in ${this.#host.remote.git}. Both sides need the same "remote.git".`,
      );
    if (parcel.progress.attempt > number) throw new Overtaken("A later attempt has the run.");
    this.#parcel = parcel;
    this.#commit = commit;
    this.#steers = parcel.progress.steers;
    if (!parcel.progress.outcome)
      await this.#push(() => ({ ...parcel, progress: { ...parcel.progress, attempt: number } }));
  }

  #push(make: () => Parcel | Promise<Parcel>): Promise<void> {
    this.#pushing = this.#pushing.then(async () => {
      const parcel = await make();
      const commit = await pack(this.#depot.repo, parcel, this.#commit ?? "");
      await this.#depot.advance(commit, this.#commit ?? "");
      this.#parcel = parcel;
      this.#commit = commit;
    });
    return this.#pushing;
  }

  /** Pushes the run as it is at this moment. */
  #checkpoint(supervisor: Supervisor, outcome?: Outcome): Promise<void> {
    const { id, plan, changes, usage, evidence, notes, output, interrupted } = supervisor.record;
    const progress = structuredClone({
      attempt: this.#attempt.number,
      steers: this.#steers,
      inbox: supervisor.inbox,
      isAnswered: supervisor.hasAnswered,
      usage: { ...usage, ms: supervisor.elapsedMs },
      tools: plan.tools,
      ...{ evidence, notes, output, interrupted, outcome },
    });
    const files = readRunFiles(this.#host.fleet.store, id);
    return this.#push(async () => {
      const { brief, trees } = this.#parcel;
      const after = changes.commits ? await this.#depot.repo.treeOf(changes.commits.after) : trees.after;
      return { brief, progress, files, trees: { ...trees, after } };
    });
  }

  async #stay(): Promise<Outcome> {
    const { fleet, project, approve } = this.#host;
    const { usage } = this.#parcel.progress;
    const lost = this.#attempt.earlier?.usage ?? usage;
    const spent: Usage = {
      ...usage,
      tokens: Math.max(usage.tokens, lost.tokens),
      cost: Math.max(usage.cost, lost.cost),
    };
    let id: string | undefined;
    try {
      ({ id } = await admitGuest(fleet.store, project, this.#parcel, spent));
      this.#attempt.cancelled.throwIfAborted();
      [this.#supervisor] = await launch(fleet, { resume: id, approve });
      return await this.#supervise(this.#supervisor as Supervisor);
    } catch (error) {
      if (this.#supervisor || fleet.isClosed || !(error instanceof Refusal)) throw error;
      const why = `The worker refused it: ${messageOf(error).replace(`Run ${id}: `, "")}`;
      const outcome = { status: "failed", reason: "error", error: why } as const;
      await this.#push(() => ({ ...this.#parcel, progress: { ...this.#parcel.progress, outcome } }));
      return outcome;
    } finally {
      if (id) await fleet.forget(id).then(() => dismissGuest(fleet.store, id as string));
    }
  }

  async #supervise(supervisor: Supervisor): Promise<Outcome> {
    const over = new AbortController();
    const giveUp = (): void => supervisor.send({ type: "pause", reason: "shutdown", graceMs: SHORT_GRACE_MS });
    const { cancelled } = this.#attempt;
    if (cancelled.aborted) giveUp();
    cancelled.addEventListener("abort", giveUp, { signal: over.signal });
    supervisor.onMilestone = async (milestone) => {
      const { usage } = supervisor.record;
      const { brief, progress } = this.#parcel;
      if (milestone === "request" && usage.turns === progress.usage.turns) return;
      await this.#checkpoint(supervisor).catch(giveUp);
      const { tokens = Infinity, cost = Infinity } = brief.allowance;
      if (milestone === "request" && (usage.tokens >= tokens || usage.cost >= cost))
        supervisor.send({ type: "pause", reason: "budget" });
    };
    void this.#showLongCalls(supervisor, over.signal).catch(giveUp);
    void this.#obey(supervisor, over.signal).catch(giveUp);
    await supervisor.settled;
    over.abort();

    const { status, reason, error } = supervisor.record;
    const movesOn = reason === "shutdown";
    const outcome = { status, reason, error } as Outcome;
    await this.#checkpoint(supervisor, movesOn ? undefined : outcome);
    if (movesOn) throw new Error("Its worker has handed it on.");
    return outcome;
  }

  async #showLongCalls(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for (let seen = 0; !over.aborted; await sleep(LONG_CALL_MS, undefined, { ref: false })) {
      const { toolCalls } = supervisor.record.usage;
      if (supervisor.currentCall && toolCalls === seen && this.#parcel.progress.usage.toolCalls < toolCalls)
        await this.#checkpoint(supervisor);
      seen = toolCalls;
    }
  }

  async #obey(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for await (const order of this.#host.temporal.orders(this.#ticket, over)) {
      if (order === "warn") supervisor.send({ type: "budgetLow" });
      if (order === "pause" || order === "cut")
        supervisor.send({ type: "pause", reason: "user", graceMs: order === "cut" ? 0 : undefined });
      if (order !== "steer") continue;
      const messages = await fetchMessages(this.#depot, this.#ticket.stretch);
      await this.#depot.forget();
      // What comes too late for this stretch is found unheard by the user's side.
      for (const message of supervisor.phase === "settled" ? [] : messages.slice(this.#steers)) {
        supervisor.steer(message);
        this.#steers++;
      }
    }
  }
}
