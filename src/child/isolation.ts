import { dirname, join } from "node:path";
import type { Sandbox } from "../exec/sandbox.ts";
import { realTarget } from "../store/paths.ts";
import type { Isolation } from "./child.ts";
import type { Host } from "./host.ts";
import { PathGuard } from "./path-guard.ts";

/** What a child's prompt tells it to read, outside the project. */
function references({ sdk, session }: Host): string[] {
  const skills = session.resourceLoader.getSkills().skills.map(({ filePath }) => dirname(filePath));
  return [sdk.getDocsPath(), sdk.getExamplesPath(), sdk.getReadmePath(), ...skills].map(realTarget);
}

export function guardOf(host: Host, { checkout, root, temp, linked }: Isolation, cwd: string): PathGuard {
  return new PathGuard({ checkout, root, temp, cwd, readable: () => [...linked(), ...references(host)] });
}

export function sandboxOf(
  host: Host,
  { sandbox, root, temp, checkout, objects, linked }: Isolation,
): Sandbox | undefined {
  const agentDir = host.sdk.getAgentDir();
  const readable = [checkout, objects, ...linked(), ...references(host), join(agentDir, "bin")];
  return sandbox && { settings: sandbox, writable: [root], temp, agentDir, readable, hidden: [], setEnv: {} };
}
