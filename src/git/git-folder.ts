// A git folder that shows a project's history and is not the user's own. It holds copies of their refs and index,
// borrows objects through an alternate, and has a generated config that names no program, server or work tree.

import { copyFileSync, mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { ifExists, namesIn } from "../base/files.ts";
import { realTarget } from "../base/paths.ts";
import { ownGit } from "./git.ts";
import type { Ignores } from "./ignores.ts";
import { RAW_BYTES, type Repository } from "./repository.ts";
import { readUsersRepository, type UsersRepository } from "./users-repository.ts";

/** The only branch of a folder that has no history. */
export const OWN_BRANCH = "belay";

/** They come last in a config, and outrank the user's global one. */
const FIXED: [string, string][] = [
  ["core.bare", "false"],
  // The files are copies, so only their sizes and times can match the index.
  ["core.checkStat", "minimal"],
  ["core.trustctime", "false"],
  ["core.untrackedCache", "false"],
  ["core.fsmonitor", "false"],
  ["core.safecrlf", "false"],
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
  ["user.name", "Belay"],
  ["user.email", "belay@localhost"],
  ["commit.gpgSign", "false"],
  ["tag.gpgSign", "false"],
];

/** What says that a merge, a cherry-pick or a revert is under way. A rebase's plan can hold commands, so it stays out. */
const UNDER_WAY = ["MERGE_HEAD", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

function configOf(objectFormat: string, settings: Iterable<[string, string]>): string {
  const format: [string, string][] = [["core.repositoryFormatVersion", objectFormat === "sha1" ? "0" : "1"]];
  if (objectFormat !== "sha1") format.push(["extensions.objectFormat", objectFormat]);
  const line = ([key, value]: [string, string]): string =>
    `[${key.replace(".", "]\n\t")} = "${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`;
  return [...format, ...settings, ...FIXED].map(line).join("");
}

const bytesOf = (file: string): Buffer | undefined => ifExists(() => readFileSync(file));

function writeFiles(folder: string, files: Record<string, string | Buffer | undefined>): void {
  for (const [name, content] of Object.entries(files)) {
    if (content === undefined) continue;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

function excludesOf({ options }: Ignores): Buffer {
  const rules = options.map((option) => {
    const value = option.slice(option.indexOf("=") + 1);
    return option.startsWith("--exclude-from=") ? (bytesOf(value) ?? Buffer.alloc(0)) : Buffer.from(value);
  });
  return Buffer.concat(rules.flatMap((rule) => [rule, Buffer.from("\n")]));
}

function copyIndex(from: string, to: string): void {
  ifExists(() => {
    // Git trusts only the entries that are older than the index, so the copy must not look newer.
    const { mtime } = statSync(from);
    copyFileSync(from, to);
    utimesSync(to, mtime, mtime);
  });
}

/** Lets the git folder read the objects in another folder. */
export function borrowObjects(folder: string, objects: string): void {
  writeFiles(folder, { "objects/info/alternates": `${realTarget(objects).replaceAll(sep, "/")}\n` });
}

/** A repository with no commit. It starts no process. */
export function writeEmptyFolder(folder: string, objectFormat = "sha1"): void {
  for (const name of ["objects", "refs/heads", "refs/tags"]) mkdirSync(join(folder, name), { recursive: true });
  writeFiles(folder, { HEAD: `ref: refs/heads/${OWN_BRANCH}\n`, config: configOf(objectFormat, []) });
}

/** A checkout, with Belay's repository for it. `folder` has the index of its last snapshot. */
type Checkout = { root: string; repo: Repository; folder: string; ignores(): Promise<Ignores> };

/** A repository whose only commit is `base`, from `project.repo`. */
async function writeBaseFolder(folder: string, project: Checkout, base: string): Promise<void> {
  const { repo } = project;
  writeEmptyFolder(folder);
  borrowObjects(folder, join(repo.folder, "objects"));
  const env = { GIT_INDEX_FILE: join(folder, "index") };
  // The checkout's last snapshot knows sizes and times, which spare git from reading every file.
  copyIndex(join(project.folder, "index"), env.GIT_INDEX_FILE);
  const [parents] = await Promise.all([
    repo.git(["rev-parse", `${base}^@`]),
    repo.git(["read-tree", "--reset", "-i", base], { env }),
  ]);
  writeFiles(folder, {
    config: configOf("sha1", [["core.autocrlf", "false"]]),
    [`refs/heads/${OWN_BRANCH}`]: `${base}\n`,
    // The commits before it are Belay's checkpoints, which would pass for the project's history.
    shallow: parents.length ? `${base}\n` : undefined,
    "info/attributes": RAW_BYTES,
    "info/exclude": excludesOf(await project.ignores()),
  });
}

/** The user's repository as it is now, but for its objects. */
function writeHistoryFolder(folder: string, users: UsersRepository, ignores: Ignores): void {
  const { gitDir, commonDir, refs } = users;
  writeEmptyFolder(folder);
  const packed = refs.flatMap(({ name, id, target }) => (target ? [] : `${id} ${name}\n`));
  const symbolic = refs.flatMap(({ name, target }) =>
    target ? [[Buffer.from(name, "latin1").toString(), Buffer.from(`ref: ${target}\n`, "latin1")]] : [],
  );
  const attributes = bytesOf(join(commonDir, "info", "attributes")) ?? Buffer.alloc(0);
  writeFiles(folder, {
    ...Object.fromEntries(symbolic),
    ...Object.fromEntries(UNDER_WAY.map((name) => [name, bytesOf(join(gitDir, name))])),
    ...users.tabled,
    HEAD: users.head,
    config: configOf(users.objectFormat, users.settings),
    "packed-refs": Buffer.from(`# pack-refs with: sorted \n${packed.join("")}`, "latin1"),
    shallow: bytesOf(join(commonDir, "shallow")),
    "info/attributes": Buffer.concat([attributes, Buffer.from("\n* -filter\n")]),
    "info/exclude": excludesOf(ignores),
    "info/sparse-checkout": bytesOf(join(gitDir, "info", "sparse-checkout")),
  });
  // A split index keeps most of its entries in a shared one.
  for (const name of ["index", ...namesIn(gitDir).filter((name) => name.startsWith("sharedindex."))])
    copyIndex(join(gitDir, name), join(folder, name));
}

/**
 * Shows the user's history if it is wanted and git can read it, and then returns their repository, whose objects the
 * caller lends with `borrowObjects`. Otherwise it shows only `base`, and without that it writes nothing.
 */
export async function writeGitFolder(folder: string, project: Checkout, base?: string, withHistory = true) {
  const reading = withHistory ? readUsersRepository(project.root) : undefined;
  const [users, ignores] = await Promise.all([reading, project.ignores()]);
  if (users) writeHistoryFolder(folder, users, ignores);
  else if (base) await writeBaseFolder(folder, project, base);
  return users;
}

/**
 * Tells git to leave alone the files that a filter such as LFS stands between. With no filter to run, git would call
 * them modified, and `git stash` would put the stored pointer or ciphertext in their place, which would then land.
 */
export async function skipFilteredFiles(folder: string, filtered: Buffer): Promise<void> {
  if (!filtered.length) return;
  const env = { GIT_DIR: folder, GIT_WORK_TREE: folder };
  // A sparse checkout otherwise clears the mark of each file that is there.
  await ownGit(["config", "sparse.expectFilesOutsideOfPatterns", "true"], { cwd: folder, env });
  await ownGit(["update-index", "--skip-worktree", "-z", "--stdin"], { cwd: folder, env, input: filtered });
}
