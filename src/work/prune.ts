import { copyFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { withLock } from "../base/lock.ts";
import { writeStamp } from "../base/stored.ts";
import { Repository } from "../git/repository.ts";
import type { Store } from "../store/store.ts";
import { workspacesOf } from "./isolated/workspace.ts";
import { folderOf, type Project } from "./project.ts";
import { freeObjects } from "./view/git/objects.ts";

/** Stays until a pruning succeeds, since the project may be busy when its runs are removed. */
const dueFile = (folder: string): string => join(folder, "prune.json");

/** Lets go of a run's checkpoints. Their objects go with the next `prune`. */
export async function dropCheckpoints({ folder, repo }: Project, run: string): Promise<void> {
  if (!existsSync(repo.folder)) return;
  await withLock(join(folder, "lock"), async () => {
    writeStamp(dueFile(folder));
    await repo.git(["update-ref", "-d", `refs/runs/${run}`]);
  });
}

/** Git cannot see the private indexes, so a branch keeps what they refer to. */
async function keepIndexes(repo: Repository, folder: string, indexes: readonly string[]): Promise<void> {
  const copy = join(folder, "prune-index");
  const trees: string[] = [];
  try {
    for (const index of indexes.filter(existsSync)) {
      copyFileSync(index, copy);
      trees.push((await repo.git(["write-tree"], { env: { GIT_INDEX_FILE: copy } })).toString().trim());
    }
  } finally {
    for (const file of [copy, `${copy}.lock`]) rmSync(file, { force: true });
  }
  const drafts = trees.map((tree) => ({ message: "An index", tree }));
  await repo.commit([...drafts, { message: "The indexes", parents: [...drafts.keys()], branch: "indexes" }]);
}

/** Removes the objects that nothing refers to from the project kept in `folder`, unless one of its runs is in use. */
export async function prune(store: Store, folder: string): Promise<void> {
  if (!existsSync(dueFile(folder))) return;
  await withLock(join(folder, "lock"), async () => {
    const isHere = (id: string): boolean => {
      const [record] = store.readAll([id]);
      return !record || folderOf(store, record.plan.project) === folder;
    };
    const isLive = store.ids().some((id) => store.ownerOf(id).state !== "free" && isHere(id));
    // A write or a command that was cut refers to objects that no ref keeps.
    if (isLive || existsSync(join(folder, "write.json")) || namesIn(join(folder, "commands")).length) return;
    // Only a run with a workspace can write objects before it has waited for the lock.
    const holders = namesIn(workspacesOf(folder));
    const claimed = holders.filter((id) => store.claim(id));
    try {
      if (claimed.length < holders.length) return;
      freeObjects(folder);
      const repo = new Repository(join(folder, "git"));
      const indexes = [folder, ...holders.map((id) => join(workspacesOf(folder), id))].map((at) => join(at, "index"));
      // The branches are those of the last merge and the last pruning.
      const branches = await repo.git(["for-each-ref", "--format=delete %(refname)", "refs/heads"]);
      await repo.git(["update-ref", "--stdin"], { input: branches });
      await keepIndexes(repo, folder, indexes);
      await repo.git(["repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index"]);
      await repo.git(["prune", "--expire=now"]);
      rmSync(dueFile(folder), { force: true });
    } finally {
      for (const id of claimed) store.release(id);
    }
  });
}
