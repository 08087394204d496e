// Questions about edits whose contents are in Belay's repository.

import { isPartlyLeft, isPartlyLost, type Versions } from "../rules/lines.ts";
import { spellerOf } from "./disk/spelling.ts";
import { type Edit, type Entry, entryAt, isBehindLink, readEntry, same } from "./entry.ts";
import { onDisk, type RawPath } from "./paths.ts";
import type { Repository } from "./repository.ts";

export function sideOf(edits: Iterable<Edit>, side: "before" | "after"): [RawPath, Entry | undefined][] {
  return [...edits].map((edit) => [edit.path, edit[side]]);
}

export const reversed = ({ path, before, after }: Edit): Edit => ({ path, before: after, after: before });

/** Splits edits, which are in their order, into rounds that each have a file at most once. */
export function inRounds(edits: readonly Edit[]): Edit[][] {
  const rounds: Edit[][] = [];
  for (const steps of Map.groupBy(edits, ({ path }) => path).values())
    for (const [nth, edit] of steps.entries()) {
      rounds[nth] ??= [];
      rounds[nth].push(edit);
    }
  return rounds;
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

/** An edit, with a later version of its file. `file` has that version's contents if the repository lacks them. */
interface Later {
  edit: Edit;
  now: Entry | undefined;
  file?: Buffer;
}

/** Those of the edits for which `byLines` holds. `isWhole` is its answer for one that is there untouched. */
async function judged(
  repo: Repository,
  all: readonly Later[],
  isWhole: boolean,
  byLines: (versions: Versions) => boolean,
) {
  const plainly = ({ edit: { before, after }, now }: Later): boolean | undefined => {
    if (same(now, after)) return isWhole;
    if (!now || !after || same(now, before)) return !isWhole;
    return before?.blob === after.blob ? (now.mode === after.mode) === isWhole : undefined;
  };
  const unclear = all.filter((later) => plainly(later) === undefined);
  const stored = unclear.flatMap(({ edit, now, file }) => [edit.before, edit.after, file ? undefined : now]);
  const contents = repo.read(stored.flatMap((entry) => entry?.blob ?? []));
  const next = async (entry: Entry | undefined): Promise<string | undefined> =>
    entry && (await contents.next()).value.toString("latin1");
  const found = all.filter(plainly).map(({ edit }) => edit);
  for (const { edit, now, file } of unclear) {
    const [before, after] = [await next(edit.before), await next(edit.after)];
    if (byLines({ before, after, now: file ? readEntry(file)?.bytes.toString("latin1") : await next(now) }))
      found.push(edit);
  }
  return found;
}

/** The edits of which something is left. */
export const leftOf = (repo: Repository, all: readonly Later[]): Promise<Edit[]> =>
  judged(repo, all, true, isPartlyLeft);

/** The edits of which something is missing, as when the user has stashed it. */
export const lostOf = (repo: Repository, all: readonly Later[]): Promise<Edit[]> =>
  judged(repo, all, false, isPartlyLost);

/** The files of `edits`, by whether the folder `root` holds something of an edit to them. */
export async function lookFor(repo: Repository, root: string, edits: readonly Edit[]) {
  const spell = spellerOf(root);
  const onDiskNow = edits.map((edit) => {
    const file = onDisk(root, edit.path);
    return {
      edit,
      file,
      now: spell(edit.path) !== edit.path || isBehindLink(root, edit.path) ? undefined : entryAt(file),
    };
  });
  const present = new Set((await leftOf(repo, onDiskNow)).map(({ path }) => path));
  return { present, absent: new Set(edits.map(({ path }) => path)).difference(present) };
}
