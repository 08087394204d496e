import { copyFileSync, existsSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../base/files.ts";
import { fields, text } from "../base/shape.ts";
import { type Kind, readCache, writeStamp, writeStored } from "../base/stored.ts";
import { IMPATIENT, waitForLock } from "../base/waiting.ts";
import { privateIndexesOf } from "../git/empty-objects.ts";
import { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { attempt } from "../text/plain.ts";
import { draftsOfProject, removeDeadDrafts } from "./drafts.ts";
import { removeTree } from "./isolated/scrub.ts";
import { hasIndexHeader, workspacesOf } from "./isolated/workspace.ts";
import { checkoutLock, folderOf, type Project } from "./project.ts";
import { stillKept } from "./steps/checkpoints.ts";
import { markedCommits } from "./steps/marks.ts";
import { freeObjects } from "./view/git/objects.ts";

/** Stays until a pruning succeeds, since the project may be busy when its runs are removed. */
const dueFile = (folder: string): string => join(folder, "prune.json");

/** Once a project's last run has gone, nothing else says where its checkout was. */
const CHECKOUT: Kind<{ root: string }> = { name: "path of a checkout", format: 1, shape: fields({ root: text }) };
const checkoutFile = (folder: string): string => join(folder, "checkout.json");

/** Lets go of a run's checkpoints. Their objects go with the next `prune`. */
export async function dropCheckpoints(
  { folder, repo, root }: Project,
  run: string,
  signal?: AbortSignal,
): Promise<void> {
  if (!existsSync(repo.folder)) return;
  const drop = async (): Promise<void> => {
    writeStamp(dueFile(folder));
    writeStored(CHECKOUT, checkoutFile(folder), { root });
    await repo.git(["update-ref", "-d", `refs/runs/${run}`]);
  };
  await waitForLock(checkoutLock(folder), IMPATIENT, drop, signal);
}

/** Git cannot see the private indexes, so a branch keeps what they refer to. */
async function keepIndexes(repo: Repository, folder: string): Promise<void> {
  const copy = join(folder, "prune-index");
  const removeCopy = (): void => {
    for (const file of [copy, `${copy}.lock`]) rmSync(file, { force: true });
  };
  const trees: string[] = [];
  removeCopy();
  try {
    for (const index of privateIndexesOf(repo.folder).filter(hasIndexHeader)) {
      copyFileSync(index, copy);
      const tree = await repo.git(["write-tree"], { env: { GIT_INDEX_FILE: copy } });
      trees.push(tree.toString().trim());
    }
  } finally {
    removeCopy();
  }
  const drafts = trees.map((tree) => ({ message: "An index", tree }));
  await repo.commit([...drafts, { message: "The indexes", parents: [...drafts.keys()], branch: "indexes" }]);
}

/** A run's ref need not lead to all of its steps: a discard can cut its history, and a retry has another run's. */
async function keepSteps(repo: Repository, runFolders: readonly string[]): Promise<void> {
  // An earlier release's pruning may have removed some.
  const parents = await stillKept(repo, [...new Set(runFolders.flatMap(markedCommits))]);
  if (parents.size) await repo.commit([{ message: "The steps", parents: [...parents], branch: "steps" }]);
}

async function pruneObjects(
  repo: Repository,
  folder: string,
  runFolders: readonly string[],
  signal?: AbortSignal,
): Promise<void> {
  // The branches are those of the last merge and the last pruning.
  const branches = await repo.git(["for-each-ref", "--format=delete %(refname)", "refs/heads"]);
  await repo.git(["update-ref", "--stdin"], { input: branches });
  await keepIndexes(repo, folder);
  await keepSteps(repo, runFolders);
  // Pruning needs no space, and a repack as much as it keeps. The repack also removes the loose copies of what it packs.
  await repo.git(["prune", "--expire=now"], { signal });
  await repo.git(["repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index"], { signal });
  rmSync(dueFile(folder), { force: true });
}

/** The index goes first and the repository in one step, so that what a crash leaves is still sound. */
function emptyProject(folder: string): void {
  rmSync(join(folder, "index"), { force: true });
  if (existsSync(join(folder, "git"))) renameSync(join(folder, "git"), join(folder, "git-unused"));
  for (const name of namesIn(folder)) if (!name.includes("lock")) removeTree(join(folder, name));
}

/**
 * Frees what nothing refers to in the project kept in `folder`, unless one of its runs is in use. All of it goes once
 * it has neither a run nor a checkout. A checkout that was only renamed or unmounted then loses nothing but a cache.
 */
export async function prune(store: Store, folder: string, signal?: AbortSignal): Promise<void> {
  const repo = new Repository(join(folder, "git"));
  const root = readCache(CHECKOUT, checkoutFile(folder))?.root;
  const isCheckoutGone = root !== undefined && !existsSync(root);
  removeDeadDrafts(folder);
  await repo.mend();
  if (!existsSync(dueFile(folder)) && !isCheckoutGone && !draftsOfProject(folder).length) return;
  const isHere = (id: string): boolean => {
    const [record] = store.readAll([id]);
    return !record || folderOf(store, record.plan.project) === folder;
  };
  const hasOwner = (state: "alive" | "dead"): boolean =>
    store.ids().some((id) => store.ownerOf(id).state === state && isHere(id));
  const free = async (): Promise<void> => {
    if (hasOwner("alive")) return;
    for (const draft of draftsOfProject(folder)) {
      removeTree(draft);
      // Whoever left it has left whole objects too.
      if (existsSync(repo.folder)) writeStamp(dueFile(folder));
    }
    // A write or a command that was cut refers to objects that no ref keeps.
    if (hasOwner("dead") || existsSync(join(folder, "write.json")) || namesIn(join(folder, "commands")).length) return;
    // Only a run with a workspace can write objects before it has waited for the lock.
    const holders = namesIn(workspacesOf(folder));
    const hasRuns = holders.length > 0 || store.ids().some(isHere);
    if (isCheckoutGone && !hasRuns) return emptyProject(folder);
    if (!existsSync(dueFile(folder))) return;
    const claimed = holders.filter((id) => store.claim(id));
    try {
      if (claimed.length < holders.length) return;
      freeObjects(folder, hasRuns);
      const runFolders = store.ids().flatMap((id) => (isHere(id) ? dirname(store.recordFile(id)) : []));
      await pruneObjects(repo, folder, runFolders, signal);
    } finally {
      for (const id of claimed) store.release(id);
    }
  };
  await waitForLock(checkoutLock(folder), IMPATIENT, free, signal);
  // This succeeds only if it was emptied, and no one has come since.
  attempt(() => rmdirSync(folder));
}
