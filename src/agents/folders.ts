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
  // This runs at Pi's start-up, where the decoder of other encodings is not loaded. npm reads a manifest as UTF-8 too.
  const manifest = attempt(() => JSON.parse(new TextDecoder().decode(readFileSync(join(folder, "package.json")))));
  const entries = [manifest?.["pi-subagents"]?.agents, manifest?.pi?.subagents?.agents].flat();
  return entries.filter((entry) => typeof entry === "string");
}

/** The folders of agent files that exist. A later one wins. */
export function agentFolders(sources: Sources): AgentFolder[] {
  const { agentDir, cwd, trusted, packages } = sources;
  const { home = homedir(), extraDirs = process.env.PI_SUBAGENT_EXTRA_AGENT_DIRS ?? "" } = sources;
  const root = trusted ? projectRoot(resolve(cwd), resolve(home)) : undefined;
  const within = (scope: AgentFolder["scope"], base: string, paths: string[]): AgentFolder[] =>
    paths.map((path) => ({ path: resolve(base, path), scope }));
  const extra = extraDirs.split(delimiter).flatMap((path) => expandHome(path.trim(), home) || []);
  return [
    ...packages
      .filter(({ fromProject }) => trusted || !fromProject)
      .flatMap(({ folder, fromProject }) => within(fromProject ? "project" : undefined, folder, declaredBy(folder))),
    ...within(undefined, cwd, extra),
    ...within("user", home, USER_FOLDERS),
    { path: join(agentDir, "agents"), scope: "user" as const },
    ...(root ? within("project", root, PROJECT_FOLDERS) : []),
  ].filter(({ path }) => existsSync(path));
}
