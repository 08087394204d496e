import { type RawPath, splitNul } from "./paths.ts";
import type { Draft, Repository } from "./repository.ts";

export type Side = Pick<Draft, "tree" | "files">;

export interface Merge {
  /** With conflict markers in the files that conflict. */
  tree: string;
  conflicts: RawPath[];
  /** `ours` as a commit, to compare the result with. */
  ours: string;
}

/** Carries the change from `base` to `theirs` over to `ours`. It touches no file. */
export async function merge(repo: Repository, base: Side, ours: Side, theirs: Side): Promise<Merge> {
  // Git 2.39's merge-tree takes no merge base, so the three sides are made into a small history.
  const [, oursCommit = "", theirsCommit = ""] = await repo.commit([
    { ...base, message: "base" },
    { ...ours, message: "ours", parents: [0] },
    { ...theirs, message: "theirs", parents: [0] },
  ]);
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", oursCommit, theirsCommit];
  const [tree, ...conflicts] = splitNul(await repo.git(args, { alsoOk: 1 }));
  if (!tree) throw new Error(`git merge-tree gave no result in ${repo.folder}.`);
  // Where a file and a folder collide, git names the file after the commit that it came from.
  const original = (path: RawPath): RawPath => path.replace(`~${oursCommit}`, "").replace(`~${theirsCommit}`, "");
  return { tree, conflicts: [...new Set(conflicts.map(original))], ours: oursCommit };
}
