import { lutimesSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { statOf } from "../../git/entry.ts";
import { onDisk, type RawPath, splitNul } from "../../git/paths.ts";
import type { Workspace } from "../isolated/workspace.ts";
import type { Project } from "../project.ts";
import { childOf, entriesIn, isReachable } from "./folders.ts";
import { isToolCache, nameOf } from "./names.ts";

/** An access time that no file has by itself, in seconds. A read moves it on. */
const UNREAD = 1;

const isFileIn = (root: string, path: RawPath): boolean =>
  isReachable(root, path) && statOf(onDisk(root, path))?.isFile() === true;

/** The tree's files whose size or time is not the checkout's. */
export async function differingFiles({ repo, root: checkout }: Project, { index }: Workspace): Promise<RawPath[]> {
  const args = ["-c", "core.checkStat=minimal", "-c", "core.trustctime=false", "diff-files", "-z", "--name-only"];
  return splitNul(await repo.git(args, { cwd: checkout, env: { GIT_WORK_TREE: checkout, GIT_INDEX_FILE: index } }));
}

/** Gives each file that has the checkout's content the checkout's time. Returns the other differing files. */
export async function copyTimes(project: Project, workspace: Workspace): Promise<RawPath[]> {
  const { root, index } = workspace;
  const differing = await differingFiles(project, workspace);
  if (!differing.length) return [];
  const since = Date.now();
  const [now, { tree }] = await Promise.all([project.exclusively(() => project.snapshot()), workspace.snapshot([])]);
  const others: RawPath[] = [];
  const changed = new Set((await project.repo.edits(now.tree, tree)).map(({ path }) => path));
  for (const path of differing) {
    const original = changed.has(path) ? undefined : statOf(onDisk(project.root, path));
    if (original?.isFile() && original.ctimeMs < since && isFileIn(root, path))
      lutimesSync(onDisk(root, path), UNREAD, original.mtimeMs / 1000);
    else others.push(path);
  }
  // Otherwise the next snapshot would take them all for changed, and store them again.
  const env = { GIT_WORK_TREE: root, GIT_INDEX_FILE: index };
  if (others.length < differing.length)
    await project.repo.git(["update-index", "-q", "--refresh"], { cwd: root, env, alsoOk: 1 });
  return others;
}

export function touch(root: string, paths: Iterable<RawPath>): void {
  const now = Date.now() / 1000;
  for (const path of paths) if (isFileIn(root, path)) lutimesSync(onDisk(root, path), UNREAD, now);
}

/** Whether a compiler has written anything at `path` since `time`. */
export function hasNewObjects(root: string, path: RawPath, time: number, isFolder = true): boolean {
  if (/\.(o|obj|a|so|rlib|rmeta|class)$/.test(path) && (statOf(onDisk(root, path))?.ctimeMs ?? 0) > time) return true;
  const entries = isFolder ? entriesIn(root, path) : [];
  return entries.some((entry) => hasNewObjects(root, childOf(path, entry.name), time, entry.isDirectory()));
}

/** Whether the file system of `folder` records that a file was read. */
function recordsReads(folder: string): boolean {
  const file = join(folder, "read-trial");
  writeFileSync(file, "x");
  lutimesSync(file, UNREAD, Date.now() / 1000);
  readFileSync(file);
  const { atimeMs = 0 } = statOf(file) ?? {};
  rmSync(file);
  return atimeMs > UNREAD * 1000;
}

/** Returns a function that gives those of these files that are known not to have been read since. */
export function watchReads(root: string, paths: readonly RawPath[], scratch: string): () => Set<RawPath> {
  const statsOf = (path: RawPath) => statOf(onDisk(root, path));
  // An empty file may be looked at without a read, and the absence of a deleted one leaves no trace.
  const files = paths.filter((path) => isFileIn(root, path) && statsOf(path)?.size);
  for (const path of files) lutimesSync(onDisk(root, path), UNREAD, (statsOf(path)?.mtimeMs ?? 0) / 1000);
  const known = files.length && recordsReads(scratch) ? files : [];
  return () => new Set(known.filter((path) => statsOf(path)?.atimeMs === UNREAD * 1000));
}

/** Whether anything at `path` has been made, changed or deleted since `time`. */
export function hasChanged(root: string, path: RawPath, time: number): boolean {
  const stats = statOf(onDisk(root, path));
  if (!stats || stats.ctimeMs >= time) return stats !== undefined;
  return stats.isDirectory() && entriesIn(root, path).some(({ name }) => hasChanged(root, childOf(path, name), time));
}

/** Whether a file at `path` has been written since `time`, other than one of `own` or in a tool's own cache. */
export function hasOutput(root: string, path: RawPath, time: number, own: ReadonlySet<RawPath>): boolean {
  const holdsOutput = (inner: RawPath): boolean => {
    const stats = own.has(inner) || isToolCache(nameOf(inner)) ? undefined : statOf(onDisk(root, inner));
    if (stats?.isDirectory()) return entriesIn(root, inner).some(({ name }) => holdsOutput(childOf(inner, name)));
    // Belay itself moves the topmost paths, which changes their `ctime`. A device is an overlay's mark of a deletion.
    return (
      stats !== undefined && !stats.isCharacterDevice() && (inner === path ? stats.mtimeMs : stats.ctimeMs) >= time
    );
  };
  return holdsOutput(path);
}
