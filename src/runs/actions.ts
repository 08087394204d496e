// What can be done to an idle run without a model, from Pi or from the CLI.

import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import { type Attempt, apply, discard, undo } from "../landing/apply.ts";
import { statusOf } from "../reports/words.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { claimIdle } from "./recovery.ts";
import { type Site, workFor } from "./supervisor/site.ts";

export interface Done extends Attempt {
  record: RunRecord;
}

export interface ApplyOptions {
  markers?: boolean;
  /** Where the run's `verify` can be run. Without it, the caller has chosen to skip that. */
  site?(record: RunRecord): Promise<Site>;
  signal?: AbortSignal;
}

async function withIdleRun(
  store: Store,
  id: string,
  action: string,
  act: (record: RunRecord) => Promise<Attempt>,
): Promise<Done> {
  const record = await claimIdle(store, id, action);
  try {
    return { ...(await act(record)), record };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    try {
      // The record may now say that its workspace is in recovery.
      store.write(record);
    } catch {
      // The first error says where the work is, and must not be replaced by this one.
    }
    return { ok: false, message: messageOf(error), record };
  } finally {
    store.release(id);
  }
}

/** A run's last checkpoint may have failed, or someone may have edited its workspace since. */
const saveFirst = (store: Store, record: RunRecord): Promise<void> => workFor(store, record).save();

export function undoRun(store: Store, id: string, all: boolean): Promise<Done> {
  return withIdleRun(store, id, "undo", async (record) => {
    await saveFirst(store, record);
    return undo(store, record, all);
  });
}

export const needsVerify = ({ plan }: RunRecord): boolean => isIsolated(plan.mode) && plan.verify !== undefined;

async function applySaved(
  store: Store,
  record: RunRecord,
  { markers = false, site, signal }: ApplyOptions,
): Promise<Attempt> {
  const { work, verify } =
    site && needsVerify(record) ? await site(record) : { work: workFor(store, record), verify: undefined };
  return apply(
    store,
    record,
    work,
    { verify, canRepair: false, signal: signal ?? new AbortController().signal },
    markers,
  );
}

export function applyRun(store: Store, id: string, options: ApplyOptions): Promise<Done> {
  return withIdleRun(store, id, "apply", async (record) => {
    await saveFirst(store, record);
    return applySaved(store, record, options);
  });
}

export function discardRun(store: Store, id: string): Promise<Done> {
  return withIdleRun(store, id, "discard", async (record) => {
    await saveFirst(store, record);
    return discard(store, record);
  });
}

export function retire(store: Store, record: RunRecord, why: string): void {
  if (record.status === "stopped") return;
  record.notes.push(`Its status was ${statusOf(record)} when ${why}.`);
  store.write(Object.assign(record, { status: "stopped", reason: undefined, question: undefined }));
}

/** A merge that conflicted and a landing that broke are tried again. Unfinished changes stay held. */
export const stopLands = ({ changes }: RunRecord): boolean =>
  changes.state === "conflict" || changes.recovery === "landing";

export function stopRun(store: Store, id: string, options: ApplyOptions): Promise<Done> {
  return withIdleRun(store, id, "stop", async (record) => {
    const lands = stopLands(record);
    retire(store, record, "it was stopped");
    await saveFirst(store, record);
    const { ok, message } = lands ? await applySaved(store, record, options) : { ok: true, message: "" };
    return { ok, message: `The run is stopped. ${message}`.trim() };
  });
}

export function checkNotStopped({ id, status }: RunRecord, action: string): void {
  if (status === "stopped")
    throw new Refusal(`Run ${id} is stopped, so "${action}" no longer works on it. Delegate a new task.`);
}
