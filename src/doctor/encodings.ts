import { join } from "node:path";
import type { Catalog } from "../agents/load.ts";
import { realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import { settingsFiles } from "../config/settings.ts";
import type { Finding } from "../contract/setup.ts";
import type { Parent } from "../drivers/child.ts";
import { projectOf } from "../git/paths.ts";
import { attempt } from "../text/plain.ts";
import { listWorkflows } from "../workflows/discovery.ts";

/** The number of the first line that lost a character in decoding, or 0. Other checks report an unreadable file. */
function firstMisreadLine(file: string): number {
  const lines = attempt(() => readTextFile(file))?.split("\n") ?? [];
  return lines.findIndex((line) => line.includes("\uFFFD")) + 1;
}

/** The user's files that load, but not as they were written: those saved as Windows-1252, for example. */
export function misreadFiles(parent: Parent, { agents }: Catalog, packageRoot: string): Finding[] {
  const { agentDir, cwd } = parent;
  const root = projectOf(realTarget(cwd));
  const project = parent.isTrusted() ? root : undefined;
  const settings = settingsFiles(agentDir, cwd);
  const files = [
    ...[settings.user, settings.jar, ...(project ? [settings.project] : [])].map(({ file }) => file),
    join(root, ".worktreeinclude"),
    ...[...agents, ...listWorkflows({ packageRoot, agentDir, cwd, project })].flatMap(({ file }) => file ?? []),
  ];
  return files.flatMap((file): Finding | [] => {
    const line = firstMisreadLine(file);
    if (!line) return [];
    const message = `${file}, line ${line}: a character is not valid UTF-8, and is read as "\uFFFD".`;
    return { level: "warning", subject: "encoding", message, fix: "Save the file as UTF-8." };
  });
}
