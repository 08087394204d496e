// A view's `.git` is either the child's own repository, which may hold its commits, or a throwaway one for `verify`
// and `setup`. The child's is in the workspace's tree while the child works, and otherwise in the run's folder. It
// moves by a rename, or by a copy that is complete before the original is removed. If a crash leaves it in both
// places, the one in the run's folder counts.

import { chmodSync, cpSync, existsSync, lstatSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../../../base/files.ts";
import { isInside, realTarget } from "../../../base/paths.ts";
import { boolean, fields, recordOf, text } from "../../../base/shape.ts";
import { type Kind, readCache, writeStored } from "../../../base/stored.ts";
import { statOf } from "../../../git/entry.ts";
import { batchAnswers, ownGit } from "../../../git/git.ts";
import { borrowObjects, skipFilteredFiles, writeEmptyFolder, writeGitFolder } from "../../../git/git-folder.ts";
import type { RawPath } from "../../../git/paths.ts";
import { usersGitPaths } from "../../../git/users-repository.ts";
import { attempt, codeOf } from "../../../text/plain.ts";
import { removeTree } from "../../isolated/scrub.ts";
import type { Project } from "../../project.ts";
import { leftoversOf, type RefState, refStateOf } from "./leftovers.ts";
import { keepObjects, objectSetsOf } from "./objects.ts";

export interface GitPlace {
  project: Project;
  /** The workspace's tree, whose `.git` this looks after. */
  root: string;
  /** A folder that lasts as long as the run, and where no command can write. */
  runFolder: string;
}

export interface GitStart {
  /** The commit in Belay's repository that the child's files started from. */
  base: string;
  /** False on a worker, whose clone is not the user's repository. */
  withHistory: boolean;
}

/** The child's repository as it was made. One that an earlier release made has no such record. */
interface InitialState extends RefState {
  base: string;
  hasHistory: boolean;
}

const INITIAL_STATE: Kind<InitialState> = {
  name: "record of a child's repository",
  format: 1,
  shape: fields<InitialState>({ base: text, hasHistory: boolean, branches: recordOf(text), fingerprint: text }),
};

/** The name of the file that marks a throwaway repository. */
const THROWAWAY = "belay-throwaway";

const isRealFolder = (path: string): boolean => statOf(path)?.isDirectory() ?? false;

/** Whether a copy can hold this. It takes back the permissions that a command may have removed. */
function readyToCopy(path: string): boolean {
  const stats = lstatSync(path);
  const needed = stats.isDirectory() ? 0o700 : stats.isFile() ? 0o400 : 0;
  if ((stats.mode & needed) !== needed) chmodSync(path, stats.mode | needed);
  return needed !== 0 || stats.isSymbolicLink();
}

/** Moves a folder. Across devices it makes a copy, by way of `draft`, and the original is the caller's to remove. */
function moveOrCopy(from: string, to: string, draft: string): void {
  readyToCopy(from);
  try {
    renameSync(from, to);
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    removeTree(draft);
    cpSync(from, draft, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter: readyToCopy });
    renameSync(draft, to);
  }
}

/** Removes a folder so that a crash cannot leave half of it under its name. */
function discard(path: string, draft: string): void {
  removeTree(draft);
  if (!isRealFolder(path)) {
    rmSync(path, { force: true });
    return;
  }
  readyToCopy(path);
  renameSync(path, draft);
  removeTree(draft);
}

/** Removes git's locks on the index and on refs. It follows no link, since a command may have made one. */
function removeLocks(folder: string, isInRefs = false): void {
  for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
    const path = join(folder, entry.name);
    if (entry.isFile() && entry.name.endsWith(".lock")) attempt(() => rmSync(path));
    else if (entry.isDirectory() && (isInRefs || entry.name === "refs")) removeLocks(path, true);
  }
}

/** The `.git` of a view. */
export function viewGit({ project, root, runFolder }: GitPlace) {
  const inTree = join(root, ".git");
  /** Beside the tree: on its device, and out of a sandbox's reach. */
  const treeDraft = join(dirname(root), ".belay-git-draft");
  const stored = join(runFolder, "git");
  const storedDraft = join(runFolder, "git-draft");
  const initialStateFile = join(runFolder, "git.json");
  /** A copy of the child's repository as it began. No command can reach it, so Belay may run git there. */
  const asAtStart = join(runFolder, "git-start");
  let opening: Promise<void> | undefined;
  let hasOpened = false;
  /** The base for which the child's repository was last found to be right. */
  let checkedBase: string | undefined;

  /** Folders that the view's git reads, and that a sandbox must show. */
  function readable(): string[] {
    const { folder, repo } = project;
    const sets = objectSetsOf(folder);
    // A sandbox cannot show a folder that is not there yet.
    makePrivateFolder(sets);
    const hasHistory = readCache(INITIAL_STATE, initialStateFile)?.hasHistory;
    return (hasHistory ? [sets] : [sets, join(repo.folder, "objects")]).map(realTarget);
  }

  /**
   * The user's own git data, which a sandbox must hide: a remote's URL there may hold a token. `isCovered` says that
   * the view is mounted over the checkout, where a path then means the view's.
   */
  function hidden(isCovered: boolean): string[] {
    return usersGitPaths(project.root).filter((path) => !isCovered || !isInside(project.root, path));
  }

  const treeHasThrowaway = (): boolean => isRealFolder(inTree) && existsSync(join(inTree, THROWAWAY));

  const treeHasChildsRepository = (): boolean => !existsSync(stored) && isRealFolder(inTree) && !treeHasThrowaway();

  /** Replaces any `.git` with an empty repository, so that tools see where the project ends. It starts no process. */
  function mark(): void {
    discard(inTree, treeDraft);
    writeEmptyFolder(treeDraft);
    writeFileSync(join(treeDraft, THROWAWAY), "");
    renameSync(treeDraft, inTree);
  }

  /** Gives the tree the child's own repository: the one it has, or that was put away, or else a new one. */
  function open(start: GitStart): Promise<void> {
    // Commands may start side by side.
    opening ??= openOwn(start).finally(() => {
      opening = undefined;
    });
    return opening;
  }

  async function openOwn(start: GitStart): Promise<void> {
    if (existsSync(stored)) {
      discard(inTree, treeDraft);
      moveOrCopy(stored, inTree, treeDraft);
      discard(stored, storedDraft);
    }
    // No command has begun yet, so any lock was left by one that a crash or a pause has killed.
    if (!hasOpened && treeHasChildsRepository()) removeLocks(inTree);
    hasOpened = true;
    if (treeHasChildsRepository() && !existsSync(initialStateFile)) mendAlternates();
    if (treeHasChildsRepository() && !isOutdated(start.base)) return;
    discard(inTree, treeDraft);
    const hasHistory = await writeDraft(start, initialStateFile);
    const initial: InitialState = { base: start.base, hasHistory, ...refStateOf(treeDraft) };
    writeStored(INITIAL_STATE, initialStateFile, initial);
    removeTree(asAtStart);
    if (hasHistory) cpSync(treeDraft, asAtStart, { recursive: true });
    renameSync(treeDraft, inTree);
  }

  /** The first release named the objects that it borrows by a relative path, which is right at one path of the tree only. */
  function mendAlternates(): void {
    if (!["objects", "objects/info"].every((folder) => isRealFolder(join(inTree, folder)))) return;
    removeTree(join(inTree, "objects", "info", "alternates"));
    borrowObjects(inTree, join(project.repo.folder, "objects"));
  }

  /** Each path's staged and committed content when the child's repository was made. Nothing if it has no history. */
  async function versionsAtStart(paths: readonly RawPath[]): Promise<(Buffer | undefined)[][] | undefined> {
    const cwd = asAtStart;
    if (!existsSync(cwd)) return undefined;
    // Git's answer for a name with a line break could not be told from the next one.
    const names = paths.flatMap((path) => [":0:", "HEAD:"].map((place) => `${place}${path.replace(/[\r\n]/g, "?")}\n`));
    const input = Buffer.from(names.join(""), "latin1");
    const answers = [...batchAnswers(await ownGit(["cat-file", "--batch"], { cwd, env: { GIT_DIR: cwd }, input }))];
    const contents = answers.map((answer) => (answer?.type === "blob" ? answer.bytes : undefined));
    return paths.map((_, index) => contents.slice(2 * index, 2 * index + 2));
  }

  /** Says that the run's base has changed without the user's newer files, so that the repository is still right. */
  function keepFor(base: string): void {
    const initial = readCache(INITIAL_STATE, initialStateFile);
    if (initial) writeStored(INITIAL_STATE, initialStateFile, { ...initial, base });
  }

  /**
   * After a landing or a conflict the files build on the user's newer ones, and the old HEAD would show the user's
   * commits as uncommitted. A repository is replaced for that only if the child has kept nothing in it.
   */
  function isOutdated(base: string): boolean {
    if (checkedBase === base) return false;
    checkedBase = base;
    const initial = readCache(INITIAL_STATE, initialStateFile);
    return !!initial && initial.base !== base && initial.fingerprint === refStateOf(inTree).fingerprint;
  }

  /** Gives the tree a new throwaway repository, for `verify` and `setup`. The child's is put away first. */
  async function openFresh(start: GitStart): Promise<void> {
    putAway();
    discard(inTree, treeDraft);
    await writeDraft(start);
    writeFileSync(join(treeDraft, THROWAWAY), "");
    renameSync(treeDraft, inTree);
  }

  /** Makes a new repository beside the tree. True if it has the user's history, which then lasts as long as `neededWhile`. */
  async function writeDraft({ base, withHistory }: GitStart, neededWhile?: string): Promise<boolean> {
    // The refs and the index are copied first, so that the objects include all that they name.
    const users = await writeGitFolder(treeDraft, project, base, withHistory);
    if (!users) return false;
    const [filtered, objects] = await Promise.all([
      users.filtered(),
      keepObjects(project.folder, join(users.commonDir, "objects"), neededWhile),
    ]);
    borrowObjects(treeDraft, objects);
    await skipFilteredFiles(treeDraft, filtered);
    return true;
  }

  /** Moves the child's repository, if the tree has it, to the run's folder. */
  function putAway(): void {
    if (!statOf(inTree)) return;
    if (treeHasChildsRepository()) {
      makePrivateFolder(runFolder);
      moveOrCopy(inTree, stored, storedDraft);
    }
    // What is left must not pass for the repository of the next run that takes the workspace.
    mark();
  }

  /** The same before the tree is built again, which replaces a throwaway repository anyway. */
  function rescue(): void {
    if (!treeHasThrowaway()) putAway();
  }

  /** Forgets the child's repository, for a run that starts afresh. */
  function forget(): void {
    if (statOf(inTree) && !treeHasThrowaway()) mark();
    discard(stored, storedDraft);
    rmSync(initialStateFile, { force: true });
  }

  /** What the child's repository holds that will not land, as phrases: "a stash", "the branch topic". */
  async function leftBehind(): Promise<string[]> {
    const git = treeHasChildsRepository() ? inTree : stored;
    if (!isRealFolder(git)) return [];
    const initial = readCache(INITIAL_STATE, initialStateFile);
    makePrivateFolder(runFolder);
    return leftoversOf(git, initial, [root, project.root], runFolder);
  }

  return { readable, hidden, mark, open, versionsAtStart, keepFor, openFresh, putAway, rescue, forget, leftBehind };
}

export type ViewGit = ReturnType<typeof viewGit>;
