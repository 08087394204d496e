// Telling what commands have done to an ignored path, by the times of its files.
import { statOf } from "../../git/entry.ts";
import { onDisk, type RawPath } from "../../git/paths.ts";
import { childOf, entriesIn } from "./folders.ts";
import { isToolCache, nameOf } from "./names.ts";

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
