import { createHash } from "node:crypto";
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  type Stats,
} from "node:fs";
import { ifExists } from "../base/files.ts";
import { fields, optional, text } from "../base/shape.ts";
import { codeOf } from "../text/plain.ts";
import { onDisk, parentsOf, type RawPath } from "./paths.ts";

export const REGULAR = "100644";
export const EXECUTABLE = "100755";
export const FOLDER = "040000";
export const SYMLINK = "120000";

/** File times lag the clock by up to this. */
export const FILE_TIME_LAG_MS = 12;

/** One version of a file. */
export interface Entry {
  mode: string;
  blob: string;
}

/** A file going from one version to another. A missing side means that the file does not exist. */
export interface Edit {
  path: RawPath;
  before?: Entry;
  after?: Entry;
}

const isEntry = fields<Entry>({ mode: text, blob: text });

export const isEdit = fields<Edit>({ path: text, before: optional(isEntry), after: optional(isEntry) });

export function same(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.blob === b?.blob && a?.mode === b?.mode;
}

export function entryOf(mode: string, bytes: Buffer): Entry {
  return { mode, blob: createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex") };
}

export function statOf(file: string | Buffer): Stats | undefined {
  return ifExists(() => lstatSync(file, { throwIfNoEntry: false }));
}

export const isBehindLink = (root: string, path: RawPath): boolean =>
  parentsOf(path).some((folder) => statOf(onDisk(root, folder))?.isSymbolicLink());

/** Whether a rename cannot cross from this folder to the one above. */
export function isMount(root: string, folder: RawPath): boolean {
  const stats = statOf(onDisk(root, folder));
  if (!stats?.isDirectory() || isBehindLink(root, folder)) return false;
  if (stats.dev !== statOf(onDisk(root, `${folder}/..`))?.dev) return true;
  try {
    // A bind mount has the same device. Linux refuses to cross it before it finds that there is no such file.
    renameSync(onDisk(root, `${folder}/.belay-no-such-file`), onDisk(root, `${folder}/../.belay-no-such-file`));
    return false;
  } catch (error) {
    return codeOf(error) === "EXDEV";
  }
}

/** Undefined for what git does not store: folders, sockets and devices. */
export function modeOf(stats: Stats | undefined): string | undefined {
  if (stats?.isSymbolicLink()) return SYMLINK;
  if (stats?.isFile()) return stats.mode & 0o100 ? EXECUTABLE : REGULAR;
  return undefined;
}

export function readEntry(file: string | Buffer): { entry: Entry; bytes: Buffer } | undefined {
  const mode = modeOf(statOf(file));
  if (!mode) return undefined;
  const bytes = mode === SYMLINK ? readlinkSync(file, "buffer") : readFileSync(file);
  return { entry: entryOf(mode, bytes), bytes };
}

const chunk = Buffer.allocUnsafe(256 * 1024);

/** The same without the bytes, in memory that does not grow with the file. */
export function entryAt(file: string | Buffer): Entry | undefined {
  const stats = statOf(file);
  const mode = modeOf(stats);
  if (!mode || !stats?.isFile() || stats.size <= chunk.length) return readEntry(file)?.entry;
  const hash = createHash("sha1").update(`blob ${stats.size}\0`);
  const descriptor = openSync(file, "r");
  try {
    for (let size = readSync(descriptor, chunk); size; size = readSync(descriptor, chunk))
      hash.update(chunk.subarray(0, size));
    return { mode, blob: hash.digest("hex") };
  } finally {
    closeSync(descriptor);
  }
}

const MAX_UNTRUSTED_BYTES = 64 * 1024 ** 2;

/** The text of a file that a child could have made. Undefined for a link, a pipe, or what is huge or unreadable. */
export function readUntrusted(file: string | Buffer): string | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    return stats.isFile() && stats.size <= MAX_UNTRUSTED_BYTES ? readFileSync(descriptor, "utf8") : undefined;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
