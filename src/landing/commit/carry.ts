// A run's edits are to the checkout, which also holds uncommitted work. This makes the same edits to a branch's files.

import { textOf } from "../../git/edits.ts";
import { type Edit, type Entry, EXECUTABLE, REGULAR, SYMLINK, same, statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import { carryLines } from "../../rules/line-merge.ts";
import { resembles } from "../../rules/lines.ts";
import type { Files, UsersGit } from "./users-git.ts";

/** A file as the user's git stores it. */
type Version = { mode: string; text: string } | undefined;

const STUCK = Symbol("it needs what the branch lacks");

const isEqual = (a: Version, b: Version): boolean =>
  a?.text === b?.text && (a?.mode === SYMLINK) === (b?.mode === SYMLINK);

function carryVersion(before: Version, after: Version, onto: Version): Version | typeof STUCK {
  if (!before || !after || !onto) return isEqual(onto, after) ? onto : isEqual(onto, before) ? after : STUCK;
  const mode = before.mode === after.mode ? onto.mode : after.mode;
  if (isEqual(onto, before) || isEqual(onto, after)) return { mode, text: after.text };
  if (isEqual(before, after)) return onto.mode === SYMLINK ? STUCK : { mode, text: onto.text };
  const isText = [before, after, onto].every((version) => version.mode !== SYMLINK && !version.text.includes("\0"));
  const text = isText ? carryLines(before.text, after.text, onto.text) : undefined;
  return text === undefined ? STUCK : { mode, text };
}

/** Those of `changed` that would take the place of a folder, or lie under a file, that stays. */
function colliding(files: ReadonlyMap<RawPath, Entry>, changed: Files): RawPath[] {
  const paths = new Set([...new Map([...files, ...changed])].flatMap(([path, entry]) => (entry ? path : [])));
  const folders = new Set([...paths].flatMap(parentsOf));
  const collides = (path: RawPath): boolean => folders.has(path) || parentsOf(path).some((above) => paths.has(above));
  return [...changed.keys()].filter((path) => paths.has(path) && collides(path));
}

export const isInOtherRepository = (root: string, path: RawPath): boolean =>
  parentsOf(path).some((folder) => statOf(onDisk(root, `${folder}/.git`)));

/** What `edits`, oldest first, change in `files`, and the files in which they cannot be made. */
export async function carryEdits(
  { git, repo, signal }: { git: UsersGit; repo: Repository; signal: AbortSignal },
  edits: readonly Edit[],
  files: ReadonlyMap<RawPath, Entry>,
): Promise<{ changed: Files; stuck: RawPath[] }> {
  const trustsModes = await git.isSet("core.fileMode", true);
  const changed: Files = new Map();
  const stuck: RawPath[] = [];
  const removedUncommitted: string[] = [];
  for (const [path, steps] of Map.groupBy(edits, (edit) => edit.path)) {
    signal.throwIfAborted();
    const entry = files.get(path);
    const committed = entry && { mode: entry.mode, text: await git.read(entry.blob) };
    const versionOf = async (side: Entry | undefined): Promise<Version> =>
      side && {
        mode: side.mode === EXECUTABLE && !trustsModes ? REGULAR : side.mode,
        text: await git.cleaned(path, side.mode, (await textOf(repo, side.blob)) ?? "", committed?.text),
      };
    let now: Version | typeof STUCK = committed;
    for (const step of steps) {
      if (now === STUCK) break;
      const [before, after] = await Promise.all([versionOf(step.before), versionOf(step.after)]);
      if (before && !after && !now) removedUncommitted.push(before.text);
      now = carryVersion(before, after, now);
    }
    if (now === STUCK) stuck.push(path);
    else {
      const next = now && { mode: now.mode, blob: await git.store(now.text) };
      if (!same(next, entry)) changed.set(path, next);
    }
  }
  // An uncommitted file that the run has moved is still not the run's work.
  for (const [path, entry] of removedUncommitted.length ? changed : []) {
    const text = entry && !files.has(path) ? await git.read(entry.blob) : undefined;
    if (text && removedUncommitted.some((removed) => removed === text || resembles(removed, text))) stuck.push(path);
  }
  return { changed, stuck: [...stuck, ...colliding(files, changed)] };
}
