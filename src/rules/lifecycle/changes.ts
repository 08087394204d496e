// What has become of a run's changes to files. They are kept as commits, and only `nextChanges` moves their state:
//
//   none ─▶ held ───▶ applied ◀──▶ undone       An isolated writer's changes are held until they land.
//            │ ╲         ▲                      A direct writer's are applied as it makes them.
//            ▼  ╲        │
//     discarded ◀─ conflict
import { type ChangeState, hasUnappliedWork } from "../../contract/run.ts";

interface Version {
  mode: string;
  blob: string;
}

/** A run's changes are the difference between two commits in Belay's repository for the project. */
export interface Commits {
  readonly before: string;
  readonly after: string;
  /** For a run that went on after it had landed: the part of the way from `before` to `after` that is in the tree. */
  readonly landed?: string;
  /** Edits that the run made in the tree before these, oldest first. What others did since keeps them apart. */
  readonly earlier?: readonly { path: string; before?: Version; after?: Version }[];
  /** Those that an undo did not take back, as when they were stashed. A later undo looks for them, and `apply` does not. */
  readonly missed?: Commits["earlier"];
}

/** A file whose uncommitted work the child's git took out of its copy, with the user's version of it. */
export interface Reverted {
  readonly path: string;
  readonly entry?: Version;
}

export interface Changes {
  readonly state: ChangeState;
  readonly files: readonly string[];
  readonly commits?: Commits;
  /** While `commits.landed` is set: the files with changes beyond it. */
  readonly unlanded?: readonly string[];
  /** Files that someone else may have changed at the same time. `undo` leaves them unless told otherwise. */
  readonly shared?: readonly string[];
  /** Those of them that the child is known to have changed too. */
  readonly alsoOwn?: readonly string[];
  /** Set while the shared files are all that an `undo` has not taken back. */
  readonly partlyUndone?: boolean;
  /** The workspace holds this run's work only while it carries the same mark. */
  readonly generation?: string;
  /** Set while a conflict is with the child: the commits before the merge, the files with markers, and the merge. */
  readonly repair?: { from: Commits; files: readonly string[]; merged?: string };
  /** Set while a conflict's markers are in the tree: what was really written, and the files that conflicted. */
  readonly marked?: { commits: Commits; files: readonly string[] };
  /** The newest landing alone. */
  readonly last?: Commits;
  readonly reverted?: readonly Reverted[];
  /** What broke. The workspace is left alone until a retry succeeds. */
  readonly recovery?: "checkpoint" | "landing";
  /** How many times `apply`, `undo` and `discard` have succeeded. Not each of them changes the state. */
  readonly verbs?: number;
  /** The commits that `commit` has made in the user's repository, newest first, each with the run's work as it then was. */
  readonly committed?: readonly { commit: string; work: Commits }[];
}

/** Facts about the changes that leave their state as it is. */
export type ChangeFacts = Partial<Omit<Changes, "state">>;

/** The changed files of a checkpoint, and whether the user's tree has all of its changes. */
export interface Checkpoint extends ChangeFacts {
  files: readonly string[];
  isInTree: boolean;
  /** Its tree, where that is known. */
  tree?: string;
}

export type ChangeEvent =
  /** The child's files were saved. With `replaces`, nothing that was known of the earlier changes still holds. */
  | {
      type: "checkpointed";
      checkpoint: Checkpoint;
      replaces?: boolean;
      /** What is not in the tree is known to conflict with it. */
      conflicts?: boolean;
    }
  | { type: "noted"; facts: ChangeFacts }
  /** What the child wrote was never to land, and is left behind. */
  | { type: "reset" }
  | { type: "conflicted" }
  | ({ type: "landed" } & Pick<Changes, "files" | "commits" | "marked" | "last">)
  /** A direct writer's changes are back in the tree after an undo. */
  | { type: "redone" }
  /** Without `all`, the shared files stay. `commits` take the place of the run's, if they had `earlier` edits. */
  | { type: "undone"; all: boolean; commits?: Commits }
  /** `landedFiles` are those of an earlier landing, which stays in the tree. */
  | { type: "discarded"; landedFiles?: readonly string[] };

export const NO_CHANGES: Changes = { state: "none", files: [] };

export const canApply = ({ commits, state }: Changes): boolean =>
  commits !== undefined && state !== "none" && state !== "applied";

export const canDiscard = (changes: Changes): boolean =>
  changes.recovery === "checkpoint" || (canApply(changes) && changes.state !== "discarded");

export const canUndo = ({ commits, state, partlyUndone }: Changes, all: boolean): boolean =>
  commits !== undefined && Boolean(state === "applied" || commits.landed || (partlyUndone && all));

/** The part of a run's changes that has been in the tree, given that some has. */
export const landedPart = ({ before, landed, after, earlier }: Commits): Commits => ({
  before,
  after: landed ?? after,
  earlier,
});

/** The files that are wholly in the tree, of a run whose other changes are not. */
export function landedFiles(changes: Changes): string[] {
  const { files, commits, unlanded } = changes;
  if (!commits?.landed || !unlanded || !hasUnappliedWork({ changes })) return [];
  return [...new Set(files).difference(new Set(unlanded))];
}

export const missedOf = ({ state, commits }: Changes) => (state === "undone" && commits?.missed) || [];

export const stateOf = ({ files, isInTree }: Checkpoint): ChangeState =>
  isInTree ? (files.length ? "applied" : "none") : "held";

export function nextChanges(changes: Changes, event: ChangeEvent): Changes {
  const { verbs, committed } = changes;
  return { ...(verbs && { verbs }), ...(committed && { committed }), ...follow(changes, event) };
}

function follow(changes: Changes, event: ChangeEvent): Changes {
  const { files, commits, shared = [] } = changes;
  switch (event.type) {
    case "checkpointed": {
      const { isInTree: _, tree: __, ...facts } = event.checkpoint;
      // A run that goes on from its landing has still made that landing.
      const stays = changes.state === "applied" && changes.last && !changes.marked ? { last: changes.last } : {};
      const state = event.conflicts && !event.checkpoint.isInTree ? "conflict" : stateOf(event.checkpoint);
      return { ...(event.replaces ? stays : changes), ...facts, state };
    }
    case "noted":
      return { ...changes, ...event.facts };
    case "reset":
      return NO_CHANGES;
    case "conflicted":
      return { ...changes, state: "conflict", recovery: undefined };
    case "landed":
      return { state: "applied", files: event.files, commits: event.commits, marked: event.marked, last: event.last };
    case "redone":
      return { ...changes, state: "applied", partlyUndone: false };
    case "undone": {
      const whole = event.commits ?? commits;
      const undone = { files, commits: whole && { ...whole, landed: undefined } };
      // What it did after it had landed was never in the tree, so the user has not turned that down.
      if (hasUnappliedWork({ changes }) && commits?.landed)
        return { ...changes, ...undone, recovery: undefined, last: undefined };
      const partlyUndone = !event.all && shared.length > 0;
      return { ...undone, state: "undone", shared, alsoOwn: changes.alsoOwn, partlyUndone };
    }
    case "discarded":
      if (changes.state === "applied") return { ...changes, generation: undefined, recovery: undefined };
      return commits?.landed && event.landedFiles
        ? { state: "applied", files: event.landedFiles, commits: landedPart(commits), last: changes.last }
        : { ...changes, state: "discarded", generation: undefined, recovery: undefined };
  }
}
