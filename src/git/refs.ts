// Where the user's repository stands. It is read from git's files, since this is asked around every direct command.

import { readdirSync } from "node:fs";
import { join, sep } from "node:path";
import { ifExists, textIfReadable } from "../base/files.ts";
import { ELSEWHERE, type Position, type Refs } from "../rules/refs.ts";
import { statOf } from "./entry.ts";
import { askUsersGit, askUsersGitNow } from "./git.ts";
import { gitFoldersOf, hasReftable, tabledHeads, worktreeGitDirs } from "./users-repository.ts";

const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick",
  BISECT_LOG: "bisect",
};

type Read = { head: string; branches: [string, string][]; stashes: string[]; checkedOut: string[] };

const branchesIn = (lines: string): [string, string][] =>
  [...lines.matchAll(/^(\w+) (refs\/heads\/.+)$/gm)].map(([, id = "", name = ""]) => [name, id]);

const headIn = (gitDir: string): string => (textIfReadable(join(gitDir, "HEAD")) ?? "").replace("ref: ", "").trim();

function fromFiles(gitDir: string, commonDir: string): Read {
  const text = (name: string): string => textIfReadable(join(commonDir, name)) ?? "";
  const names = ifExists(() => readdirSync(join(commonDir, "refs/heads"), { recursive: true, encoding: "utf8" })) ?? [];
  const loose = names
    .filter((name) => !name.endsWith(".lock"))
    .map((name) => `${text(`refs/heads/${name}`).trim()} refs/heads/${name.replaceAll(sep, "/")}`);
  return {
    head: headIn(gitDir),
    branches: branchesIn([text("packed-refs"), ...loose].join("\n")),
    stashes: text("logs/refs/stash").match(/(?<=^\w+ )\w+/gm) ?? [],
    checkedOut: worktreeGitDirs(commonDir).map(headIn),
  };
}

async function fromGit(root: string): Promise<Read> {
  const ask = (...args: string[]): Promise<string> =>
    askUsersGit(args, { cwd: root }).then(
      (output) => output.toString().trim(),
      () => "",
    );
  const [branch, commit, branches, stashes] = await Promise.all([
    ask("symbolic-ref", "HEAD"),
    ask("rev-parse", "--verify", "HEAD"),
    ask(
      "for-each-ref",
      "--format=%(objectname) %(refname)%(if)%(worktreepath)%(then)%0a@%(refname)%(end)",
      "refs/heads",
    ),
    ask("rev-list", "--walk-reflogs", "refs/stash"),
  ]);
  return {
    head: branch || commit,
    branches: branchesIn(branches),
    stashes: stashes.match(/\w+/g) ?? [],
    checkedOut: branches.match(/(?<=^@).+/gm) ?? [],
  };
}

/** Undefined outside a repository. */
export async function readRefs(root: string): Promise<Refs | undefined> {
  const { gitDir, commonDir } = gitFoldersOf(root);
  const { head, branches, stashes, checkedOut } = hasReftable(commonDir)
    ? await fromGit(root)
    : fromFiles(gitDir, commonDir);
  if (!head) return undefined;
  const elsewhere = new Set(checkedOut);
  return Object.fromEntries([
    ["HEAD", head],
    ...(head.startsWith("refs/") ? [[head, ""]] : []),
    ...branches.map(([name, id]) => [name, name !== head && elsewhere.has(name) ? ELSEWHERE : id]),
    ...stashes.map((id) => [`stash ${id}`, id]),
  ]);
}

/** The branch's full name, or the commit. Empty outside a repository. */
export function readHead(root: string): string {
  const { gitDir, commonDir } = gitFoldersOf(root);
  if (!hasReftable(commonDir)) return headIn(gitDir);
  return askUsersGitNow(["symbolic-ref", "HEAD"], root) || askUsersGitNow(["rev-parse", "--verify", "HEAD"], root);
}

export async function readPosition(root: string): Promise<Position | undefined> {
  const refs = await readRefs(root);
  const head = refs?.HEAD;
  if (!head) return undefined;
  const { gitDir, commonDir } = gitFoldersOf(root);
  const tabled = await tabledHeads(root, commonDir);
  const [operation] = Object.entries(OPERATIONS).flatMap(([marker, name]) => {
    const stats = statOf(join(gitDir, marker));
    const id = stats ? `${stats.ino} ${stats.birthtimeMs}` : tabled[marker];
    return id ? { name, id } : [];
  });
  return { head, commit: refs[head] ?? head, operation };
}

/** Whether the checkout's `HEAD` has `commit` in its history. */
export function descendsFrom(root: string, commit: string): Promise<boolean> {
  return askUsersGit(["merge-base", "--is-ancestor", commit, "HEAD"], { cwd: root }).then(
    () => true,
    () => false,
  );
}
