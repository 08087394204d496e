// Giving an order to a run that another process has.

import { setTimeout as sleep } from "node:timers/promises";
import { suspendedText } from "../../base/waiting.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { DEPTH_MARKER } from "../../drivers/child.ts";
import { troubleOf } from "../../drivers/choose.ts";
import type { RunRecord } from "../../store/record.ts";
import { type Answer, collectAnswer, type Order, sendOrder, withdrawOrder } from "../../store/requests.ts";
import type { Store } from "../../store/store.ts";
import type { Caller } from "../caller.ts";
import { notLive } from "../orders.ts";
import { recoverCrashed } from "../recovery.ts";
import { watch } from "../wait.ts";
import type { Result } from "./call.ts";

const UPTAKE_MS = 15_000;

/** What a pause or a stop has come to, once the run's owner has let go of it. `done` is what the owner answered. */
export function afterHalt(action: Order["action"], done: string, record: RunRecord): Result {
  const { status } = record;
  const trouble = troubleOf(record);
  if (trouble) return { ok: false, message: `${trouble} "${action}" was not done.`, record };
  // It may have finished first, or have been resumed at once.
  const isAsOrdered = status === (action === "pause" ? "paused" : "stopped");
  const message = isAsOrdered ? done : `"${action}" was taken up, and the run is now ${status}.`;
  return { ok: status !== "failed", message, record, isResult: !isActive(record) };
}

/**
 * Has the owner of an active run carry out `order`, and waits for the effect: for a pause or a stop, until the work is
 * saved. `signal` ends the wait.
 */
export async function orderOwner(store: Store, id: string, order: Order, { signal, onWait }: Caller): Promise<Result> {
  const { action } = order;
  if (process.env[DEPTH_MARKER])
    throw new Refusal(`Refused by depth: this is a child's command, and a child cannot ${action} a run.`);
  const read = (): RunRecord => {
    const record = store.read(id);
    if (!record) throw new Refusal(`Run ${id} no longer exists.`);
    return record;
  };
  const done = (ok: boolean, message: string): Result => ({ ok, message, record: read() });
  const { status } = read();
  if (!isActive({ status })) throw new Refusal(notLive(id, status, action));

  const owner = store.ownerOf(id);
  const pid = owner.state === "alive" ? owner.pid : undefined;
  const who = `The owner of run ${id}${pid ? ` (process ${pid})` : ""}`;
  const isHeld = (): boolean => {
    const now = store.ownerOf(id);
    return now.state === "alive" && now.pid === pid && isActive(read());
  };
  /** Set if the run was let go because its owner died. */
  const crash = async (): Promise<Result | undefined> => {
    await recoverCrashed(store);
    const record = read();
    if (record.reason !== "crash" && !(isActive(record) && store.ownerOf(id).state !== "alive")) return undefined;
    return done(false, `${who} is gone, so "${action}" was not done. The work is kept, and "resume" goes on with it.`);
  };

  if (suspendedText(owner)) onWait?.(`${who} has yet to take up "${action}". ${suspendedText(owner)}`);
  const name = sendOrder(store, id, order);
  const until = performance.now() + UPTAKE_MS;
  let answer: Answer | undefined;
  while (!answer && isHeld() && !signal.aborted && performance.now() < until) {
    await sleep(50);
    answer = collectAnswer(store, name);
  }
  if (!answer && withdrawOrder(store, name)) {
    if (signal.aborted) return done(false, `"${action}" was withdrawn.`);
    if (isHeld())
      return done(
        false,
        `${who} did not take up "${action}", so it was withdrawn. That process may be suspended, or run an older pi-belay.`,
      );
    return (
      (await crash()) ?? done(false, `Run ${id} ended or moved before "${action}" reached it, and is ${read().status}.`)
    );
  }
  // It was taken at the last moment.
  for (let tries = 0; !answer && tries < 40; tries++) {
    await sleep(50);
    answer = collectAnswer(store, name);
  }
  if (!answer) return (await crash()) ?? done(false, `${who} took up "${action}", but gave no answer.`);
  if ("refusal" in answer) throw new Refusal(answer.refusal);
  if (action === "steer") return done(true, answer.done);

  for await (const _ of watch(store, id, signal)) if (!isHeld()) break;
  if (isHeld()) return done(true, `${who} has taken up "${action}", and is saving the work.`);
  return (await crash()) ?? afterHalt(action, answer.done, read());
}
