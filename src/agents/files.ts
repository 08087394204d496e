import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, sep } from "node:path";
import type { Settings } from "../config/settings.ts";
import { messageOf } from "../text/plain.ts";
import type { AgentFolder } from "./folders.ts";

export interface AgentFile {
  file: string;
  fromProject: boolean;
}

export interface Problem {
  file: string;
  message: string;
}

const AGENT_FILE = /(?<!\.chain|^readme)\.md$/i;
const MOST_FILES = 5000;
const MOST_DEPTH = 16;

export const stemOf = (file: string): string => file.slice(file.lastIndexOf(sep) + 1).replace(/\.md$/i, "");

/** The agent files in these folders, winners first, so that the limit on their number cuts the weakest. */
export function agentFiles(
  folders: readonly AgentFolder[],
  agentScope: Settings["agentScope"],
): { files: AgentFile[]; problems: Problem[] } {
  const files: AgentFile[] = [];
  const problems: Problem[] = [];
  const seen = new Set<string>();

  const walk = (folder: string, fromProject: boolean, depth: number): void => {
    const real = realpathSync.native(folder);
    if (seen.has(real)) return;
    if (depth > MOST_DEPTH) throw new Error(`it is more than ${MOST_DEPTH} folders deep`);
    seen.add(real);
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? 1 : -1));
    for (const entry of entries) {
      const file = folder + sep + entry.name;
      if (files.length >= MOST_FILES) throw new Error(`there are more than ${MOST_FILES} agent files`);
      if (entry.name.startsWith("._") || entry.name === ".git" || entry.name === "node_modules") continue;
      if (entry.name === "skills" && basename(folder) === ".agents") continue;
      try {
        if ((entry.isSymbolicLink() ? statSync(file) : entry).isDirectory()) walk(file, fromProject, depth + 1);
        else if (AGENT_FILE.test(entry.name)) files.push({ file, fromProject });
      } catch (error) {
        // A broken link still holds its agent's name.
        if (AGENT_FILE.test(entry.name) && entry.isSymbolicLink()) files.push({ file, fromProject });
        else skipped(file, error);
      }
    }
  };
  const skipped = (file: string, error: unknown): void =>
    void problems.push({ file, message: `Not read in full: ${messageOf(error)}. Mend it or move it away.` });

  for (const { path, scope } of folders.toReversed()) {
    if (scope && agentScope !== "both" && scope !== agentScope) continue;
    try {
      walk(path, scope === "project", 0);
    } catch (error) {
      skipped(path, error);
    }
  }
  return { files, problems };
}
