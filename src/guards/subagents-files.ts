// Which agent files and settings pi-subagents reads. Belay's own loader reads more, and must not answer for it.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve, sep } from "node:path";
import { isFolder } from "../base/files.ts";
import { expandHome } from "../base/paths.ts";
import { attempt } from "../text/plain.ts";
import { entriesOf, jsonIn, listIn, objectIn } from "./foreign-files.ts";

export interface Search {
  agentDir: string;
  cwd: string;
  scope?: unknown;
  /** The rules of 0.88, not those of 0.34. */
  recent: boolean;
  trusted: boolean;
  provider?: string;
}

const SKIPPED_FOLDERS = [".git", "node_modules", ".pi", "sync-backups"];

const real = (path: string): string => attempt(() => realpathSync(path)) ?? path;
const isRoot = (folder: string): boolean => isFolder(join(folder, ".pi")) || isFolder(join(folder, ".agents"));
const isRepository = (folder: string): boolean => existsSync(join(folder, ".git"));
const settingsIn = (folder: string) => objectIn(jsonIn(join(folder, "settings.json")).subagents);
const upFrom = (folder: string): string[] => [folder, ...(dirname(folder) === folder ? [] : upFrom(dirname(folder)))];
const pathsIn = (list: unknown): string[] => listIn(list).map((path) => expandHome(String(path).trim()));

function projectRoot({ cwd, recent }: Search): string | undefined {
  const folders = upFrom(cwd);
  if (!recent) return folders.find(isRoot);
  const home = folders.findIndex((folder) => real(folder) === real(homedir()));
  const roots = folders.slice(0, home < 0 ? undefined : home).filter(isRoot);
  const choiceOf = (root: string): unknown => settingsIn(join(root, ".pi")).projectRootResolution;
  const chooser = roots.find(choiceOf);
  if (!chooser || choiceOf(chooser) !== "git-root") return roots[0];
  const repository = folders.find(isRepository);
  if (repository && roots.indexOf(repository) >= roots.indexOf(chooser)) return repository;
  return isRepository(chooser) ? chooser : roots[0];
}

/** One whole segment of a scanned path may be `*`. */
function expand(pattern: string): string[] {
  const [base = "", rest] = `${resolve(pattern)}${sep}`.split(`${sep}*${sep}`);
  if (rest === undefined) return [resolve(pattern)];
  return entriesOf(base).flatMap((entry) => (entry.isDirectory() ? join(base, entry.name, rest) : []));
}

function filesIn(folder: string, recent: boolean, seen = new Set<string>()): string[] {
  if (seen.has(real(folder))) return [];
  seen.add(real(folder));
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (/[\\/]\.agents[\\/]skills$/i.test(path)) return [];
    if (!(recent ? isFolder(path) : entry.isDirectory())) return /(?<!\.chain)\.md$/.test(path) ? path : [];
    const skipped = recent && (SKIPPED_FOLDERS.includes(entry.name) || isRepository(path) || isRoot(path));
    return skipped ? [] : filesIn(path, recent, seen);
  });
}

/** In both lists, later wins. */
export function subagentsFiles(search: Search): { files: string[]; settings: Record<string, unknown>[] } {
  const { agentDir, scope, recent, trusted } = search;
  const root = recent && !trusted ? undefined : projectRoot(search);
  const extra = (process.env.PI_SUBAGENT_EXTRA_AGENT_DIRS ?? "").split(delimiter).map((folder) => folder.trim());
  const level = (inScope: boolean, config: string, first: string[], last: string[]) => {
    const settings = settingsIn(config);
    const scanned = recent ? pathsIn(settings.agentScanDirs).flatMap(expand) : [];
    const excluded = recent ? pathsIn(settings.agentExcludeDirs).map((path) => real(resolve(config, path))) : [];
    return { inScope, settings, excluded, folders: [...first, ...scanned, ...last] };
  };
  const levels = [
    level(scope !== "project", agentDir, extra.filter(Boolean), [join(agentDir, "agents"), join(homedir(), ".agents")]),
  ];
  if (root)
    levels.push(level(scope !== "user", join(root, ".pi"), [], [join(root, ".agents"), join(root, ".pi", "agents")]));
  const excluded = levels.flatMap(({ excluded }) => excluded);
  const used = levels.filter(({ inScope }) => inScope);
  return {
    files: used
      .flatMap(({ folders }) => folders.flatMap((folder) => filesIn(resolve(folder), recent)))
      .filter((file) => !excluded.some((folder) => real(file).startsWith(folder + sep))),
    settings: used.map(({ settings }) => settings),
  };
}
