// Finds a project's state again after its folder has moved: by itself where it knows the folder, else on request.

import { statSync } from "node:fs";
import { join } from "node:path";
import { isFolder } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { IMPATIENT, waitForLock } from "../../base/waiting.ts";
import { Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import { projectAround } from "../../git/paths.ts";
import { identityOf, knownFolder, rememberFolder, storeFolder } from "../../store/folders.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { attempt, counted, listed, messageOf, shellWord } from "../../text/plain.ts";
import { type Moved, moveState } from "./move.ts";

const MOST_FOLDERS = 5;

/** A link at the old path, or a spelling of it in another case, is no folder of its own. */
const isGone = (path: string): boolean => !isFolder(path) || realTarget(path) !== path;

export const wayToAdopt = (path: string): string => `"belay adopt ${shellWord(path)}"`;

/** Takes `path` off the folder's lists, or moves it to the list of those that were replaced. */
function settle({ folder }: Store, root: string, path: string, isReplaced = false): void {
  const known = knownFolder(folder, root);
  const paths = [...new Set([...known.paths, root])].filter((other) => other !== path);
  const replaced = known.replaced.filter((other) => other !== path);
  storeFolder(folder, root, { paths, replaced: isReplaced ? [...replaced, path] : replaced });
}

function bring(store: Store, path: string, root: string): Promise<Moved> {
  return waitForLock(
    { file: join(store.folder, "folders", "lock"), name: "the lock on moves" },
    IMPATIENT,
    async () => {
      const moved = await moveState(store, path, root);
      settle(store, root, path);
      return moved;
    },
  );
}

/** Brings here what the project around `cwd` has under its earlier paths. Returns what kept it from doing so. */
export async function followMove(store: Store, cwd: string): Promise<string[]> {
  const root = projectAround(cwd);
  const problems: string[] = [];
  for (const path of knownFolder(store.folder, root).paths.filter((path) => path !== root)) {
    try {
      if (isGone(path)) await bring(store, path, root);
      // One folder can be mounted at two paths, and each keeps its own runs.
      else if (identityOf(path) !== identityOf(root)) settle(store, root, path, true);
    } catch (error) {
      problems.push(`This folder was at ${path}, and its runs have not been brought here yet: ${messageOf(error)}`);
    }
  }
  return problems;
}

/** Makes the state that is kept under `path` that of the project around `cwd`, on the user's word. */
export async function adoptFolder(store: Store, cwd: string, path: string): Promise<Moved> {
  const root = projectAround(cwd);
  if (!isGone(path) && !knownFolder(store.folder, root).replaced.includes(path))
    throw new Refusal(`${path} is still there, so its runs stay with it. Give the path that this folder had before.`);
  // First, so that the next command finishes a move that is cut.
  rememberFolder(store.folder, root, path);
  const moved = await bring(store, path, root);
  if (Object.values(moved).some((ids) => ids.length)) return moved;
  throw new Refusal(`Belay keeps nothing for ${path}. "belay ls" names the folders that have unfinished work.`);
}

/** Names the unfinished work among `records` that no folder shows, or that this one left at a path it no longer has. */
export function strandedNotice(store: Store, cwd: string, records: readonly RunRecord[]): string {
  const root = projectAround(cwd);
  const { replaced, paths } = knownFolder(store.folder, root);
  const unfinished = records.filter(
    (record) =>
      !record.asideOf && !record.hosted && (record.status === "paused" || isActive(record) || hasUnappliedWork(record)),
  );
  const projects = [...new Set(unfinished.map(({ plan }) => plan.project))];
  // Those among `paths` are on their way here.
  const lines = projects.flatMap((path) => {
    const isLost = isGone(path);
    if (paths.includes(path) || !(isLost || replaced.includes(path))) return [];
    const until = isLost ? Infinity : (attempt(() => statSync(path).birthtimeMs) ?? Infinity);
    const ids = unfinished.flatMap(({ id, plan, createdAt }) => (plan.project === path && createdAt < until ? id : []));
    if (!ids.length) return [];
    const work = `${counted(ids.length, "unfinished run")} (${listed(ids, 3)})`;
    return isLost
      ? `${path} is gone, and has ${work}. If it has moved, run ${wayToAdopt(path)} in its new place.`
      : `This folder was at ${path}, and left ${work} there. ${wayToAdopt(path)} brings all of that path's runs here.`;
  });
  return lines.slice(-MOST_FOLDERS).join("\n");
}
