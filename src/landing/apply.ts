import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import type { Edit } from "../git/entry.ts";
import { TreeMoved } from "../git/journaled-write.ts";
import { merge } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { addNote, type Changes, type Commits, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed, messageOf } from "../text/plain.ts";
import { sideOf } from "../work/direct/ledger.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Project } from "../work/project.ts";
import type { CheckOptions, Obstacle, Work } from "../work/work.ts";
import { Landing } from "./landing.ts";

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
  changes: Changes;
  markers?: boolean;
}

/** Merges some of a run's edits, forward or in reverse, with the checkout as it is now. Returns what conflicts. */
async function transfer(
  store: Store,
  record: RunRecord,
  { direction, commits, choose, changes, markers }: Transfer,
): Promise<RawPath[]> {
  const project = new Project(store, record.plan.project);
  const { repo } = project;
  const from = direction === "apply" ? commits.before : commits.after;
  const write = async (tree: string, chosen: Edit[], attempt: number): Promise<RawPath[]> => {
    const now = await project.snapshot(chosen.map(({ path }) => path));
    const merged = await merge(
      repo,
      { tree },
      { tree: now.tree },
      { tree, files: sideOf(chosen, direction === "apply" ? "after" : "before") },
    );
    if (merged.conflicts.length && !markers) return merged.conflicts;
    const edits = await repo.edits(now.tree, merged.tree);
    if (direction === "apply") project.writer.checkWritable(edits);
    try {
      await project.write(record, changes, edits);
      return [];
    } catch (error) {
      if (error instanceof TreeMoved && attempt < 3) return write(tree, chosen, attempt + 1);
      throw error;
    }
  };
  try {
    const [tree, all] = await Promise.all([repo.treeOf(from), repo.edits(commits.before, commits.after)]);
    return await project.landing(() => project.exclusively(() => write(tree, all.filter(choose), 1)));
  } catch (error) {
    const place = `commit ${commits.after} of ${repo.folder}`;
    throw new Error(
      `Nothing was ${direction === "apply" ? "applied" : "undone"}: ${messageOf(error)}. The work is kept in ${place}.`,
    );
  }
}

/** Takes applied changes back, keeping later edits. `all` includes the files that others may have changed too. */
export async function undo(store: Store, record: RunRecord, all: boolean): Promise<Attempt> {
  const { state, partlyUndone, commits, shared = [] } = record.changes;
  if (!commits || !(state === "applied" || commits.landed || (partlyUndone && all))) {
    const rest = partlyUndone ? ` "belay undo ${record.id} --all" takes back the files that were left.` : "";
    throw new Refusal(`Run ${record.id} has nothing to undo: its changes are "${state}".${rest}`);
  }
  const isShared = new Set(shared);
  const left = all ? [] : shared;
  const conflicts = await transfer(store, record, {
    direction: "undo",
    commits: record.changes.marked?.commits ?? { before: commits.before, after: commits.landed ?? commits.after },
    choose: ({ path }) => (partlyUndone ? isShared.has(path) : all || !isShared.has(path)),
    changes: {
      files: record.changes.files,
      shared,
      commits: { ...commits, landed: undefined },
      state: "undone",
      partlyUndone: left.length > 0,
    },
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
  store: Store,
  record: RunRecord,
  commits: Commits,
  markers: boolean,
): Promise<Obstacle | undefined> {
  const stillThere = new Set(record.changes.partlyUndone ? record.changes.shared : []);
  const changes: Changes = { ...record.changes, state: "applied", partlyUndone: false };
  const conflicts = await transfer(store, record, {
    direction: "apply",
    commits,
    choose: ({ path }) => !stillThere.has(path),
    changes,
    markers,
  });
  if (!conflicts.length) return undefined;
  record.changes.state = "conflict";
  return { kind: "conflict", files: conflicts.map(toText), inWorkspace: false };
}

/** Puts changes that are not in the tree into it, whole or not at all. With `markers`, a conflict is written too. */
export async function apply(
  store: Store,
  record: RunRecord,
  work: Work,
  options: CheckOptions,
  markers: boolean,
): Promise<Attempt> {
  const { id, changes } = record;
  if (!changes.commits || changes.state === "none" || changes.state === "applied") {
    throw new Refusal(`Run ${id} has nothing to apply: its changes are "${changes.state}".`);
  }
  const obstacle = await (work instanceof IsolatedWork
    ? new Landing(work, options, markers).land()
    : redo(store, record, changes.commits, markers));
  if (!obstacle) {
    const { marked } = record.changes;
    if (isIsolated(record.plan.mode) && record.plan.verify && (marked || !options.verify)) {
      record.evidence = record.evidence.filter(({ check, ok }) => check !== "verify" || !ok);
      addNote(record, 'It was applied without a "verify" of the result.');
      store.write(record);
    }
    if (record.reason === "verify" && options.verify && !marked) {
      record.error = 'Its "verify" failed when the child ended. It passed when the changes were applied.';
      store.write(record);
    }
    const where = marked ? listed(marked.files, 20) : "any files that conflicted";
    const settle =
      marked || (markers && !isIsolated(record.plan.mode))
        ? ` Settle the markers in ${where}. Where a conflict cannot be marked, as in a binary file, yours stays.`
        : "";
    return { ok: true, message: `The changes are applied.${settle}` };
  }
  store.write(record);
  const message =
    obstacle.kind === "conflict"
      ? `The changes conflict with the tree in ${listed(obstacle.files, 20)}. Nothing was applied, and they are kept. "belay apply ${id} --markers" writes the conflict into the files.`
      : `Nothing was applied, and the changes are kept; "belay apply ${id} --no-verify" skips the check.\n${obstacle.verified.detail}`;
  return { ok: false, message };
}

/** Drops unapplied changes and their workspace. The checkpoint stays until `gc`. */
export async function discard(store: Store, record: RunRecord): Promise<Attempt> {
  const { state, commits, files } = record.changes;
  if (!commits || state === "none" || state === "applied" || state === "discarded") {
    const way = state === "applied" ? ' "undo" takes applied changes back.' : "";
    throw new Refusal(`Run ${record.id} has nothing to discard: its changes are "${state}".${way}`);
  }
  const work = isIsolated(record.plan.mode) ? new IsolatedWork(store, record) : undefined;
  if (work && commits.landed) {
    // What it landed before it went on is still in the tree.
    const landed = { before: commits.before, after: commits.landed };
    record.changes = { ...(await work.history.describe(landed)), state: "applied", commits: landed };
  } else {
    record.changes = { ...record.changes, files, state: "discarded", generation: undefined, recovery: undefined };
  }
  store.write(record);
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
