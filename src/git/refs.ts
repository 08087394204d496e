// Where the user's repository stands. It is read from git's files, since this is asked around every direct command.

import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join, sep } from "node:path";
import { ifExists, textIfReadable } from "../base/files.ts";
import { ELSEWHERE, type Position, type Refs } from "../rules/refs.ts";
import { statOf } from "./entry.ts";
import { askUsersGit } from "./git.ts";
import { gitFoldersOf, worktreeGitDirs } from "./users-repository.ts";

const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  sequencer: "cherry-pick",
  BISECT_LOG: "bisect",
};

type Read = { head: string; branches: [string, string][]; stashes: string[] };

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
    ask("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads"),
    ask("rev-list", "--walk-reflogs", "refs/stash"),
  ]);
  return { head: branch || commit, branches: branchesIn(branches), stashes: stashes.match(/\w+/g) ?? [] };
}

/** Undefined outside a repository. */
export async function readRefs(root: string): Promise<Refs | undefined> {
  const { gitDir, commonDir } = gitFoldersOf(root);
  const isBinary = existsSync(join(commonDir, "reftable"));
  const { head, branches, stashes } = isBinary ? await fromGit(root) : fromFiles(gitDir, commonDir);
  if (!head) return undefined;
  const elsewhere = new Set(worktreeGitDirs(commonDir).map(headIn));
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
  if (!existsSync(join(commonDir, "reftable"))) return headIn(gitDir);
  return spawnSync("git", ["symbolic-ref", "HEAD"], { cwd: root, encoding: "utf8" }).stdout?.trim() ?? "";
}

export async function readPosition(root: string): Promise<Position | undefined> {
  const refs = await readRefs(root);
  const head = refs?.HEAD;
  if (!head) return undefined;
  const { gitDir } = gitFoldersOf(root);
  const [operation] = Object.entries(OPERATIONS).flatMap(([marker, name]) => {
    const stats = statOf(join(gitDir, marker));
    return stats ? { name, id: `${stats.ino} ${stats.birthtimeMs}` } : [];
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
