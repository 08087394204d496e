// Questions about edits whose contents are in Belay's repository.

import { isPartlyLeft, isPartlyLost } from "../rules/lines.ts";
import { type Edit, type Entry, entryAt, isBehindLink, readEntry, same } from "./entry.ts";
import { onDisk, type RawPath } from "./paths.ts";
import type { Repository } from "./repository.ts";

export function sideOf(edits: Iterable<Edit>, side: "before" | "after"): [RawPath, Entry | undefined][] {
  return [...edits].map((edit) => [edit.path, edit[side]]);
}

export const reversed = ({ path, before, after }: Edit): Edit => ({ path, before: after, after: before });

/** One edit for each file, from where its first edit began to where its last ended. */
export function joined(edits: readonly Edit[]): Edit[] {
  return [...Map.groupBy(edits, ({ path }) => path)].map(([path, steps]) => ({
    path,
    before: steps[0]?.before,
    after: steps.at(-1)?.after,
  }));
}

/** Whether some of `edits`, one after another, take a file from one version to the other. */
export function leadsTo(from: Entry | undefined, to: Entry | undefined, edits: readonly Edit[]): boolean {
  const reached = [from];
  for (const entry of reached) {
    for (const { before, after } of edits) {
      if (same(before, entry) && !reached.some((known) => same(known, after))) reached.push(after);
    }
  }
  return reached.some((entry) => same(entry, to));
}

/** With one character for each byte. */
export async function textOf(repo: Repository, blob: string | undefined): Promise<string | undefined> {
  for await (const bytes of repo.read(blob ? [blob] : [])) return bytes.toString("latin1");
  return undefined;
}

/** Whether some of an edit is left in the version `now`. `file` has its contents, if the repository lacks them. */
export async function isLeftIn(repo: Repository, edit: Edit, now: Entry | undefined, file?: Buffer): Promise<boolean> {
  const { before, after } = edit;
  if (same(now, after)) return true;
  if (!now || !after || same(now, before)) return false;
  if (before?.blob === after.blob) return now.mode === after.mode;
  return isPartlyLeft({
    before: await textOf(repo, before?.blob),
    after: await textOf(repo, after.blob),
    now: file ? readEntry(file)?.bytes.toString("latin1") : await textOf(repo, now.blob),
  });
}

/** Whether some of an edit is missing from the version `now`, as when the user has stashed it. */
export async function isLostFrom(repo: Repository, { before, after }: Edit, now: Entry | undefined): Promise<boolean> {
  if (same(now, after)) return false;
  if (!now || !after || same(now, before)) return true;
  const [old, edited, current] = await Promise.all([before, after, now].map((entry) => textOf(repo, entry?.blob)));
  return isPartlyLost({ before: old, after: edited, now: current });
}

/** The files of `edits`, by whether the folder `root` holds something of an edit to them. */
export async function lookFor(repo: Repository, root: string, edits: readonly Edit[]) {
  const present = new Set<RawPath>();
  for (const edit of edits) {
    const file = onDisk(root, edit.path);
    if (await isLeftIn(repo, edit, isBehindLink(root, edit.path) ? undefined : entryAt(file), file))
      present.add(edit.path);
  }
  return { present, absent: new Set(edits.map(({ path }) => path)).difference(present) };
}
