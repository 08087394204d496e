// How a command of an isolated run gets into its view: the child's files over the user's ignored ones.

/** What it takes to start one command in a view: its folder, its wrapper, its environment and its sandbox's paths. */
export interface Placement {
  /** The folder to start in, for a folder of the workspace. */
  folderOf(cwd: string): string;
  /** A program and its arguments that make the view's mounts, and then run the words that follow in `cwd`. */
  prefix(cwd: string): string[];
  /** The environment with the checkout's path changed to the view's, where the two differ. */
  moved(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv;
  /** Variables that point tools at private caches. A sandbox passes them on. */
  cacheEnv: Record<string, string>;
  /** For a sandbox: the view's folders, what they need to read, and the user's files that stay out of sight. */
  writable: readonly string[];
  readable: readonly string[];
  hidden: readonly string[];
  /** Called once the command has ended. Rejects if it never got into the view. */
  leave(hasFailed: boolean): Promise<void>;
}

export interface CommandRequest {
  /** Its words, joined. */
  command: string;
  isConfined: boolean;
  /** Whether its sandbox may reach any host. */
  hasNetwork: boolean;
  signal?: AbortSignal;
  /** The environment that the command would have in the checkout. */
  env: NodeJS.ProcessEnv;
}

export interface View {
  /** Readies the view for one command. */
  enter(request: CommandRequest): Promise<Placement>;
}

/** The view for file tools, which run in Pi's own process. A path in the checkout means the same path in the view. */
export interface ViewFiles {
  /** Where `path` leads once its links are followed: a path in the workspace's tree, or a real one outside. */
  resolve(path: string): Promise<string>;
  /** The real files or folders that show at a resolved path, uppermost first. */
  locate(path: string): Promise<string[]>;
  list(path: string): Promise<{ name: string; isFolder: boolean }[]>;
  /** Whether a folder that `locate` gave also holds files that the view keeps out. */
  hidesFilesIn(place: string): Promise<boolean>;
  /** Whether `path` leads to `target` by a link among the user's ignored files, as to a linked package. */
  isUsersLink(path: string, target: string): Promise<boolean>;
  /** Puts what shows at a resolved path into the tree, to be edited there. Refuses a file of an installed package. */
  readyToWrite(path: string): Promise<void>;
}
