// Brings what the workers have pushed into the run's record here.

import { isIsolated } from "../../contract/run.ts";
import { Lease } from "../../store/lease.ts";
import type { Store } from "../../store/store.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { receiveTree } from "../../work/isolated/transit.ts";
import { Project } from "../../work/project.ts";
import { type RemoteStore, remoteStoreOf } from "./remote-store.ts";
import { type Progress, unpack, writeRunFiles } from "./transfer.ts";

export interface Mirrored {
  commit: string;
  progress: Progress;
}

/** Takes in the run's files, transcript and notes. Its usage is left to the caller, who has the spend to count. */
export async function mirror(lease: Lease, remoteStore: RemoteStore, signal?: AbortSignal): Promise<Mirrored> {
  const { store, record } = lease;
  const commit = await remoteStore.fetch("run", signal);
  if (!commit) throw new Error(`Run ${record.id} is no longer in the git remote ${record.remoteState?.remote.git}.`);
  const transfer = await unpack(remoteStore.repo, commit);
  const { progress } = transfer;
  if (isIsolated(record.plan.mode))
    await receiveTree(new IsolatedWork(lease), transfer.trees.after, record.remoteState?.withheld ?? []);
  writeRunFiles(store, record.id, transfer);
  for (const note of progress.notes) lease.note(note);
  const { evidence, hints, output, interrupted, warnings, refusedHosts, tools, outcome } = progress;
  const plan = { ...record.plan, tools: record.plan.tools.filter((tool) => tools.includes(tool)) };
  const remoteState = record.remoteState && { ...record.remoteState, isBack: outcome !== undefined };
  lease.set({ plan, remoteState, evidence, hints, output, interrupted, fallback: progress.fallback });
  // An older worker sends none.
  if (warnings) lease.set({ warnings, refusedHosts });
  return { commit, progress };
}

/** Brings an unattended run's record up to date, and lands nothing. */
export async function peek(store: Store, id: string): Promise<void> {
  const lease = Lease.ifFree(store, id);
  try {
    if (!lease?.record.remoteState) return;
    const { plan, remoteState, usage, status } = lease.record;
    const remoteStore = remoteStoreOf(new Project(store, plan.project).repo, remoteState.remote.git, id);
    await remoteStore.check();
    const { progress } = await mirror(lease, remoteStore);
    lease.update({
      usage: progress.usage.tokens >= usage.tokens ? progress.usage : usage,
      status: progress.attempt ? "running" : status,
    });
  } finally {
    lease?.release();
  }
}
