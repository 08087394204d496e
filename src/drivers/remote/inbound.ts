// Brings what the workers have pushed into the run's record here.

import { isIsolated } from "../../contract/run.ts";
import { type Away, addNote, type RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { receiveTree } from "../../work/isolated/transit.ts";
import { Project } from "../../work/project.ts";
import { Depot } from "./remote-store.ts";
import { type Progress, unpack, writeRunFiles } from "./transfer.ts";

export interface Mirrored {
  commit: string;
  progress: Progress;
}

/** Takes in the run's files, transcript and notes. Its usage is left to the caller, who has the spend to count. */
export async function mirror(
  store: Store,
  record: RunRecord,
  away: Away,
  depot: Depot,
  signal?: AbortSignal,
): Promise<Mirrored> {
  const commit = await depot.fetch("run", signal);
  if (!commit) throw new Error(`Run ${record.id} is no longer in the git remote ${away.remote.git}.`);
  const parcel = await unpack(depot.repo, commit);
  const { progress } = parcel;
  if (isIsolated(record.plan.mode))
    await receiveTree(new IsolatedWork(store, record), parcel.trees.after, away.withheld);
  writeRunFiles(store, record.id, parcel);
  for (const note of progress.notes) addNote(record, note);
  record.plan = { ...record.plan, tools: record.plan.tools.filter((tool) => progress.tools.includes(tool)) };
  Object.assign(record, { evidence: progress.evidence, output: progress.output, interrupted: progress.interrupted });
  // An older worker sends none.
  if (progress.warnings) Object.assign(record, { warnings: progress.warnings, refusedHosts: progress.refusedHosts });
  away.isBack = progress.outcome !== undefined;
  return { commit, progress };
}

/** Brings an unattended run's record up to date, and lands nothing. */
export async function peek(store: Store, id: string): Promise<void> {
  if (!store.claim(id)) return;
  try {
    const record = store.read(id);
    if (!record?.away) return;
    const depot = new Depot(new Project(store, record.plan.project).repo, record.away.remote.git, id);
    await depot.check();
    const { progress } = await mirror(store, record, record.away, depot);
    if (progress.usage.tokens >= record.usage.tokens) record.usage = progress.usage;
    if (progress.attempt) record.status = "running";
    store.write(record);
  } finally {
    store.release(id);
  }
}
