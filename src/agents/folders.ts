import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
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

export interface AgentFolder {
  path: string;
  /** Without one, it is read whatever `agentScope` says. */
  scope?: "user" | "project";
}

const USER_FOLDERS = [".config/opencode/agent", ".config/opencode/agents", ".claude/agents", ".agents"];
const PROJECT_FOLDERS = [".opencode/agent", ".opencode/agents", ".claude/agents", ".agents", ".pi/agents"];

/** The nearest folder with agents, within the repository. The home folder's are the user's. */
function projectRoot(folder: string, home: string): string | undefined {
  if (folder === home) return undefined;
  if ([...PROJECT_FOLDERS, ".git"].some((name) => existsSync(join(folder, name)))) return folder;
  return dirname(folder) === folder ? undefined : projectRoot(dirname(folder), home);
}

/** The agent folders that a package's manifest names. A package needs no manifest. */
function declaredBy(folder: string): string[] {
  const manifest = attempt(() => JSON.parse(readFileSync(join(folder, "package.json"), "utf8").trim()));
  return [manifest?.["pi-subagents"]?.agents, manifest?.pi?.subagents?.agents]
    .flat()
    .flatMap((entry) => (typeof entry === "string" ? resolve(folder, entry) : []));
}

/** The folders of agent files that exist. A later one wins. */
export function agentFolders(sources: Sources): AgentFolder[] {
  const { agentDir, cwd, trusted, packages } = sources;
  const { home = homedir(), extraDirs = process.env.PI_SUBAGENT_EXTRA_AGENT_DIRS ?? "" } = sources;
  const root = trusted ? projectRoot(resolve(cwd), resolve(home)) : undefined;
  const within = (scope: AgentFolder["scope"], paths: string[]): AgentFolder[] =>
    paths.map((path) => ({ path, scope }));
  const extra = extraDirs.split(delimiter).flatMap((path) => path.trim() || []);
  return [
    ...packages
      .filter(({ fromProject }) => trusted || !fromProject)
      .flatMap(({ folder, fromProject }) => within(fromProject ? "project" : undefined, declaredBy(folder))),
    ...within(
      undefined,
      extra.map((path) => resolve(cwd, expandHome(path, home))),
    ),
    ...within("user", [...USER_FOLDERS.map((name) => join(home, name)), join(agentDir, "agents")]),
    ...within("project", root ? PROJECT_FOLDERS.map((name) => join(root, name)) : []),
  ].filter(({ path }) => existsSync(path));
}
