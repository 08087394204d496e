// The branch of the user's repository that commits go to.

import { join } from "node:path";
import { textIfReadable } from "../../base/files.ts";
import { Refusal } from "../../contract/refusal.ts";
import { splitNul } from "../../git/paths.ts";
import { readPosition } from "../../git/refs.ts";
import { gitFoldersOf, worktreeGitDirs } from "../../git/users-repository.ts";
import { messageOf, quoted } from "../../text/plain.ts";
import { namesOf } from "../observe.ts";
import type { Files, UsersGit } from "./users-git.ts";

const HEADS = "refs/heads/";
/** A rebase or a bisect detaches `HEAD`, and names in one of these files the branch that it will return to. */
const RETURNS_TO = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

export interface Branch {
  name: string;
  /** Unset if the branch has no commit yet. */
  tip?: string;
  /** What the first new commit builds on. */
  parent?: string;
  isCurrent: boolean;
}

const commitOf = (git: UsersGit, ref: string): Promise<string | undefined> =>
  git.ask("rev-parse", "--quiet", "--verify", `${ref}^{commit}`);

async function isCheckedOut(git: UsersGit, name: string): Promise<boolean> {
  const { commonDir } = gitFoldersOf(git.root);
  const returns = worktreeGitDirs(commonDir).flatMap((folder) =>
    RETURNS_TO.flatMap((file) => textIfReadable(join(folder, file))?.trim() ?? []),
  );
  const fields = (await git.run(["worktree", "list", "--porcelain", "-z"])).toString().split("\0");
  const ignoresCase = await git.isSet("core.ignoreCase");
  const key = (ref: string): string => (ignoresCase ? ref.toLowerCase() : ref).replace(/^(branch )?refs\/heads\//, "");
  return [...fields.filter((field) => field.startsWith("branch ")), ...returns].map(key).includes(key(HEADS + name));
}

/** The branch `wanted`, or else the current one. `withBranch` words the request for one. */
export async function findBranch(git: UsersGit, wanted: string | undefined, withBranch: string): Promise<Branch> {
  const position = await readPosition(git.root);
  if (!position) throw new Refusal(`${git.root} is not a git repository. Run "git init" there first.`);
  if (wanted === undefined) {
    const { head, operation } = position;
    if (operation) throw new Refusal(`A ${operation.name} is under way. Finish it first, or use ${withBranch}.`);
    if (!head.startsWith(HEADS)) throw new Refusal(`HEAD is detached. Switch to a branch, or use ${withBranch}.`);
    const tip = await commitOf(git, head);
    return { name: head.slice(HEADS.length), tip, parent: tip, isCurrent: true };
  }
  const ref = HEADS + wanted;
  if (/^(-|HEAD$|@$)|\0/.test(wanted) || (await git.ask("check-ref-format", ref)) === undefined)
    throw new Refusal(`Git does not allow ${quoted(wanted)} as the name of a branch. Choose another.`);
  if (await git.ask("symbolic-ref", "--quiet", ref))
    throw new Refusal(`${quoted(wanted)} only points to another branch. Name that one.`);
  if (await isCheckedOut(git, wanted))
    throw new Refusal(
      `The branch ${quoted(wanted)} is checked out, and its files would fall behind. Name another, or none for the current branch.`,
    );
  const tip = await git.ask("show-ref", "--verify", "--quiet", ref).then((is) => (is === "" ? commitOf(git, ref) : is));
  return { name: wanted, tip, parent: tip ?? (await commitOf(git, "HEAD")), isCurrent: false };
}

/** Moves the branch, unless someone else has. The current one's index follows. Returns what the user should know. */
export async function moveBranch(git: UsersGit, branch: Branch, commit: string, changed: Files): Promise<string[]> {
  const { name, tip, isCurrent } = branch;
  const ref = HEADS + name;
  // Filters and signing may have taken a while.
  if (isCurrent ? (await readPosition(git.root))?.head !== ref : await isCheckedOut(git, name))
    throw new Error("another branch was checked out meanwhile. Try again");
  await git.run(["update-ref", "-m", "belay commit", ref, commit, tip ?? ""]).catch(async (error: unknown) => {
    const hasMoved = (await commitOf(git, ref)) !== tip;
    throw new Error(hasMoved ? `the branch ${quoted(name)} moved meanwhile. Try again` : messageOf(error));
  });
  if (!isCurrent) return [];
  try {
    const old = tip ?? (await git.line(["mktree"]));
    const staged = new Set(splitNul(await git.run(["diff-index", "--cached", "--name-only", "-z", old, "--"])));
    await git.setInIndex(new Map([...changed].filter(([path]) => !staged.has(path))));
    const left = [...changed.keys()].filter((path) => staged.has(path));
    const check = "Stage them again before the next commit, or it may take these changes back.";
    return left.length ? [`What was staged of these files stays as it was: ${namesOf(left)}. ${check}`] : [];
  } catch (error) {
    // With the old index, the user's next commit would take these back.
    await git.run(["update-ref", ...(tip ? [ref, tip, commit] : ["-d", ref, commit])]);
    throw error;
  }
}
