// Judges what is the user's: their files, byte for byte, and their `.git`.
import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { SHARED } from "../steps.ts";

/** A file's kind, mode and bytes. */
export function printOf(path: string): string {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) return stats ? "a folder" : "gone";
  return `${stats.mode.toString(8)} ${hash("sha256", stats.isFile() ? readFileSync(path) : readlinkSync(path))}`;
}

export type Prints = Map<string, string>;

export function printsOfGit(checkout: string): Prints {
  const paths = readdirSync(join(checkout, ".git"), { recursive: true, encoding: "utf8" });
  return new Map(paths.map((path) => [`.git/${path}`, printOf(join(checkout, ".git", path))]));
}

export function judgeGit(checkout: string, left: Prints): string[] {
  const now = printsOfGit(checkout);
  const changed = [...new Set([...left.keys(), ...now.keys()])].filter((path) => left.get(path) !== now.get(path));
  return changed.length ? [`.git changed, and not by the user: ${changed.join(", ")}`] : [];
}

export const judgeUsersFiles = (checkout: string, left: Prints): string[] =>
  [...left].flatMap(([file, print]) => (printOf(join(checkout, file)) === print ? [] : `user's file changed: ${file}`));

/** Without the children's edits and the user's new lines, the file that all of them edit is as it began. */
export function judgeShared(checkout: string, start: string): string[] {
  const text = readFileSync(join(checkout, SHARED), "utf8");
  const bare = text.replace(/^user-\d+\n/gm, "").replace(/^[ab]\d-\d$/gm, "free for $&.");
  const lines = text.match(/^user-\d+$/gm) ?? [];
  return bare === start && new Set(lines).size === lines.length ? [] : [`stray bytes in ${SHARED}`];
}
