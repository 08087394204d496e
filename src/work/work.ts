import type { Evidence } from "../contract/run.ts";

/** What a run of `verify` showed. */
export interface Verified extends Omit<Evidence, "check" | "tree"> {
  /** True when it was not allowed to run, which the child cannot mend. */
  blocked?: boolean;
}

/** Runs a run's `verify` command. */
export type Verify = () => Promise<Verified>;

export interface OpaqueCall {
  /** Set for a shell command. */
  command?: string;
  /** Files that it is known to write. */
  targets?: readonly string[];
}

/** Where a child works, and how what it does there is kept. */
export interface Work {
  /** Resolves when the child's folder is there. The first call starts preparing it. */
  open(): Promise<void>;
  /** The model is about to be asked for a step, which will follow this entry of its transcript. */
  markRequest?(lastEntry: string): void;
  /** The child is about to read this file. */
  noteRead(path: string): void;
  /** Throws if another extension's tool would write over changes to this file that the child has not seen. */
  checkIsSeen?(path: string): void;
  /** A file tool's write, in a checkpoint before it is in the file. `basis` is the content that an edit was made from. */
  writeFile(path: string, content: string, basis?: Buffer): Promise<void>;
  /** Brackets a call that may change any file. `call` is unset for a command that is not the child's. Calls may nest. */
  commandStarting(call?: OpaqueCall): Promise<void>;
  commandEnded(summary: string): Promise<void>;
  /** Checkpoints whatever is not in a checkpoint yet. The child and its processes have stopped. */
  save(): Promise<void>;
  /** Runs `verify` on the saved work, and records what it showed. Throws if `signal` cuts it short. */
  verify(verify: Verify, signal: AbortSignal): Promise<Verified>;
}
