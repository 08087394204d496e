// Reading and moving parts of a tree, by paths as git holds them.
import { chmodSync, constants, copyFileSync, type Dirent, mkdirSync, readdirSync, renameSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { ignoring } from "../../base/files.ts";
import { statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath } from "../../git/paths.ts";
import { hasCode } from "../../text/plain.ts";

export const childOf = (folder: RawPath, name: string): RawPath => (folder ? `${folder}/${name}` : name);

/** Nothing for a folder that has gone or is closed to this user: the checkout changes while it is read. */
export function entriesIn(root: string, folder: RawPath): Dirent[] {
  const read = (): Dirent[] => readdirSync(onDisk(root, folder), { withFileTypes: true, encoding: "latin1" });
  return ignoring(["ENOENT", "ENOTDIR", "EACCES"], read) ?? [];
}

/** Skips an original that has gone, since the user's tools go on working, or that no command could read anyway. */
export const copyIfReadable = (copying: Promise<void>): Promise<void> =>
  copying.catch((error: unknown) => {
    if (!hasCode(error, "ENOENT", "EACCES")) throw error;
  });

const SMALL_BYTES = 1024 ** 2;

/** A large file is copied off the main thread, which sends a worker's heartbeats. For a small one that is slower. */
export async function cloneFile(from: Buffer, to: Buffer, size = statOf(from)?.size ?? 0): Promise<void> {
  if (size > SMALL_BYTES) await copyFile(from, to, constants.COPYFILE_FICLONE);
  else copyFileSync(from, to, constants.COPYFILE_FICLONE);
}

const SLICE_MS = 20;

/**
 * For a long loop of synchronous file calls, which awaits the result after each. Every few milliseconds that calls
 * `report`, lets Pi draw its screen, and throws if `signal` has aborted.
 */
export function pacer(signal: AbortSignal | undefined): (report: () => void) => Promise<void> {
  let sliceEnds = Date.now() + SLICE_MS;
  return async (report) => {
    if (Date.now() < sliceEnds) return;
    report();
    await setImmediate();
    signal?.throwIfAborted();
    sliceEnds = Date.now() + SLICE_MS;
  };
}

/** Paths, each of which stands for all that is in it. */
export class PathSet {
  readonly #paths: Set<RawPath>;
  #outermost?: RawPath[];
  /** The folders above them, outermost first. */
  readonly above: Set<RawPath>;

  constructor(paths: Iterable<RawPath>) {
    this.#paths = new Set(paths);
    this.above = new Set([...this.#paths].flatMap(parentsOf));
  }

  has(path: RawPath): boolean {
    return this.#paths.has(path);
  }

  covers(path: RawPath): boolean {
    return this.has(path) || parentsOf(path).some((folder) => this.has(folder));
  }

  /** Those that lie in no other. */
  outermost(): readonly RawPath[] {
    this.#outermost ??= [...this.#paths].filter((path) => !parentsOf(path).some((folder) => this.has(folder)));
    return this.#outermost;
  }
}

/** Whether the way to `path` is free of links and files. A command may have put a link there that leads anywhere. */
export function isReachable(root: string, path: RawPath): boolean {
  return parentsOf(path).every((folder) => statOf(onDisk(root, folder))?.isDirectory() ?? true);
}

export function makeFoldersAbove(root: string, path: RawPath): void {
  mkdirSync(onDisk(root, parentsOf(path).at(-1) ?? ""), { recursive: true });
}

/** A command may have made a folder read-only, and then neither it nor anything in it can be moved. */
function rename(from: string, to: string, path: RawPath): void {
  const folder = parentsOf(path).at(-1) ?? "";
  const [source, target] = [onDisk(from, path), onDisk(to, path)];
  const locked = [source, onDisk(from, folder), onDisk(to, folder)].flatMap((place) => {
    const stats = statOf(place);
    return stats?.isDirectory() && !(stats.mode & 0o200) ? { place, mode: stats.mode } : [];
  });
  for (const { place, mode } of locked) chmodSync(place, mode | 0o200);
  renameSync(source, target);
  for (const { place, mode } of locked) chmodSync(place === source ? target : place, mode);
}

/** Moves `paths` to the same places in another tree. What `stays` covers is not moved, and nothing is overwritten. */
export function movePaths(from: string, to: string, paths: readonly RawPath[], stays = new PathSet([])): void {
  const move = (path: RawPath): void => {
    const stats = statOf(onDisk(from, path));
    if (!stats || stays.has(path)) return;
    const there = statOf(onDisk(to, path));
    if (stats.isDirectory() && (there?.isDirectory() || stays.above.has(path))) {
      for (const { name } of entriesIn(from, path)) move(childOf(path, name));
    } else if (!there && isReachable(to, path)) {
      makeFoldersAbove(to, path);
      rename(from, to, path);
    }
  };
  for (const path of paths) if (isReachable(from, path) && !stays.covers(path)) move(path);
}
