import { execFile } from "node:child_process";
import { rmSync, type Stats, statfsSync } from "node:fs";
import { join } from "node:path";
import { onDisk, type RawPath, toText } from "../../../git/paths.ts";

/** A file or folder that is to be copied. `from` is the tree that holds it, and `stats` are the original's. */
export interface Copy {
  path: RawPath;
  /** The outermost copied folder that it lies in, by which the user knows it. */
  top: RawPath;
  from: string;
  stats: Stats;
}

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 1024 ** 2)} MB`;

export const succeeds = (program: string, args: string[], signal?: AbortSignal): Promise<boolean> =>
  new Promise((resolve) => execFile(program, args, { signal }, (error) => resolve(!error)));

/** Whether a copy in `root` would share its blocks with the original, and so take no room. */
async function sharesBlocks(root: string, { from, path }: Copy): Promise<boolean> {
  const trial = join(root, ".belay-clone.tmp");
  const flag = process.platform === "darwin" ? "-c" : "--reflink=always";
  // macOS falls back to a plain copy without a word, which it does only between volumes.
  if (process.platform === "darwin" && statfsSync(root).blocks !== statfsSync(from).blocks) return false;
  return succeeds("cp", [flag, String(onDisk(from, path)), trial]).finally(() => rmSync(trial, { force: true }));
}

/** Refuses a copy that the disk of `root` cannot hold, before any of it is written. */
export async function checkRoom(root: string, originals: readonly Copy[]): Promise<void> {
  const { bavail, bsize } = statfsSync(root);
  const sum = (some: readonly Copy[]): number =>
    some.reduce((bytes, { stats }) => bytes + Math.ceil(stats.size / bsize) * bsize, 0);
  const [needed, free] = [sum(originals), bavail * bsize];
  const sample = originals.find(({ stats }) => stats.isFile() && stats.size > 0);
  if (needed <= free || !sample || (await sharesBlocks(root, sample))) return;
  const [largest] = [...Map.groupBy(originals, ({ top, from }) => join(from, toText(top)))]
    .map(([folder, some]) => ({ folder, bytes: sum(some) }))
    .sort((a, b) => b.bytes - a.bytes);
  throw new Error(
    `The copy of ${largest?.folder} (${megabytes(largest?.bytes ?? 0)}) does not fit: the workspace needs ${megabytes(needed)}, and its disk has ${megabytes(free)} free. ` +
      'Make that folder smaller, run "belay gc", or set "workspaceDir" in your belay.json to a folder on a larger disk.',
  );
}
