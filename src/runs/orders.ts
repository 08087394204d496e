// An order is a steer, a pause or a stop. The process that has the run carries it out, whichever process gives it.

import { isFinishing } from "../rules/lifecycle/state.ts";
import { type Answer, type Order, serveOrders } from "../store/requests.ts";
import type { Store } from "../store/store.ts";
import { attempt, quoted } from "../text/plain.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

const POLL_MS = 200;

export const notLive = (id: string, state: string, action: string): string =>
  `Run ${id} is ${state}, and "${action}" works on a queued or running run.${state === "stopped" ? "" : ' "resume" can take a message.'}`;

export function obey(supervisor: Supervisor, order: Order): Answer {
  const { phase, isAsking, record } = supervisor;
  switch (order?.action) {
    case "steer":
      if (phase === "saving" || isFinishing(supervisor))
        return { refusal: notLive(record.id, "being checked, or just ending", "steer") };
      supervisor.steer(order.message);
      return { done: isAsking ? "Answered." : "The message goes into its next turn." };
    case "pause":
      supervisor.pause("user");
      return { done: "The run is paused." };
    case "stop":
      supervisor.send({ type: "stop" });
      return { done: "The run is stopped." };
    default:
      return { refusal: `The owner of run ${record.id} does not know the request ${quoted(order)}. Update pi-belay.` };
  }
}

/** Takes up other processes' orders for the runs of this one, until the returned function is called. */
export function takeOrders(store: Store, supervisorOf: (id: string) => Supervisor | undefined): () => void {
  const owns = (id: string): boolean => supervisorOf(id) !== undefined;
  const timer = setInterval(() => {
    // A full disk must not end Pi. The sender says that it got no answer.
    attempt(() => serveOrders(store, owns, (id, order) => obey(supervisorOf(id) as Supervisor, order)));
  }, POLL_MS).unref();
  return () => clearInterval(timer);
}
