import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { isInside, realTarget } from "../base/paths.ts";
import type { Isolation } from "../drivers/child.ts";
import type { Enclosure } from "../exec/launch.ts";
import type { Host } from "./host.ts";

/** What a child's prompt tells it to read, outside the project: skills and Pi's docs. */
export function references({ sdk, session, skillFiles = [] }: Host): string[] {
  // A task can name any file as a skill, and that must not open up whatever happens to lie around it.
  const isOwnFolder = (file: string): boolean =>
    basename(file) === "SKILL.md" &&
    ![homedir(), sdk.getAgentDir(), session.sessionManager.getCwd()].some((kept) =>
      isInside(realTarget(dirname(file)), realTarget(kept)),
    );
  const named = skillFiles.flatMap((file) => (isOwnFolder(file) ? [dirname(file), file] : file));
  const skills = session.resourceLoader.getSkills().skills.map(({ filePath }) => dirname(filePath));
  return [sdk.getDocsPath(), sdk.getExamplesPath(), sdk.getReadmePath(), ...skills, ...named].map(realTarget);
}

export function enclosureOf(host: Host, { view, sandbox, hosts, temp, workspaceDir }: Isolation): Enclosure {
  const agentDir = host.sdk.getAgentDir();
  const readable = [...references(host), join(agentDir, "bin")];
  // Other runs' workspaces are out of sight, as they are in Pi's folder.
  const hidden = workspaceDir ? [workspaceDir] : [];
  return { view, sandbox: sandbox && { settings: sandbox, hosts, temp, agentDir, readable, hidden } };
}

/** The folder of the workspace that an extension means by `folder`. Its default is the parent's, and means the child's. */
export function workspaceFolderFor(
  host: Host,
  { checkout, root }: Isolation,
  cwd: string,
  folder: string,
): string | undefined {
  const real = realTarget(folder);
  if (isInside(root, real)) return real;
  if (real === realTarget(host.session.sessionManager.getCwd())) return cwd;
  return isInside(checkout, real) ? join(root, relative(checkout, real)) : undefined;
}
