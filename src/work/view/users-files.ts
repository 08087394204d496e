import { realpathSync } from "node:fs";
import { credentialsIn } from "../../base/credentials.ts";
import { ifExists } from "../../base/files.ts";
import { isInside } from "../../base/paths.ts";
import { readUntrusted, statOf } from "../../git/entry.ts";
import { onDisk, type RawPath, toRaw } from "../../git/paths.ts";
import type { Project } from "../project.ts";
import { childOf, entriesIn, PathSet } from "./folders.ts";
import { isDependency, isSecretName, nameOf } from "./names.ts";

/** The user's ignored files and folders, as a view shows them. */
export interface UsersFiles {
  shown: PathSet;
  /** What lies in the shown folders and stays out. */
  hidden: PathSet;
  /** The ignored files that stay out because they are named as secrets are. */
  secrets: RawPath[];
  /** Those, and whatever else may hold a secret. No child is to read them in the checkout either. */
  sensitive: RawPath[];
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
  const outermost = new Set(new PathSet(ignored).outermost());
  const wanted = new PathSet(included);
  const credentials = new PathSet(credentialsIn(root, agentDir).map(toRaw));
  const [hidden, secrets, sensitive]: [RawPath[], RawPath[], RawPath[]] = [[], [], []];
  const keepOut = (path: RawPath, list: RawPath[]): false => {
    list.push(path);
    return false;
  };

  /** False if `path` stays out. Otherwise it notes what stays out within it. */
  const isShown = (path: RawPath, isFolder: boolean, isInSecret = false): boolean => {
    const name = nameOf(path);
    const isSecret = isInSecret || isSecretName(name);
    if (credentials.covers(path)) return false;
    // A clone's remote may have a token in its URL.
    if (path.endsWith("/.git/config")) return keepOut(path, sensitive);
    if (!isFolder) {
      if (wanted.covers(path)) return true;
      return isSecret ? keepOut(path, secrets) : !onlyDependencies || isDependency(path);
    }
    // Python trusts a compiled file whose source has the same size and second, which the child's version may have.
    if (name === "__pycache__") return false;
    if (isDependency(path) && !isInSecret && !credentials.above.has(path)) return true;
    const isWanted = wanted.above.has(path) || wanted.covers(path);
    if (onlyDependencies && !isWanted) return false;
    const entries = entriesIn(root, path);
    const holds = (wantedName: string): boolean => entries.some((entry) => entry.name === wantedName);
    // Another worktree of the user's is no part of this one.
    if (holds(".git") && /[\\/]worktrees[\\/]/.test(readUntrusted(onDisk(root, `${path}/.git`)) ?? ""))
      return keepOut(path, sensitive);
    // An environment of Python's or a build cache, whose certificates and test keys are nobody's secret.
    if (["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"].some(holds)) return true;
    // Deeper down, a folder with such a name is the build of some source.
    const holdsSecrets = isInSecret || (isSecret && outermost.has(path));
    if (holdsSecrets && !isWanted) return keepOut(path, secrets);
    for (const entry of entries) {
      const inner = childOf(path, entry.name);
      if (!isShown(inner, entry.isDirectory(), holdsSecrets)) hidden.push(inner);
    }
    return true;
  };
  const shown = [...outermost].filter((path) => isShown(path, statOf(onDisk(root, path))?.isDirectory() ?? false));
  return { shown: new PathSet(shown), hidden: new PathSet(hidden), secrets, sensitive: [...secrets, ...sensitive] };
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
