import { closeSync, existsSync, mkdirSync, openSync, readSync, rmSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { ifExists, makePrivateFolder, namesIn, textIfExists } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { fields, optional, text, texts } from "../../base/shape.ts";
import { type Kind, parseStored, readStored, writeStored } from "../../base/stored.ts";
import { excludeOption, type Ignores, wholeIgnored } from "../../git/ignores.ts";
import { onDisk, type RawPath, splitNul } from "../../git/paths.ts";
import { permissionsOf } from "../../git/permissions.ts";
import { type Snapshot, Snapshots } from "../../git/snapshot.ts";
import { removeOutputLogs } from "../../store/output-logs.ts";
import { RUN } from "../../store/record-shape.ts";
import { succeeds } from "../../text/plain.ts";
import type { Project } from "../project.ts";
import { PathSet } from "../view/folders.ts";
import { type ViewGit, viewGit } from "../view/git/git.ts";
import { type ViewFolder, viewFolderOf } from "../view/state.ts";
import { hasOnlyUsualFiles, removeFolderByFolder, removeTree, scrub } from "./scrub.ts";

interface WorkspaceState {
  /** Equal to the run's own while the files are the run's work. Unset while Belay or `verify` is changing them. */
  generation?: string;
  /** The user's ignored files that were put into the tree for a file tool. */
  copied: string[];
  /** Only a workspace of the first release has any of these: folders of links, and where in the checkout they lead. */
  dependencies: string[];
  linked: string[];
}

const STATE: Kind<WorkspaceState> = {
  name: "workspace state",
  format: 1,
  shape: fields<WorkspaceState>({ generation: optional(text), copied: texts, dependencies: texts, linked: texts }),
};

/** What a workspace holds once it is cleared: exactly a tree, the last snapshot's files in some state, or nothing of use. */
export type Cleared = { tree: string } | "scrubbed" | "unusable";

const EMPTY: WorkspaceState = { dependencies: [], copied: [], linked: [] };

export const workspacesOf = (projectFolder: string): string => join(projectFolder, "workspaces");

export const stateFileOf = (workspaceFolder: string): string => join(workspaceFolder, "state.json");

/** False for an index that is missing, or that a power cut has left empty or full of zeros. */
export function hasIndexHeader(index: string): boolean {
  const descriptor = ifExists(() => openSync(index, "r"));
  if (descriptor === undefined) return false;
  try {
    const header = Buffer.alloc(4);
    readSync(descriptor, header);
    return header.toString() === "DIRC";
  } finally {
    closeSync(descriptor);
  }
}

/** Where a run's workspace belongs under the user's `workspaceDir`, or without one. */
export function placeOf(project: Project, run: string, workspaceDir: string | undefined): string {
  const pool = workspaceDir ? join(workspaceDir, basename(project.folder)) : workspacesOf(project.folder);
  return join(realTarget(pool), run);
}

/** One run's copy of the project. Its path is the run's own, and is known before the folder exists. */
export class Workspace {
  /** Its name in the project's pool. That is the folder itself or, under `workspaceDir`, a link to it. */
  readonly entry: string;
  /** Holds the tree, and beside it what the child must not reach. */
  readonly folder: string;
  readonly root: string;
  /** The index of the tree's last snapshot. */
  readonly index: string;
  /** The sandbox's private temp folder. */
  readonly temp: string;
  readonly git: ViewGit;
  readonly viewFolder: ViewFolder;
  readonly #project: Project;
  readonly #run: string;
  readonly #stateFile: string;
  readonly #snapshots: Snapshots;

  /** Without `place`, it is wherever the pool has it. */
  constructor(project: Project, run: string, place?: string) {
    this.#project = project;
    this.#run = run;
    this.entry = join(workspacesOf(project.folder), run);
    this.folder = place ?? realTarget(this.entry);
    // Some tools take the project's name from its folder.
    this.root = join(this.folder, "tree", basename(project.root) || "project");
    this.#stateFile = stateFileOf(this.folder);
    this.index = this.#own("index");
    this.temp = this.#own("temp");
    this.git = viewGit({ project, root: this.root, runFolder: project.runFolder(run) });
    this.viewFolder = viewFolderOf(this.folder);
    const permissions = permissionsOf(this.#own("permissions.json"), this.root);
    this.#snapshots = new Snapshots(project.repo, this.root, this.index, permissions, project.root);
  }

  #own(name: string): string {
    return join(this.folder, name);
  }

  get exists(): boolean {
    return existsSync(this.root);
  }

  /**
   * A state with no generation is written durably. So one that a power cut has emptied had the run's generation, and
   * the files may hold edits that no checkpoint has yet.
   */
  get state(): WorkspaceState {
    const stored = textIfExists(this.#stateFile);
    if (stored === undefined) return EMPTY;
    if (succeeds(() => JSON.parse(stored))) return parseStored(STATE, this.#stateFile, stored);
    const record = readStored(RUN, join(this.#project.runFolder(this.#run), "run.json"));
    return { ...EMPTY, generation: record?.changes.generation };
  }

  #store(state: WorkspaceState): void {
    writeStored(STATE, this.#stateFile, state, state.generation === undefined);
  }

  mark(generation: string | undefined): void {
    const { state } = this;
    if (state.generation !== generation) this.#store({ ...state, generation });
  }

  noteCopied(files: readonly string[]): void {
    const { state } = this;
    if (files.length) this.#store({ ...state, copied: [...new Set([...state.copied, ...files])] });
  }

  /** The place in the workspace of a path in the checkout. */
  pathOf(inCheckout: string): string {
    return join(this.root, relative(this.#project.root, inCheckout));
  }

  async #ignores(): Promise<Ignores> {
    // The user's rules are gone if the project's folder has moved, and the child's work must still be saved.
    const isThere = (option: string): boolean =>
      !option.startsWith("--exclude-from=") || existsSync(option.slice(option.indexOf("=") + 1));
    const options = (await this.#project.ignores()).options.filter(isThere);
    const { excludes } = this.viewFolder;
    const given = existsSync(excludes) ? [`--exclude-from=${excludes}`] : [];
    const always = new PathSet(this.viewFolder.state.given);
    return { options: [...options, ...given, ...this.state.dependencies.map(excludeOption)], tracked: [], always };
  }

  #git(...args: string[]): Promise<Buffer> {
    return this.#project.repo.git(args, {
      cwd: this.root,
      env: { GIT_WORK_TREE: this.root, GIT_INDEX_FILE: this.index },
    });
  }

  async snapshot(include: readonly RawPath[]): Promise<Snapshot> {
    await this.#project.repo.mend();
    if (!hasIndexHeader(this.index)) {
      // From an empty index, the files that the user tracks although a rule ignores them would count as deleted.
      for (const file of [this.index, `${this.index}.lock`]) rmSync(file, { force: true });
      await this.#git("read-tree", `refs/runs/${this.#run}`);
    }
    return this.#snapshots.take(await this.#ignores(), include);
  }

  /** The files that the next snapshot would add. */
  async newFiles(): Promise<RawPath[]> {
    const { options } = await this.#ignores();
    return splitNul(await this.#git("ls-files", "-z", "--others", "--exclude-standard", ...options));
  }

  /** The files of the last snapshot. */
  paths(): Promise<RawPath[]> {
    return this.#snapshots.paths();
  }

  /** The tree's ignored files and folders. */
  async ignored(): Promise<RawPath[]> {
    return wholeIgnored(await this.#snapshots.ignored(await this.#ignores()));
  }

  /** Makes the files those of `tree`, leaving ignored ones. The last snapshot must be current. */
  async checkOut(tree: string): Promise<void> {
    await this.#snapshots.checkOut(tree);
    this.#project.permissions.copyPrivateTo(this.root);
  }

  /** Removes what the last snapshot does not hold. */
  async clear(): Promise<Cleared> {
    rmSync(this.#stateFile, { force: true });
    try {
      this.viewFolder.clear(this.root);
    } catch {
      removeTree(this.viewFolder.path);
      return "unusable";
    }
    if (!this.exists) return "unusable";
    try {
      const [{ isChanged, others }, isPlain] = await Promise.all([
        this.#snapshots.differences(),
        hasOnlyUsualFiles(this.root),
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
    await this.#fill(tree, cleared);
    for (const name of namesIn(dirname(this.root)))
      if (name !== basename(this.root)) removeTree(join(this.root, "..", name));
    rmSync(this.#own("permissions.json"), { force: true });
    removeTree(this.temp);
    makePrivateFolder(this.temp);
    this.git.mark();
  }

  async #fill(tree: string, cleared: Cleared): Promise<void> {
    try {
      if (cleared === "scrubbed") return await this.checkOut(tree);
      if (cleared !== "unusable") {
        if (cleared.tree !== tree) await this.#snapshots.moveTo(tree);
        return this.#project.permissions.copyPrivateTo(this.root);
      }
    } catch {
      // What is there is only a cache.
    }
    for (const name of ["tree", "index", "index.lock"]) removeTree(this.#own(name));
    mkdirSync(this.root, { recursive: true });
    await this.checkOut(tree);
  }

  /** The child's repository stays with the run. From here on, files that are missing are no part of its work. */
  #giveUp(): void {
    this.git.putAway();
    rmSync(this.#stateFile, { force: true });
    removeOutputLogs(this.#project.runFolder(this.#run));
  }

  /** Removes it without holding up the process. If `signal` ends that early, what is left is only out of date. */
  async removeInSteps(signal?: AbortSignal): Promise<void> {
    this.#giveUp();
    await removeFolderByFolder(Buffer.from(this.folder), signal);
    this.remove();
  }

  remove(): void {
    this.#giveUp();
    removeTree(this.folder);
    rmSync(this.entry, { force: true });
  }
}
