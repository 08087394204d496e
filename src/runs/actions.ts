// What can be done to an idle run without a model, from Pi or from the CLI.
import { type Attempt, apply, undo } from "../changes/apply.ts";
import { Refusal } from "../contract/refusal.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { claimIdle } from "./recovery.ts";
import { workFor } from "./work.ts";

export interface Done extends Attempt {
  record: RunRecord;
}

async function withIdleRun(
  store: Store,
  id: string,
  action: string,
  act: (record: RunRecord) => Promise<Attempt>,
): Promise<Done> {
  const record = await claimIdle(store, id, action);
  try {
    // Its last checkpoint may have failed.
    await workFor(store, record).save();
    return { ...(await act(record)), record };
  } finally {
    store.release(id);
  }
}

export function undoRun(store: Store, id: string, all: boolean): Promise<Done> {
  return withIdleRun(store, id, "undo", (record) => undo(store, record, all));
}

export function applyRun(store: Store, id: string): Promise<Done> {
  return withIdleRun(store, id, "apply", (record) => apply(store, record));
}

export function retire(store: Store, record: RunRecord, why: string): void {
  if (record.status === "stopped") return;
  record.notes.push(`It was ${record.status}${record.reason ? ` (${record.reason})` : ""} when ${why}.`);
  store.write(Object.assign(record, { status: "stopped", reason: undefined, question: undefined }));
}

export function stopRun(store: Store, id: string): Promise<Done> {
  return withIdleRun(store, id, "stop", async (record) => {
    retire(store, record, "it was stopped");
    return record.changes.state === "conflict" ? apply(store, record) : { ok: true, message: "The run is stopped." };
  });
}

export function checkNotStopped({ id, status }: RunRecord, action: string): void {
  if (status === "stopped")
    throw new Refusal(`Run ${id} is stopped, so "${action}" no longer works on it. Delegate a new task.`);
}
