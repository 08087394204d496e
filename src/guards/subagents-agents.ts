// Which agent files pi-subagents reads, and what it makes of them. Belay's own loader reads more, and must not answer
// for it.

import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve, sep } from "node:path";
import { isFolder } from "../base/files.ts";
import { expandHome, foldersUpFrom } from "../base/paths.ts";
import { isWriter } from "../rules/rights/capability.ts";
import { attempt } from "../text/plain.ts";
import { jsonIn, listIn, objectIn } from "./foreign-files.ts";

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

const entriesOf = (folder: string) =>
  (attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []).sort((a, b) => a.name.localeCompare(b.name));
const real = (path: string): string => attempt(() => realpathSync(path)) ?? path;
const isRoot = (folder: string): boolean => isFolder(join(folder, ".pi")) || isFolder(join(folder, ".agents"));
const isRepository = (folder: string): boolean => existsSync(join(folder, ".git"));
const settingsIn = (folder: string) => objectIn(jsonIn(join(folder, "settings.json")).subagents);
const pathsIn = (list: unknown): string[] => listIn(list).map((path) => expandHome(String(path).trim()));

function projectRoot({ cwd, recent }: Search): string | undefined {
  const folders = foldersUpFrom(cwd);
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
function subagentsFiles(search: Search): { files: string[]; settings: Record<string, unknown>[] } {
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

export interface CustomAgent {
  file: string;
  fields: ReadonlyMap<string, string>;
  writes: boolean;
}

/** pi-subagents' own tools that only pass a message. */
const MESSAGE_TOOLS = ["contact_supervisor", "intercom", "structured_output"];
/** With one of these, the tool list is not all that the agent can do. */
const BEYOND_TOOLS = ["runner", "launcher", "mutationTools", "allowNestedSubagents"];

/** Not YAML: a key starts a line, an empty one takes the indented lines below it, and the last of two wins. */
function frontMatter(file: string, recent: boolean): Map<string, string> {
  // Decoded as pi-subagents does it: a file that it cannot read defines no agent.
  const text = attempt(() => (statSync(file).isFile() ? readFileSync(file, "utf8") : "")) ?? "";
  const block = /^---(.*?)\n---/s.exec(text.replaceAll("\r\n", "\n"))?.[1] ?? "";
  // In 0.34 an empty line ends a value.
  const lines = recent ? block.replace(/\n+/g, "\n") : block;
  const fields = new Map<string, string>();
  for (const [, key = "", line = "", below = ""] of lines.matchAll(/^([\w-]+):(.*)((?:\n[ \t].*)*)/gm))
    fields.set(key, line.trim().replace(/^(["'])(.*)\1$/, "$2") || below.trim());
  return fields;
}

function nameOf(fields: ReadonlyMap<string, string>): string | undefined {
  const [name, prefix] = [fields.get("name"), fields.get("package")];
  if (!name || !fields.get("description")) return undefined;
  return prefix ? `${prefix.toLowerCase().replace(/\s+/g, "-")}.${name}` : name;
}

function overrideOf(name: string, settings: Record<string, unknown>[], { recent, provider = "" }: Search) {
  const general = (level: Record<string, unknown>): unknown => objectIn(level.agentOverrides)[name];
  if (!recent) return objectIn(settings.map(general).findLast(Boolean));
  const special = (level: Record<string, unknown>): unknown =>
    objectIn(objectIn(level.agentOverridesByProvider)[provider])[name];
  return objectIn(Object.assign({}, ...settings.flatMap((level) => [general(level), special(level)])));
}

function toolsOf(declared: string | undefined, override: unknown, recent: boolean): string[] {
  // In 0.34 an override only fills in what the file leaves out.
  if (override !== undefined && (recent || declared === undefined)) return listIn(override).map(String);
  const text = recent ? declared?.replace(/^\s*-\s+(.*?)(\s#.*)?$/gm, "$1") : declared;
  return (text ?? "").split(recent ? /[,\n]/ : ",").flatMap((tool) => tool.trim() || []);
}

/** The user's and the project's agents, by name. They shadow bundled and package agents, which all count as writers. */
export function customAgents(search: Search): Map<string, CustomAgent> {
  const { files, settings } = subagentsFiles(search);
  const agents = new Map<string, CustomAgent>();
  for (const file of files) {
    const fields = frontMatter(file, search.recent);
    const name = nameOf(fields);
    if (!name) continue;
    const override = overrideOf(name, settings, search);
    const tools = toolsOf(fields.get("tools"), override.tools, search.recent);
    const beyond = BEYOND_TOOLS.some((key) => override[key] || (fields.get(key) ?? "false") !== "false");
    const writes = beyond || tools.length === 0 || isWriter(tools.filter((tool) => !MESSAGE_TOOLS.includes(tool)));
    if (override.disabled === true) agents.delete(name);
    else agents.set(name, { file, fields, writes });
  }
  return agents;
}
