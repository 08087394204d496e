import { setTimeout as sleep } from "node:timers/promises";
import { CapReached, Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import type { Pulse, Ticket } from "../drivers/remote/protocol.ts";
import { Overtaken } from "../drivers/remote/remote-store.ts";
import type { Temporal } from "../drivers/remote/temporal.ts";
import { readRunFiles } from "../drivers/remote/transfer.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import { type Fleet, SHORT_GRACE_MS } from "../runs/fleet.ts";
import { launch } from "../runs/launch/launch.ts";
import { nearestCap } from "../runs/spend.ts";
import type { Supervisor } from "../runs/supervisor/supervisor.ts";
import { messageOf } from "../text/plain.ts";
import { Project } from "../work/project.ts";
import { admitGuest, dismissGuest, treeToReturn } from "./admit.ts";
import { Custody } from "./ref-owner.ts";

const PULSE_MS = 500;
/** A call that runs this long is pushed as it stands, so that the user can see it. */
const LONG_CALL_MS = 1500;

/** The run is whole in git, for another worker to go on with. */
export class HandedOn extends Error {}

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
  #custody!: Custody;
  #supervisor?: Supervisor;
  #steers = 0;

  constructor(host: Host, ticket: Ticket, attempt: Attempt) {
    this.#host = host;
    this.#ticket = ticket;
    this.#attempt = attempt;
    this.#project = new Project(host.fleet.store, host.project);
  }

  /** Gives how the run ended. Throws if another worker must go on with it. */
  async run(): Promise<Outcome> {
    const pulse = setInterval(() => this.#attempt.heartbeat(this.#pulse()), PULSE_MS);
    try {
      this.#custody = await Custody.take(this.#project, this.#host.remote.git, this.#ticket, this.#attempt.number);
      const { steers, outcome } = this.#custody.parcel.progress;
      this.#steers = steers;
      return outcome ?? (await this.#stay());
    } finally {
      clearInterval(pulse);
    }
  }

  #pulse(): Pulse | undefined {
    const supervisor = this.#supervisor;
    if (!supervisor) return this.#attempt.earlier;
    return { commit: this.#custody.commit, usage: { ...supervisor.record.usage, ms: supervisor.elapsedMs } };
  }

  /** Pushes the run as it is at this moment. */
  #checkpoint(supervisor: Supervisor, outcome?: Outcome): Promise<void> {
    const { store } = this.#host.fleet;
    const afterTree = treeToReturn(store, this.#project, supervisor.record);
    const { id, plan, usage, evidence, warnings, refusedHosts, notes, output, interrupted } = supervisor.record;
    const progress = structuredClone({
      attempt: this.#attempt.number,
      steers: this.#steers,
      inbox: supervisor.inbox,
      isAnswered: supervisor.hasAnswered,
      usage: { ...usage, ms: supervisor.elapsedMs },
      tools: plan.tools,
      ...{ evidence, warnings, refusedHosts, notes, output, interrupted, outcome },
    });
    const files = readRunFiles(store, id);
    return this.#custody.push(async ({ brief, trees }) => ({
      brief,
      progress,
      files,
      trees: { ...trees, after: await afterTree() },
    }));
  }

  async #stay(): Promise<Outcome> {
    const { fleet, project, approve } = this.#host;
    let id = "";
    try {
      ({ id } = await admitGuest(fleet.store, project, this.#custody.parcel, this.#attempt.earlier?.usage));
      this.#attempt.cancelled.throwIfAborted();
      [this.#supervisor] = await launch(fleet, { resume: id, approve });
      return await this.#supervise(this.#supervisor as Supervisor);
    } catch (error) {
      if (this.#supervisor || !(error instanceof Refusal)) throw error;
      if (fleet.isClosed || error instanceof CapReached) throw new HandedOn(error.message);
      return await this.#custody.fail(`The worker refused it: ${error.message.replace(`Run ${id}: `, "")}`);
    } finally {
      await fleet.forget(id);
      if (id) dismissGuest(fleet.store, id);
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
      const { brief, progress } = this.#custody.parcel;
      if (milestone === "verify" || usage.turns !== progress.usage.turns)
        await this.#checkpoint(supervisor).catch(giveUp);
      const { tokens = Infinity, cost = Infinity } = brief.allowance;
      if (milestone === "request" && (usage.tokens >= tokens || usage.cost >= cost))
        supervisor.send({ type: "pause", reason: "budget" });
    };
    void this.#showLongCalls(supervisor, over.signal).catch(giveUp);
    void this.#obey(supervisor, over.signal).catch(giveUp);
    await supervisor.settled;
    over.abort();
    return this.#handIn(supervisor);
  }

  async #handIn(supervisor: Supervisor): Promise<Outcome> {
    const { spend, settings } = this.#host.fleet;
    const { id, status, reason, error, usage } = supervisor.record;
    // What stops this worker is no reason to stop the run.
    const movesOn = reason === "shutdown" || (reason === "budget" && nearestCap(spend, settings).share >= 1);
    const outcome = { status, reason, error } as Outcome;
    try {
      await this.#checkpoint(supervisor, movesOn ? undefined : outcome);
    } catch (cause) {
      if (cause instanceof Overtaken) throw cause;
      // If the remote takes this push, it refuses what the turn wrote, and would on every worker.
      return this.#custody.fail(
        `Its last turn could not be pushed, and is run ${id} on the worker. ${messageOf(cause)}`,
        usage,
      );
    }
    if (movesOn) throw new HandedOn("It is paused, for another worker to go on with.");
    return outcome;
  }

  async #showLongCalls(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for (let seen = 0; !over.aborted; await sleep(LONG_CALL_MS, undefined, { ref: false })) {
      const { toolCalls } = supervisor.record.usage;
      if (supervisor.currentCall && toolCalls === seen && this.#custody.parcel.progress.usage.toolCalls < toolCalls)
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
      const messages = await this.#custody.messages();
      // What comes too late for this stretch is found unheard by the user's side.
      for (const message of supervisor.phase === "settled" ? [] : messages.slice(this.#steers)) {
        supervisor.steer(message);
        this.#steers++;
      }
    }
  }
}
