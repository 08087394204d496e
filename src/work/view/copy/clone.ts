// Keeps copies of folders equal to their originals, writing only what differs.

import { execFile } from "node:child_process";
import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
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
import { promisify } from "node:util";
import { fields, number, recordOf, text, texts } from "../../../base/shape.ts";
import { type Kind, readStored, writeStamp, writeStored } from "../../../base/stored.ts";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath, toText } from "../../../git/paths.ts";
import { counted } from "../../../text/plain.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { childOf, copyIfReadable, entriesIn, isReachable, makeFoldersAbove, type PathSet, pacer } from "../folders.ts";
import { isDependency } from "../names.ts";
import { relocate, spellingsOf } from "../relocate.ts";
import { type Copy, checkRoom } from "./room.ts";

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

const LARGEST_TEXT = 64 * 1024 ** 2;
/** Work that is over sooner than this shows no progress. */
const QUIET_MS = 1000;

/** The file system's clock runs a little behind the process's. */
export function fileSystemNow(besides: string): number {
  writeStamp(`${besides}.now`);
  return statSync(`${besides}.now`).ctimeMs;
}

/** When the copies were last made equal to their originals. */
export const clonedAt = (stateFile: string): number => readStored(STATE, stateFile)?.finishedAt ?? 0;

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

function textOf(file: Buffer, size: number): string | undefined {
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

class Cloning {
  readonly #job: CloneJob;
  readonly #last: CloneState | undefined;
  readonly #rewritten: Set<RawPath>;
  readonly #copies: Copy[] = [];
  readonly #began = Date.now();
  readonly #pace: ReturnType<typeof pacer>;

  constructor(job: CloneJob) {
    this.#job = job;
    this.#pace = pacer(job.signal);
    this.#last = readStored(STATE, job.stateFile);
    this.#rewritten = new Set(this.#last?.rewritten);
  }

  #report(doing: () => string): Promise<void> {
    return this.#pace(() => Date.now() - this.#began > QUIET_MS && this.#job.progress?.(doing()));
  }

  #isCurrent({ path, top, from, stats }: Copy, copy: Stats): boolean {
    const last = this.#last;
    if (last?.sources[top] !== from || stats.ctimeMs >= last.startedAt || copy.ctimeMs >= last.finishedAt) return false;
    if (stats.mode !== copy.mode || Math.abs(stats.mtimeMs - copy.mtimeMs) >= 1) return false;
    return this.#rewritten.has(path)
      ? last.root === this.#job.root
      : stats.isSymbolicLink() || stats.size === copy.size;
  }

  /** Removes what is out of date at `path`, and lists what is to be copied there. */
  async #compare(path: RawPath, top: RawPath, from: string): Promise<void> {
    const { root, hidden, own } = this.#job;
    if (own.has(path)) return;
    const stats = hidden.has(path) ? undefined : statOf(onDisk(from, path));
    const copy = statOf(onDisk(root, path));
    const isFile = stats?.isFile() || stats?.isSymbolicLink();
    if (stats && isFile && copy && this.#isCurrent({ path, top, from, stats }, copy)) return;
    const keepsFolder = copy?.isDirectory() && (stats?.isDirectory() || own.above.has(path));
    if (copy && !keepsFolder) removeTree(onDisk(root, path));
    this.#rewritten.delete(path);
    if (stats && !keepsFolder && (isFile || stats.isDirectory())) this.#copies.push({ path, top, from, stats });
    if (!stats?.isDirectory() && !keepsFolder) return;
    await this.#report(() => `Comparing ${toText(top)} with its copy in the workspace`);
    const entries = [...(stats ? entriesIn(from, path) : []), ...(keepsFolder ? entriesIn(root, path) : [])];
    for (const name of new Set(entries.map((entry) => entry.name))) await this.#compare(childOf(path, name), top, from);
  }

  /** On macOS only `cp` makes clones that share their blocks, so it copies a new folder first. */
  async #cloneWhole({ path, from }: Copy): Promise<void> {
    const { root, hidden, signal } = this.#job;
    if (process.platform !== "darwin" || hidden.above.has(path)) return;
    const [source, copy] = [onDisk(from, path), onDisk(root, path)].map(String) as [string, string];
    await promisify(execFile)("/bin/cp", ["-cRP", source, copy], { signal }).catch(() => removeTree(copy));
  }

  #write({ path, from, stats }: Copy): void {
    const { root, rewrite } = this.#job;
    const [source, copy] = [onDisk(from, path), onDisk(root, path)];
    const moved = (text: string): string => {
      const result = rewrite ? inCopy(text, rewrite, root) : text;
      if (result !== text) this.#rewritten.add(path);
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
      const text = rewrite && mayNameTree(path, rewrite) && textOf(source, stats.size);
      const changed = text && moved(text);
      if (changed && changed !== text) {
        removeTree(copy);
        writeFileSync(copy, changed, "latin1");
        chmodSync(copy, stats.mode);
      } else if (!statOf(copy)) copyFileSync(source, copy, constants.COPYFILE_FICLONE);
    }
    lutimesSync(copy, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  }

  async run(): Promise<void> {
    const { root, sources, stateFile } = this.#job;
    this.#job.signal?.throwIfAborted();
    const startedAt = fileSystemNow(stateFile);
    for (const [top, from] of sources) if (isReachable(root, top)) await this.#compare(top, top, from);
    await checkRoom(root, this.#copies);
    for (const [done, copy] of this.#copies.entries()) {
      await this.#report(
        () => `Copying ${toText(copy.top)} into the workspace: ${done} of ${counted(this.#copies.length, "file")}`,
      );
      if (copy.path === copy.top) makeFoldersAbove(root, copy.path);
      if (copy.path === copy.top && copy.stats.isDirectory()) await this.#cloneWhole(copy);
      copyIfReadable(() => this.#write(copy));
    }
    // The clock must move on, so that the last copy is older than the first change that a command makes.
    const lastCopy = fileSystemNow(stateFile);
    let finishedAt = lastCopy;
    while (this.#copies.length && finishedAt === lastCopy) finishedAt = await setImmediate(fileSystemNow(stateFile));
    const rewritten = [...this.#rewritten];
    writeStored(STATE, stateFile, { startedAt, finishedAt, root, rewritten, sources: Object.fromEntries(sources) });
  }
}

export function clone(job: CloneJob): Promise<void> {
  return new Cloning(job).run().finally(() => job.progress?.(undefined));
}
