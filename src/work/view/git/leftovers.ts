// What a child's repository holds beside its files. The child could have written anything there, so its refs are read
// as plain files, no link is followed, and git never sees its config.

import { hash } from "node:crypto";
import { type Dirent, lstatSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isInside } from "../../../base/paths.ts";
import { readUntrusted } from "../../../git/entry.ts";
import { ownGit } from "../../../git/git.ts";
import { OWN_BRANCH, writeEmptyFolder } from "../../../git/git-folder.ts";
import { attempt } from "../../../text/plain.ts";

const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const BRANCH = "refs/heads/";
const ANCESTRY_MS = 10_000;

const entriesOf = (folder: string): Dirent[] => attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
const hasFolder = (git: string, name: string): boolean =>
  attempt(() => lstatSync(join(git, name)).isDirectory()) ?? false;

function readRefs(git: string): Map<string, string> {
  const refs = new Map<string, string>();
  const add = (name: string, id = ""): unknown => OBJECT_ID.test(id) && refs.set(name, id);
  for (const line of readUntrusted(join(git, "packed-refs"))?.split("\n") ?? []) {
    const [id, name = ""] = line.split(" ");
    add(name, id);
  }
  const visit = (folder: string): void => {
    for (const entry of entriesOf(join(git, folder))) {
      const ref = `${folder}/${entry.name}`;
      if (entry.isDirectory()) visit(ref);
      else if (entry.isFile() && !ref.endsWith(".lock")) add(ref, readUntrusted(join(git, ref))?.trim());
    }
  };
  if (hasFolder(git, "refs")) visit("refs");
  return refs;
}

/** Each branch's commit, by the branch's name. */
function branchesOf(refs: Map<string, string>): Record<string, string> {
  return Object.fromEntries(
    [...refs].flatMap(([name, id]) => (name.startsWith(BRANCH) ? [[name.slice(BRANCH.length), id]] : [])),
  );
}

export interface RefState {
  branches: Record<string, string>;
  /** Changes with any commit, stash, branch, tag, checkout or worktree. */
  fingerprint: string;
}

export function refStateOf(git: string): RefState {
  const refs = readRefs(git);
  const all = [readUntrusted(join(git, "HEAD")), hasFolder(git, "worktrees"), ...refs.keys(), ...refs.values()];
  return { branches: branchesOf(refs), fingerprint: hash("sha256", all.join("\n")) };
}

/** Those of `tips` that `head` does not contain, or all of them if git cannot tell. */
async function unmerged(git: string, tips: string[], head: string, scratch: string): Promise<Set<string>> {
  if (!hasFolder(git, "objects")) return new Set(tips);
  const folder = mkdtempSync(join(scratch, "git-reader-"));
  try {
    writeEmptyFolder(folder, head.length === 40 ? "sha1" : "sha256");
    const commits = await ownGit(["rev-list", "--stdin"], {
      cwd: folder,
      env: { GIT_DIR: folder, GIT_OBJECT_DIRECTORY: join(git, "objects"), GIT_SHALLOW_FILE: join(git, "shallow") },
      input: Buffer.from(`${tips.join("\n")}\n^${head}\n`),
      signal: AbortSignal.timeout(ANCESTRY_MS),
    });
    return new Set(commits.toString().split("\n"));
  } catch {
    return new Set(tips);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function worktreesOf(git: string, roots: readonly string[]): string[] {
  if (!hasFolder(git, "worktrees")) return [];
  return entriesOf(join(git, "worktrees")).flatMap((entry) => {
    const link = entry.isDirectory() ? readUntrusted(join(git, "worktrees", entry.name, "gitdir"))?.trim() : undefined;
    if (!link) return [];
    const folder = dirname(resolve(roots[0] ?? "", ".git", "worktrees", entry.name, link));
    const root = roots.find((candidate) => isInside(candidate, folder));
    return root ? relative(root, folder) : folder;
  });
}

/**
 * `initial` is missing for a repository that an earlier release made. `roots` are the paths at which the child sees
 * its tree, its own first, and `scratch` is a folder where no command can write.
 */
export async function leftoversOf(git: string, initial: RefState | undefined, roots: string[], scratch: string) {
  const isAsAtStart = (name: string, id: string) => (initial ? initial.branches[name] === id : name === OWN_BRANCH);
  const refs = readRefs(git);
  const headText = readUntrusted(join(git, "HEAD"))?.trim() ?? "";
  const head = OBJECT_ID.test(headText) ? headText : refs.get(headText.replace(/^ref: */, ""));
  const moved = Object.entries(branchesOf(refs)).filter(([name, id]) => id !== head && !isAsAtStart(name, id));
  const tips = moved.map(([, id]) => id);
  const apart = head && tips.length ? await unmerged(git, tips, head, scratch) : new Set(tips);
  return [
    ...(refs.has("refs/stash") ? ["a stash"] : []),
    ...moved.flatMap(([name, id]) => (apart.has(id) ? `the branch ${name}` : [])).sort(),
    ...worktreesOf(git, roots).map((path) => `the worktree ${path}`),
  ].map((phrase) => phrase.replace(/\p{Cc}/gu, "?"));
}
