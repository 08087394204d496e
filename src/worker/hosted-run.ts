import { setTimeout as sleep } from "node:timers/promises";
import { CapReached, Refusal } from "../contract/refusal.ts";
import type { Remote } from "../contract/remote.ts";
import type { Usage } from "../contract/run.ts";
import type { Heartbeat, Ticket } from "../drivers/remote/protocol.ts";
import { Overtaken } from "../drivers/remote/remote-store.ts";
import type { Temporal } from "../drivers/remote/temporal.ts";
import { progressIn, readRunFiles } from "../drivers/remote/transfer.ts";
import { nearestCap } from "../rules/budget.ts";
import { type Outcome, SHORT_GRACE_MS } from "../rules/lifecycle/state.ts";
import { noSignal, type Runs, type Supervisor } from "../runs/service.ts";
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
  // A settings file that is broken at this moment must not keep a run's last checkpoint from being pushed.
  const launcher = await runs.launcher().catch(() => undefined);
  const { share, text } = nearestCap(runs.session.spend, launcher?.settings ?? {});
  return share >= 1 ? text : undefined;
}

const usageOf = ({ record, elapsedMs }: Supervisor): Usage => ({ ...record.usage, ms: elapsedMs });

/** Temporal's side of one attempt. */
export interface Attempt {
  number: number;
  /** The last heartbeat of an earlier one. */
  earlier?: Heartbeat;
  heartbeat(heartbeat: Heartbeat | undefined): void;
  /** Aborts when the worker quits, or Temporal has given the run to another. */
  cancelled: AbortSignal;
}

/**
 * A run's stay on this worker: taken from git, resumed through the launch boundary, and pushed back turn by turn.
 * Gives how the run ended. Throws if another worker must go on with it.
 */
export async function hostRun(host: Host, ticket: Ticket, attempt: Attempt): Promise<Outcome> {
  const { runs, project, approve } = host;
  let refOwner: RefOwner;
  let hosted: Supervisor | undefined;
  let steers = 0;

  const heartbeat = setInterval(() => attempt.heartbeat(lastHeartbeat()), HEARTBEAT_MS);
  try {
    refOwner = await RefOwner.take(new Project(runs.store, project), host.remote.git, ticket, attempt.number);
    steers = refOwner.transfer.progress.steers;
    return refOwner.transfer.progress.outcome ?? (await takeUp());
  } finally {
    clearInterval(heartbeat);
  }

  function lastHeartbeat(): Heartbeat | undefined {
    return hosted ? { commit: refOwner.commit, usage: usageOf(hosted) } : attempt.earlier;
  }

  /** Pushes the run as it is at this moment. */
  function checkpoint(supervisor: Supervisor, outcome?: Outcome): Promise<void> {
    const afterTree = treeToReturn(supervisor.lease);
    const { id, output, interrupted } = supervisor.record;
    const { notes, hints } = supervisor.record;
    const progress = structuredClone({
      ...progressIn(supervisor.record),
      attempt: attempt.number,
      steers,
      inbox: supervisor.inbox,
      isAnswered: supervisor.hasAnswered,
      usage: usageOf(supervisor),
      ...{ notes, hints, output, interrupted, outcome },
    });
    const files = readRunFiles(runs.store, id);
    return refOwner.push(async (last) => ({
      ...last,
      progress,
      files,
      trees: { ...last.trees, after: await afterTree() },
    }));
  }

  async function takeUp(): Promise<Outcome> {
    let id = "";
    try {
      ({ id } = await storeHosted(runs.store, project, refOwner.transfer, attempt.earlier?.usage));
      attempt.cancelled.throwIfAborted();
      hosted = await runs.host(id, { signal: noSignal(), approved: approve });
      return await supervise(hosted);
    } catch (error) {
      if (hosted || !(error instanceof Refusal)) throw error;
      if (runs.session.isClosed || error instanceof CapReached) throw new HandedOn(error.message);
      return await refOwner.fail(`The worker refused it: ${error.message.replace(`Run ${id}: `, "")}`);
    } finally {
      await runs.session.forget(id);
      if (id) dismissHosted(runs.store, id);
    }
  }

  async function supervise(supervisor: Supervisor): Promise<Outcome> {
    const over = new AbortController();
    const giveUp = (): void => supervisor.pause("shutdown", SHORT_GRACE_MS);
    const { cancelled } = attempt;
    if (cancelled.aborted) giveUp();
    cancelled.addEventListener("abort", giveUp, { signal: over.signal });
    supervisor.onMilestone = async (milestone) => {
      const { usage } = supervisor.record;
      const { assignment, progress } = refOwner.transfer;
      if (milestone === "verify" || usage.turns !== progress.usage.turns) await checkpoint(supervisor).catch(giveUp);
      const { tokens = Infinity, cost = Infinity } = assignment.allowance;
      if (milestone === "request" && (usage.tokens >= tokens || usage.cost >= cost)) supervisor.pause("budget");
    };
    void showLongCalls(supervisor, over.signal).catch(giveUp);
    void obey(supervisor, over.signal).catch(giveUp);
    await supervisor.settled;
    over.abort();
    return handIn(supervisor);
  }

  async function handIn(supervisor: Supervisor): Promise<Outcome> {
    const { id, status, reason, error, usage } = supervisor.record;
    // What stops this worker is no reason to stop the run.
    const movesOn = reason === "shutdown" || (reason === "budget" && (await usedUpCap(runs)) !== undefined);
    const outcome = { ...supervisor.outcome, status, reason, error } as Outcome;
    try {
      await checkpoint(supervisor, movesOn ? undefined : outcome);
    } catch (cause) {
      if (cause instanceof Overtaken) throw cause;
      // If the remote takes this push, it refuses what the turn wrote, and would on every worker.
      return refOwner.fail(
        `Its last turn could not be pushed, and is run ${id} on the worker. ${messageOf(cause)}`,
        usage,
      );
    }
    if (movesOn) throw new HandedOn("It is paused, for another worker to go on with.");
    return outcome;
  }

  async function showLongCalls(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for (let seen = 0; !over.aborted; await sleep(LONG_CALL_MS, undefined, { ref: false })) {
      const { toolCalls } = supervisor.record.usage;
      if (supervisor.currentCall && toolCalls === seen && refOwner.transfer.progress.usage.toolCalls < toolCalls)
        await checkpoint(supervisor);
      seen = toolCalls;
    }
  }

  async function obey(supervisor: Supervisor, over: AbortSignal): Promise<void> {
    for await (const order of host.temporal.orders(ticket, over)) {
      if (order === "warn") supervisor.send({ type: "budgetLow" });
      if (order === "pause" || order === "cut") supervisor.pause("user", order === "cut" ? 0 : undefined);
      if (order !== "steer") continue;
      const messages = await refOwner.messages();
      // What comes too late for this stretch is found unheard by the user's side.
      for (const message of supervisor.phase === "settled" ? [] : messages.slice(steers)) {
        supervisor.steer(message);
        steers++;
      }
    }
  }
}
