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

function inProject(words: readonly string[], cwd: string, root: string): RawPath[] {
  const files = words.map((word) => resolve(cwd, word)).filter((file) => file !== root && isInside(root, file));
  return files.map((file) => toRaw(relative(root, file))).filter((path) => !isGitData(path));
}

/** What a command line tells of itself. `written` are the files that it plainly writes, as with `>` or `sed -i`. */
export function readCommandLine(line: string, cwd: string, root: string) {
  const commands = pipelinesOf(line).flatMap(({ commands }) => commands);
  const words = commands.flatMap(({ words, redirects }) => [...words, ...redirects.map(({ target }) => target)]);
  const written = commands.flatMap(({ words, redirects }) => [
    ...(/^(touch|tee|rm|sed -i\S*) /.test(words.join(" ")) ? words : []),
    ...redirects.flatMap(({ operator, target }) => (operator.includes(">") ? target : [])),
  ]);
  return {
    named: new Map(inProject(words, cwd, root).map((path) => [path, look(root, path)])) as NamedPaths,
    written: words.includes("cd") ? [] : inProject(written, cwd, root),
    usesGit: /\bgit\b/.test(line),
  };
}

export type CommandLine = ReturnType<typeof readCommandLine>;

/** Those that have changed, appeared or gone, with nothing in `seen` at or below them to show for it. */
export function changedUnseen(named: NamedPaths, root: string, seen: readonly RawPath[]) {
  return [...named].flatMap(([path, was]) => {
    const now = look(root, path);
    if (now?.ino === was?.ino && now?.mtimeMs === was?.mtimeMs) return [];
    return seen.some((other) => other === path || other.startsWith(`${path}/`)) ? [] : { path, was, isGone: !now };
  });
}
