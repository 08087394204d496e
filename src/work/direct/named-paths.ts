// Snapshots do not see ignored files, and to list those for each command would double its cost. But a command that
// moves, replaces or removes one usually names it, so those that it names are looked at before it runs.

import type { Stats } from "node:fs";
import { relative, resolve } from "node:path";
import { pipelinesOf } from "../../audit/shell.ts";
import { isInside } from "../../base/paths.ts";
import { statOf } from "../../git/entry.ts";
import { isGitData, onDisk, type RawPath, toRaw } from "../../git/paths.ts";
import { attempt } from "../../text/plain.ts";

/** Each word of a command that could be a path in the project, with what was there before the command. */
export type NamedPaths = Map<RawPath, Stats | undefined>;

const look = (root: string, path: RawPath): Stats | undefined => attempt(() => statOf(onDisk(root, path)));

export function pathsNamedIn(command: string, cwd: string, root: string): NamedPaths {
  const words = pipelinesOf(command)
    .flatMap(({ commands }) => commands)
    .flatMap(({ words, redirects }) => [...words, ...redirects.map(({ target }) => target)]);
  const paths = words.map((word) => resolve(cwd, word)).filter((file) => file !== root && isInside(root, file));
  const inner = paths.map((file) => toRaw(relative(root, file))).filter((path) => !isGitData(path));
  return new Map(inner.map((path) => [path, look(root, path)]));
}

/** Those that have changed, appeared or gone, with nothing in `seen` at or below them to show for it. */
export function changedUnseen(named: NamedPaths, root: string, seen: readonly RawPath[]) {
  return [...named].flatMap(([path, was]) => {
    const now = look(root, path);
    if (now?.ino === was?.ino && now?.mtimeMs === was?.mtimeMs) return [];
    return seen.some((other) => other === path || other.startsWith(`${path}/`)) ? [] : { path, was, isGone: !now };
  });
}
