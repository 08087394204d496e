// The verbs that settle what becomes of an idle run's changes.

import type { Blocker } from "../../base/waiting.ts";
import { about, Refusal } from "../../contract/refusal.ts";
import { hasWorkspace, isIsolated } from "../../contract/run.ts";
import { checkDepth } from "../../drivers/child.ts";
import { driverOf } from "../../drivers/choose.ts";
import type { WorkingDirectory } from "../../drivers/driver.ts";
import { type Attempt, apply, discard } from "../../landing/apply.ts";
import { undo } from "../../landing/undo.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { usingReserve } from "../../store/reserve.ts";
import { messageOf } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { retire } from "../launch/admit.ts";
import { approve, launcherOf, projectCode } from "../launch/launcher.ts";
import { checkCanRun } from "../launch/plan.ts";
import { leaseIdle } from "../recovery.ts";
import { checkNoRival, rivalsOf } from "../steps/held.ts";
import { directoryFor, workFor } from "../supervisor/directory.ts";
import { type Result, requireSession, type VerbCall } from "./call.ts";

type Act = (lease: Lease, signal: AbortSignal) => Promise<Attempt>;

/** Does `act` with the run's lease. A signal to the process cancels it as the caller's does. */
async function withIdleRun({ store, session, record, verb, caller }: VerbCall, act: Act): Promise<Result> {
  const lease = await leaseIdle(store, record.id, verb.action);
  const onWait = (blocker: Blocker | undefined): void => {
    const tell = (text: string): void => (session ? session.tell("warning", text) : caller.onWait?.(text));
    if (blocker) tell(`"${verb.action}" of run ${record.id} waits for ${blocker.text}.`);
  };
  const attempt = (signal: AbortSignal): Promise<Attempt> => {
    lease.waiter = { signal, onWait };
    return act(lease, signal).catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      // The record may now say that its workspace is in recovery.
      lease.tryTo(() => lease.update());
      const cancelled = `"${verb.action}" was cancelled. Your files are as they were, and the run's work is kept.`;
      return { ok: false, message: signal.aborted ? cancelled : messageOf(error) };
    });
  };
  try {
    return { ...(await (session?.asJob(caller.signal, attempt) ?? attempt(caller.signal))), record: lease.record };
  } finally {
    lease.release();
    session?.tell("changed", lease.record);
  }
}

function countVerb(lease: Lease): void {
  lease.advance({ type: "noted", facts: { verbs: (lease.record.changes.verbs ?? 0) + 1 } });
  lease.tryTo(() => lease.update());
}

/** Saves first: a run's last checkpoint may have failed, or someone may have edited its workspace since. */
function withSavedWork(call: VerbCall, act: Act): Promise<Result> {
  return withIdleRun(call, async (lease, signal) => {
    await workFor(lease)
      .save()
      .catch((error: unknown) => {
        // A workspace that cannot be saved, as when it holds too much, is just what people discard.
        if (call.verb.action !== "discard" || !hasWorkspace(lease.record.plan.mode)) throw error;
      });
    signal.throwIfAborted();
    const attempt = await act(lease, signal);
    if (attempt.ok) countVerb(lease);
    return attempt;
  });
}

const needsVerify = ({ record: { plan }, verb }: VerbCall): boolean =>
  isIsolated(plan.mode) && plan.verify !== undefined && !verb.skipsVerify;

/** The run's `verify` runs again, under the same checks as a launch. */
async function applySaved(call: VerbCall, lease: Lease, signal: AbortSignal): Promise<Attempt> {
  const { store, record } = lease;
  let directory: Pick<WorkingDirectory, "work" | "verify" | "terms"> = { work: workFor(lease) };
  if (needsVerify(call)) {
    const { parent } = requireSession(call.session);
    checkDepth();
    const launcher = await launcherOf(parent, call.caller.ceiling);
    about(`Run ${record.id}`, () => checkCanRun(record.plan, launcher));
    await approve(store, parent, projectCode(record.plan, launcher.settings), call.caller.approved);
    directory = directoryFor(lease, launcher, signal);
  }
  const work = directory.work instanceof IsolatedWork ? directory.work : undefined;
  const verifiedTree = driverOf(record.plan).verifiedTree?.(record);
  const isRequested = call.verb.action === "apply" && !call.caller.isScript;
  const { paths, surface } = call.verb;
  const selection = paths && { paths, cwd: call.session?.parent.cwd ?? process.cwd() };
  return apply(
    lease,
    { work, verify: directory.verify, terms: directory.terms, verifiedTree, markers: call.verb.markers, isRequested },
    signal,
    { selection, surface },
  );
}

export function applyRun(call: VerbCall): Promise<Result> {
  if (needsVerify(call)) requireSession(call.session);
  return withSavedWork(call, async (lease, signal) => {
    await checkNoRival(lease, call.verb.surface);
    return applySaved(call, lease, signal);
  });
}

export const undoRun = (call: VerbCall): Promise<Result> =>
  withSavedWork(call, (lease, signal) => undo(lease, call.verb, signal));

export const discardRun = (call: VerbCall): Promise<Result> =>
  usingReserve(call.store.folder, () => withSavedWork(call, discard));

/** A merge that conflicted and a landing that broke are tried again. Unfinished changes stay held. */
const stopLands = ({ changes }: RunRecord): boolean => changes.state === "conflict" || changes.recovery === "landing";

export function stopIdleRun(call: VerbCall): Promise<Result> {
  if (stopLands(call.record) && needsVerify(call)) requireSession(call.session);
  return withIdleRun(call, async (lease, signal) => {
    const lands = stopLands(lease.record) && !rivalsOf(lease.store, lease.record).length;
    signal.throwIfAborted();
    retire(lease, "it was stopped");
    await call.session?.idle.hibernate(lease.record.id);
    await workFor(lease).save();
    // A cancel comes too late for the stop itself.
    const ifCancelled = (error: unknown): Attempt => {
      if (signal.aborted) return { ok: false, message: "Its landing was cancelled, and its work is kept." };
      throw error;
    };
    const { ok, message } = lands
      ? await applySaved(call, lease, signal).catch(ifCancelled)
      : { ok: true, message: "" };
    if (lands && ok) countVerb(lease);
    return { ok, message: `The run is stopped. ${message}`.trim() };
  });
}
