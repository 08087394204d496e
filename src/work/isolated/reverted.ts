// In a view, the user's uncommitted work is uncommitted, so a child's `git stash`, `git checkout .` or `git clean` takes
// it out of the files. That is no change that the child means to make, and must never land. So for such a file the
// run's base becomes the version that git put there:
//
//   base: the user's version  ->  base: the committed version
//
// The run's changes then hold only what the child does to it, and the landing's merge keeps the user's work, as it keeps
// any edit that the user makes meanwhile. When the work comes back, as by `git stash pop`, so does the first base.

import { type Entry, entryOf, same } from "../../git/entry.ts";
import type { RawPath } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import type { Reverted } from "../../rules/lifecycle/changes.ts";

export const mayRevert = (command: string): boolean =>
  /\bgit\b[^|;&\n]*\s(stash|checkout|restore|reset|clean|switch)\b/.test(command);

interface Version {
  entry?: Entry;
  bytes?: Buffer;
}

const linesOf = (text: Buffer | undefined): string[] => text?.toString("latin1").split("\n") ?? [];

/** How many lines one text has that the other lacks, both ways. */
function distance(one: Buffer | undefined, other: Buffer | undefined): number {
  const counts = new Map<string, number>();
  for (const line of linesOf(one)) counts.set(line, (counts.get(line) ?? 0) + 1);
  for (const line of linesOf(other)) counts.set(line, (counts.get(line) ?? 0) - 1);
  return [...counts.values()].reduce((sum, count) => sum + Math.abs(count), 0);
}

/** Git may store with LF what it checks out with CRLF. */
function withLineEndsOf(file: Buffer, stored: Buffer): Buffer {
  const isConverted = file.includes("\r\n") && !stored.includes("\r") && !stored.includes(0);
  return isConverted ? Buffer.from(stored.toString("latin1").replaceAll("\n", "\r\n"), "latin1") : stored;
}

/** The version that `now` was most likely made from. The user's own wins a tie. */
function originOf(now: Version, users: Version, inGit: readonly (Buffer | undefined)[]): Version {
  const { entry, bytes } = now;
  if (!entry || !bytes) return users.entry && inGit.includes(undefined) ? {} : users;
  const stored = inGit.flatMap((blob) => (blob ? withLineEndsOf(bytes, blob) : []));
  const versions = stored.map((blob) => ({ entry: entryOf((users.entry ?? entry).mode, blob), bytes: blob }));
  const candidates = [...(users.entry ? [users] : []), ...versions];
  const distances = candidates.map((version) => distance(version.bytes, bytes));
  return candidates[distances.indexOf(Math.min(...distances))] ?? users;
}

export interface Reverting {
  repo: Repository;
  /** The run's base, and its files before and after the command. */
  trees: { base: string; before: string; after: string };
  earlier: readonly Reverted[];
  /** Each path's staged and committed content as the child's repository began, or nothing if that has no history. */
  inGit(paths: readonly RawPath[]): Promise<(Buffer | undefined)[][] | undefined>;
}

/** What the base must become after a command that may have reverted files, and the files that now stand reverted. */
export async function findReverted({ repo, trees, earlier, inGit }: Reverting) {
  const edits = await repo.edits(trees.before, trees.after);
  const [stored, base] = await Promise.all([inGit(edits.map(({ path }) => path)), repo.files(trees.base)]);
  const reverted = new Map(earlier.map(({ path, entry }) => [path, entry]));
  const bases: [RawPath, Entry | undefined][] = [];
  const blobs: Buffer[] = [];
  const files = (stored ? edits : []).map(({ path, after }) => ({
    path,
    after,
    users: reverted.has(path) ? reverted.get(path) : base.get(path),
  }));
  const contents = repo.read(files.flatMap(({ after, users }) => [after?.blob ?? [], users?.blob ?? []].flat()));
  const read = async (entry: Entry | undefined): Promise<Version> =>
    entry ? { entry, bytes: (await contents.next()).value } : {};
  for (const [nth, { path, after, users }] of files.entries()) {
    const origin = originOf(await read(after), await read(users), stored?.[nth] ?? []);
    if (same(origin.entry, users)) reverted.delete(path);
    else reverted.set(path, users);
    if (same(origin.entry, base.get(path))) continue;
    bases.push([path, origin.entry]);
    if (origin.bytes) blobs.push(origin.bytes);
  }
  return { bases, blobs, reverted: [...reverted].map(([path, entry]) => ({ path, entry })) };
}
