import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

export type Digest = Map<string, string>;

/** The mode and content of everything under a folder, `.git` included, by path. */
export function digest(root: string, leaveOut: string, inner = "", found: Digest = new Map()): Digest {
  for (const name of readdirSync(join(root, inner))) {
    const path = join(inner, name);
    if (path === leaveOut) continue;
    const stats = lstatSync(join(root, path));
    const link = stats.isSymbolicLink() ? readlinkSync(join(root, path)) : "";
    found.set(path, `${stats.mode} ${stats.isFile() ? hash("sha1", readFileSync(join(root, path))) : link}`);
    if (stats.isDirectory()) digest(root, leaveOut, path, found);
  }
  return found;
}

/** The paths that were added, removed or changed. */
export const differences = (before: Digest, after: Digest) =>
  [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path)).sort();
