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

export interface FillRequest {
  party: CommandSource;
  files: UsersFiles;
  /** What the tree holds that is not the view's to replace. */
  own: PathSet;
  signal?: AbortSignal;
}

/** One way to put the user's ignored files under the child's. */
export interface Layers {
  readonly kind: ViewKind;
  /** Whether the checkout's later builds show in the view. */
  readonly isLive: boolean;
  /** Puts the user's ignored files into the view, with none of the output of earlier commands. */
  fill(request: FillRequest): Promise<void>;
  /** Whether a file that was added to the checkout during the last command may have shown in the view. */
  hasLeaked(): boolean;
  /** Takes the ignored `paths` out of the tree after a `verify` or `setup`. */
  drain(paths: readonly RawPath[], own: PathSet): void;
  /** `cachesOf` says whose earlier downloads and builds the command finds in its caches. */
  place(cachesOf: CommandSource, files: UsersFiles, request: CommandRequest): Promise<Placement>;
}
