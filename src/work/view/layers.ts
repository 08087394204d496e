import type { CommandRequest, Placement } from "../../exec/view.ts";
import type { RawPath } from "../../git/paths.ts";
import type { PathSet } from "./folders.ts";
import type { CommandSource, ViewFolder, ViewKind } from "./state.ts";
import type { UsersFiles } from "./users-files.ts";

/** What both kinds of view are made of. */
export interface ViewParts {
  checkout: string;
  /** The workspace's tree. */
  root: string;
  folder: ViewFolder;
  /** The user's `sandbox.caches`. */
  caches: readonly string[];
  /** The project's files in the tree. */
  paths(): Promise<RawPath[]>;
  progress(text: string | undefined): void;
}

/** One way to put the user's ignored files under the child's. `own` is what the tree holds that is not the view's. */
export interface Layers {
  /** Only the mount view shows the checkout's later builds. */
  readonly kind: ViewKind;
  /** Puts the user's ignored files into the view, with none of the output of earlier commands. */
  fill(source: CommandSource, files: UsersFiles, own: PathSet, signal?: AbortSignal): Promise<void>;
  /** Whether a file that was added to the checkout during the last command may have shown in the view. */
  hasLeaked(): boolean;
  /** Takes the ignored `paths` out of the tree after a `verify` or `setup`. */
  takeOut(paths: readonly RawPath[], own: PathSet): void;
  /** `cachesOf` says whose earlier downloads and builds the command finds in its caches. */
  place(cachesOf: CommandSource, files: UsersFiles, request: CommandRequest): Promise<Placement>;
}
