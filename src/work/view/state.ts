import { existsSync } from "node:fs";
import { join } from "node:path";
import { among, boolean, fields, number, optional, recordOf, texts } from "../../base/shape.ts";
import { type Kind, readCache, writeStored } from "../../base/stored.ts";
import type { RawPath } from "../../git/paths.ts";
import { removeTree } from "../isolated/scrub.ts";
import { clonedAt } from "./copy/clone.ts";
import { movePaths } from "./folders.ts";

export type ViewKind = "mount" | "copy";

/** Whose commands are running. A `check` is `verify` or `setup`, which must not see the child's ignored output. */
export type CommandSource = "child" | "check";

interface ViewState {
  /** Whose ignored files are in the tree, and in which kind of view. Unset until a command has run. */
  inTree?: { party: CommandSource; kind: ViewKind };
  /** The ignored paths that commands were given, from the checkout or by `setup`. */
  given: RawPath[];
  /** What `setup` made or changed. */
  setup?: { kind: ViewKind; paths: RawPath[] };
  /** Whether the tree's files have been given the times of the checkout's. */
  hasTimes?: boolean;
  /** Set from the start of a command that may put git's version of files back, until the checkpoint after it. */
  mayRevert?: boolean;
  /** When an overlay was first mounted on this tree, by any run. */
  mountedAt?: number;
  /** The birth time of each folder that the mount view has made again, so that it no longer hides the lower layers. */
  remade?: Record<RawPath, number>;
}

const kind = among<ViewKind>("mount", "copy");

const STATE: Kind<ViewState> = {
  name: "view state",
  format: 1,
  shape: fields<ViewState>({
    inTree: optional(fields({ party: among<CommandSource>("child", "check"), kind })),
    given: texts,
    setup: optional(fields({ kind, paths: texts })),
    hasTimes: optional(boolean),
    mayRevert: optional(boolean),
    mountedAt: optional(number),
    remade: optional(recordOf(number)),
  }),
};

/** What a workspace keeps for its view, beside the tree. */
export function viewFolderOf(workspace: string) {
  const path = join(workspace, "view");
  const stateFile = join(path, "state.json");
  return {
    path,
    /** What `setup` made, laid out as the tree is. */
    setup: join(path, "setup"),
    /** The child's ignored files, while `verify` runs. */
    aside: join(path, "aside"),
    scratch: join(path, "scratch"),
    mask: join(path, "mask"),
    /** The paths of `given`, as rules for git. */
    excludes: join(path, "excludes"),
    caches: (source: CommandSource | "setup"): string => join(path, "caches", source),
    /** The copy view's copies while they are not in the tree. They pass to the next run. */
    clones: (source: CommandSource): string => join(path, "clones", source),
    cloneState: (source: CommandSource): string => join(path, "clones", `${source}.json`),

    /** Ignored files in the tree that have changed since this time are the doing of commands. A mount puts none there. */
    get filledAt(): number {
      const { inTree } = this.state;
      return inTree?.kind === "copy" ? clonedAt(this.cloneState(inTree.party)) : 0;
    },

    get state(): ViewState {
      // A damaged state may have said that a command reverted the user's work, which must not land as the child's.
      return readCache(STATE, stateFile) ?? { given: [], mayRevert: existsSync(stateFile) || undefined };
    },

    update(changes: Partial<ViewState>): void {
      writeStored(STATE, stateFile, { ...this.state, ...changes });
    },

    /** Forgets a run's view. Only what saves the next run time is kept: the mask, and the copies in `root`. */
    clear(root: string): void {
      const { inTree, given, mountedAt, remade } = this.state;
      if (inTree?.kind === "copy") movePaths(root, this.clones(inTree.party), given);
      for (const part of [this.setup, this.aside, this.scratch, this.excludes, join(path, "caches")]) removeTree(part);
      writeStored(STATE, stateFile, { given: [], mountedAt, remade });
    },
  };
}

export type ViewFolder = ReturnType<typeof viewFolderOf>;
