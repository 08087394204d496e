import { setTimeout as sleep } from "node:timers/promises";
import { CapReached, Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import type { Heartbeat, Ticket } from "../drivers/remote/protocol.ts";
import { Overtaken } from "../drivers/remote/remote-store.ts";
import type { Temporal } from "../drivers/remote/temporal.ts";
import { readRunFiles } from "../drivers/remote/transfer.ts";
import { nearestCap } from "../rules/budget.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import { SHORT_GRACE_MS } from "../rules/lifecycle/state.ts";
import type { Supervisor } from "../runs/service.ts";
import { noSignal, type Runs } from "../runs/service.ts";
import { messageOf } from "../text/plain.ts";
import { Project } from "../work/project.ts";
import { dismissHosted, storeHosted, treeToReturn } from "./admit.ts";
import { RefOwner } from "./ref-owner.ts";

const HEARTBEAT_MS = 500;
/** A call that runs this long is pushed as it stands, so that the user can see it. */
const LONG_CALL_MS = 1500;

/** The run is whole in git, for another worker to go on with. */
export class HandedOn extends Error {}

export interface Host {
  runs: Runs;
  remote: Remote;
  temporal: Temporal;
  project: string;
  approve?: boolean;
}

/** The worker's own spend cap, in words, if it is used up. */
export async function usedUpCap(runs: Runs): Promise<string | undefined> {
  const { share, text } = nearestCap(runs.session.spend, (await runs.launcher()).settings);
  return share >= 1 ? text : undefined;
}

/** Temporal's side of one attempt. */
export interface Attempt {
  number: number;
  /** The last heartbeat of an earlier one. */
  earlier?: Heartbeat;
  heartbeat(heartbeat: Heartbeat | undefined): void;
  /** Aborts when the worker quits, or Temporal has given the run to another. */
  cancelled: AbortSignal;
}

/** A run's stay on this worker: taken from git, resumed through the launch boundary, and pushed back turn by turn. */
export class HostedRun {
  readonly #host: Host;
  readonly #ticket: Ticket;
  readonly #attempt: Attempt;
  readonly #project: Project;
  #refOwner!: RefOwner;
  #supervisor?: Supervisor;
  #steers = 0;

  constructor(host: Host, ticket: Ticket, attempt: Attempt) {
    this.#host = host;
    this.#ticket = ticket;
    this.#attempt = attempt;
    this.#project = new Project(host.runs.store, host.project);
  }

  /** Gives how the run ended. Throws if another worker must go on with it. */
  async run(): Promise<Outcome> {
    const heartbeat = setInterval(() => this.#attempt.heartbeat(this.#lastHeartbeat()), HEARTBEAT_MS);
    try {
      this.#refOwner = await RefOwner.take(this.#project, this.#host.remote.git, this.#ticket, this.#attempt.number);
      const { steers, outcome } = this.#refOwner.transfer.progress;
      this.#steers = steers;
      return outcome ?? (await this.#takeUp());
    } finally {
      clearInterval(heartbeat);
    }
  }

  #lastHeartbeat(): Heartbeat | undefined {
    const supervisor = this.#supervisor;
    if (!supervisor) return this.#attempt.earlier;
    return { commit: this.#refOwner.commit, usage: { ...supervisor.record.usage, ms: supervisor.elapsedMs } };
  }

  /** Pushes the run as it is at this moment. */
  #checkpoint(supervisor: Supervisor, outcome?: Outcome): Promise<void> {
    const { store } = this.#host.runs;
    const afterTree = treeToReturn(supervisor.lease);
    const { id, plan, usage, evidence, warnings, refusedHosts, output, interrupted } = supervisor.record;
    const notes = [...supervisor.record.notes, ...(supervisor.record.hints ?? [])];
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
    return this.#refOwner.push(async ({ assignment, trees }) => ({
      assignment,
      progress,
      files,
      trees: { ...trees, after: await afterTree() },
    }));
  }

  async #takeUp(): Promise<Outcome> {
    const { runs, project, approve } = this.#host;
    let id = "";
    try {
      ({ id } = await storeHosted(runs.store, project, this.#refOwner.transfer, this.#attempt.earlier?.usage));
      this.#attempt.cancelled.throwIfAborted();
      this.#supervisor = await runs.host(id, { signal: noSignal(), approved: approve });
      return await this.#supervise(this.#supervisor);
    } catch (error) {
      if (this.#supervisor || !(error instanceof Refusal)) throw error;
      if (runs.session.isClosed || error instanceof CapReached) throw new HandedOn(error.message);
      return await this.#refOwner.fail(`The worker refused it: ${error.message.replace(`Run ${id}: `, "")}`);
    } finally {
      await runs.session.forget(id);
      if (id) dismissHosted(runs.store, id);
    }
  }

  async #supervise(supervisor: Supervisor): Promise<Outcome> {
    const over = new AbortController();
    const giveUp = (): void => supervisor.pause("shutdown", SHORT_GRACE_MS);
    const { cancelled } = this.#attempt;
    if (cancelled.aborted) giveUp();
    cancelled.addEventListener("abort", giveUp, { signal: over.signal });
    supervisor.onMilestone = async (milestone) => {
      const { usage } = supervisor.record;
      const { assignment, progress } = this.#refOwner.transfer;
      if (milestone === "verify" || usage.turns !== progress.usage.turns)
        await this.#checkpoint(supervisor).catch(giveUp);
      const { tokens = Infinity, cost = Infinity } = assignment.allowance;
      if (milestone === "request" && (usage.tokens >= tokens || usage.cost >= cost)) supervisor.pause("budget");
    };
    void this.#showLongCalls(supervisor, over.signal).catch(giveUp);
    void this.#obey(supervisor, over.signal).catch(giveUp);
    await supervisor.settled;
    over.abort();
    return this.#handIn(supervisor);
  }

  async #handIn(supervisor: Supervisor): Promise<Outcome> {
    const { id, status, reason, error, usage } = supervisor.record;
    // What stops this worker is no reason to stop the run.
    const movesOn = reason === "shutdown" || (reason === "budget" && (await usedUpCap(this.#host.runs)) !== undefined);
    const outcome = { status, reason, error } as Outcome;
    try {
      await this.#checkpoint(supervisor, movesOn ? undefined : outcome);
    } catch (cause) {
      if (cause instanceof Overtaken) throw cause;
      // If the remote takes this push, it refuses what the turn wrote, and would on every worker.
      return this.#refOwner.fail(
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
      if (supervisor.currentCall && toolCalls === seen && this.#refOwner.transfer.progress.usage.toolCalls < toolCalls)
        await this.#checkpoint(supervisor);
      seen = toolCalls;
    }
  }

  async #obey(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for await (const order of this.#host.temporal.orders(this.#ticket, over)) {
      if (order === "warn") supervisor.send({ type: "budgetLow" });
      if (order === "pause" || order === "cut") supervisor.pause("user", order === "cut" ? 0 : undefined);
      if (order !== "steer") continue;
      const messages = await this.#refOwner.messages();
      // What comes too late for this stretch is found unheard by the user's side.
      for (const message of supervisor.phase === "settled" ? [] : messages.slice(this.#steers)) {
        supervisor.steer(message);
        this.#steers++;
      }
    }
  }
}
