import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { Mutex } from "../../base/mutex.ts";
import { isInside, realTarget } from "../../base/paths.ts";
import { isActive } from "../../contract/run.ts";
import { replaceFile } from "../../git/atomic-file.ts";
import { textOf } from "../../git/edits.ts";
import { type Entry, entryOf, modeOf, REGULAR, readEntry, same, statOf } from "../../git/entry.ts";
import { isGitData, onDisk, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { readPosition } from "../../git/refs.ts";
import { skippedNote } from "../../git/snapshot.ts";
import {
  type ChangeFacts,
  type Changes,
  type Checkpoint,
  type Commits,
  stateOf,
} from "../../rules/lifecycle/changes.ts";
import { isPartlyLost } from "../../rules/lines.ts";
import type { Position } from "../../rules/refs.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { protectedAmong } from "../checks/protect.ts";
import { LastSeen, staleWrite } from "../last-seen.ts";
import { Project } from "../project.ts";
import { checkpointFrom, filesOf } from "../steps/checkpoints.ts";
import { StepMarks } from "../steps/marks.ts";
import { PathSet } from "../view/folders.ts";
import type { GitStart } from "../view/git/git.ts";
import { isManifest } from "../view/names.ts";
import { type ViewSettings, WorkspaceView } from "../view/view.ts";
import type { OpaqueCall, Verified, Verify, Work } from "../work.ts";
import { type History, historyOf } from "./history.ts";
import { poolOf } from "./pool.ts";
import { findReverted } from "./reverted.ts";
import { recordTrial, type Trial, verifyInView } from "./verifying.ts";
import { installText, notLandedText, secretsNote } from "./warnings.ts";
import { type Cleared, placeOf, Workspace } from "./workspace.ts";

/** What a run needs before commands can run in its workspace. Looking after its work needs none of it. */
export interface WorkspaceOptions {
  maxWorktrees: number;
  workspaceDir?: string;
  view: ViewSettings;
  /** Runs the user's `setup` command in a new workspace. */
  setup?(root: string): Promise<void>;
  /** Ends a long copy for `setup`. */
  signal: AbortSignal;
  progress?(text: string | undefined): void;
}

const NO_COMMANDS: WorkspaceOptions = {
  maxWorktrees: Infinity,
  view: { setting: "auto", caches: [] },
  signal: new AbortController().signal,
};

/** A child that works in a workspace. The checkpoint is the truth, and the workspace can be rebuilt from it. */
export class IsolatedWork implements Work {
  readonly lease: Lease;
  readonly record: RunRecord;
  readonly project: Project;
  readonly workspace: Workspace;
  readonly history: History;
  readonly view: WorkspaceView;
  readonly #options: WorkspaceOptions;
  readonly #seen: LastSeen;
  readonly #marks: StepMarks;
  #opening?: Promise<void>;
  #isOpen = false;
  /** Files to take into the next snapshot even if they are ignored. */
  #written?: Set<RawPath>;
  readonly #everChanged = new Set<RawPath>();
  /** False while the checkpoint is known to equal the workspace. */
  #mayDiffer = true;
  #ranCommands = false;
  /** The changed files of the tree that `verify` is running on. */
  #tried?: readonly RawPath[];
  readonly #mutex = new Mutex();

  constructor(lease: Lease, options = NO_COMMANDS) {
    const { store, record } = lease;
    this.lease = lease;
    this.record = record;
    this.project = Project.of(lease);
    const place = options === NO_COMMANDS ? undefined : placeOf(this.project, record.id, options.workspaceDir);
    this.workspace = new Workspace(this.project, record.id, place);
    this.history = historyOf(this.project.repo, record.id);
    this.#options = options;
    this.#seen = new LastSeen(this.project.runFolder(record.id), this.workspace.root);
    this.#marks = new StepMarks(this.project.runFolder(record.id));
    this.view = new WorkspaceView({
      project: this.project,
      workspace: this.workspace,
      agentDir: store.agentDir,
      cwd: toRaw(relative(record.plan.project, record.plan.cwd)),
      isHosted: Boolean(record.hosted),
      settings: options.view,
      gitStart: () => this.gitStart,
      changed: async () => [...(this.#tried ?? (await this.history.paths(this.commits)))],
      inTurn: (work) => this.#mutex.run(work),
      progress: (text) => options.progress?.(text),
      onMissed: (secrets) => lease.hint(secretsNote(secrets)),
    });
  }

  get gitStart(): GitStart {
    const { landed, before } = this.commits;
    return { base: landed ?? before, withHistory: !this.record.hosted };
  }

  /** An `inspect` child's edits are checkpointed, so that it can be resumed, but they are no changes to land. */
  get #isThrownAway(): boolean {
    return this.record.plan.mode === "inspect";
  }

  get commits(): Commits {
    const { commits } = this.record.changes;
    if (!commits) throw new Error(`Run ${this.record.id} has no checkpoint.`);
    return commits;
  }

  /** Whether the workspace holds the checkpoint plus the child's later edits, and nothing else. */
  get isCurrent(): boolean {
    const { generation } = this.record.changes;
    return generation !== undefined && this.workspace.exists && this.workspace.state.generation === generation;
  }

  /** Stores a new checkpoint as the run's. */
  keep(checkpoint: Checkpoint): void {
    const none = this.#isThrownAway ? { files: [], isInTree: true } : {};
    this.lease.advance({ type: "checkpointed", checkpoint: { ...checkpoint, ...none } });
    this.lease.update();
  }

  #note(facts: ChangeFacts): void {
    this.lease.advance({ type: "noted", facts });
    this.lease.update();
  }

  open(): Promise<void> {
    // The work has gone on elsewhere since, and the workspace must be built again.
    if (this.#isOpen && this.record.changes.generation === undefined) this.#opening = undefined;
    this.#opening ??= this.#open().catch((error: unknown) => {
      throw new Error(`Its workspace could not be made: ${messageOf(error)}`);
    });
    return this.#opening;
  }

  /** Waits for an `open` that has begun, and starts none. */
  async whenOpened(): Promise<void> {
    await this.#opening;
  }

  async #open(): Promise<void> {
    const { lease, record, project, workspace } = this;
    this.#isOpen = false;
    const { maxWorktrees, workspaceDir } = this.#options;
    if (workspaceDir && isInside(project.root, workspace.folder))
      throw new Error(`"workspaceDir" (${workspaceDir}) is inside the project. Set it to a folder outside.`);
    // Before anything slow, since the child has begun and the user may go on to another branch.
    const position = await readPosition(project.root);
    await this.#leaveOutdated();
    const most = this.#isThrownAway ? Infinity : maxWorktrees;
    await poolOf(lease.store, project.root, lease.waiter).acquire(record.id, workspace.folder, most, (idle) =>
      new IsolatedWork(idle).vacate(),
    );
    if (!this.isCurrent) workspace.git.rescue();
    // A workspace that holds none of this run's work is cleared while the user's tree is read.
    const clearing = this.isCurrent ? undefined : workspace.clear();
    if (clearing && record.plan.tools.includes("bash")) this.view.lookAhead();
    // The snapshot needs these rules, and first waits for the lock and for a look at the repository.
    if (clearing) project.ignores().catch(() => undefined);
    const afresh = await this.#takeBase(position).finally(() => clearing);
    if (!this.isCurrent) await this.#build(afresh, await (clearing ?? workspace.clear()));
    mkdirSync(this.workspace.pathOf(record.plan.cwd), { recursive: true });
    this.#mayDiffer = false;
    this.#isOpen = true;
    if (isActive(record)) this.#marks.opened(filesOf(this.commits, record.changes));
  }

  markRequest(lastEntry: string): void {
    this.#marks.requested(lastEntry, { files: this.#isOpen ? filesOf(this.commits, this.record.changes) : undefined });
  }

  /** Gives up a workspace that the settings of today would not make, once its work is kept. */
  async #leaveOutdated(): Promise<void> {
    const { lease, workspace } = this;
    const present = new IsolatedWork(lease);
    if (!present.workspace.exists) return;
    const hasMoved = present.workspace.folder !== workspace.folder;
    if (!hasMoved && !workspace.state.linked.length && !(this.isCurrent && (await this.view.isOutdated()))) return;
    await present.vacate();
    if (hasMoved) present.workspace.remove();
    else workspace.mark(undefined);
  }

  /** Keeps all that is the run's, so that its workspace can serve another. */
  async vacate(): Promise<void> {
    await this.save();
    this.workspace.git.putAway();
  }

  /** Readies the checkpoint to go on elsewhere. Any workspace here is then out of date. True if it starts afresh. */
  async leaveWorkspace(): Promise<boolean> {
    const afresh = await this.#takeBase(await readPosition(this.project.root));
    this.#note({ generation: undefined });
    return afresh;
  }

  /** Makes the checkpoint what the child should find. True if that is the user's tree, with none of its work. */
  async #takeBase(startedOn: Position | undefined): Promise<boolean> {
    const { lease, record, project, history } = this;
    await this.#checkpoint("Edits made while the run was idle", false);
    const { origin } = record;
    if (origin) {
      await project.exclusively(async () => {
        const checkpoint = await checkpointFrom(project, history, origin);
        lease.set({ origin: undefined });
        this.keep(checkpoint);
      });
      return false;
    }
    const { state, commits } = record.changes;
    // Work that the user took back or threw away does not return with a resume.
    const afresh = !commits || (isActive(record) && (state === "undone" || state === "discarded"));
    await project.exclusively(async () => {
      if (afresh || state === "applied") {
        lease.set({ startedOn });
        lease.warn("branch-changed", undefined);
      }
      if (afresh) {
        lease.warn("merged-conflict", undefined);
        this.forgetCrossChecks();
        if (commits)
          lease.note(`Its earlier changes were ${state} when it went on. They remain in commit ${commits.after}.`);
        const { tree, skipped } = await project.baseline([]);
        if (commits) this.#seen.noteMissing(await project.repo.files(tree));
        if (skipped.length) lease.note(skippedNote(skipped));
        const checkpoint = { files: [], isInTree: true, commits: await history.start(tree, commits) };
        lease.advance({ type: "checkpointed", checkpoint, replaces: true });
      } else if (state === "applied") {
        const { tree } = await project.baseline(await history.paths(commits));
        const rebased = await history.rebase({ ...commits, landed: commits.after }, tree, tree);
        lease.advance({ type: "checkpointed", checkpoint: await history.describe(rebased), replaces: true });
      }
    });
    return afresh;
  }

  async #build(afresh: boolean, cleared: Cleared): Promise<void> {
    const { workspace, project } = this;
    const { setup, signal } = this.#options;
    // Built at the user's tree first, so that `setup` never runs code that the child wrote.
    await workspace.build(await project.repo.treeOf(this.commits.landed ?? this.commits.before), cleared);
    this.view.reset();
    if (afresh) workspace.git.forget();
    let { commits } = this;
    if (setup) {
      await this.view.setUp(signal, () => setup(workspace.root));
      const { tree } = await workspace.snapshot([]);
      // What the set-up changed is not the child's work.
      if (afresh) commits = await this.history.start(tree, commits);
    }
    await this.#markAfter(afresh ? undefined : commits, (generation) => this.#note({ commits, generation }));
    // Now, so that a child with a shell finds the user's branches and index as they were at its start.
    if (this.record.plan.tools.includes("bash")) await workspace.git.open(this.gitStart);
  }

  /** Makes a checkpoint that the child did not write, such as a merge, the run's, and puts it in the workspace. */
  checkOut(checkpoint: Checkpoint): Promise<void> {
    return this.#markAfter(checkpoint.commits, (generation) => this.keep({ ...checkpoint, generation }));
  }

  /** The workspace has no mark until its files and the record agree, so a crash between them leaves it out of date. */
  async #markAfter(toCheckOut: Commits | undefined, store: (generation: string) => void): Promise<void> {
    const { workspace, project } = this;
    const tree = toCheckOut && (await project.repo.treeOf(toCheckOut.after));
    workspace.mark(undefined);
    if (tree) await workspace.checkOut(tree);
    const generation = randomUUID();
    store(generation);
    workspace.mark(generation);
    this.#written = new Set();
  }

  #inner(path: string): RawPath {
    const { root } = this.workspace;
    const file = realTarget(path);
    const inner = toRaw(relative(root, file));
    if (!isInside(root, file) || isGitData(inner)) throw new Error(`${path} is outside your workspace, ${root}.`);
    return inner;
  }

  noteRead(path: string): void {
    this.#seen.noteRead(path);
  }

  /** Merges bring others' edits into the workspace. A child that writes a file from memory would take them out again. */
  async #losesUnseen(path: RawPath, old: ReturnType<typeof readEntry>, bytes: Buffer): Promise<boolean> {
    const seen = this.#seen.otherThan(path, old?.entry.blob);
    // What a child does to a conflict is checked when it lands.
    if (!seen || this.record.changes.repair) return false;
    const after = old?.bytes.toString("latin1");
    return textOf(this.project.repo, seen.blob).then(
      (before) => isPartlyLost({ before, after, now: bytes.toString("latin1") }),
      () => true,
    );
  }

  /** A child with no shell cannot delete a file, so no repair could mend the making of a protected one. */
  async #checkMayCreate(path: RawPath): Promise<void> {
    const { protect, tools } = this.record.plan;
    if (!protect || tools.includes("bash") || this.record.changes.files.includes(toText(path))) return;
    const [file] = await protectedAmong(this.project.repo, protect, [path]);
    if (file) throw new Error(`${file} is protected, so you may not create it. Do the task without it.`);
  }

  /** They were about the work as it was. A merge with others' edits leaves them standing. */
  forgetCrossChecks(): void {
    this.lease.warn("tests-changed", undefined);
    this.lease.warn("tests-prove-nothing", undefined);
  }

  async writeFile(path: string, content: string, basis?: Buffer): Promise<void> {
    await this.open();
    await this.#mutex.run(async () => {
      const inner = this.#inner(path);
      const file = realTarget(path);
      const bytes = Buffer.from(content);
      const old = readEntry(file);
      if (!old && statOf(file)) throw new Error(`${path} is not a file.`);
      if (!old) await this.#checkMayCreate(inner);
      if (!basis && (await this.#losesUnseen(inner, old, bytes))) throw staleWrite(path);
      const entry = entryOf(this.project.onlyMode ?? old?.entry.mode ?? REGULAR, bytes);
      const found = await this.#foundAt([inner]);
      const commits = await this.history.add(this.commits, `write ${toText(inner)}`, {
        files: [[inner, entry]],
        found: found.files,
        blobs: [bytes, ...found.blobs],
      });
      const files = [...new Set([...this.record.changes.files, toText(inner)])].sort();
      this.forgetCrossChecks();
      this.#marks.acting(true);
      this.#marks.changed(commits);
      this.keep({ commits, files, isInTree: false });
      this.#written?.add(inner);
      // The next snapshot also mends the checkpoint if this write fails.
      this.#mayDiffer = true;
      replaceFile(file, bytes, this.record.id);
      if (!basis || !this.#seen.otherThan(inner, old?.entry.blob)) this.#seen.note(inner, entry.blob);
    });
  }

  /** Of the user's ignored files, those that no checkpoint holds yet: their merge needs a base. */
  async #foundAt(paths: readonly RawPath[]): Promise<{ files: [RawPath, Entry][]; blobs: Buffer[] }> {
    const { state, viewFolder } = this.workspace;
    const usersOwn = new PathSet([...state.copied.map(toRaw), ...viewFolder.state.given]);
    const found = paths
      .filter((path) => usersOwn.covers(path) && !this.record.changes.files.includes(toText(path)))
      .flatMap((path) => {
        const usersCopy = readEntry(onDisk(this.project.root, path));
        return usersCopy && same(usersCopy.entry, readEntry(onDisk(this.workspace.root, path))?.entry)
          ? { path, ...usersCopy }
          : [];
      });
    this.workspace.noteCopied(found.map(({ path }) => toText(path)));
    return { files: found.map(({ path, entry }) => [path, entry]), blobs: found.map(({ bytes }) => bytes) };
  }

  async commandStarting(call?: OpaqueCall): Promise<void> {
    await this.open();
    if (call) this.#seen.commandStarting();
    this.#marks.acting(isActive(this.record));
    this.#ranCommands = this.#mayDiffer = true;
    const paths = (call?.targets ?? []).map((target) => this.#inner(target));
    await this.#mutex.run(async () => {
      const { files, blobs } = await this.#foundAt(paths);
      if (files.length)
        this.#note({ commits: await this.history.add(this.commits, "Copied files", { files, found: files, blobs }) });
      for (const path of paths) this.#written?.add(path);
    });
  }

  commandEnded(summary: string): Promise<void> {
    this.#mayDiffer = true;
    this.#seen.commandEnded();
    // What is thrown away is needed only for a resume, and `save` keeps it for that.
    return this.#isThrownAway ? Promise.resolve() : this.#mutex.run(() => this.#checkpoint(summary));
  }

  /** The files to take even if they are ignored. One that a command removes and another puts back is still the work. */
  async #forced(): Promise<RawPath[]> {
    const { before, after } = this.commits;
    const edits = await this.project.repo.edits(before, after);
    // A file that is no longer in the checkpoint has left the index too.
    const kept = new Set(edits.flatMap((edit) => (edit.after ? edit.path : [])));
    for (const { path } of edits) this.#everChanged.add(path);
    const isBack = (path: RawPath): boolean =>
      !kept.has(path) && modeOf(statOf(onDisk(this.workspace.root, path))) !== undefined;
    return [...(this.#written ?? kept), ...[...this.#everChanged].filter(isBack)];
  }

  /** Makes `tree` the run's files, leaving out of its changes whatever a git command did to the user's own work. */
  async #add(message: string, tree: string): Promise<Pick<Changes, "reverted"> & { commits: Commits }> {
    const { workspace, history, project } = this;
    const earlier = this.record.changes.reverted;
    if (!workspace.viewFolder.state.mayRevert)
      return { commits: await history.add(this.commits, message, { tree }), reverted: earlier };
    const { bases, blobs, reverted } = await findReverted({
      repo: project.repo,
      trees: { base: this.gitStart.base, before: this.commits.after, after: tree },
      earlier: earlier ?? [],
      inGit: (paths) => workspace.git.versionsAtStart(paths),
    });
    const commits = await history.add(this.commits, message, { tree, found: bases, blobs });
    workspace.git.keepFor(commits.landed ?? commits.before);
    return { commits, reverted };
  }

  /** What changes while a run is idle is an edit by hand, and no step's. */
  async #checkpoint(message: string, isChilds = isActive(this.record)): Promise<void> {
    const { workspace, project, history } = this;
    const wasCut = !this.#isOpen && workspace.exists && workspace.state.generation === this.#verifyMark;
    if (wasCut) await this.#afterVerify(true);
    if (!this.#mayDiffer || !this.isCurrent) return;
    const { tree, skipped } = await workspace.snapshot(await this.#forced());
    if (skipped.length) this.lease.note(skippedNote(skipped));
    const isSame = tree === (await project.repo.treeOf(this.commits.after));
    const { commits, reverted } = isSame
      ? { ...this.record.changes, commits: this.commits }
      : await this.#add(message, tree);
    if (!isSame) this.forgetCrossChecks();
    if (!isSame && isChilds && !this.#isThrownAway) this.#marks.changed(commits);
    const described = await history.describe(commits);
    const { state, files } = this.record.changes;
    // A conflict, an undo or a discard stands until the work changes.
    const stands = isSame && state !== "held";
    if (!stands && !(isSame && stateOf(described) === state && `${described.files}` === `${files}`))
      this.keep({ ...described, reverted });
    if (workspace.viewFolder.state.mayRevert) workspace.viewFolder.update({ mayRevert: undefined });
    this.#written = new Set();
    this.#mayDiffer = false;
  }

  async save(): Promise<void> {
    // A workspace that could not be made has no work in it. Its failure is reported by `open`.
    await this.#opening?.catch(() => undefined);
    try {
      await this.#mutex.run(() => this.#checkpoint("Unfinished work"));
    } catch (error) {
      this.lease.advance({ type: "noted", facts: { recovery: "checkpoint" } });
      throw new Error(`${messageOf(error)} The workspace is kept: ${this.workspace.root}.`);
    }
    if (this.record.changes.recovery === "checkpoint") this.#note({ recovery: undefined });
    if (!this.#ranCommands || !this.isCurrent) return;
    this.#ranCommands = false;
    this.#rememberPrivateFiles();
    await this.#mutex.run(() => this.#warn());
  }

  async #warn(): Promise<void> {
    const { record, view, workspace } = this;
    const manifests = view.wasEntered ? record.changes.files.filter(isManifest) : [];
    const [ignored, inGit] = this.#isThrownAway
      ? [[], []]
      : await Promise.all([view.ignoredOutput(!manifests.length), workspace.git.leftBehind()]);
    const edits = this.#isThrownAway ? (await this.history.paths(this.commits)).map(toText) : [];
    const reverted = this.#isThrownAway ? [] : (record.changes.reverted ?? []).map(({ path }) => toText(path));
    this.lease.warn("not-landed", notLandedText(record.id, { edits, ignored, inGit, reverted }));
    if (view.wasEntered) this.lease.warn("install-needed", installText(manifests));
  }

  async verify(verify: Verify, signal: AbortSignal): Promise<Verified> {
    await this.open();
    const [tree, changed] = await Promise.all([
      this.project.repo.treeOf(this.commits.after),
      this.history.paths(this.commits),
    ]);
    const trial = await this.tryTree(tree, changed, verify, signal);
    recordTrial(this.lease, changed, trial);
    return trial.verified;
  }

  /**
   * Runs `verify` in this workspace on any tree, in which `changed` differ from the user's files, and records nothing.
   * The workspace must have been opened. It has the run's files again afterwards, without what `verify` wrote.
   */
  async tryTree(tree: string, changed: readonly RawPath[], verify: Verify, signal: AbortSignal): Promise<Trial> {
    const { record, view, workspace, project } = this;
    workspace.mark(this.#verifyMark);
    this.#tried = changed;
    try {
      if (tree !== (await project.repo.treeOf(this.commits.after))) await workspace.checkOut(tree);
      return { ...(await verifyInView({ record, view, changed, verify, signal })), tree };
    } finally {
      this.#tried = undefined;
      await this.#afterVerify(false);
    }
  }

  /** The workspace's mark while `verify` may write in it. */
  get #verifyMark(): string {
    return `verifying ${this.record.changes.generation}`;
  }

  /** Puts the run's files back. After a crash, what differs may also be an edit by hand, so a commit keeps it. */
  async #afterVerify(hasCrashed: boolean): Promise<void> {
    const { workspace, history, lease } = this;
    const [tree, found] = await Promise.all([this.project.repo.treeOf(this.commits.after), workspace.snapshot([])]);
    if (found.tree !== tree && hasCrashed) {
      const kept = await history.add(this.commits, "What a verify that was cut left", { tree: found.tree });
      lease.note(
        `What its workspace held after a "verify" that was cut is no part of its changes. That is in commit ${kept.after}.`,
      );
      this.#note({ commits: await history.add(kept, "Without that", { tree }) });
    }
    if (found.tree !== tree) await workspace.checkOut(tree);
    workspace.mark(this.record.changes.generation);
  }

  /** A new file that a command made private lands private. */
  #rememberPrivateFiles(): void {
    const isNew = (file: string): boolean => !statOf(join(this.project.root, file));
    const made = this.record.changes.files.filter(isNew).flatMap((file) => {
      const stats = statOf(join(this.workspace.root, file));
      return stats ? [[toRaw(file), stats] as const] : [];
    });
    this.project.permissions.remember(new Map(made));
  }
}
