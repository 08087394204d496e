import type { Evidence } from "../contract/run.ts";

/** What a run of `verify` showed. */
export interface Verified extends Omit<Evidence, "check" | "tree"> {
  /** True when it was not allowed to run, which the child cannot mend. */
  blocked?: boolean;
}

/** Runs a run's `verify` command. */
export type Verify = () => Promise<Verified>;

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
  /** Runs `verify` on the saved work, and records what it showed. Throws if `signal` cuts it short. */
  verify(verify: Verify, signal: AbortSignal): Promise<Verified>;
}
