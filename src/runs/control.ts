// Pausing, steering and stopping a run that another process owns.
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../contract/refusal.ts";
import { isActive } from "../contract/run.ts";
import { DEPTH_MARKER } from "../drivers/child.ts";
import type { RunRecord } from "../store/record.ts";
import { type Answer, type Order, Requests } from "../store/requests.ts";
import type { Store } from "../store/store.ts";
import { quoted } from "../text/plain.ts";
import type { Done } from "./actions.ts";
import { recoverCrashed } from "./recovery.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

const POLL_MS = 200;
const UPTAKE_MS = 15_000;

const notLive = (id: string, state: string, action: string): string =>
  `Run ${id} is ${state}, and "${action}" works on a queued or running run.${state === "stopped" ? "" : ' "resume" can take a message.'}`;

export function obey(supervisor: Supervisor, order: Order): Answer {
  const { phase, isAsking, record } = supervisor;
  switch (order?.action) {
    case "steer":
      if (phase === "saving" || phase === "checking")
        return { refusal: notLive(record.id, "being checked, or just ending", "steer") };
      supervisor.steer(order.message);
      return { done: isAsking ? "Answered." : "The message goes into its next turn." };
    case "pause":
      supervisor.send({ type: "pause", reason: "user" });
      return { done: "The run is paused." };
    case "stop":
      supervisor.send({ type: "stop" });
      return { done: "The run is stopped." };
    default:
      return { refusal: `The owner of run ${record.id} does not know the request ${quoted(order)}. Update pi-belay.` };
  }
}

/** Takes up other processes' orders for `active` runs, until the returned function is called. */
export function takeOrders(store: Store, active: ReadonlyMap<string, Supervisor>): () => void {
  const requests = new Requests(store);
  const timer = setInterval(() => {
    try {
      requests.serve(
        (id) => active.has(id),
        (id, order) => obey(active.get(id) as Supervisor, order),
      );
    } catch {
      // A full disk must not end Pi. The sender says that it got no answer.
    }
  }, POLL_MS).unref();
  return () => clearInterval(timer);
}

/**
 * Has the owner of an active run carry out `order`, and waits for the effect: for a pause or a stop, until the work is
 * saved. `signal` ends the wait.
 */
export async function control(
  store: Store,
  id: string,
  order: Order,
  signal?: AbortSignal,
  uptakeMs = UPTAKE_MS,
): Promise<Done> {
  const { action } = order;
  if (process.env[DEPTH_MARKER])
    throw new Refusal(`Refused by depth: this is a child's command, and a child cannot ${action} a run.`);
  const read = (): RunRecord => {
    const record = store.read(id);
    if (!record) throw new Refusal(`Run ${id} no longer exists.`);
    return record;
  };
  const done = (ok: boolean, message: string): Done => ({ ok, message, record: read() });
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
  const crash = async (): Promise<Done | undefined> => {
    await recoverCrashed(store);
    const record = read();
    if (record.reason !== "crash" && !(isActive(record) && store.ownerOf(id).state !== "alive")) return undefined;
    return done(false, `${who} is gone, so "${action}" was not done. The work is kept, and "resume" goes on with it.`);
  };

  const requests = new Requests(store);
  const name = requests.send(id, order);
  const until = performance.now() + uptakeMs;
  let answer: Answer | undefined;
  while (!answer && isHeld() && !signal?.aborted && performance.now() < until) {
    await sleep(50);
    answer = requests.collect(name);
  }
  if (!answer && requests.withdraw(name)) {
    if (signal?.aborted) return done(false, `"${action}" was withdrawn.`);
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
    answer = requests.collect(name);
  }
  if (!answer) return (await crash()) ?? done(false, `${who} took up "${action}", but gave no answer.`);
  if ("refusal" in answer) throw new Refusal(answer.refusal);
  if (action === "steer") return done(true, answer.done);

  while (isHeld() && !signal?.aborted) await sleep(50);
  if (isHeld()) return done(true, `${who} has taken up "${action}", and is saving the work.`);
  const crashed = await crash();
  const after = read().status;
  if (after === (action === "pause" ? "paused" : "stopped")) return crashed ?? done(true, answer.done);
  // A run that finished first, or was resumed at once.
  return crashed ?? done(after !== "failed", `"${action}" was taken up, and the run is now ${after}.`);
}
