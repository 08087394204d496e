// A power cut can leave a new object's file empty. Git takes any file of that name for the object and never writes it
// again, and a private index says that the file it came from is stored. So a snapshot would hold nothing of that file.

import { lstatSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { namesIn } from "../base/files.ts";
import { statOf } from "./entry.ts";
import { ownGit } from "./git.ts";

/** The indexes that refer to a repository's objects: the checkout's, and those of the workspaces. */
export function privateIndexesOf(repository: string): string[] {
  const project = dirname(repository);
  const pool = join(project, "workspaces");
  return [project, ...namesIn(pool).map((id) => join(pool, id))].map((at) => join(at, "index")).filter(statOf);
}

const FOLDERS_AT_ONCE = 16;

function looseFoldersIn(repository: string): string[] {
  const objects = join(repository, "objects");
  return namesIn(objects).flatMap((name) => (name.length === 2 ? `${objects}/${name}` : []));
}

/** The files of the objects that are in no pack, with git's drafts of such files. */
export const looseFilesIn = (repository: string): string[] =>
  looseFoldersIn(repository).flatMap((folder) => namesIn(folder).map((name) => `${folder}/${name}`));

/** It gives way now and then, so that a child's first request does not wait for it. */
export async function emptyObjectsIn(repository: string): Promise<string[]> {
  const empty: string[] = [];
  for (const [nth, folder] of looseFoldersIn(repository).entries()) {
    if (nth % FOLDERS_AT_ONCE === 0) await setImmediate();
    const objects = namesIn(folder).flatMap((name) => (/^[\da-f]{38}$/.test(name) ? `${folder}/${name}` : []));
    empty.push(...objects.filter((file) => lstatSync(file, { throwIfNoEntry: false })?.size === 0));
  }
  return empty;
}

/** Makes the next snapshot store every file again. The entries stay, since some name files that a rule ignores. */
async function forgetFileTimes(repository: string, index: string): Promise<void> {
  const call = { cwd: repository, env: { GIT_DIR: repository, GIT_INDEX_FILE: index } };
  try {
    const input = await ownGit(["ls-files", "-z", "--stage"], call);
    await ownGit(["update-index", "-z", "--index-info"], { ...call, input });
  } catch {
    // The same power cut has left it torn or locked.
    rmSync(index, { force: true });
  }
}

/** The empty files go last, so that a crash in between leaves the damage to be found again. */
export async function removeEmptyObjects(repository: string): Promise<void> {
  const empty = await emptyObjectsIn(repository);
  if (!empty.length) return;
  for (const index of privateIndexesOf(repository)) await forgetFileTimes(repository, index);
  // Another process may have stored one again meanwhile.
  for (const file of empty) if (statOf(file)?.size === 0) rmSync(file, { force: true });
}
