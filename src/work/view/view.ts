// A view is what the commands and file tools of an isolated run see: the child's files, the user's history, and the
// user's ignored files, such as installed packages and builds. All of it can be written, and no write reaches the
// checkout. The workspace's tree holds the child's files from the start. The rest is added for the first command.
//
// What commands write to ignored places ends up in the tree too, and will not land. So that `verify` sees only what
// will, that output is moved aside while it runs:
//
//   the child's commands:  tree + their own ignored output + setup's + the user's ignored files
//   verify:                tree +                            setup's + the user's ignored files
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import type { CommandRequest, Placement, View, ViewFiles } from "../../exec/view.ts";
import { patternOf } from "../../git/ignores.ts";
import { onDisk, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { mayRevert } from "../isolated/reverted.ts";
import { removeTree } from "../isolated/scrub.ts";
import type { Workspace } from "../isolated/workspace.ts";
import type { Project } from "../project.ts";
import { chooseView, type ViewPreference } from "./choose.ts";
import { copyLayers } from "./copy/copy-layers.ts";
import { layeredFiles } from "./files.ts";
import { isReachable, movePaths, PathSet } from "./folders.ts";
import type { GitStart } from "./git/git.ts";
import type { Layers, ViewParts } from "./layers.ts";
import { mountLayers } from "./mount/mount-layers.ts";
import { isDependency, isToolCache, nameOf } from "./names.ts";
import { linkSiblings } from "./relocate.ts";
import type { CommandSource, ViewKind } from "./state.ts";
import { copyTimes, differingFiles, hasChanged, hasNewObjects, hasOutput, touch, watchReads } from "./times.ts";
import { findUsersFiles, linkTargets, type UsersFiles } from "./users-files.ts";

export interface ViewSettings extends ViewPreference {
  caches: readonly string[];
}

/** What a view needs of the run that it belongs to. */
export interface ViewOwner {
  project: Project;
  workspace: Workspace;
  agentDir: string;
  /** The folder in the project where commands start. */
  cwd: RawPath;
  /** True on a worker, whose clone is not the user's checkout. */
  isHosted: boolean;
  settings: ViewSettings;
  gitStart(): GitStart;
  /** The files that the child has changed. */
  changed(): Promise<RawPath[]>;
  /** Runs `work` when nothing else is changing the tree or taking a snapshot of it. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
  progress(text: string | undefined): void;
  /** A command has failed without these files. */
  onMissed(secrets: string[]): void;
}

export interface Check {
  signal: AbortSignal;
  /** Whether it gets the packages that the child's commands installed. */
  withChildsInstall?: boolean;
  /** For a command that has shown that it cannot run in a mount namespace. */
  asCopy?: boolean;
  /** Files of which to tell whether it read any. */
  watched?: readonly RawPath[];
}

export interface Checked<T> {
  result: T;
  /** The watched files that the command is known not to have read. */
  unread: Set<RawPath>;
  /** Whether the user compiled in the checkout meanwhile, so that it may have taken their build for its own. */
  wasBuiltMeanwhile: boolean;
  /** Whether it may have seen a file that came into the checkout meanwhile, without the rest of that change. */
  hasLeaked: boolean;
}

/** The view as it has been filled for the child's commands, or for a check. */
interface PreparedView {
  layers: Layers;
  files: UsersFiles;
  cachesOf: CommandSource;
  readable: string[];
  /** The files that differ from the checkout's, while that is known without a new look. */
  differing?: RawPath[];
}

export class WorkspaceView implements View {
  readonly files: ViewFiles;
  readonly #owner: ViewOwner;
  readonly #parts: ViewParts;
  #usersFiles?: Promise<UsersFiles>;
  #chosen?: Promise<{ layers: Layers; why?: string }>;
  #forChild?: PreparedView;
  #check?: PreparedView;

  constructor(owner: ViewOwner) {
    const { project, workspace, settings, agentDir, progress } = owner;
    this.#owner = owner;
    this.#parts = {
      checkout: project.root,
      root: workspace.root,
      folder: workspace.viewFolder,
      caches: settings.caches,
      paths: () => workspace.paths(),
      progress,
    };
    this.files = layeredFiles(project.root, workspace, agentDir, () => this.#findUsersFiles());
  }

  #findUsersFiles(): Promise<UsersFiles> {
    const { project, agentDir, isHosted } = this.#owner;
    this.#usersFiles ??= findUsersFiles(project, agentDir, isHosted);
    return this.#usersFiles;
  }

  #choose(): Promise<{ layers: Layers; why?: string }> {
    const { checkout, folder } = this.#parts;
    mkdirSync(folder.scratch, { recursive: true });
    this.#chosen ??= chooseView(this.#owner.settings, checkout, folder.scratch).then(({ mounter, why }) => ({
      layers: mounter ? mountLayers(this.#parts, mounter) : copyLayers(this.#parts),
      why,
    }));
    return this.#chosen;
  }

  /** The kind of view that its commands get, and why, if that is the copy. */
  async kind(): Promise<{ kind: ViewKind; why?: string }> {
    const { layers, why } = await this.#choose();
    return { kind: layers.kind, why };
  }

  /** The user's ignored files that stay out for having the names of secrets. */
  async secrets(): Promise<string[]> {
    return (await this.#findUsersFiles()).secrets.map(toText);
  }

  /** Whether the workspace was made for another kind of view, and has to be built again. */
  async isOutdated(): Promise<boolean> {
    const { setup, inTree } = this.#parts.folder.state;
    const kind = (setup ?? inTree)?.kind;
    return kind !== undefined && kind !== (await this.kind()).kind;
  }

  /** Whether the child's commands have been given the view since the workspace was built. */
  get wasEntered(): boolean {
    return this.#parts.folder.state.inTree?.party === "child";
  }

  /** Whether a check can have the copy view although the run has the mount view. What `setup` made fits only one. */
  get canCheckAsCopy(): boolean {
    return !this.#parts.folder.state.setup;
  }

  /** Finds out, while the workspace is being built, what a first command will need to know. It changes no file of the view. */
  lookAhead(): void {
    // A failure is met again by the command.
    this.#choose().catch(() => undefined);
  }

  /** The workspace has been built again. */
  reset(): void {
    this.#forChild = this.#usersFiles = undefined;
  }

  /** The tree's files that are the project's or the child's work, and no command's ignored output. */
  async #ownFiles(): Promise<RawPath[]> {
    const [known, changed] = await Promise.all([this.#owner.workspace.paths(), this.#owner.changed()]);
    return [...known, ...changed];
  }

  /** All in the tree that is ignored. Git does not list the marks of deleted files, which are at given paths. */
  async #ignoredPaths(): Promise<readonly RawPath[]> {
    return new PathSet([...(await this.#owner.workspace.ignored()), ...this.#parts.folder.state.given]).outermost();
  }

  /** Excludes these paths from snapshots, so that no change to .gitignore makes them pass for the child's work. */
  #markAsProvided(paths: readonly RawPath[]): void {
    const { folder } = this.#parts;
    const given = [...new Set([...folder.state.given, ...paths])];
    folder.update({ given });
    writeFileSync(folder.excludes, given.map((path) => `${patternOf(path)}\n`).join(""), "latin1");
  }

  async #prepare(
    source: CommandSource,
    layers: Layers,
    own: () => Promise<RawPath[]>,
    signal?: AbortSignal,
  ): Promise<PreparedView> {
    const { project, workspace } = this.#owner;
    const { checkout, root, folder } = this.#parts;
    const files = await this.#findUsersFiles();
    this.#markAsProvided(files.shown.outermost());
    let differing: RawPath[] | undefined;
    if (source === "check" || !this.wasEntered) {
      const inTree = { party: source, kind: layers.kind };
      // First, so that copies which a failure leaves in the tree are still passed on.
      if (source === "check") folder.update({ inTree });
      await layers.fill(source, files, new PathSet(layers.kind === "copy" ? await own() : []), signal);
      folder.update({ inTree });
      if (this.#mayShowBuild(files) && !folder.state.hasTimes) {
        differing = await copyTimes(project, workspace);
        folder.update({ hasTimes: true });
      }
      if (layers.kind === "copy") await this.#touchChanged({ files, differing }, source === "check");
    }
    linkSiblings(checkout, root);
    // A sandbox hides the temp folder, and with it whatever a project there links to.
    const isInTemp = ["/tmp", "/var/tmp", tmpdir()].some((temp) => isInside(realTarget(temp), checkout));
    const readable = [
      checkout,
      dirname(root),
      ...workspace.git.readable(),
      ...(isInTemp ? linkTargets(checkout, files) : []),
    ];
    return { layers, files, cachesOf: source, readable, differing };
  }

  /** A virtual environment can have any name. */
  #isInstall(path: RawPath): boolean {
    const { root, checkout } = this.#parts;
    return isDependency(path) || [root, checkout].some((tree) => existsSync(onDisk(tree, `${path}/pyvenv.cfg`)));
  }

  #builds({ shown }: UsersFiles): RawPath[] {
    return shown.outermost().filter((path) => !isToolCache(nameOf(path)) && !this.#isInstall(path));
  }

  /** Whether the view may show a build of the user's, which tools judge to be current or not by the times of files. */
  #mayShowBuild(files: UsersFiles): boolean {
    return this.#builds(files).length > 0 || this.#parts.caches.length > 0 || Boolean(process.env.CARGO_TARGET_DIR);
  }

  async #touchChanged(prepared: Pick<PreparedView, "files" | "differing">, isCheck: boolean): Promise<void> {
    const { project, workspace, changed } = this.#owner;
    const mayShowBuild = this.#mayShowBuild(prepared.files);
    // A project's settings may put its build where `#mayShowBuild` does not look, so a check always touches them.
    if (!mayShowBuild && !isCheck) return;
    const differing = prepared.differing ?? (mayShowBuild ? differingFiles(project, workspace) : []);
    prepared.differing = undefined;
    touch(workspace.root, new Set((await Promise.all([differing, changed()])).flat()));
  }

  enter(request: CommandRequest): Promise<Placement> {
    const { workspace, inTurn, gitStart, onMissed } = this.#owner;
    return inTurn(async () => {
      if (!this.#check) {
        const [{ layers }] = await Promise.all([
          this.#choose(),
          this.#findUsersFiles(),
          workspace.git.open(gitStart()),
        ]);
        this.#forChild ??= await this.#prepare("child", layers, () => this.#ownFiles(), request.signal);
        if (mayRevert(request.command)) this.#parts.folder.update({ mayRevert: true });
      }
      const prepared = (this.#check ?? this.#forChild) as PreparedView;
      const { layers, files, cachesOf, readable } = prepared;
      // The user may have built since the last command, from their own version of a file.
      const [, placed] = await Promise.all([
        layers.kind === "mount" && this.#touchChanged(prepared, this.#check !== undefined),
        layers.place(cachesOf, files, request),
      ]);
      const leave = async (hasFailed: boolean): Promise<void> => {
        await placed.leave(hasFailed);
        if (hasFailed && files.secrets.length) onMissed(files.secrets.map(toText));
      };
      const hidden = [...placed.hidden, ...workspace.git.hidden(layers.kind === "mount")];
      return { ...placed, readable: [...readable, ...placed.readable], hidden, leave };
    });
  }

  /** Runs `command` apart from the child's commands. `keep` may first take from the tree what it wrote. */
  async #runSeparately<T>(
    { signal, withChildsInstall, asCopy }: Check,
    command: (prepared: PreparedView) => Promise<T>,
    keep?: (layers: Layers, paths: readonly RawPath[], own: PathSet) => void,
  ): Promise<T> {
    const { workspace, inTurn, gitStart } = this.#owner;
    const { root, folder } = this.#parts;
    const before = folder.state.inTree;
    // The user may have installed or built since the child began.
    this.#usersFiles = undefined;
    const [chosen, ownFiles, childsOutput] = await inTurn(() =>
      Promise.all([
        this.#choose(),
        this.#ownFiles(),
        this.#ignoredPaths(),
        this.#findUsersFiles(),
        workspace.git.openFresh(gitStart()),
      ]),
    );
    const layers = asCopy ? copyLayers(this.#parts) : chosen.layers;
    const installed = withChildsInstall && before ? childsOutput.filter((path) => this.#isInstall(path)) : [];
    const own = new PathSet([...ownFiles, ...installed]);
    try {
      this.#check = await inTurn(async () => {
        movePaths(root, folder.aside, childsOutput, own);
        const prepared = await this.#prepare("check", layers, async () => [...ownFiles, ...installed], signal);
        // The run may have been started in an ignored folder, which has just been moved.
        if (isReachable(root, `${this.#owner.cwd}/.`)) mkdirSync(onDisk(root, this.#owner.cwd), { recursive: true });
        // The parent's hooks may keep the command waiting, so the files are compared again when it starts.
        return { ...prepared, differing: undefined, cachesOf: withChildsInstall && before ? "child" : "check" };
      });
      return await command(this.#check);
    } finally {
      await inTurn(async () => {
        this.#check = undefined;
        const paths = await this.#ignoredPaths();
        keep?.(layers, paths, own);
        layers.takeOut(paths, own);
        movePaths(folder.aside, root, childsOutput);
        removeTree(folder.aside);
        folder.update({ inTree: before });
        workspace.git.mark();
      });
    }
  }

  /** Runs `verify` on what will land. */
  check<T>(check: Check, verify: () => Promise<T>): Promise<Checked<T>> {
    const { root, checkout, folder } = this.#parts;
    return this.#runSeparately(check, async ({ layers, files }) => {
      const unread = watchReads(root, check.watched ?? [], folder.scratch);
      const startedAt = Date.now();
      const result = await verify();
      const wasBuiltMeanwhile =
        layers.kind === "mount" && this.#builds(files).some((path) => hasNewObjects(checkout, path, startedAt));
      return { result, unread: unread(), wasBuiltMeanwhile, hasLeaked: layers.hasLeaked() };
    });
  }

  /** Runs `setup`. What it writes to ignored places then lies under every later command. */
  setUp(signal: AbortSignal, setup: () => Promise<void>): Promise<void> {
    const { root, folder } = this.#parts;
    return this.#runSeparately({ signal }, setup, (layers, paths, own) => {
      const since = folder.filledAt;
      const made = paths.filter((path) => hasChanged(root, path, since));
      movePaths(root, folder.setup, made, own);
      if (layers.kind === "mount" && existsSync(folder.caches("check")))
        renameSync(folder.caches("check"), folder.caches("setup"));
      folder.update({ setup: { kind: layers.kind, paths: made } });
      this.#markAsProvided(made);
    });
  }

  /** What the child's commands wrote to ignored places, apart from the caches that tools keep for themselves. */
  async ignoredOutput(withPackages: boolean): Promise<string[]> {
    const { root, checkout, folder } = this.#parts;
    const own = new Set([...(await this.#owner.changed()), ...this.#owner.workspace.state.copied.map(toRaw)]);
    const isCache = (path: RawPath): boolean =>
      isToolCache(nameOf(path)) || [root, checkout].some((tree) => existsSync(onDisk(tree, `${path}/CACHEDIR.TAG`)));
    const paths = (await this.#ignoredPaths()).filter(
      (path) => !isCache(path) && (withPackages || !this.#isInstall(path)),
    );
    const since = folder.filledAt;
    return paths
      .filter((path) => hasOutput(root, path, since, own))
      .map(toText)
      .sort();
  }
}
