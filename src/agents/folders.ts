import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { expandHome } from "../base/paths.ts";
import { attempt } from "../text/plain.ts";

export interface Sources {
  agentDir: string;
  cwd: string;
  trusted: boolean;
  /** The folders of installed Pi packages. */
  packages: readonly { folder: string; fromProject: boolean }[];
  /** Defaults: the user's home, and `PI_SUBAGENT_EXTRA_AGENT_DIRS`. */
  home?: string;
  extraDirs?: string;
}

/** The folders of the tools that have a dialect of their own: the user's, and the project's. */
const DIALECT_FOLDERS = {
  cursor: [".cursor/agents", ".cursor/agents"],
  gemini: [".gemini/agents", ".gemini/agents"],
  copilot: [".copilot/agents", ".github/agents"],
  codex: [".codex/agents", ".codex/agents"],
} as const;

export type DialectName = keyof typeof DIALECT_FOLDERS;

export interface AgentFolder {
  path: string;
  /** Without one, it is read whatever `agentScope` says. */
  scope?: "user" | "project";
  dialect?: DialectName;
  /** Marks Claude Code's list of plugins, which stands for their folders. Reading it is left until it is needed. */
  pluginsFor?: Sources;
}

export interface Problem {
  file: string;
  message: string;
}

export const INSTALLED_PLUGINS = ".claude/plugins/installed_plugins.json";
const USER_FOLDERS = [".config/opencode/agent", ".config/opencode/agents", ".claude/agents", ".agents"];
const PROJECT_FOLDERS = [".opencode/agent", ".opencode/agents", ".claude/agents", ".agents", ".pi/agents"];

export const AGENT_FILE = /(?<!\.chain|^readme)\.md$/i;
export const MOST_DEPTH = 16;

/** Whether an entry of a folder can hold no agent. */
export const isSkipped = (folder: string, name: string): boolean =>
  name.startsWith("._") ||
  name === ".git" ||
  name === "node_modules" ||
  (name === "skills" && basename(folder) === ".agents");

/** A folder and those above it, nearest first, as far as the repository's root. The home folder is never a project. */
export function projectFolders(cwd: string, home: string): string[] {
  const folder = resolve(cwd);
  if (folder === resolve(home)) return [];
  const isLast = dirname(folder) === folder || existsSync(join(folder, ".git"));
  return isLast ? [folder] : [folder, ...projectFolders(dirname(folder), home)];
}

/** A folder that cannot be read, or a link to one, may hold agents, and the full search reports on it. */
function mayHoldAgents(folder: string, depth = 0): boolean {
  const holds = (): boolean =>
    readdirSync(folder, { withFileTypes: true }).some((entry) => {
      const path = join(folder, entry.name);
      if (isSkipped(folder, entry.name)) return false;
      if (entry.isDirectory()) return depth >= MOST_DEPTH || mayHoldAgents(path, depth + 1);
      return AGENT_FILE.test(entry.name) || (entry.isSymbolicLink() && statSync(path).isDirectory());
    });
  return existsSync(folder) && (attempt(holds) ?? true);
}

/** The nearest folder with agents. One that has only skills or chains there does not hide the agents above it. */
const projectRoot = (folders: readonly string[]): string | undefined =>
  folders.slice(0, -1).find((folder) => PROJECT_FOLDERS.some((name) => mayHoldAgents(join(folder, name)))) ??
  folders.at(-1);

/** The agent folders that a package's manifest names. A package needs no manifest. */
function declaredBy(folder: string): string[] {
  // This runs at Pi's start-up, where the decoder of other encodings is not loaded. npm reads a manifest as UTF-8 too.
  const manifest = attempt(() => JSON.parse(new TextDecoder().decode(readFileSync(join(folder, "package.json")))));
  const entries = [manifest?.["pi-subagents"]?.agents, manifest?.pi?.subagents?.agents].flat();
  return entries.filter((entry) => typeof entry === "string");
}

/** The folders of agent files that exist. A later one wins. */
export function agentFolders(sources: Sources): AgentFolder[] {
  const { agentDir, cwd, trusted, packages } = sources;
  const { home = homedir(), extraDirs = process.env.PI_SUBAGENT_EXTRA_AGENT_DIRS ?? "" } = sources;
  const project = trusted ? projectFolders(cwd, home) : [];
  const root = projectRoot(project);
  const within = (scope: AgentFolder["scope"], base: string, paths: string[]): AgentFolder[] =>
    paths.map((path) => ({ path: resolve(base, path), scope }));
  const extra = extraDirs.split(delimiter).flatMap((path) => expandHome(path.trim(), home) || []);
  const ofDialects = (scope: "user" | "project", base: string): AgentFolder[] =>
    (Object.keys(DIALECT_FOLDERS) as DialectName[]).map((dialect) => ({
      path: join(base, DIALECT_FOLDERS[dialect][scope === "user" ? 0 : 1]),
      scope,
      dialect,
    }));
  return [
    { path: join(home, INSTALLED_PLUGINS), pluginsFor: sources },
    ...ofDialects("user", home),
    ...project.toReversed().flatMap((folder) => ofDialects("project", folder)),
    ...packages
      .filter(({ fromProject }) => trusted || !fromProject)
      .flatMap(({ folder, fromProject }) => within(fromProject ? "project" : undefined, folder, declaredBy(folder))),
    ...within(undefined, cwd, extra),
    ...within("user", home, USER_FOLDERS),
    { path: join(agentDir, "agents"), scope: "user" as const },
    ...(root ? within("project", root, PROJECT_FOLDERS) : []),
  ].filter(({ path }) => existsSync(path));
}
