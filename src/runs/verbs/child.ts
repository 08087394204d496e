// The verbs that look at a run, or are about its child, wherever that is.

import { Refusal } from "../../contract/refusal.ts";
import { isActive, waitsForQuota } from "../../contract/run.ts";
import { driverOf, isUnattended } from "../../drivers/choose.ts";
import { diff } from "../../landing/apply.ts";
import { observed } from "../../landing/observe.ts";
import { statusOf } from "../../reports/words.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Order } from "../../store/requests.ts";
import { messageOf } from "../../text/plain.ts";
import { relaunch } from "../launch/launch.ts";
import { obey } from "../orders.ts";
import { patchOfStep } from "../steps/steps.ts";
import type { RunHandle, Supervisor } from "../supervisor/supervisor.ts";
import { blockersOf, waitFor, watch } from "../wait.ts";
import { type Begun, type Result, requireSession, type VerbCall } from "./call.ts";
import { afterHalt, orderOwner } from "./order-owner.ts";

/** The run's supervisor, if it is in this process. This session takes up a run that no one watches, and will land it. */
async function supervisorFor({ store, session, record, verb, caller }: VerbCall): Promise<Supervisor | undefined> {
  if (!isUnattended(store, record)) return session?.supervisorOf(record.id);
  const halts = verb.action === "pause" || verb.action === "stop";
  return relaunch(requireSession(session), record.id, { action: halts ? verb.action : "resume" }, caller);
}

/** Outside Pi, a run that no one watches is only brought up to date. */
async function lookAt(call: VerbCall): Promise<Result> {
  const { store, session, record } = call;
  if (session || !isUnattended(store, record))
    return { ok: true, message: "", record: (await supervisorFor(call))?.record ?? record };
  const refreshing = driverOf(record.plan).refresh?.(store, record.id);
  const failure = await refreshing?.then(
    () => "",
    (error: unknown) => `This may be out of date. ${messageOf(error)}`,
  );
  return { ok: true, message: failure ?? "", record: store.read(record.id) ?? record };
}

export async function statusOfRun(call: VerbCall): Promise<Result> {
  const result = await lookAt(call);
  return { ...result, record: await observed(call.store, result.record) };
}

export async function diffOf(call: VerbCall): Promise<Result> {
  const result = await lookAt(call);
  const { store, verb } = call;
  const { step, binary = false } = verb;
  const patch =
    step === undefined ? diff(store, result.record, binary) : patchOfStep(store, result.record, step, binary);
  return { ...result, patch: await patch };
}

export function asResult(record: RunRecord): Result {
  return { ok: record.status !== "failed", message: `The run is ${statusOf(record)}.`, record, isResult: true };
}

/** Waits for a run of this process, and then makes the verb's result. */
export function awaiting({ session, caller }: VerbCall, run: RunHandle, then: () => Result, timeoutMs?: number): Begun {
  return { run, done: waitFor(requireSession(session), [run], caller.signal, timeoutMs).then(then) };
}

export async function waitForRun(call: VerbCall): Promise<Result | Begun> {
  const { store, verb, caller } = call;
  const run = await supervisorFor(call);
  const limit = verb.timeoutMs === undefined ? [] : [AbortSignal.timeout(verb.timeoutMs)];
  const followStored = async (signal: AbortSignal): Promise<Result> => {
    let { record } = call;
    for await (record of watch(store, record.id, AbortSignal.any([signal, ...limit])))
      if (record.question && isActive(record)) break;
    return asResult(record);
  };
  const follow = (): Promise<Result> => call.session?.asJob(caller.signal, followStored) ?? followStored(caller.signal);
  if (!run) return follow();
  const { done } = awaiting(call, run, () => asResult(run.record), verb.timeoutMs);
  return { run, done: done.then((result) => (waitsForQuota(result.record) ? follow() : result)) };
}

/** A pause of a run that would be woken leaves it paused until someone resumes it. */
export async function pauseRun(call: VerbCall): Promise<Result | Begun> {
  const { store, record } = call;
  if (record.status !== "paused" || !store.wakes.read(record.workflow ?? record.id))
    return giveOrder(call, { action: "pause" });
  store.wakes.remove(record.workflow ?? record.id);
  return { ok: true, message: `${record.workflow ? "Its workflow" : "It"} will not go on by itself.`, record };
}

/** A pause or a stop is over once the work is saved. */
export async function giveOrder(call: VerbCall, order: Order): Promise<Result | Begun> {
  const run = await supervisorFor(call);
  if (!run) return orderOwner(call.store, call.record.id, order, call.caller);
  const answer = obey(run, order);
  if ("refusal" in answer) throw new Refusal(answer.refusal);
  if (order.action === "steer") return { ok: true, message: answer.done, record: run.record };
  return awaiting(call, run, () => afterHalt(order.action, answer.done, run.record));
}

export async function resumeRun(call: VerbCall): Promise<Begun> {
  const run = await relaunch(requireSession(call.session), call.record.id, call.verb, call.caller);
  return awaiting(call, run, () => asResult(run.record));
}

export async function askRun(call: VerbCall): Promise<Begun> {
  const { record } = call;
  if (!call.verb.message?.trim()) throw new Refusal('The question is empty. Give "ask" something to ask.');
  const session = requireSession(call.session);
  const run = await relaunch(session, record.id, call.verb, call.caller);
  return awaiting(call, run, () => {
    const aside = run.record;
    const blockers = blockersOf(session, [aside]);
    if (blockers.length) {
      run.send({ type: "stop" });
      const message =
        'The side question was not put, since every place is held by a run with a question. Answer, then "ask" again.';
      return { ok: false, message, record, blockers };
    }
    if (aside.status === "completed") return { ok: true, message: session.store.readAnswer(aside.id), record, aside };
    return { ok: false, message: `The side question got no answer: ${statusOf(aside)}. ${aside.error ?? ""}`, record };
  });
}
