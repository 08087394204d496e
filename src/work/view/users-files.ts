import { realpathSync } from "node:fs";
import { relative } from "node:path";
import { statOf } from "../../changes/entry.ts";
import { onDisk, type RawPath, toRaw } from "../../changes/paths.ts";
import type { Project } from "../../changes/project.ts";
import { readUntrusted } from "../../changes/untrusted-file.ts";
import { credentialPaths } from "../../store/credentials.ts";
import { ifExists } from "../../store/files.ts";
import { isInside, realTarget } from "../../store/paths.ts";
import { childOf, entriesIn, PathSet } from "./folders.ts";
import { isDependency, isSecretName, nameOf } from "./names.ts";

/** The user's ignored files and folders, as a view shows them. */
export interface UsersFiles {
  shown: PathSet;
  /** What lies in the shown folders and stays out. */
  hidden: PathSet;
  /** The ignored files that stay out because they are named as secrets are. */
  secrets: RawPath[];
}

export const shows = ({ shown, hidden }: UsersFiles, path: RawPath): boolean =>
  shown.covers(path) && !hidden.covers(path);

/** With `onlyDependencies`, as on a worker, nothing else is shown unless .worktreeinclude lists it. */
export async function findUsersFiles(
  project: Project,
  agentDir: string,
  onlyDependencies: boolean,
): Promise<UsersFiles> {
  const { root } = project;
  const { ignored, included } = await project.ignoredFiles();
  const wanted = new PathSet(included);
  const credentials = new PathSet(
    credentialPaths(agentDir)
      .map(realTarget)
      .flatMap((path) => (path === root ? "belay" : isInside(root, path) ? toRaw(relative(root, path)) : [])),
  );
  const [hidden, secrets]: [RawPath[], RawPath[]] = [[], []];

  /** False if `path` stays out. Otherwise it notes what stays out within it. */
  const admit = (path: RawPath, isFolder: boolean): boolean => {
    const name = nameOf(path);
    if (credentials.covers(path)) return false;
    if (!isFolder) {
      if (wanted.covers(path)) return true;
      if (isSecretName(name)) secrets.push(path);
      return !isSecretName(name) && (!onlyDependencies || isDependency(path));
    }
    // Python trusts a compiled file whose source has the same size and second, which the child's version may have.
    if (name === "__pycache__") return false;
    if (isDependency(path) && !credentials.above.has(path)) return true;
    if (onlyDependencies && !wanted.above.has(path) && !wanted.covers(path)) return false;
    const entries = entriesIn(root, path);
    const holds = (file: string): boolean => entries.some((entry) => entry.name === file && entry.isFile());
    // Another worktree of the user's is no part of this one.
    if (holds(".git") && /[\\/]worktrees[\\/]/.test(readUntrusted(onDisk(root, `${path}/.git`)) ?? "")) return false;
    // A virtual environment or a build cache, whose certificates and test keys are nobody's secret.
    if (holds("pyvenv.cfg") || holds("CACHEDIR.TAG")) return true;
    for (const entry of entries)
      if (!admit(childOf(path, entry.name), entry.isDirectory())) hidden.push(childOf(path, entry.name));
    return true;
  };
  const shown = new PathSet(ignored)
    .outermost()
    .filter((path) => admit(path, statOf(onDisk(root, path))?.isDirectory() ?? false));
  return { shown: new PathSet(shown), hidden: new PathSet(hidden), secrets };
}

/** The places outside the checkout that the shown links, and the packages in dependency folders, lead to. */
export function linkTargets(root: string, { shown }: UsersFiles): string[] {
  const linksAt = (path: RawPath, depth: number): RawPath[] => {
    const stats = statOf(onDisk(root, path));
    if (stats?.isSymbolicLink()) return [path];
    if (!depth || !stats?.isDirectory() || !isDependency(path)) return [];
    return entriesIn(root, path).flatMap((entry) =>
      entry.isFile() ? [] : linksAt(childOf(path, entry.name), depth - 1),
    );
  };
  const targets = shown
    .outermost()
    .flatMap((path) => linksAt(path, 2))
    .flatMap((link) => ifExists(() => realpathSync.native(onDisk(root, link))) ?? []);
  return [...new Set(targets)].filter((target) => !isInside(root, target));
}
