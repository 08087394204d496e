// Keeps copies of folders equal to their originals, writing only what differs.

import {
  chmodSync,
  closeSync,
  lutimesSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  type Stats,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fields, number, recordOf, text, texts } from "../../../base/shape.ts";
import { type Kind, readCache, writeStamp, writeStored } from "../../../base/stored.ts";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath, toText } from "../../../git/paths.ts";
import { counted } from "../../../text/plain.ts";
import { removeTree, removeTreeInSteps } from "../../isolated/scrub.ts";
import {
  childOf,
  cloneFile,
  copyIfReadable,
  entriesIn,
  isReachable,
  makeFoldersAbove,
  type PathSet,
  pacer,
} from "../folders.ts";
import { isDependency } from "../names.ts";
import { relocate, spellingsOf } from "../relocate.ts";
import { type Copy, checkRoom, succeeds } from "./room.ts";

export interface CloneJob {
  /** The tree that holds the copies. */
  root: string;
  /** Each path to copy, and the tree that holds its original. */
  sources: ReadonlyMap<RawPath, string>;
  /** Originals to leave out. */
  hidden: PathSet;
  /** Files in `root` that are not copies, and are left as they are. */
  own: PathSet;
  /** A path that text files and links name, and that becomes `root` in the copies. */
  rewrite?: string;
  /** Where the times of this job are kept for the next. */
  stateFile: string;
  signal?: AbortSignal;
  progress?(text: string | undefined): void;
}

/** A copy is current if its original has not changed since `startedAt`, nor the copy since `finishedAt`. */
interface CloneState {
  startedAt: number;
  finishedAt: number;
  root: string;
  rewritten: RawPath[];
  sources: Record<RawPath, string>;
}

const STATE: Kind<CloneState> = {
  name: "copy state",
  format: 1,
  shape: fields<CloneState>({
    startedAt: number,
    finishedAt: number,
    root: text,
    rewritten: texts,
    sources: recordOf(text),
  }),
};

type Report = (doing: () => string) => Promise<void>;

const LARGEST_TEXT = 64 * 1024 ** 2;
/** Work that is over sooner than this shows no progress. */
const QUIET_MS = 1000;

/** The file system's clock runs a little behind the process's. */
export function fileSystemNow(besides: string): number {
  writeStamp(`${besides}.now`);
  return statSync(`${besides}.now`).ctimeMs;
}

/** When the copies were last made equal to their originals. */
export const clonedAt = (stateFile: string): number => readCache(STATE, stateFile)?.finishedAt ?? 0;

const raw = (folder: string): string => Buffer.from(folder).toString("latin1");

/** What becomes of a file's text, which has one character a byte, in a copy under `root`. */
export const inCopy = (text: string, original: string, root: string): string =>
  relocate(text, spellingsOf(original).map(raw), raw(root));

/** The files in which installers write down where they installed. */
const INSTALL_RECORD =
  /\/(\.?bin\/[^/]+|__editable__[^/]*|pyvenv\.cfg|direct_url\.json|\.[\w-]+\.(ya?ml|json)|[^/]+\.(pth|egg-link))$/;

/** A path of one name, such as a container's /app, is also in packages' own code, where it means something else. */
const mayNameTree = (path: RawPath, tree: string): boolean =>
  dirname(dirname(tree)) !== dirname(tree) || !isDependency(path) || INSTALL_RECORD.test(path);

const head = Buffer.alloc(8192);

function readIfText(file: Buffer, size: number): string | undefined {
  if (size > LARGEST_TEXT) return undefined;
  const descriptor = openSync(file, "r");
  try {
    const start = head.subarray(0, readSync(descriptor, head, 0, head.length, 0));
    if (start.includes(0)) return undefined;
    const text = (size > start.length ? readFileSync(descriptor) : start).toString("latin1");
    return text.includes("\0") ? undefined : text;
  } finally {
    closeSync(descriptor);
  }
}

/** Removes the copies that are out of date, and lists what is to be copied. `rewritten` is kept up to date. */
async function findCopies(
  { root, sources, hidden, own }: CloneJob,
  last: CloneState | undefined,
  rewritten: Set<RawPath>,
  report: Report,
): Promise<Copy[]> {
  const copies: Copy[] = [];
  const isCurrent = ({ path, top, from, stats }: Copy, copy: Stats): boolean => {
    if (last?.sources[top] !== from || stats.ctimeMs >= last.startedAt || copy.ctimeMs >= last.finishedAt) return false;
    if (stats.mode !== copy.mode || Math.abs(stats.mtimeMs - copy.mtimeMs) >= 1) return false;
    return rewritten.has(path) ? last.root === root : stats.isSymbolicLink() || stats.size === copy.size;
  };
  const compare = async (path: RawPath, top: RawPath, from: string): Promise<void> => {
    if (own.has(path)) return;
    const stats = hidden.has(path) ? undefined : statOf(onDisk(from, path));
    const copy = statOf(onDisk(root, path));
    const isFile = stats?.isFile() || stats?.isSymbolicLink();
    if (stats && isFile && copy && isCurrent({ path, top, from, stats }, copy)) return;
    const keepsFolder = copy?.isDirectory() && (stats?.isDirectory() || own.above.has(path));
    if (copy && !keepsFolder) await removeTreeInSteps(onDisk(root, path));
    rewritten.delete(path);
    if (stats && !keepsFolder && (isFile || stats.isDirectory())) copies.push({ path, top, from, stats });
    if (!stats?.isDirectory() && !keepsFolder) return;
    await report(() => `Comparing ${toText(top)} with its copy in the workspace`);
    const entries = [...(stats ? entriesIn(from, path) : []), ...(keepsFolder ? entriesIn(root, path) : [])];
    for (const name of new Set(entries.map((entry) => entry.name))) await compare(childOf(path, name), top, from);
  };
  for (const [top, from] of sources) if (isReachable(root, top)) await compare(top, top, from);
  return copies;
}

/** On macOS only `cp` makes clones that share their blocks, so it copies a new folder first. */
async function cloneWhole({ root, hidden, signal }: CloneJob, { path, from }: Copy): Promise<void> {
  if (process.platform !== "darwin" || hidden.above.has(path)) return;
  const copy = String(onDisk(root, path));
  if (!(await succeeds("/bin/cp", ["-cRP", String(onDisk(from, path)), copy], signal))) removeTree(copy);
}

async function writeCopy(
  { root, rewrite }: CloneJob,
  { path, from, stats }: Copy,
  rewritten: Set<RawPath>,
): Promise<void> {
  const [source, copy] = [onDisk(from, path), onDisk(root, path)];
  const moved = (text: string): string => {
    const result = rewrite ? inCopy(text, rewrite, root) : text;
    if (result !== text) rewritten.add(path);
    return result;
  };
  if (stats.isDirectory()) return void mkdirSync(copy, { recursive: true, mode: stats.mode | 0o700 });
  if (stats.isSymbolicLink()) {
    removeTree(copy);
    const written = readlinkSync(source, "latin1");
    // From the copy, a way up out of the original tree would lead somewhere else.
    const leavesTree = rewrite === from && join(dirname(path), written).startsWith("..") && !isAbsolute(written);
    const target = leavesTree ? join(raw(from), dirname(path), written) : written;
    symlinkSync(Buffer.from(moved(target), "latin1"), copy, "junction");
  } else {
    const text = rewrite && mayNameTree(path, rewrite) && readIfText(source, stats.size);
    const changed = text && moved(text);
    if (changed && changed !== text) {
      removeTree(copy);
      writeFileSync(copy, changed, "latin1");
      chmodSync(copy, stats.mode);
    } else if (!statOf(copy)) await cloneFile(source, copy, stats.size);
  }
  lutimesSync(copy, stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

export async function clone(job: CloneJob): Promise<void> {
  const { root, sources, stateFile, signal, progress } = job;
  const last = readCache(STATE, stateFile);
  const rewritten = new Set(last?.rewritten);
  const [began, pace] = [Date.now(), pacer(signal)];
  const report: Report = (doing) => pace(() => Date.now() - began > QUIET_MS && progress?.(doing()));
  try {
    signal?.throwIfAborted();
    const startedAt = fileSystemNow(stateFile);
    const copies = await findCopies(job, last, rewritten, report);
    await checkRoom(root, copies);
    for (const [done, copy] of copies.entries()) {
      await report(
        () => `Copying ${toText(copy.top)} into the workspace: ${done} of ${counted(copies.length, "file")}`,
      );
      if (copy.path === copy.top) makeFoldersAbove(root, copy.path);
      if (copy.path === copy.top && copy.stats.isDirectory()) await cloneWhole(job, copy);
      await copyIfReadable(writeCopy(job, copy, rewritten));
    }
    // The clock must move on, so that the last copy is older than the first change that a command makes.
    const lastCopy = fileSystemNow(stateFile);
    let finishedAt = lastCopy;
    while (copies.length && finishedAt === lastCopy) finishedAt = await setImmediate(fileSystemNow(stateFile));
    const state = { startedAt, finishedAt, root, rewritten: [...rewritten], sources: Object.fromEntries(sources) };
    writeStored(STATE, stateFile, state);
  } finally {
    progress?.(undefined);
  }
}
