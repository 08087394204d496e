import { Refusal } from "../contract/refusal.ts";
import type { Changes, RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed, messageOf } from "../text/plain.ts";
import type { Edit } from "./entry.ts";
import { TreeMoved } from "./journaled-write.ts";
import { sideOf } from "./ledger.ts";
import { merge } from "./merge.ts";
import { type RawPath, toText } from "./paths.ts";
import { Project } from "./project.ts";

/** What `apply` or `undo` did. If it is not `ok`, the tree is as it was. */
export interface Attempt {
  ok: boolean;
  message: string;
}

const names = (paths: readonly RawPath[]): string => listed(paths.map(toText), 20);

/** Merges some of a run's edits, forward or in reverse, with the checkout as it is now. Returns what conflicts. */
async function transfer(
  store: Store,
  record: RunRecord,
  direction: "apply" | "undo",
  choose: (edit: Edit) => boolean,
  changes: Changes,
): Promise<RawPath[]> {
  const { commits } = record.changes;
  if (!commits) return [];
  const project = new Project(store, record.plan.project);
  const { repo } = project;
  const from = direction === "apply" ? commits.before : commits.after;
  const [tree, all] = await Promise.all([repo.treeOf(from), repo.edits(commits.before, commits.after)]);
  const chosen = all.filter(choose);
  const theirs = { tree, files: sideOf(chosen, direction === "apply" ? "after" : "before") };

  return project.exclusively(async () => {
    for (let attempt = 1; ; attempt++) {
      const now = await project.snapshot(chosen.map(({ path }) => path));
      const merged = await merge(repo, { tree }, { tree: now.tree }, theirs);
      if (merged.conflicts.length) return merged.conflicts;
      const edits = await repo.edits(now.tree, merged.tree);
      if (direction === "apply") project.writer.checkWritable(edits);
      try {
        await project.writer.write({ run: record.id, changes, edits }, () => {
          record.changes = changes;
          store.write(record);
        });
        project.commands.noteKnown(edits);
        return [];
      } catch (error) {
        if (!(error instanceof TreeMoved) || attempt === 3) throw error;
      }
    }
  });
}

function failure(verb: string, error: unknown): Attempt {
  return {
    ok: false,
    message: `Nothing was ${verb}: ${messageOf(error)}. The changes are kept; try again once that is mended.`,
  };
}

/** Takes applied changes back, keeping later edits. `all` includes the files that others may have changed too. */
export async function undo(store: Store, record: RunRecord, all: boolean): Promise<Attempt> {
  const { state, partlyUndone, shared = [] } = record.changes;
  if (state !== "applied" && !(partlyUndone && all)) {
    const rest = partlyUndone ? ` "belay undo ${record.id} --all" takes back the files that were left.` : "";
    throw new Refusal(`Run ${record.id} has nothing to undo: its changes are "${state}".${rest}`);
  }
  const isShared = new Set(shared);
  const choose = ({ path }: Edit): boolean => (partlyUndone ? isShared.has(path) : all || !isShared.has(path));
  const left = all ? [] : shared;
  try {
    const conflicts = await transfer(store, record, "undo", choose, {
      ...record.changes,
      state: "undone",
      partlyUndone: left.length > 0,
    });
    if (conflicts.length) {
      const way = `Nothing was undone. Take those edits back first, or use "diff" and undo it by hand.`;
      return { ok: false, message: `Later edits conflict with the undo in ${names(conflicts)}. ${way}` };
    }
  } catch (error) {
    return failure("undone", error);
  }
  if (!left.length) return { ok: true, message: "The changes are undone." };
  const why = "someone else may have changed them at the same time";
  return {
    ok: true,
    message: `Undone, except for these files, as ${why}: ${names(left)}. "belay undo ${record.id} --all" takes them back too.`,
  };
}

/** Puts changes that are not in the tree into it, whole or not at all. */
export async function apply(store: Store, record: RunRecord): Promise<Attempt> {
  const { state, partlyUndone, shared = [] } = record.changes;
  if (state === "none" || state === "applied") {
    throw new Refusal(`Run ${record.id} has nothing to apply: its changes are "${state}".`);
  }
  const stillThere = new Set(partlyUndone ? shared : []);
  try {
    const applied: Changes = { ...record.changes, state: "applied", partlyUndone: false };
    const conflicts = await transfer(store, record, "apply", ({ path }) => !stillThere.has(path), applied);
    if (!conflicts.length) return { ok: true, message: "The changes are applied." };
    record.changes.state = "conflict";
    store.write(record);
    return {
      ok: false,
      message: `The changes conflict with the tree in ${names(conflicts)}. Nothing was applied, and they are kept.`,
    };
  } catch (error) {
    return failure("applied", error);
  }
}

/** The run's changes as a patch. With `binary`, `git apply` takes it whole. */
export async function diff(store: Store, { plan, changes }: RunRecord, binary: boolean): Promise<Buffer> {
  if (!changes.commits) return Buffer.alloc(0);
  return new Project(store, plan.project).repo.patch(changes.commits.before, changes.commits.after, binary);
}
