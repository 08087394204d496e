import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { statOf } from "../changes/entry.ts";
import { excludeOption, type Ignores } from "../changes/ignores.ts";
import { onDisk, type RawPath, toText } from "../changes/paths.ts";
import { Permissions } from "../changes/permissions.ts";
import type { Project } from "../changes/project.ts";
import { RAW_BYTES } from "../changes/repository.ts";
import { type Snapshot, Snapshots } from "../changes/snapshot.ts";
import { makePrivateFolder, readStored, writeStored } from "../store/files.ts";
import { realTarget } from "../store/paths.ts";
import { isDependencyFolder, linkDependencies } from "./dependencies.ts";
import { looksPlain, removeTree, scrub } from "./scrub.ts";

interface WorkspaceState {
  /** Equal to the run's own while the files are the run's work. Unset while Belay or `verify` is changing them. */
  generation?: string;
  /** Ignored files and folders that were linked or copied from the checkout. */
  dependencies: string[];
  copied: string[];
  /** Where the dependencies' links lead. */
  linked: string[];
}

/** What a workspace holds once it is cleared: exactly a tree, the last snapshot's files in some state, or nothing of use. */
export type Cleared = { tree: string } | "scrubbed" | "unusable";

const EMPTY: WorkspaceState = { dependencies: [], copied: [], linked: [] };

export const workspacesOf = (projectFolder: string): string => join(projectFolder, "workspaces");

/** One run's copy of the project. Its path is the run's own, and is known before the folder exists. */
export class Workspace {
  /** Holds the tree, and beside it what the child must not reach. */
  readonly folder: string;
  readonly root: string;
  /** The sandbox's private temp folder. */
  readonly temp: string;
  readonly #project: Project;
  readonly #snapshots: Snapshots;

  constructor(project: Project, run: string) {
    this.#project = project;
    this.folder = realTarget(join(workspacesOf(project.folder), run));
    // Some tools take the project's name from its folder.
    this.root = join(this.folder, "tree", basename(project.root) || "project");
    this.temp = join(this.folder, "temp");
    const permissions = new Permissions(this.#own("permissions.json"), this.root);
    this.#snapshots = new Snapshots(project.repo, this.root, this.#own("index"), permissions, project.root);
  }

  #own(name: string): string {
    return join(this.folder, name);
  }

  get exists(): boolean {
    return existsSync(this.root);
  }

  get state(): WorkspaceState {
    return readStored<WorkspaceState>(this.#own("state.json")) ?? EMPTY;
  }

  mark(generation: string | undefined): void {
    writeStored(this.#own("state.json"), { ...this.state, generation });
  }

  /** The place in the workspace of a path in the checkout. */
  pathOf(inCheckout: string): string {
    return join(this.root, relative(this.#project.root, inCheckout));
  }

  async #ignores(): Promise<Ignores> {
    const { options } = await this.#project.ignores();
    // Whatever the child does to .gitignore, links into the checkout must never land.
    return { options: [...options, ...this.state.dependencies.map(excludeOption)], tracked: [] };
  }

  async snapshot(include: readonly RawPath[]): Promise<Snapshot> {
    return this.#snapshots.take(await this.#ignores(), include);
  }

  /** Ignored files that commands made here. */
  async ignoredOutput(): Promise<string[]> {
    const { dependencies, copied } = this.state;
    const isOurs = (path: string): boolean =>
      [...dependencies, ...copied].some((ours) => `${ours}/`.startsWith(`${path}/`));
    const ignored = await this.#snapshots.ignored(await this.#ignores());
    return ignored.map((path) => toText(path).replace(/\/$/, "")).filter((path) => !isOurs(path));
  }

  /** Makes the files those of `tree`, leaving ignored ones. The last snapshot must be current. */
  checkOut(tree: string): Promise<void> {
    return this.#snapshots.checkOut(tree);
  }

  /** Removes what the last snapshot does not hold. */
  async clear(): Promise<Cleared> {
    writeStored(this.#own("state.json"), EMPTY);
    if (!this.exists) return "unusable";
    try {
      const [{ isChanged, others }, isPlain] = await Promise.all([
        this.#snapshots.differences(),
        looksPlain(this.root),
      ]);
      if (!isChanged && isPlain) {
        for (const path of others) removeTree(onDisk(this.root, path));
        return { tree: await this.#snapshots.writeTree() };
      }
      scrub(this.root, await this.#snapshots.paths());
      return "scrubbed";
    } catch {
      return "unusable";
    }
  }

  /** Makes this a fresh copy of `tree`, once it is cleared. Only the files that differ are written. */
  async build(tree: string, cleared: Cleared): Promise<void> {
    const [furniture] = await Promise.all([this.#project.ignoredFiles(), this.#fill(tree, cleared)]);
    rmSync(this.#own("permissions.json"), { force: true });
    removeTree(this.temp);
    makePrivateFolder(this.temp);
    this.#furnish(furniture);
  }

  async #fill(tree: string, cleared: Cleared): Promise<void> {
    try {
      if (cleared === "scrubbed") return await this.checkOut(tree);
      if (cleared !== "unusable") return cleared.tree === tree ? undefined : await this.#snapshots.moveTo(tree);
    } catch {
      // What is there is only a cache.
    }
    for (const name of ["tree", "index", "index.lock"]) removeTree(this.#own(name));
    mkdirSync(this.root, { recursive: true });
    await this.checkOut(tree);
  }

  #furnish({ ignored, included }: { ignored: string[]; included: string[] }): void {
    const checkout = this.#project.root;
    const isFree = (path: string): boolean => !statOf(join(this.root, path));
    const dependencies = ignored.filter((path) => isDependencyFolder(checkout, path) && isFree(path));
    const linked = dependencies.flatMap((folder) => linkDependencies(checkout, this.root, folder));
    const isLinked = (path: string): boolean => dependencies.some((folder) => `${path}/`.startsWith(`${folder}/`));
    const copied = included.filter((path) => !isLinked(path) && isFree(path));
    for (const path of copied) {
      // A link is copied as the file that it leads to: from here, the link itself might lead nowhere.
      if (existsSync(join(checkout, path)))
        cpSync(join(checkout, path), join(this.root, path), { recursive: true, dereference: true });
    }
    writeStored(this.#own("state.json"), { dependencies, copied, linked });
  }

  /**
   * Gives the tree a repository of its own at the commit `base`, for the child's `git status` and `git diff`.
   * Belay never reads it, and it shares no branch, stash, hook or setting with the user's.
   */
  async resetGit(base: string, isClean: boolean): Promise<void> {
    const { repo } = this.#project;
    const git = join(this.root, ".git");
    removeTree(git);
    for (const folder of ["objects/info", "refs/heads", "info"]) mkdirSync(join(git, folder), { recursive: true });
    const { options } = await this.#ignores();
    const rule = (option: string): string =>
      option.startsWith("--exclude-from=") ? readFileSync(option.slice(15), "utf8") : option.slice(10);
    const files = {
      HEAD: "ref: refs/heads/belay",
      "refs/heads/belay": base,
      "objects/info/alternates": relative(join(git, "objects"), realTarget(join(repo.folder, "objects"))).replaceAll(
        sep,
        "/",
      ),
      "info/attributes": RAW_BYTES,
      "info/exclude": options.map(rule).join("\n"),
      config:
        "[core]\nrepositoryformatversion = 0\nautocrlf = false\n[user]\nname = Belay\nemail = belay@localhost\n[commit]\ngpgsign = false",
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(join(git, name), `${content}\n`);
    const index = join(git, "index");
    copyFileSync(this.#own("index"), index);
    // Git trusts only the entries that are older than the index, so the copy must not look newer.
    const { mtime } = statSync(this.#own("index"));
    utimesSync(index, mtime, mtime);
    if (!isClean)
      await repo.git(["read-tree", "--reset", base], { env: { GIT_INDEX_FILE: index, GIT_WORK_TREE: this.root } });
  }

  remove(): void {
    rmSync(this.#own("state.json"), { force: true });
    removeTree(this.folder);
  }
}
