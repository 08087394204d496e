import { TreeMoved } from "../git/journaled-write.ts";
import { hasMarkers, type Merge, merge } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import type { Changes } from "../rules/lifecycle/changes.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { recordTrial, type Trial } from "../work/isolated/verifying.ts";
import type { RunEvent } from "../work/project.ts";
import type { Verified, Verify } from "../work/work.ts";
import { branchChange } from "./branch.ts";
import { conflictMessage } from "./conflict-message.ts";
import { namesOf } from "./observe.ts";

/** Changes that are to land, and the terms on which they may. */
export interface Candidate {
  work: IsolatedWork;
  verify?: Verify;
  /** All that decides how `verify` runs. Candidates with the same terms may be verified together. */
  terms?: string;
  /** Called if it has to wait for its turn. */
  onWaiting?(): void;
  /** A tree on which `verify` has passed elsewhere, so that it need not run on that tree again. */
  verifiedTree?: string;
  /** Whether the child can be sent back to mend a conflict. */
  canRepair?: boolean;
  /** Whether a conflict is written into the user's tree, for the user to settle. */
  markers?: boolean;
  /** Whether someone has asked for this landing, so that it may go to whatever branch is checked out. */
  isRequested?: boolean;
}

/** A candidate on its way. `signal` gives up at any point before the write. */
export interface Landing extends Candidate {
  signal: AbortSignal;
  /** The last batch with it that failed. */
  failed?: Trial;
}

/** What stands between a finished child's work and success. */
export type Obstacle =
  | { kind: "verify"; verified: Verified }
  /** The checkout is on a branch, or in the middle of something, that the work was not made for. */
  | { kind: "branch"; text: string }
  /** `inWorkspace` says that the workspace now holds the conflict's markers, for the child to settle. */
  | { kind: "conflict"; files: string[]; inWorkspace: boolean; message?: string };

interface Merged extends Merge {
  now: string;
  /** The project's last landing when `now` was taken. */
  lastLanding: string | undefined;
  /** Files of `now` that the user's rules ignore. */
  ignored: RawPath[];
}

export const AGAIN = Symbol("the tree has moved");

/** Runs a step with the landing lock. */
type Locked = <T>(step: () => Promise<T>) => Promise<T>;

/**
 * Merges a candidate with the user's tree as it is now, verifies the result, and writes it if the tree stood still.
 * If it `insists`, the user's edits to its files during `verify` are merged in, and do not start it again.
 */
export async function attemptLanding(
  landing: Landing,
  locked: Locked,
  insists = false,
): Promise<Obstacle | undefined | typeof AGAIN> {
  const { work, verify, verifiedTree, signal } = landing;
  const { project } = work;
  const isBlocked = (merged: Merged): boolean => merged.conflicts.length > 0 && !landing.markers;
  if (!verify) {
    const result = await locked(() =>
      project.exclusively(async () => {
        const merged = await mergeWithTree(landing);
        return (await branchObstacle(landing)) ?? (isBlocked(merged) ? merged : write(landing, merged));
      }),
    );
    return typeof result === "object" && "conflicts" in result ? conflictOf(landing, result) : result;
  }
  // A workspace is slow to build, and the merge should come after that. A verified tree may need none.
  if (!verifiedTree) await work.open();
  const merged = await project.exclusively(() => mergeWithTree(landing));
  const obstacle = await branchObstacle(landing);
  if (obstacle || isBlocked(merged)) return obstacle ?? conflictOf(landing, merged);
  // A tree with markers in it is the user's to settle and to verify.
  if (!merged.conflicts.length && merged.tree !== verifiedTree) {
    await moveOnto(work, merged, undefined);
    const known = landing.failed?.tree === merged.tree ? landing.failed : undefined;
    if (known) recordTrial(work.lease, await work.history.paths(work.commits), known);
    const verified = known?.verified ?? (await work.verify(verify, signal));
    if (!verified.ok) return { kind: "verify", verified };
  }
  return locked(() =>
    project.exclusively(async () => {
      if (project.lastLanding() !== merged.lastLanding) return AGAIN;
      const result = (await branchObstacle(landing)) ?? (await write(landing, merged));
      if (result !== AGAIN || !insists) return result;
      const latest = await mergeWithTree(landing);
      if (latest.conflicts.length || (await write(landing, latest)) === AGAIN) return AGAIN;
      work.lease.note('You kept editing its files, so "verify" did not see your last edits to them.');
      return undefined;
    }),
  );
}

export async function branchObstacle({ work, isRequested }: Landing): Promise<Obstacle | undefined> {
  const change = await branchChange(work.record);
  work.lease.warn("branch-changed", change?.text);
  return change?.holds && !isRequested ? { kind: "branch", text: change.text } : undefined;
}

export async function mergeWithTree({ work, verify }: Candidate): Promise<Merged> {
  const { project, history, commits } = work;
  const { repo } = project;
  const [base, theirs] = await Promise.all([repo.treeOf(commits.landed ?? commits.before), repo.treeOf(commits.after)]);
  // With no `verify` to show the whole tree to, the user's other files cannot change the result.
  const isUntouched = !verify && project.isUntouched(await repo.edits(base, theirs));
  const { tree: now, ignored } = isUntouched
    ? { tree: base, ignored: [] }
    : await project.baseline(await history.paths(commits));
  const merged =
    now === base ? { tree: theirs, conflicts: [] } : await merge(repo, { tree: base }, { tree: now }, { tree: theirs });
  return { ...merged, now, ignored, lastLanding: project.lastLanding() };
}

async function moveOnto(work: IsolatedWork, { now, tree }: Merged, repair: Changes["repair"]): Promise<void> {
  await work.open();
  const commits = await work.project.exclusively(() => work.history.rebase(work.commits, now, tree));
  const { files } = await work.history.describe(commits);
  await work.checkOut({
    commits,
    files: files.length ? files : work.record.changes.files,
    isInTree: false,
    tree,
    repair: repair && { ...repair, merged: commits.after },
    recovery: undefined,
    reverted: undefined,
  });
}

/** What is true of a run once the checkout has gone from `now` to `tree` with its changes. Needs the lock. */
export async function landedEvent(
  work: IsolatedWork,
  { now, tree, conflicts }: Pick<Merged, "now" | "tree" | "conflicts">,
): Promise<RunEvent> {
  const { project, history, lease, record } = work;
  const [edits, rebased] = await Promise.all([project.repo.edits(now, tree), history.rebase(work.commits, now, tree)]);
  const commits = { ...rebased, landed: undefined };
  const paths = rebased.landed ? await history.paths(commits) : edits.map(({ path }) => path);
  // With no edit left to make, someone has made the same ones already.
  const files = paths.length ? paths.map(toText) : record.changes.files;
  // The markers are no part of the run's work, which stays as it was for `diff` and a later `apply`.
  const marked = conflicts.length ? { commits, files: conflicts.map(toText) } : undefined;
  const last = { before: rebased.landed ?? rebased.before, after: rebased.after };
  return { lease, event: { type: "landed", files, commits: marked ? work.commits : commits, marked, last } };
}

async function write({ work, signal }: Landing, merged: Merged): Promise<undefined | typeof AGAIN> {
  const { project } = work;
  const landed = await landedEvent(work, merged);
  const edits = await project.repo.edits(merged.now, merged.tree);
  try {
    project.writer.checkWritable(edits);
    signal.throwIfAborted();
    await project.write([landed], edits);
    return undefined;
  } catch (error) {
    if (error instanceof TreeMoved) return AGAIN;
    throw error;
  }
}

/** Only a conflict that shows as markers can go back to the child, and never one in a file that it may not see. */
async function conflictOf({ work, canRepair }: Candidate, merged: Merged): Promise<Obstacle> {
  const { project, commits, lease } = work;
  const { conflicts, ignored, tree } = merged;
  const inWorkspace =
    Boolean(canRepair) &&
    !conflicts.some((path) => ignored.includes(path)) &&
    (await hasMarkers(project.repo, tree, conflicts)).length === conflicts.length;
  if (inWorkspace) {
    await moveOnto(work, merged, { from: commits, files: conflicts });
  } else {
    lease.advance({ type: "conflicted" });
    lease.update();
  }
  const message = inWorkspace ? await conflictMessage(work, conflicts) : undefined;
  return { kind: "conflict", files: conflicts.map(toText), inWorkspace, message };
}

/** For a run that is resumed in conflict: puts the markers in its workspace, and gives what its child should be told. */
export async function reopenConflict(work: IsolatedWork): Promise<string | undefined> {
  const { project, record } = work;
  if (record.changes.state !== "conflict" || (await branchChange(record))?.holds) return undefined;
  await work.open();
  const merged = await project.exclusively(() => mergeWithTree({ work }));
  if (!merged.conflicts.length) return undefined;
  const obstacle = await conflictOf({ work, canRepair: true }, merged);
  const files = namesOf(merged.conflicts);
  return (
    (obstacle.kind === "conflict" && obstacle.message) ||
    `[Belay] Your changes conflict with others' in ${files}, in a way that markers cannot show.`
  );
}
