import type { Evidence } from "../contract/run.ts";

/** What a run of `verify` showed. */
export interface Verified extends Omit<Evidence, "check" | "tree"> {
  /** True when it was not allowed to run, which the child cannot mend. */
  blocked?: boolean;
}

export interface CheckOptions {
  verify?(): Promise<Verified>;
  /** Whether the child can be sent back to mend a conflict. */
  canRepair: boolean;
  signal: AbortSignal;
}

/** What stands between a finished child's work and success. */
export type Obstacle =
  | { kind: "verify"; verified: Verified }
  /** `inWorkspace` says that the workspace now holds the conflict's markers, for the child to settle. */
  | { kind: "conflict"; files: string[]; inWorkspace: boolean };

/** Where a child works, and how what it does there is kept. */
export interface Work {
  /** Resolves when the child's folder is there. The first call starts preparing it. */
  open(): Promise<void>;
  /** A file tool's write. It is in a checkpoint before it is in the file. */
  writeFile(path: string, content: string, basis?: Buffer): Promise<void>;
  /** Brackets a call that may change any file. `targets` are files that it is known to write. Calls may nest. */
  commandStarting(targets?: readonly string[]): Promise<void>;
  commandEnded(summary: string): Promise<void>;
  /** Checkpoints whatever is not in a checkpoint yet. The child and its processes have stopped. */
  save(): Promise<void>;
  /** Verifies the saved work and, if it is isolated, lands it. */
  check(options: CheckOptions): Promise<Obstacle | undefined>;
}
