import { Refusal } from "../contract/refusal.ts";
import type { RunRecord } from "../store/record.ts";
import type { Order } from "../store/requests.ts";
import type { Done } from "./actions.ts";
import { attend } from "./attend.ts";
import { control, obey } from "./control.ts";
import type { Fleet } from "./fleet.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

export interface Given extends Done {
  /** Set if the run is in this process. Then a pause or a stop has only begun, and is over when this has settled. */
  supervisor?: Supervisor;
}

/** Steers, pauses or stops an active run, wherever it is: here, in another process, or left with the workers. */
export async function giveOrder(fleet: Fleet, record: RunRecord, order: Order, signal?: AbortSignal): Promise<Given> {
  const { id } = await attend(fleet, record, order.action);
  const supervisor = fleet.supervisorOf(id);
  if (!supervisor) return control(fleet.store, id, order, signal);
  const answer = obey(supervisor, order);
  if ("refusal" in answer) throw new Refusal(answer.refusal);
  return { ok: true, message: answer.done, record: supervisor.record, supervisor };
}
