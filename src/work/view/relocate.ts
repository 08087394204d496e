// A view at the workspace's own path is not where the project's files and settings expect it to be.
import { type Dirent, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { namesIn } from "../../store/files.ts";
import { isInside, realTarget } from "../../store/paths.ts";
import { shellWord } from "../../text/plain.ts";
import { removeTree } from "../scrub.ts";

const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

/** Finds `from` where it is a whole path or the start of one. `to` is matched first, since it may lie inside `from`. */
function occurrences(from: string, to: string): RegExp {
  return new RegExp(`(?<!/[\\w.-]+)(${literal(to)}|${literal(from)})(?![\\w@+~\\x80-\\uffff-]|\\.\\w)`, "g");
}

export function relocate(text: string, from: string, to: string): string {
  return text.includes(from) ? text.replace(occurrences(from, to), () => to) : text;
}

/** The same for a shell command, where the new path is quoted as its place requires. */
export function relocateCommand(command: string, from: string, to: string): string {
  return command.replace(occurrences(from, to), (found: string, _path: string, at: number) => {
    if (found === to) return found;
    const [openQuote] = /['"]/.exec(command.slice(0, at).replace(/\\.|'[^']*'|"(\\.|[^"\\])*"|(['"]).*/gs, "$2")) ?? [];
    if (openQuote === "'") return to.replaceAll("'", `'\\''`);
    return openQuote ? to.replace(/["$`\\]/g, "\\$&") : shellWord(to);
  });
}

export function relocateEnv(env: NodeJS.ProcessEnv, from: string, to: string): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, value && relocate(value, from, to)]));
}

/** Puts a link beside `root` for each folder beside the checkout, so that "../library" is found. */
export function linkSiblings(checkout: string, root: string): void {
  const [from, to] = [dirname(checkout), dirname(root)];
  mkdirSync(to, { recursive: true });
  for (const name of namesIn(to)) if (name !== basename(root)) removeTree(join(to, name));
  if (from === checkout) return;
  for (const entry of entriesBeside(from)) {
    // Hidden folders hold settings and credentials, and a parent's .git would claim the workspace.
    if (entry.name.startsWith(".") || entry.name === basename(root) || !(entry.isDirectory() || entry.isSymbolicLink()))
      continue;
    const path = join(from, entry.name);
    if (entry.isDirectory() || !leadsInto(checkout, path)) symlinkSync(path, join(to, entry.name), "junction");
  }
}

function entriesBeside(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // A user may be allowed into a folder and not into the one above it.
    return [];
  }
}

function leadsInto(checkout: string, link: string): boolean {
  try {
    const target = realTarget(link);
    return isInside(checkout, target) || isInside(target, checkout);
  } catch {
    return true;
  }
}
