import { TreeMoved } from "../git/journaled-write.ts";
import { hasMarkers, type Merge, merge } from "../git/merge.ts";
import type { RawPath } from "../git/paths.ts";
import { toText } from "../git/paths.ts";
import type { Changes } from "../rules/lifecycle/changes.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import type { Verified, Verify } from "../work/work.ts";

/** Changes that are to land, and the terms on which they may. */
export interface Candidate {
  work: IsolatedWork;
  verify?: Verify;
  /** A tree on which `verify` has passed elsewhere, so that it need not run on that tree again. */
  verifiedTree?: string;
  /** Whether the child can be sent back to mend a conflict. */
  canRepair?: boolean;
  /** Whether a conflict is written into the user's tree, for the user to settle. */
  markers?: boolean;
}

/** What stands between a finished child's work and success. */
export type Obstacle =
  | { kind: "verify"; verified: Verified }
  /** `inWorkspace` says that the workspace now holds the conflict's markers, for the child to settle. */
  | { kind: "conflict"; files: string[]; inWorkspace: boolean };

interface Merged extends Merge {
  now: string;
  /** The project's last landing when `now` was taken. */
  lastLanding: string | undefined;
  /** Files of `now` that the user's rules ignore. */
  ignored: RawPath[];
}

export const AGAIN = Symbol("the tree has moved");

/** Merges a candidate with the user's tree as it is now, verifies the result, and writes it if the tree stood still. */
export class LandingAttempt {
  readonly #candidate: Candidate;
  readonly #work: IsolatedWork;
  readonly #signal: AbortSignal;

  constructor(candidate: Candidate, signal: AbortSignal) {
    this.#candidate = candidate;
    this.#work = candidate.work;
    this.#signal = signal;
  }

  /** `locked` runs a step with the landing lock. */
  async run(locked: <T>(step: () => Promise<T>) => Promise<T>): Promise<Obstacle | undefined | typeof AGAIN> {
    const { project } = this.#work;
    const { verify, verifiedTree } = this.#candidate;
    const isBlocked = (merged: Merged): boolean => merged.conflicts.length > 0 && !this.#candidate.markers;
    if (!verify) {
      const result = await locked(() =>
        project.exclusively(async () => {
          const merged = await this.#merge();
          return isBlocked(merged) ? merged : this.#write(merged);
        }),
      );
      return typeof result === "object" ? this.#conflict(result) : result;
    }
    // A workspace is slow to build, and the merge should come after that. A verified tree may need none.
    if (!verifiedTree) await this.#work.open();
    const merged = await project.exclusively(() => this.#merge());
    if (isBlocked(merged)) return this.#conflict(merged);
    // A tree with markers in it is the user's to settle and to verify.
    if (!merged.conflicts.length && merged.tree !== verifiedTree) {
      await this.#moveOnto(merged, undefined);
      const verified = await this.#work.verify(verify, this.#signal);
      if (!verified.ok) return { kind: "verify", verified };
    }
    return locked(() =>
      project.exclusively(async () => (project.lastLanding() === merged.lastLanding ? this.#write(merged) : AGAIN)),
    );
  }

  async #merge(): Promise<Merged> {
    const { project, history, commits } = this.#work;
    const { repo } = project;
    const [base, theirs] = await Promise.all([
      repo.treeOf(commits.landed ?? commits.before),
      repo.treeOf(commits.after),
    ]);
    // With no `verify` to show the whole tree to, the user's other files cannot change the result.
    const isUntouched = !this.#candidate.verify && project.isUntouched(await repo.edits(base, theirs));
    const { tree: now, ignored } = isUntouched
      ? { tree: base, ignored: [] }
      : await project.baseline(await history.paths(commits));
    const merged =
      now === base
        ? { tree: theirs, conflicts: [] }
        : await merge(repo, { tree: base }, { tree: now }, { tree: theirs });
    return { ...merged, now, ignored, lastLanding: project.lastLanding() };
  }

  async #moveOnto({ now, tree }: Merged, repair: Changes["repair"]): Promise<void> {
    const work = this.#work;
    await work.open();
    const commits = await work.project.exclusively(() => work.history.rebase(work.commits, now, tree));
    const { files } = await work.history.describe(commits);
    await work.checkOut({
      commits,
      files: files.length ? files : work.record.changes.files,
      isInTree: false,
      repair,
      recovery: undefined,
      reverted: undefined,
    });
  }

  async #write({ now, tree, conflicts }: Merged): Promise<undefined | typeof AGAIN> {
    const { project, history, lease, record } = this.#work;
    const [edits, rebased] = await Promise.all([
      project.repo.edits(now, tree),
      history.rebase(this.#work.commits, now, tree),
    ]);
    const commits = { before: rebased.before, after: rebased.after };
    const paths = rebased.landed ? await history.paths(commits) : edits.map(({ path }) => path);
    // With no edit left to make, someone has made the same ones already.
    const files = paths.length ? paths.map(toText) : record.changes.files;
    // The markers are no part of the run's work, which stays as it was for `diff` and a later `apply`.
    const marked = conflicts.length ? { commits, files: conflicts.map(toText) } : undefined;
    try {
      project.writer.checkWritable(edits);
      this.#signal.throwIfAborted();
      await project.write(
        lease,
        { type: "landed", files, commits: marked ? this.#work.commits : commits, marked },
        edits,
      );
      return undefined;
    } catch (error) {
      if (error instanceof TreeMoved) return AGAIN;
      throw error;
    }
  }

  /** Only a conflict that shows as markers can go back to the child, and never one in a file that it may not see. */
  async #conflict(merged: Merged): Promise<Obstacle> {
    const { project, commits, lease } = this.#work;
    const { conflicts, ignored, tree } = merged;
    const inWorkspace =
      Boolean(this.#candidate.canRepair) &&
      !conflicts.some((path) => ignored.includes(path)) &&
      (await hasMarkers(project.repo, tree, conflicts)).length === conflicts.length;
    if (inWorkspace) {
      await this.#moveOnto(merged, { from: commits, files: conflicts });
    } else {
      lease.advance({ type: "conflicted" });
      lease.update();
    }
    return { kind: "conflict", files: conflicts.map(toText), inWorkspace };
  }

  /** A conflict that went back to the child and still has its markers. With no repair left, it is given up. */
  async unsettledConflict(): Promise<Obstacle | undefined> {
    const { project, record, commits } = this.#work;
    const files = await hasMarkers(project.repo, commits.after, record.changes.repair?.files ?? []);
    if (!files.length) return undefined;
    if (this.#candidate.canRepair) return { kind: "conflict", files: files.map(toText), inWorkspace: true };
    await this.#giveUpRepair();
    return undefined;
  }

  /** Goes back to the child's own version, which a later merge can take. The attempt stays in the run's history. */
  async #giveUpRepair(): Promise<void> {
    const { record, history, project } = this.#work;
    const from = record.changes.repair?.from;
    if (!from) return;
    const tree = await project.repo.treeOf(from.after);
    const commits = await history.add({ ...from, after: this.#work.commits.after }, "Leave the conflict unsettled", {
      tree,
    });
    const checkpoint = { ...(await history.describe(commits)), repair: undefined };
    if (this.#work.isCurrent) await this.#work.checkOut(checkpoint);
    else this.#work.keep({ ...checkpoint, generation: undefined });
  }
}
