import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { sep } from "node:path";
import type { Settings } from "../config/settings.ts";
import { messageOf } from "../text/plain.ts";
import { AGENT_FILE, type AgentFolder, type DialectName, isSkipped, MOST_DEPTH, type Problem } from "./folders.ts";
import { enabledPlugins } from "./other-tools/claude-plugins.ts";
import { DIALECTS } from "./other-tools/dialects.ts";

export interface AgentFile {
  file: string;
  fromProject: boolean;
  dialect?: DialectName;
  /** For a plugin's agent: the plugin's folder, and the start of the agent's name, as in `plugin:subfolder:`. */
  plugin?: { folder: string; prefix: string };
}

type Origin = Omit<AgentFile, "file">;

const MOST_FILES = 5000;

export const stemOf = (file: string, dialect?: DialectName): string =>
  file.slice(file.lastIndexOf(sep) + 1).replace(dialect ? DIALECTS[dialect].ending : /\.md$/i, "");

const inSubfolder = ({ plugin, ...origin }: Origin, name: string): Origin =>
  plugin ? { ...origin, plugin: { ...plugin, prefix: `${plugin.prefix}${name}:` } } : origin;

/**
 * The agent files in these folders, winners first, so that the limit on their number cuts the weakest. `files` win over
 * the bundled agents, and `yielding`, which are those of plugins and of tools with a dialect, lose to them.
 */
export function agentFiles(
  folders: readonly AgentFolder[],
  agentScope: Settings["agentScope"],
): { files: AgentFile[]; yielding: AgentFile[]; problems: Problem[] } {
  const files: AgentFile[] = [];
  const yielding: AgentFile[] = [];
  const problems: Problem[] = [];
  const seen = new Set<string>();

  const add = (file: string, origin: Origin): void =>
    void (origin.plugin || origin.dialect ? yielding : files).push({ file, ...origin });
  const skipped = (file: string, error: unknown): void =>
    void problems.push({ file, message: `Not read in full: ${messageOf(error)}. Mend it or move it away.` });

  const walk = (folder: string, origin: Origin, depth: number): void => {
    const real = realpathSync.native(folder);
    if (seen.has(real)) return;
    if (depth > MOST_DEPTH) throw new Error(`it is more than ${MOST_DEPTH} folders deep`);
    seen.add(real);
    const ending = origin.dialect ? DIALECTS[origin.dialect].ending : AGENT_FILE;
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? 1 : -1));
    for (const entry of entries) {
      const file = folder + sep + entry.name;
      if (files.length + yielding.length >= MOST_FILES)
        throw new Error(`there are more than ${MOST_FILES} agent files`);
      if (isSkipped(folder, entry.name)) continue;
      try {
        if ((entry.isSymbolicLink() ? statSync(file) : entry).isDirectory())
          walk(file, inSubfolder(origin, entry.name), depth + 1);
        else if (ending.test(entry.name)) add(file, origin);
      } catch (error) {
        // A broken link still holds its agent's name.
        if (ending.test(entry.name) && entry.isSymbolicLink()) add(file, origin);
        else skipped(file, error);
      }
    }
  };

  const search = (path: string, scope: AgentFolder["scope"], origin: Omit<Origin, "fromProject">): void => {
    if (scope && agentScope !== "both" && scope !== agentScope) return;
    const found = { ...origin, fromProject: scope === "project" };
    try {
      // A plugin's manifest may name single files.
      if (origin.plugin && AGENT_FILE.test(path)) add(path, found);
      else if (existsSync(path)) walk(path, found, 0);
    } catch (error) {
      skipped(path, error);
    }
  };

  for (const { path, scope, dialect, pluginsFor } of folders.toReversed()) {
    if (!pluginsFor) {
      search(path, scope, { dialect });
      continue;
    }
    const enabled = enabledPlugins(pluginsFor);
    problems.push(...enabled.problems);
    for (const { name, folder, fromProject, agents } of enabled.plugins)
      for (const path of agents)
        search(path, fromProject ? "project" : "user", { plugin: { folder, prefix: `${name}:` } });
  }
  return { files, yielding, problems };
}
