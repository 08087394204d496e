import { join, relative } from "node:path";
import type { LoadExtensionsResult, ResourceLoader } from "@earendil-works/pi-coding-agent";
import { isInside, realTarget } from "../store/paths.ts";
import type { ChildSpec, Isolation } from "./child.ts";
import type { Host } from "./host.ts";
import { skillsOf } from "./inventory.ts";

const ROLE =
  "You are a subagent. Another agent gave you the last task in this conversation; do that task and nothing else. " +
  "You cannot delegate. Your final message is your whole report: say what you did, what you saw and what is left, " +
  "and claim nothing that you did not observe.";

const SCHEMA_ROLE =
  "A program reads your final message. It must be one JSON value, and nothing else, that fits this JSON Schema:";

function workspaceRole({ root, sandbox }: Isolation): string {
  const shell = sandbox
    ? ` Your shell can write only there and to its temp folder, ${sandbox.network ? "has" : "has no"} network, and ends its background jobs with each command.`
    : "";
  return (
    `You work in your own copy of the project, ${root}. Use paths in it only, even if the task names the project ` +
    `by another path.${shell} When you finish, your changes are merged into the user's files; do not commit.`
  );
}

/** What the parent has already loaded, so that a child starts without searching the disk again. */
export function childResources(
  host: Host,
  { plan, isolation, isGuest, cwd }: ChildSpec,
  extensions: LoadExtensionsResult,
): ResourceLoader {
  const { sdk, session } = host;
  const parent = session.resourceLoader;
  const { agentsFiles } =
    !isGuest && plan.cwd === session.sessionManager.getCwd()
      ? parent.getAgentsFiles()
      : { agentsFiles: sdk.loadProjectContextFiles({ cwd: isGuest ? cwd : plan.cwd, agentDir: sdk.getAgentDir() }) };
  // An isolated child's prompt names only its workspace.
  const moved = (path: string): string => {
    const real = isolation && realTarget(path);
    return real && isInside(isolation.checkout, real) ? join(isolation.root, relative(isolation.checkout, real)) : path;
  };
  const skills = skillsOf(host, plan.skills).map((skill) => ({
    ...skill,
    filePath: moved(skill.filePath),
    baseDir: moved(skill.baseDir),
  }));
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills, diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: agentsFiles.map((file) => ({ ...file, path: moved(file.path) })) }),
    getSystemPrompt: () => (plan.replacesPrompt && plan.prompt) || parent.getSystemPrompt(),
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () =>
      [
        ...parent.getAppendSystemPrompt(),
        ROLE,
        isolation ? workspaceRole(isolation) : "",
        plan.replacesPrompt ? "" : plan.prompt,
        plan.schema ? `${SCHEMA_ROLE}\n${plan.schema}` : "",
      ].filter(Boolean),
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}
