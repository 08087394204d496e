// Of all that changed in the checkout while a child's command ran: what is the child's, and what might not be.

import type { Stats } from "node:fs";
import { join, posix, relative } from "node:path";
import { isInside } from "../../base/paths.ts";
import { leadsTo } from "../../git/edits.ts";
import { type Edit, FILE_TIME_LAG_MS, same, statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { gitFoldersOf } from "../../git/users-repository.ts";
import type { Activity } from "./activity.ts";
import type { CommandLine } from "./command-line.ts";
import type { Span } from "./suspensions.ts";
import type { UnseenFiles } from "./unseen-files.ts";

export interface Observed {
  root: string;
  /** From the snapshot before the command to the one after it. */
  edits: readonly Edit[];
  startedAt: number;
  endedAt: number;
  /** Whether it ended long ago, as before a crash. */
  isLate: boolean;
  /** What Belay itself wrote meanwhile for runs of this project, in order. */
  known: readonly Edit[];
  /** Files that changed while another child's command ran too, or that the first snapshot had to skip. */
  doubtful: readonly RawPath[];
  activities: readonly Activity[];
  suspensions: readonly Span[];
  /** Missing after a crash. */
  line?: CommandLine;
  unseen: UnseenFiles;
  /** Whether the checkout went to another branch, or the stash changed. */
  hasSwitched: boolean;
  /** Whether ignore rules outside the tree have changed. */
  haveRulesChanged(): boolean;
}

export interface Attributed {
  /** In order: a file appears twice if Belay wrote it between two of the command's changes. */
  edits: Edit[];
  /** Those that may not be the child's, or may hold what no checkpoint does. */
  shared: RawPath[];
  /** Whether someone else may have changed a file, also an ignored one. */
  isOthers(path: RawPath): boolean;
}

/** The parts of a file's change that the known writes do not explain. */
function unexplained({ path, before, after }: Edit, known: readonly Edit[]): Edit[] {
  const starts = [before, ...known.map((edit) => edit.after)];
  const ends = [...known.map((edit) => edit.before), after];
  return starts.flatMap((start, at) => (same(start, ends[at]) ? [] : { path, before: start, after: ends[at] }));
}

/** Added files that are not new, or not only: `undo` would delete what may be the user's only copy. */
function cameIntoView(observed: Observed): Map<RawPath, "untouched" | "changed"> {
  const { root, edits, startedAt, unseen } = observed;
  // A disk that keeps only whole seconds dates a new file back to the start of its second.
  const isOld = (time: number, { ctimeMs }: Stats): boolean =>
    time + (ctimeMs % 1000 ? 0 : 1000) <= startedAt - FILE_TIME_LAG_MS;
  const deleted = edits.filter(({ after }) => !after);
  const deletedBlobs = new Set(deleted.map(({ before }) => before?.blob));
  const deletedInodes = new Set(deleted.map(({ path }) => unseen.statsBefore(path)?.ino));
  const isUncovering = edits.some(({ path }) => posix.basename(path) === ".gitignore") || observed.haveRulesChanged();
  const found = new Map<RawPath, "untouched" | "changed">();
  for (const { path, before, after } of edits) {
    const stats = before ? undefined : statOf(onDisk(root, path));
    if (!stats) continue;
    // A file system that keeps no birth time gives 0, and a move keeps the time of the last write.
    const wasThere =
      isOld(stats.birthtimeMs || stats.mtimeMs, stats) ||
      unseen.statsBefore(path)?.isFile() ||
      (isUncovering && unseen.ignoredAt(path));
    const wasMoved = deletedBlobs.has(after?.blob) || deletedInodes.has(stats.ino);
    if (wasThere && !wasMoved) found.set(path, isUncovering && isOld(stats.ctimeMs, stats) ? "untouched" : "changed");
  }
  return found;
}

/** Another worktree of a repository is someone else's checkout, wherever it lies. */
function otherWorktreesAmong(root: string, edits: readonly Edit[]): Set<RawPath> {
  const isWorktree = (folder: RawPath): boolean => {
    if (!statOf(onDisk(root, `${folder}/.git`))?.isFile()) return false;
    const { gitDir, commonDir } = gitFoldersOf(join(root, toText(folder)));
    return Boolean(statOf(join(gitDir, "commondir"))) && gitDir !== commonDir;
  };
  return new Set([...new Set(edits.flatMap(({ path }) => parentsOf(path)))].filter(isWorktree));
}

export function attribute(observed: Observed): Attributed {
  const { root, endedAt, isLate, activities, line } = observed;
  const inView = cameIntoView(observed);
  const known = Map.groupBy(observed.known, ({ path }) => path);
  const announced = Map.groupBy(
    activities.flatMap((activity) =>
      (activity.edits ?? []).map((edit) => ({
        ...edit,
        path: toRaw(relative(root, join(activity.root, toText(edit.path)))),
      })),
    ),
    ({ path }) => path,
  );
  const edits = observed.edits
    .filter(({ path }) => inView.get(path) !== "untouched")
    .flatMap((edit) => unexplained(edit, known.get(edit.path) ?? []))
    .filter(({ path, before, after }) => !leadsTo(before, after, announced.get(path) ?? []));

  const doubtful = new Set([...observed.doubtful, ...inView.keys(), ...announced.keys()]);
  const worktrees = otherWorktreesAmong(root, edits);
  const unwatched = observed.suspensions.map((span) => ({ ...span, root }));
  const others = [...activities.filter((activity) => !activity.edits), ...unwatched];
  const statsOf = (path: RawPath): Stats | undefined => statOf(onDisk(root, path));
  const isDoubtful = (path: RawPath): boolean => {
    // The command cannot have done that, or has probably met the user's git.
    if ((line?.writesNoMore && !line.written.includes(path)) || (observed.hasSwitched && !line?.usesGit)) return true;
    if (doubtful.has(path) || parentsOf(path).some((folder) => worktrees.has(folder))) return true;
    const own = statsOf(path);
    // A deleted file has no time of its own, so the nearest folder's stands in.
    const changedAt = (own ?? [...parentsOf(path).reverse(), ""].map(statsOf).find(Boolean))?.ctimeMs ?? Infinity;
    // A time that is yet to come is from a disk with a clock of its own.
    if (changedAt > endedAt + 1 && (isLate || (own && changedAt <= Date.now() + 1))) return true;
    const times = [changedAt, own?.birthtimeMs ?? 0];
    return others.some(
      ({ root: theirs, from, until = Infinity }) =>
        isInside(theirs, join(root, toText(path))) &&
        times.some((time) => time > from - FILE_TIME_LAG_MS && (!own || time <= until + 1)),
    );
  };
  const shared = [...new Set(edits.map(({ path }) => path))].filter(isDoubtful);
  return { edits, shared, isOthers: (path) => known.has(path) || isDoubtful(path) };
}
