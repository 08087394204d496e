import { TreeMoved } from "../git/journaled-write.ts";
import { hasMarkers, type Merge, merge } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { addEvidence, type Changes, type Commits, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import type { History } from "../work/isolated/history.ts";
import type { Project } from "../work/project.ts";
import type { CheckOptions, Obstacle, Verified } from "../work/work.ts";

/** What a landing needs of an isolated writer. */
export interface LandingSite {
  readonly store: Store;
  readonly record: RunRecord;
  readonly project: Project;
  readonly workspace: { readonly exists: boolean };
  /** Whether the workspace holds the run's work. */
  readonly isCurrent: boolean;
  readonly history: History;
  readonly commits: Commits;
  open(): Promise<void>;
  update(changes: Partial<Changes>): void;
  /** Makes `commits` the run's, and puts them in its workspace. */
  show(commits: Commits, changes: Partial<Changes>): Promise<void>;
  /** Runs `verify` on the checkpoint's files. */
  verify(verify: () => Promise<Verified>, signal: AbortSignal): Promise<Verified>;
}

interface Merged extends Merge {
  now: string;
  /** The project's last landing when `now` was taken. */
  lastLanding: string | undefined;
  /** Files of `now` that the user's rules ignore. */
  ignored: RawPath[];
}

const AGAIN = Symbol("the tree has moved");
/** From this attempt on, the landing lock is held throughout, so that a slow `verify` is not overtaken for ever. */
const HOLD_FROM = 3;
const MOST_ATTEMPTS = 6;

/** Brings an isolated writer's changes into the user's tree, whole or not at all: merge, verify, write. */
export class Landing {
  readonly #site: LandingSite;
  readonly #options: CheckOptions;
  readonly #markers: boolean;

  /** With `markers`, a conflict is written into the user's tree, for the user to settle. */
  constructor(site: LandingSite, options: CheckOptions, markers = false) {
    this.#site = site;
    this.#options = options;
    this.#markers = markers;
  }

  /** For changes that are to be held for review, or are none. */
  async verifyOnly(): Promise<Obstacle | undefined> {
    const { project, commits } = this.#site;
    return this.#options.verify && !this.#workerVerified(await project.repo.treeOf(commits.after))
      ? this.#verify()
      : undefined;
  }

  #workerVerified(tree: string): boolean {
    const { plan, evidence } = this.#site.record;
    return Boolean(plan.remote) && evidence.some((seen) => seen.check === "verify" && seen.ok && seen.tree === tree);
  }

  async land(): Promise<Obstacle | undefined> {
    const { record, project } = this.#site;
    const { signal } = this.#options;
    try {
      const unsettled = await this.#unsettled();
      if (unsettled.length && this.#options.canRepair)
        return { kind: "conflict", files: unsettled.map(toText), inWorkspace: true };
      if (unsettled.length) await this.#giveUpRepair();
      // Remote runs come back by the hundred, and would all verify a tree that the first then changes.
      for (let attempt = record.plan.remote ? HOLD_FROM : 1; attempt < HOLD_FROM; attempt++) {
        const result = await this.#attempt((step) => project.landing(step, signal));
        if (result !== AGAIN) return result;
      }
      return await project.landing(async () => {
        for (let attempt = HOLD_FROM; attempt <= MOST_ATTEMPTS; attempt++) {
          const result = await this.#attempt((step) => step());
          if (result !== AGAIN) return result;
        }
        throw new Error("its files keep changing in the checkout");
      }, signal);
    } catch (error) {
      if (signal.aborted) throw error;
      record.changes.recovery = this.#site.workspace.exists ? "landing" : undefined;
      const place = `commit ${this.#site.commits.after} of ${project.repo.folder}`;
      throw new Error(`Nothing was applied: ${messageOf(error)}. The work is held in ${place}; "apply" tries again.`);
    }
  }

  async #attempt(locked: <T>(step: () => Promise<T>) => Promise<T>): Promise<Obstacle | undefined | typeof AGAIN> {
    const { project } = this.#site;
    const isBlocked = (merged: Merged): boolean => merged.conflicts.length > 0 && !this.#markers;
    if (!this.#options.verify) {
      const result = await locked(() =>
        project.exclusively(async () => {
          const merged = await this.#merge();
          return isBlocked(merged) ? merged : this.#write(merged);
        }),
      );
      return typeof result === "object" ? this.#conflict(result) : result;
    }
    if (!this.#site.record.plan.remote) await this.#site.open();
    const merged = await project.exclusively(() => this.#merge());
    if (isBlocked(merged)) return this.#conflict(merged);
    // A tree with markers in it is the user's to settle and to verify.
    if (!merged.conflicts.length && !this.#workerVerified(merged.tree)) {
      await this.#moveOnto(merged, { repair: undefined });
      const obstacle = await this.#verify();
      if (obstacle) return obstacle;
    }
    return locked(() =>
      project.exclusively(async () => (project.lastLanding() === merged.lastLanding ? this.#write(merged) : AGAIN)),
    );
  }

  async #merge(): Promise<Merged> {
    const { project, history, commits } = this.#site;
    const { repo } = project;
    const [base, theirs] = await Promise.all([
      repo.treeOf(commits.landed ?? commits.before),
      repo.treeOf(commits.after),
    ]);
    // With no `verify` to show the whole tree to, the user's other files cannot change the result.
    const isUntouched = !this.#options.verify && project.isUntouched(await repo.edits(base, theirs));
    const { tree: now, ignored } = isUntouched
      ? { tree: base, ignored: [] }
      : await project.baseline(await history.paths(commits));
    const merged =
      now === base
        ? { tree: theirs, conflicts: [] }
        : await merge(repo, { tree: base }, { tree: now }, { tree: theirs });
    return { ...merged, now, ignored, lastLanding: project.lastLanding() };
  }

  async #moveOnto({ now, tree }: Merged, changes: Partial<Changes>): Promise<void> {
    const { project, history } = this.#site;
    await this.#site.open();
    const commits = await project.exclusively(() => history.rebase(this.#site.commits, now, tree));
    const { files } = await history.describe(commits);
    await this.#site.show(commits, {
      ...changes,
      files: files.length ? files : this.#site.record.changes.files,
      state: "held",
      recovery: undefined,
      reverted: undefined,
    });
  }

  async #verify(): Promise<Obstacle | undefined> {
    const { project, record } = this.#site;
    const { verify, signal } = this.#options;
    if (!verify) return undefined;
    const verified = await this.#site.verify(verify, signal);
    signal.throwIfAborted();
    const tree = await project.repo.treeOf(this.#site.commits.after);
    addEvidence(record, { check: "verify", ok: verified.ok, detail: verified.detail, tree });
    return verified.ok ? undefined : { kind: "verify", verified };
  }

  async #write({ now, tree, conflicts }: Merged): Promise<undefined | typeof AGAIN> {
    const { project, history, record } = this.#site;
    this.#options.signal.throwIfAborted();
    const [edits, rebased] = await Promise.all([
      project.repo.edits(now, tree),
      history.rebase(this.#site.commits, now, tree),
    ]);
    const commits = { before: rebased.before, after: rebased.after };
    const paths = rebased.landed ? await history.paths(commits) : edits.map(({ path }) => path);
    // With no edit left to make, someone has made the same ones already.
    const changes: Changes = {
      state: "applied",
      files: paths.length ? paths.map(toText) : record.changes.files,
      commits,
    };
    // The markers are no part of the run's work, which stays as it was for `diff` and a later `apply`.
    if (conflicts.length)
      Object.assign(changes, { commits: this.#site.commits, marked: { commits, files: conflicts.map(toText) } });
    try {
      project.writer.checkWritable(edits);
      await project.write(record, changes, edits);
      return undefined;
    } catch (error) {
      if (error instanceof TreeMoved) return AGAIN;
      throw error;
    }
  }

  /** Only a conflict that shows as markers can go back to the child, and never one in a file that it may not see. */
  async #conflict(merged: Merged): Promise<Obstacle> {
    const { project, commits } = this.#site;
    const { conflicts, ignored, tree } = merged;
    const inWorkspace =
      this.#options.canRepair &&
      !conflicts.some((path) => ignored.includes(path)) &&
      (await hasMarkers(project.repo, tree, conflicts)).length === conflicts.length;
    if (inWorkspace) await this.#moveOnto(merged, { repair: { from: commits, files: conflicts } });
    else this.#site.update({ state: "conflict", recovery: undefined });
    return { kind: "conflict", files: conflicts.map(toText), inWorkspace };
  }

  /** Files of a conflict that went back to the child, and still have its markers. */
  async #unsettled(): Promise<RawPath[]> {
    const { project, record, commits } = this.#site;
    return hasMarkers(project.repo, commits.after, record.changes.repair?.files ?? []);
  }

  /** Goes back to the child's own version, which a later merge can take. The attempt stays in the run's history. */
  async #giveUpRepair(): Promise<void> {
    const { record, history, project } = this.#site;
    const from = record.changes.repair?.from;
    if (!from) return;
    const tree = await project.repo.treeOf(from.after);
    const commits = await history.add({ ...from, after: this.#site.commits.after }, "Leave the conflict unsettled", {
      tree,
    });
    const changes = { ...(await history.describe(commits)), repair: undefined };
    if (this.#site.isCurrent) await this.#site.show(commits, changes);
    else this.#site.update({ ...changes, commits, generation: undefined });
  }
}
