// How a command of an isolated run gets into its view: the child's files over the user's ignored ones.

/** One command's way into a view. */
export interface Placement {
  /** The folder to start in, for a folder of the workspace. */
  folderOf(cwd: string): string;
  /** A program and its arguments that make the view's mounts, and then run the words that follow. */
  prefix: readonly string[];
  /** The environment with the checkout's path changed to the view's, where the two differ. */
  moved(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv;
  /** Variables that point tools at private caches. A sandbox passes them on. */
  cacheEnv: Record<string, string>;
  /** For a sandbox: the view's folders, what they need to read, and the user's files that stay out of sight. */
  writable: readonly string[];
  readable: readonly string[];
  hidden: readonly string[];
  /** Called once the command has ended. */
  leave(): void;
}

export interface Entering {
  isConfined: boolean;
  signal?: AbortSignal;
  /** The environment that the command would have in the checkout. */
  env: NodeJS.ProcessEnv;
}

export interface View {
  /** Readies the view for one command. */
  enter(entering: Entering): Promise<Placement>;
}
