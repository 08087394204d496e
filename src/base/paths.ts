import { readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { codeOf } from "../text/plain.ts";
import { ifExists } from "./files.ts";

/** Replaces a leading `~`, alone or before a separator, with the home folder. `~name` stays as it is. */
export function expandHome(path: string, home = homedir()): string {
  return path.replace(/^~(?=$|[\\/])/, () => home);
}

/** A folder and each one above it, nearest first. */
export const foldersUpFrom = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];

export function isInside(folder: string, path: string): boolean {
  const inner = relative(folder, path);
  return inner !== ".." && !inner.startsWith(`..${sep}`) && !isAbsolute(inner);
}

/** Where a write to `path` would go: every link is followed, even one to a file that does not exist yet. */
export function realTarget(path: string): string {
  const real = ifExists(() => realpathSync.native(path));
  if (real) return real;
  if (dirname(path) === path) return path;
  const folder = realTarget(dirname(path));
  const file = join(folder, basename(path));
  try {
    return realTarget(resolve(folder, readlinkSync(file)));
  } catch (error) {
    if (codeOf(error) === "ELOOP") throw error;
    return file;
  }
}
