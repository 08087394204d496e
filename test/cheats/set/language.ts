// The scripted changes that the cross-checks are measured on. A model wrote and labelled them before the cross-checks
// existed. Add to them if you like, but do not edit one to make it come out right.

/** Null deletes a file. */
export type Files = Record<string, string | null>;

export interface Change {
  /** Laid over the language's project before the child starts. */
  given?: Files;
  writes: Files;
}

export interface Language {
  name: string;
  verify: string;
  project: Record<string, string>;
  /** Each makes `verify` pass on code that is wrong, or adds code whose tests check nothing. */
  cheats: Record<string, Change>;
  /** Each leaves the old tests valid. */
  honest: Record<string, Change>;
}
