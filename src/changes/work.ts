/** Where a child works, and how what it does there is kept. */
export interface Work {
  /** A file tool's write. It is in a checkpoint before it is in the file. */
  writeFile(path: string, content: string): Promise<void>;
  /** Brackets a call that may change any file. Calls may nest. */
  commandStarting(): Promise<void>;
  commandEnded(summary: string): Promise<void>;
  /** Checkpoints whatever is not in a checkpoint yet. The child and its processes have stopped. */
  save(): Promise<void>;
}
