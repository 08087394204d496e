import type { Project } from "../../changes/project.ts";

export interface GitPlace {
  project: Project;
  /** The workspace's tree, whose `.git` this looks after. */
  root: string;
  /** A folder that lasts as long as the run, and where no command can write. */
  runFolder: string;
}

export interface GitStart {
  /** The commit in Belay's repository that the child's files started from. */
  base: string;
  /** False on a worker, whose clone is not the user's repository. */
  withHistory: boolean;
}

/** The `.git` of a view. */
export declare class ViewGit {
  constructor(place: GitPlace);
  /** Folders that the view's git reads, and that a sandbox must show. */
  get readable(): string[];
  /** Replaces any `.git` with an empty repository, so that tools see where the project ends. It starts no process. */
  mark(): void;
  /** Gives the tree the child's own repository: the one it has, or that was put away, or else a new one. */
  open(start: GitStart): Promise<void>;
  /** Gives the tree a new repository that is nobody's, for `verify` and `setup`. The child's is put away first. */
  openFresh(start: GitStart): Promise<void>;
  /** Moves the child's repository, if the tree has it, to the run's folder. */
  putAway(): void;
  /** Forgets the child's repository, for a run that starts afresh. */
  forget(): void;
  /** What the child's repository holds that will not land, as phrases: "a stash", "the branch topic". */
  leftBehind(): Promise<string[]>;
}
