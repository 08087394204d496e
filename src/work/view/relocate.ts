// A view at the workspace's own path is not where the project's files and settings expect it to be.

import { mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { ignoring } from "../../base/files.ts";
import { foldersUpFrom, isInside, realTarget } from "../../base/paths.ts";
import { statOf } from "../../git/entry.ts";
import { toText } from "../../git/paths.ts";
import { attempt, shellWord } from "../../text/plain.ts";
import { entriesIn } from "./folders.ts";

const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

/** A path starts after a sign that no path ends in, after an option such as `-I`, or in a URL. */
const START = String.raw`(?<=^|[^\w.~@*/)}\]\x80-\uffff-]|(?:^|[\s"'=,;])-[A-Za-z]+|:-|file://)`;
const END = String.raw`(?![\w@+~\x80-\uffff-]|\.\w)`;

/** Finds each of `from` as a whole path or the start of one. `to` is matched first, since it may lie inside one. */
function occurrences(from: readonly string[], to: string): RegExp {
  return new RegExp(`${START}(${[to, ...from].map(literal).join("|")})${END}`, "g");
}

const leadsTo = (path: string, real: string): boolean => attempt(() => realpathSync.native(path)) === real;

const spellings = new Map<string, string[]>();

/** The checkout's real path, and those with a link in them by which the user's shell knows it. */
export function spellingsOf(checkout: string): string[] {
  const known = spellings.get(checkout);
  if (known) return known;
  const { PWD = "", VIRTUAL_ENV = "", PATH = "" } = process.env;
  const folders = new Set([PWD, VIRTUAL_ENV, ...PATH.split(delimiter)].filter(isAbsolute).flatMap(foldersUpFrom));
  const found = [...new Set([checkout, ...[...folders].filter((folder) => leadsTo(folder, checkout))])];
  spellings.set(checkout, found);
  return found;
}

export const namesPath = (text: string, paths: readonly string[]): boolean => occurrences(paths, "\0").test(text);

export function relocate(text: string, from: readonly string[], to: string): string {
  return from.some((path) => text.includes(path)) ? text.replace(occurrences(from, to), () => to) : text;
}

/** The same for a shell command, where the new path is quoted as its place requires. */
export function relocateCommand(command: string, from: readonly string[], to: string): string {
  return command.replace(occurrences(from, to), (found: string, _path: string, at: number) => {
    if (found === to) return found;
    const [openQuote] = /['"]/.exec(command.slice(0, at).replace(/\\.|'[^']*'|"(\\.|[^"\\])*"|(['"]).*/gs, "$2")) ?? [];
    if (openQuote === "'") return to.replaceAll("'", `'\\''`);
    return openQuote ? to.replace(/["$`\\]/g, "\\$&") : shellWord(to);
  });
}

export function relocateEnv(env: NodeJS.ProcessEnv, checkout: string, to: string): NodeJS.ProcessEnv {
  const from = spellingsOf(checkout);
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, value && relocate(value, from, to)]));
}

/** Puts a link beside `root` for each folder beside the checkout, so that "../library" is found. */
export function linkSiblings(checkout: string, root: string): void {
  const [from, to] = [dirname(checkout), dirname(root)];
  mkdirSync(to, { recursive: true });
  for (const entry of entriesIn(to, "")) if (entry.isSymbolicLink()) rmSync(join(to, toText(entry.name)));
  if (from === checkout) return;
  for (const entry of entriesIn(from, "")) {
    const name = toText(entry.name);
    // Hidden folders hold settings and credentials, and a parent's .git would claim the workspace.
    if (name.startsWith(".") || name === basename(root) || statOf(join(to, name))) continue;
    const path = join(from, name);
    if (entry.isDirectory() || (entry.isSymbolicLink() && !leadsInto(checkout, path)))
      // A disk such as exFAT has no links, and most projects need none.
      ignoring(["ENOSYS", "ENOTSUP", "EPERM"], () => symlinkSync(path, join(to, name), "junction"));
  }
}

/** True also for a link that cannot be followed. */
function leadsInto(checkout: string, link: string): boolean {
  const target = attempt(() => realTarget(link));
  return !target || isInside(checkout, target) || isInside(target, checkout);
}
