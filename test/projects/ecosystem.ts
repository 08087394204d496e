import type { Registry } from "./registry.ts";

export type Files = Record<string, string>;

/**
 * A small project and the way its people work on it. Each has a function `add`, with a test.
 * Commands run with `sh -c` in the project's root.
 */
export interface Ecosystem {
  name: string;
  /** The programs that it needs on the PATH. */
  programs: string[];
  /** The first commit. A path that starts with `../` lies beside the checkout. */
  files(registry: Registry): Files;
  /** Puts the package `extra`, whose one value is 42, in the registry. */
  publish?(registry: Registry): Promise<void>;
  /** What the user ran once, with the network. */
  setUp: string;
  /** What the user runs to test, and the child's `verify`. */
  test: string;
  /** The tools' caches, from the home folder. */
  caches: string[];
  /** The file that holds `add`, and no other " + ". */
  source: string;
  /** What `test` prints when `add(2, 3)` gives -1. */
  failure: RegExp;
  /** What `test` prints when it builds the dependency, which a child must find built. */
  coldBuild?: RegExp;
  /** A new function `twice` in the source, and a test of it with this name. */
  feature(testName: string): Files;
  /** How a child adds `extra`: its command, the tracked files which that changes, and a test that uses the package. */
  install?: {
    command(registry: Registry): string;
    manifests: string[];
    use(testName: string): Files;
  };
}
