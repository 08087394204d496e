// Writes a run's edits, or their reverse, into the checkout as it is now. No `verify` runs here.

import { inRounds, leftOf, reversed, sideOf } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { TreeMoved } from "../git/journaled-write.ts";
import { type Merge, merge, mergeEdits } from "../git/merge.ts";
import type { RawPath } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import type { ChangeEvent } from "../rules/lifecycle/changes.ts";
import type { Lease } from "../store/lease.ts";
import { messageOf } from "../text/plain.ts";
import type { Project } from "../work/project.ts";

interface Transfer {
  direction: "apply" | "undo";
  /** The commit that the edits' other files are taken from. */
  around: string;
  edits: readonly Edit[];
  /** For an undo: edits that came before those, oldest first. */
  earlier?: readonly Edit[];
  /** What is true of the run once `made` are in the checkout. With none, nothing is written. */
  event(made: readonly Edit[]): Promise<ChangeEvent | undefined>;
  markers?: boolean;
  signal: AbortSignal;
}

async function withoutEarlier(repo: Repository, start: Merge, earlier: readonly Edit[]): Promise<Merge> {
  let { tree } = start;
  for (const round of start.conflicts.length ? [] : inRounds(earlier.toReversed())) {
    const merged = await mergeEdits(repo, tree, round.map(reversed));
    tree = merged.tree;
    const files = await repo.files(tree);
    const stuck = merged.stuck.map(reversed);
    // One that has been written over needs no taking back. But a deleted file may have been moved to one that goes.
    const left = await leftOf(
      repo,
      stuck.map((edit) => ({ edit, now: files.get(edit.path) })),
    );
    const blocked = stuck.filter((edit) => !edit.after || left.includes(edit));
    if (blocked.length) return { tree, conflicts: blocked.map(({ path }) => path) };
  }
  return { ...start, tree };
}

/** Returns the files that conflict, and else the edits that it made. */
export async function transfer(
  lease: Lease,
  project: Project,
  what: Transfer,
): Promise<{ conflicts: RawPath[]; made: Edit[] }> {
  const { direction, around, edits, earlier = [], markers, signal } = what;
  const { repo } = project;
  const [from, to] = direction === "apply" ? (["before", "after"] as const) : (["after", "before"] as const);
  const write = async (attempt: number): ReturnType<typeof transfer> => {
    const tree = await repo.treeOf(around);
    const now = await project.snapshot([...edits, ...earlier].map(({ path }) => path));
    const latest = await merge(
      repo,
      { tree, files: sideOf(edits, from) },
      { tree: now.tree },
      { tree, files: sideOf(edits, to) },
    );
    const merged = await withoutEarlier(repo, latest, earlier);
    if (merged.conflicts.length && !markers) return { conflicts: merged.conflicts, made: [] };
    const made = await repo.edits(now.tree, merged.tree);
    if (direction === "apply") project.writer.checkWritable(made);
    const event = await what.event(made);
    try {
      signal.throwIfAborted();
      if (event) await project.write([{ lease, event }], made);
      return { conflicts: [], made };
    } catch (error) {
      if (error instanceof TreeMoved && attempt < 3) return write(attempt + 1);
      throw error;
    }
  };
  try {
    return await project.withLandingLock(() => project.exclusively(() => write(1)), signal);
  } catch (error) {
    const place = `commit ${lease.record.changes.commits?.after} of ${repo.folder}`;
    throw new Error(
      `Nothing was ${direction === "apply" ? "applied" : "undone"}: ${messageOf(error)}. The work is kept in ${place}.`,
    );
  }
}
