import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import type { Edit } from "../git/entry.ts";
import { TreeMoved } from "../git/journaled-write.ts";
import { merge } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { type ChangeEvent, type Commits, canApply, canDiscard, canUndo } from "../rules/lifecycle/changes.ts";
import type { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed, messageOf } from "../text/plain.ts";
import { sideOf } from "../work/direct/ledger.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Project } from "../work/project.ts";
import type { Candidate, Obstacle } from "./attempt.ts";
import { LandingQueue } from "./queue.ts";

/** What an action did. If it is not `ok`, the tree is as it was. */
export interface Attempt {
  ok: boolean;
  message: string;
}

interface Transfer {
  direction: "apply" | "undo";
  commits: Commits;
  choose(edit: Edit): boolean;
  /** What is true of the run afterwards. */
  event: ChangeEvent;
  markers?: boolean;
  signal: AbortSignal;
}

/** Merges some of a run's edits, forward or in reverse, with the checkout as it is now. Returns what conflicts. */
async function transfer(
  lease: Lease,
  { direction, commits, choose, event, markers, signal }: Transfer,
): Promise<RawPath[]> {
  const project = new Project(lease.store, lease.record.plan.project);
  const { repo } = project;
  const from = direction === "apply" ? commits.before : commits.after;
  const write = async (tree: string, chosen: Edit[], attempt: number): Promise<RawPath[]> => {
    const now = await project.snapshot(chosen.map(({ path }) => path));
    const files = sideOf(chosen, direction === "apply" ? "after" : "before");
    const merged = await merge(repo, { tree }, { tree: now.tree }, { tree, files });
    if (merged.conflicts.length && !markers) return merged.conflicts;
    const edits = await repo.edits(now.tree, merged.tree);
    if (direction === "apply") project.writer.checkWritable(edits);
    try {
      signal.throwIfAborted();
      await project.write(lease, event, edits);
      return [];
    } catch (error) {
      if (error instanceof TreeMoved && attempt < 3) return write(tree, chosen, attempt + 1);
      throw error;
    }
  };
  try {
    const [tree, all] = await Promise.all([repo.treeOf(from), repo.edits(commits.before, commits.after)]);
    return await project.withLandingLock(() => project.exclusively(() => write(tree, all.filter(choose), 1)), signal);
  } catch (error) {
    const place = `commit ${commits.after} of ${repo.folder}`;
    throw new Error(
      `Nothing was ${direction === "apply" ? "applied" : "undone"}: ${messageOf(error)}. The work is kept in ${place}.`,
    );
  }
}

/** Takes applied changes back, keeping later edits. `all` includes the files that others may have changed too. */
export async function undo(lease: Lease, all: boolean, signal: AbortSignal): Promise<Attempt> {
  const { record } = lease;
  const { state, partlyUndone, commits, shared = [] } = record.changes;
  if (!commits || !canUndo(record.changes, all)) {
    const rest = partlyUndone ? ` "belay undo ${record.id} --all" takes back the files that were left.` : "";
    throw new Refusal(`Run ${record.id} has nothing to undo: its changes are "${state}".${rest}`);
  }
  const isShared = new Set(shared);
  const left = all ? [] : shared;
  const conflicts = await transfer(lease, {
    direction: "undo",
    commits: record.changes.marked?.commits ?? { before: commits.before, after: commits.landed ?? commits.after },
    choose: ({ path }) => (partlyUndone ? isShared.has(path) : all || !isShared.has(path)),
    event: { type: "undone", all },
    signal,
  });
  const names = (paths: readonly RawPath[]): string => listed(paths.map(toText), 20);
  if (conflicts.length) {
    const way = `Nothing was undone. Take those edits back first, or use "diff" and undo it by hand.`;
    return { ok: false, message: `Later edits conflict with the undo in ${names(conflicts)}. ${way}` };
  }
  if (!left.length) return { ok: true, message: "The changes are undone." };
  const why = "someone else may have changed them at the same time";
  return {
    ok: true,
    message: `Undone, except for these files, as ${why}: ${names(left)}. "belay undo ${record.id} --all" takes them back too.`,
  };
}

/** Redoes a direct writer's changes. */
async function redo(
  lease: Lease,
  commits: Commits,
  markers: boolean,
  signal: AbortSignal,
): Promise<Obstacle | undefined> {
  const { partlyUndone, shared } = lease.record.changes;
  const stillThere = new Set(partlyUndone ? shared : []);
  const choose = ({ path }: Edit): boolean => !stillThere.has(path);
  const conflicts = await transfer(lease, {
    direction: "apply",
    commits,
    choose,
    event: { type: "redone" },
    markers,
    signal,
  });
  if (!conflicts.length) return undefined;
  lease.advance({ type: "conflicted" });
  return { kind: "conflict", files: conflicts.map(toText), inWorkspace: false };
}

/** Puts changes that are not in the tree into it, whole or not at all. Only an isolated writer's have `work`. */
export async function apply(
  lease: Lease,
  { work, verify, verifiedTree, markers = false }: Partial<Candidate>,
  signal: AbortSignal,
): Promise<Attempt> {
  const { record } = lease;
  const { id, changes } = record;
  if (!changes.commits || !canApply(changes))
    throw new Refusal(`Run ${id} has nothing to apply: its changes are "${changes.state}".`);
  const obstacle = await (work
    ? new LandingQueue(work.project).submit({ work, verify, verifiedTree, markers }, signal)
    : redo(lease, changes.commits, markers, signal));
  if (!obstacle) {
    const { marked } = record.changes;
    if (work && record.plan.verify && (marked || !verify)) {
      lease.dropEvidence(({ check, ok }) => check === "verify" && ok);
      lease.note('It was applied without a "verify" of the result.');
      lease.update();
    }
    if (record.reason === "verify" && verify && !marked)
      lease.update({ error: 'Its "verify" failed when the child ended. It passed when the changes were applied.' });
    const where = marked ? listed(marked.files, 20) : "any files that conflicted";
    const settle =
      marked || (markers && !work)
        ? ` Settle the markers in ${where}. Where a conflict cannot be marked, as in a binary file, yours stays.`
        : "";
    return { ok: true, message: `The changes are applied.${settle}` };
  }
  lease.update();
  const message =
    obstacle.kind === "conflict"
      ? `The changes conflict with the tree in ${listed(obstacle.files, 20)}. Nothing was applied, and they are kept. "belay apply ${id} --markers" writes the conflict into the files.`
      : `Nothing was applied, and the changes are kept; "belay apply ${id} --no-verify" skips the check.\n${obstacle.verified.detail}`;
  return { ok: false, message };
}

/** Drops unapplied changes and their workspace. The checkpoint stays until `gc`. */
export async function discard(lease: Lease): Promise<Attempt> {
  const { record } = lease;
  const { state, commits } = record.changes;
  if (!commits || !canDiscard(record.changes)) {
    const way = state === "applied" ? ' "undo" takes applied changes back.' : "";
    throw new Refusal(`Run ${record.id} has nothing to discard: its changes are "${state}".${way}`);
  }
  const work = isIsolated(record.plan.mode) ? new IsolatedWork(lease) : undefined;
  const landed = commits.landed
    ? await work?.history.paths({ before: commits.before, after: commits.landed })
    : undefined;
  lease.advance({ type: "discarded", landedFiles: landed?.map(toText) });
  lease.update();
  work?.workspace.remove();
  return {
    ok: true,
    message: `The unapplied changes are discarded. Until "belay gc" removes the run, they are in commit ${commits.after}.`,
  };
}

/** The run's changes as a patch. With `binary`, `git apply` takes it whole. */
export async function diff(store: Store, { plan, changes }: RunRecord, binary: boolean): Promise<Buffer> {
  if (!changes.commits) return Buffer.alloc(0);
  return new Project(store, plan.project).repo.patch(changes.commits.before, changes.commits.after, binary);
}
