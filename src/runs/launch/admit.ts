import { systemClock } from "../../base/clock.ts";
import type { Settings } from "../../config/settings.ts";
import type { Verb } from "../../contract/manage.ts";
import { about, CapReached, Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated, TASK_SHOWN } from "../../contract/run.ts";
import type { Ceiling } from "../../contract/schedule.ts";
import { whereElse } from "../../drivers/choose.ts";
import { projectAround } from "../../git/paths.ts";
import { statusOf } from "../../reports/words.ts";
import { nearestCap } from "../../rules/budget.ts";
import { formerStatusNote, hasLanded } from "../../rules/dependencies.ts";
import { GIT_TOOL } from "../../rules/rights/capability.ts";
import { rememberFolder } from "../../store/folders.ts";
import { Lease } from "../../store/lease.ts";
import type { Plan, RunRecord } from "../../store/record.ts";
import { attempt, counted, messageOf } from "../../text/plain.ts";
import { isBlocked } from "../after/dependencies.ts";
import { addDependent, awaitedRuns } from "../after/dependents.ts";
import type { Reference } from "../after/resolve.ts";
import type { Caller } from "../caller.ts";
import type { Session } from "../session.ts";
import type { Draft } from "./draft.ts";
import { warnOfLostShell } from "./inspect.ts";
import type { Launcher } from "./launcher.ts";
import { modelNamed } from "./models.ts";
import { planAgain, planAside } from "./plan.ts";
import { resumeInbox, startsAfresh } from "./resume-message.ts";

function checkSpend(session: Session, settings: Settings, joining?: RunRecord): void {
  const more = joining && !joining.hosted && !session.has(joining.id) ? joining.usage : { tokens: 0, cost: 0 };
  const { share, text } = nearestCap(
    { tokens: session.spend.tokens + more.tokens, cost: session.spend.cost + more.cost },
    settings,
  );
  if (share >= 1)
    throw new CapReached(`The children of this session have used ${text}. Raise it in belay.json to go on.`);
}

/** A resume of its workflow would go on with a failed step. */
const worthKeeping = ({ status, workflow }: RunRecord): number =>
  status === "paused" ? 2 : Number(status === "failed" && workflow !== undefined);

export function retire(lease: Lease, why: string): void {
  if (lease.record.status === "stopped") return;
  lease.note(`${formerStatusNote(statusOf(lease.record))} ${why}.`);
  lease.update({ status: "stopped", reason: undefined, question: undefined });
}

/** Work that a finished workflow chose not to land, such as the attempts that lost, waits for no one. */
function isSetAside({ store }: Session, record: RunRecord): boolean {
  if (!record.workflow || isActive(record) || !hasUnappliedWork(record)) return false;
  return (attempt(() => store.workflows.read(record.workflow ?? "")?.status) ?? "completed") === "completed";
}

/**
 * Retires the oldest idle runs until `wanted` more fit. Finished ones go before paused ones.
 * `needed` are the dependencies of the newcomers.
 */
function makeRoom(
  session: Session,
  { maxSubagents }: Settings,
  wanted: number,
  needed: readonly Reference[] = [],
): void {
  const { store } = session;
  const living = session
    .unretired(maxSubagents - wanted)
    .filter((record) => !record.changes.recovery && !isSetAside(session, record));
  const over = living.length + wanted - maxSubagents;
  if (over <= 0) return;
  const awaited = new Set([...awaitedRuns(store), ...needed]);
  // A retired run cannot be resumed, so neither could go on.
  const isInChain = (record: RunRecord): boolean => isBlocked(record) || (awaited.has(record.id) && !hasLanded(record));
  const spare = living
    .filter((record) => !isInChain(record))
    .filter((record) => !isActive(record) && !hasUnappliedWork(record) && store.ownerOf(record.id).state === "free")
    .sort((a, b) => worthKeeping(a) - worthKeeping(b));
  if (spare.length < over) {
    throw new Refusal(
      `"maxSubagents" is ${maxSubagents}, which leaves room for ${counted(wanted - over + spare.length, "more run")}, not ${wanted}. ` +
        `Wait for runs to finish, ${living.some(isBlocked) ? "stop those that are blocked, " : ""}apply or stop those with unapplied work, or raise it in belay.json.`,
    );
  }
  for (const { id } of spare.slice(0, over)) {
    const lease = Lease.ifFree(store, id);
    try {
      if (lease) retire(lease, '"maxSubagents" retired it');
      void session.idle.hibernate(id);
    } finally {
      lease?.release();
    }
  }
}

/** Stores all of the new runs, or none. */
function create({ store, parent }: Session, drafts: readonly Draft[], ceiling?: Ceiling): Lease[] {
  const launchedIn = projectAround(parent.cwd);
  const made = new Map<Lease, Draft>();
  try {
    for (const [index, draft] of drafts.entries()) {
      const { name, plan, task, asideOf, workflow, notes = [], warnings } = draft;
      // The fraction keeps a batch in its order.
      const createdAt = systemClock.wallTime() + index / 1000;
      const run = {
        name,
        task: task.slice(0, TASK_SHOWN).toWellFormed(),
        createdAt,
        launchedIn,
        plan,
        asideOf,
        workflow,
        inbox: [task],
        notes,
        warnings,
      };
      made.set(Lease.create(store, { ...run, ...draft.retry?.facts, status: "queued" }), draft);
    }
    const leases = [...made.keys()];
    const ids = leases.map(({ record }) => record.id);
    for (const folder of new Set([launchedIn, ...drafts.map(({ plan }) => plan.project)]))
      rememberFolder(store.folder, folder);
    // First, so that no crash leaves a run whose result no session is owed.
    store.addToSession(parent.session, ids);
    for (const [lease, { conversation, checkpoint, plan, after, retry }] of made) {
      if (after?.length) {
        lease.set({ after: after.flatMap((one) => (typeof one === "number" ? (ids[one] ?? []) : one)) });
        // A detached Pi has its starter's rights as a ceiling, and it is the starter that takes up a blocked run.
        addDependent(store, lease.record.id, parent.canAnswer ? ceiling : undefined);
      }
      if (checkpoint) lease.advance({ type: "noted", facts: { commits: { before: checkpoint, after: checkpoint } } });
      if (conversation) parent.seedTranscript(store.transcriptFile(lease.record.id), plan.cwd, conversation);
      retry?.seed(lease.record.id);
      lease.update();
    }
    return leases;
  } catch (error) {
    for (const lease of made.keys()) {
      store.remove(lease.record.id);
      lease.release();
    }
    throw new Refusal(
      `Nothing was started, because the runs could not be stored in ${store.folder}: ${messageOf(error)}`,
    );
  }
}

export function admitTasks(
  session: Session,
  { settings }: Launcher,
  drafts: readonly Draft[],
  ceiling?: Ceiling,
): Lease[] {
  checkSpend(session, settings);
  const needed = drafts.flatMap(({ after = [] }) => after);
  makeRoom(session, settings, drafts.length, needed);
  return create(session, drafts, ceiling);
}

export function admitAside(
  session: Session,
  launcher: Launcher,
  record: RunRecord,
  { message, timeoutMs }: Verb,
): Lease[] {
  const { parent, store } = session;
  // An isolated run's question is about the files as it left them.
  const checkpoint = isIsolated(record.plan.mode) ? record.changes.commits?.after : undefined;
  // The question's copy of them comes without the run's repository.
  const tools = record.plan.tools.filter((tool) => !checkpoint || tool !== GIT_TOOL);
  const plan = about(`Run ${record.id}`, () =>
    planAside({ ...record.plan, model: record.fallback ?? record.plan.model, tools, timeoutMs }, launcher),
  );
  checkSpend(session, launcher.settings);
  const where = checkpoint ? " Your files are as you left them, but in a new folder, so use relative paths." : "";
  const task = `${message}\n\n[Belay] This is a side question. Answer it; do not go on with the task.${where}`;
  const conversation = parent.conversationIn(store.transcriptFile(record.id), plan);
  return create(session, [{ name: record.name, plan, task, conversation, checkpoint, asideOf: record.id }]);
}

/** A plan with what a resume or a retry changes. */
export function amended(plan: Plan, { model, timeoutMs, maxCost }: Verb, launcher: Launcher, caller: Caller): Plan {
  const chosen = model ? modelNamed(model, launcher, plan) : undefined;
  return {
    ...plan,
    model: chosen?.model ?? plan.model,
    thinking: chosen?.thinking ?? plan.thinking,
    timeoutMs: timeoutMs ?? plan.timeoutMs,
    maxCost: maxCost ?? plan.maxCost,
    quotaWaitMs: (caller.isWake ? undefined : caller.quotaWaitMs) ?? plan.quotaWaitMs,
  };
}

export function admitAgain(session: Session, launcher: Launcher, lease: Lease, verb: Verb, caller: Caller): Lease[] {
  const { message, timeoutMs, model, maxCost } = verb;
  const { store, record } = lease;
  const { id, hosted } = record;
  const { settings } = launcher;
  const elsewhere = whereElse(record);
  if (elsewhere && (timeoutMs || model || maxCost))
    throw new Refusal(`Run ${id} is ${elsewhere}, so its limits and model cannot be changed. Pause it first.`);
  const plan = about(`Run ${id}`, () =>
    planAgain(amended(record.plan, verb, launcher, caller), launcher, Boolean(hosted)),
  );
  // One that goes on elsewhere already is only watched, which no cap prevents.
  if (!elsewhere) checkSpend(session, settings, record);
  if (caller.isWake && record.usage.cost - (record.costAtResume ?? 0) >= (plan.maxCost ?? Infinity))
    throw new CapReached(`Run ${id} has cost its "maxCost" of $${plan.maxCost}. A resume gives it that much again.`);
  if (!elsewhere && (!session.has(id) || isSetAside(session, record))) makeRoom(session, settings, 1);
  if (!session.has(id) && !hosted) store.addToSession(session.parent.session, [id]);
  if (elsewhere) {
    lease.set({ plan, inbox: message ? [message] : [] });
    return [lease];
  }
  const lost = record.plan.tools.filter((tool) => !plan.tools.includes(tool));
  const why = hosted ? "the worker's Pi or policy does not grant" : "the parent or the policy no longer grants";
  if (lost.length) lease.note(`${hosted ? "Run" : "Resumed"} without ${lost.join(", ")}, which ${why}.`);
  if (lost.includes("bash")) warnOfLostShell(lease);
  const cleared = {
    reason: undefined,
    error: undefined,
    interrupted: undefined,
    question: undefined,
    retryAt: undefined,
  };
  const inbox = hosted ? record.inbox : resumeInbox(record, message, plan.mode);
  if (startsAfresh(record, plan.mode)) {
    lease.advance({ type: "reset" });
    lease.warn("not-landed", undefined);
  }
  if (!caller.isWake) {
    lease.set({ costAtResume: plan.maxCost && record.usage.cost, quotaWaitedMs: undefined });
    store.wakes.remove(id);
  }
  lease.update({ ...cleared, inbox, plan, status: "queued" });
  session.tell("resumed", id);
  return [lease];
}
