import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { replaceFile } from "../changes/atomic-file.ts";
import { type Entry, entryOf, REGULAR, readEntry, same, statOf } from "../changes/entry.ts";
import { History } from "../changes/history.ts";
import { Landing, type LandingSite } from "../changes/landing.ts";
import { onDisk, type RawPath, toRaw, toText } from "../changes/paths.ts";
import { Project } from "../changes/project.ts";
import { skippedNote } from "../changes/snapshot.ts";
import type { CheckOptions, Obstacle, Work } from "../changes/work.ts";
import { isGitData } from "../contract/git-names.ts";
import { isActive } from "../contract/run.ts";
import { isInside, realTarget } from "../store/paths.ts";
import { addNote, type Changes, type Commits, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed, messageOf } from "../text/plain.ts";
import { Pool } from "./pool.ts";
import { type Cleared, Workspace } from "./workspace.ts";

export interface Furnishing {
  maxWorktrees: number;
  /** Runs the user's `setup` command in a new workspace. */
  setup?(root: string): Promise<void>;
}

/** A child that works in a workspace. The checkpoint is the truth, and the workspace can be rebuilt from it. */
export class IsolatedWork implements Work, LandingSite {
  readonly store: Store;
  readonly record: RunRecord;
  readonly project: Project;
  readonly workspace: Workspace;
  readonly history: History;
  readonly #furnishing: Furnishing;
  #opening?: Promise<void>;
  /** Files to take into the next snapshot even if they are ignored. */
  #written?: Set<RawPath>;
  /** False while the checkpoint is known to equal the workspace. */
  #mayDiffer = true;
  #ranCommands = false;
  #last: Promise<unknown> = Promise.resolve();

  constructor(store: Store, record: RunRecord, furnishing: Furnishing = { maxWorktrees: Infinity }) {
    this.store = store;
    this.record = record;
    this.project = new Project(store, record.plan.project);
    this.workspace = new Workspace(this.project, record.id);
    this.history = new History(this.project.repo, record.id);
    this.#furnishing = furnishing;
  }

  get commits(): Commits {
    const { commits } = this.record.changes;
    if (!commits) throw new Error(`Run ${this.record.id} has no checkpoint.`);
    return commits;
  }

  /** Whether the workspace holds the checkpoint plus the child's later edits, and nothing else. */
  get #isCurrent(): boolean {
    const { generation } = this.record.changes;
    return generation !== undefined && this.workspace.exists && this.workspace.state.generation === generation;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => undefined);
    return result;
  }

  update(changes: Partial<Changes>): void {
    this.record.changes = { ...this.record.changes, ...changes };
    this.store.write(this.record);
  }

  open(): Promise<void> {
    this.#opening ??= this.#open().catch((error: unknown) => {
      throw new Error(`Its workspace could not be made: ${messageOf(error)}`);
    });
    return this.#opening;
  }

  async #open(): Promise<void> {
    const { store, record, project } = this;
    const { maxWorktrees } = this.#furnishing;
    await new Pool(store, project.root).acquire(record.id, maxWorktrees, (idle) =>
      new IsolatedWork(store, idle).save(),
    );
    // A workspace that holds none of this run's work is cleared while the user's tree is read.
    const clearing = this.#isCurrent ? undefined : this.workspace.clear();
    const afresh = await this.#takeBase().finally(() => clearing);
    if (!this.#isCurrent) await this.#build(afresh, await (clearing ?? this.workspace.clear()));
    mkdirSync(this.workspace.pathOf(record.plan.cwd), { recursive: true });
    this.#mayDiffer = false;
  }

  /** Readies the checkpoint to go on elsewhere. Any workspace here is then out of date. True if it starts afresh. */
  async leaveWorkspace(): Promise<boolean> {
    const afresh = await this.#takeBase();
    this.update({ generation: undefined });
    return afresh;
  }

  /** Makes the checkpoint what the child should find. True if that is the user's tree, with none of its work. */
  async #takeBase(): Promise<boolean> {
    const { record, project, history } = this;
    await this.#checkpoint("Edits made while the run was idle");
    const { state, commits } = record.changes;
    // Work that the user took back or threw away does not return with a resume.
    const afresh = !commits || (isActive(record) && (state === "undone" || state === "discarded"));
    await project.exclusively(async () => {
      if (afresh) {
        if (commits)
          addNote(record, `Its earlier changes were ${state} when it went on. They remain in commit ${commits.after}.`);
        const { tree, skipped } = await project.baseline([]);
        if (skipped.length) addNote(record, skippedNote(skipped));
        record.changes = { state: "none", files: [], commits: await history.start(tree, commits) };
      } else if (state === "applied") {
        const { tree } = await project.baseline(await history.paths(commits));
        const rebased = await history.rebase({ ...commits, landed: commits.after }, tree, tree);
        record.changes = { ...(await history.describe(rebased)), commits: rebased };
      }
    });
    return afresh;
  }

  async #build(afresh: boolean, cleared: Cleared): Promise<void> {
    const { workspace, project } = this;
    const { setup } = this.#furnishing;
    // Built at the user's tree first, so that `setup` never runs code that the child wrote.
    await workspace.build(await project.repo.treeOf(this.commits.landed ?? this.commits.before), cleared);
    let { commits } = this;
    if (setup) {
      await workspace.resetGit(commits.landed ?? commits.before, true);
      await setup(workspace.root);
      const { tree } = await workspace.snapshot([]);
      // What the set-up changed is not the child's work.
      if (afresh) commits = await this.history.start(tree, commits);
    }
    await this.show(commits, {}, !afresh);
  }

  async show(commits: Commits, changes: Partial<Changes>, checkOut = true): Promise<void> {
    const { workspace, project } = this;
    const base = commits.landed ?? commits.before;
    const [baseTree, tree] = await Promise.all([project.repo.treeOf(base), project.repo.treeOf(commits.after)]);
    workspace.mark(undefined);
    if (checkOut) await workspace.checkOut(tree);
    await workspace.resetGit(base, baseTree === tree);
    const generation = randomUUID();
    this.update({ ...changes, commits, generation });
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

  async writeFile(path: string, content: string): Promise<void> {
    await this.open();
    await this.#inTurn(async () => {
      const inner = this.#inner(path);
      const file = realTarget(path);
      const bytes = Buffer.from(content);
      const old = readEntry(file);
      if (!old && statOf(file)) throw new Error(`${path} is not a file.`);
      const entry = entryOf(old?.entry.mode ?? REGULAR, bytes);
      const found = await this.#foundAt([inner]);
      const commits = await this.history.add(this.commits, `write ${toText(inner)}`, {
        files: [[inner, entry]],
        found: found.files,
        blobs: [bytes, ...found.blobs],
      });
      const files = [...new Set([...this.record.changes.files, toText(inner)])].sort();
      this.update({ commits, files, state: "held" });
      this.#written?.add(inner);
      // The next snapshot also mends the checkpoint if this write fails.
      this.#mayDiffer = true;
      replaceFile(file, bytes, this.record.id);
    });
  }

  /** Of the files that .worktreeinclude brought, those that no checkpoint holds yet: their merge needs a base. */
  async #foundAt(paths: readonly RawPath[]): Promise<{ files: [RawPath, Entry][]; blobs: Buffer[] }> {
    const { copied } = this.workspace.state;
    const found = paths
      .filter((path) => copied.includes(toText(path)) && !this.record.changes.files.includes(toText(path)))
      .flatMap((path) => {
        const usersCopy = readEntry(onDisk(this.project.root, path));
        return usersCopy && same(usersCopy.entry, readEntry(onDisk(this.workspace.root, path))?.entry)
          ? { path, ...usersCopy }
          : [];
      });
    return { files: found.map(({ path, entry }) => [path, entry]), blobs: found.map(({ bytes }) => bytes) };
  }

  async commandStarting(targets: readonly string[] = []): Promise<void> {
    await this.open();
    this.#ranCommands = this.#mayDiffer = true;
    const paths = targets.map((target) => this.#inner(target));
    await this.#inTurn(async () => {
      const { files, blobs } = await this.#foundAt(paths);
      if (files.length)
        this.update({ commits: await this.history.add(this.commits, "Copied files", { files, found: files, blobs }) });
      for (const path of paths) this.#written?.add(path);
    });
  }

  commandEnded(summary: string): Promise<void> {
    this.#mayDiffer = true;
    return this.#inTurn(() => this.#checkpoint(summary));
  }

  async #checkpoint(message: string): Promise<void> {
    const { workspace, project, history } = this;
    if (!this.#mayDiffer || !this.#isCurrent) return;
    const { tree, skipped } = await workspace.snapshot([...(this.#written ?? (await history.paths(this.commits)))]);
    if (skipped.length) addNote(this.record, skippedNote(skipped));
    const isSame = tree === (await project.repo.treeOf(this.commits.after));
    const commits = isSame ? this.commits : await history.add(this.commits, message, { tree });
    const described = await history.describe(commits);
    const { state, files } = this.record.changes;
    // A conflict, an undo or a discard stands until the work changes.
    const stands = isSame && state !== "held";
    if (!stands && !(isSame && described.state === state && `${described.files}` === `${files}`))
      this.update({ ...described, commits });
    this.#written = new Set();
    this.#mayDiffer = false;
  }

  async save(): Promise<void> {
    // A workspace that could not be made has no work in it. Its failure is reported by `open`.
    await this.#opening?.catch(() => undefined);
    try {
      await this.#inTurn(() => this.#checkpoint("Unfinished work"));
    } catch (error) {
      this.record.changes.recovery = "checkpoint";
      throw new Error(`${messageOf(error)} The workspace is kept: ${this.workspace.root}.`);
    }
    if (this.record.changes.recovery === "checkpoint") this.update({ recovery: undefined });
    if (!this.#ranCommands) return;
    this.#ranCommands = false;
    this.#rememberPrivateFiles();
    const output = await this.workspace.ignoredOutput();
    if (output.length)
      addNote(this.record, `Ignored output, which does not land and goes with the workspace: ${listed(output, 8)}.`);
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

  async check(options: CheckOptions): Promise<Obstacle | undefined> {
    // A remote run needs a workspace here only for a `verify` or a conflict, and each round brings new files.
    if (this.record.plan.remote) this.#opening = undefined;
    else await this.open();
    const landing = new Landing(this, options);
    return this.record.plan.apply === false ||
      this.record.changes.state === "none" ||
      this.record.changes.state === "applied"
      ? landing.verifyOnly()
      : landing.land();
  }
}
