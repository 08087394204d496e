import { join, relative } from "node:path";
import type {
  BeforeAgentStartEvent,
  BeforeAgentStartEventResult,
  LoadExtensionsResult,
  ResourceLoader,
} from "@earendil-works/pi-coding-agent";
import { isInside, realTarget } from "../../base/paths.ts";
import type { SandboxSettings } from "../../config/sandbox.ts";
import type { ChildSpec, Isolation } from "../../drivers/child.ts";
import { describeScopes, SCOPABLE } from "../../rules/rights/scope.ts";
import type { Plan } from "../../store/record.ts";
import { listed } from "../../text/plain.ts";
import type { Host } from "../host.ts";
import { skillsOf } from "../inventory.ts";

const ROLE =
  "You are a subagent. Another agent gave you the last task in this conversation; do that task and nothing else. " +
  "You cannot delegate. Your final message is your whole report: say what you did, what you saw and what is left, " +
  "and claim nothing that you did not observe.";

const SCHEMA_ROLE =
  "A program reads your final message. It must be one JSON value, and nothing else, that fits this JSON Schema:";

/** What every child is told of its place, and of the answer that it owes. */
export const roleOf = ({ schema }: Plan): string[] => [ROLE, ...(schema ? [`${SCHEMA_ROLE}\n${schema}`] : [])];

/** Told beforehand, so that the child does not spend its turns on refusals. */
const scopeRoles = ({ tools, scopes }: Plan): string[] =>
  SCOPABLE.flatMap((tool) => {
    const held = tools.includes(tool) && scopes?.[tool];
    const plain =
      tool === "bash"
        ? " That holds for every command of a pipe or list. Set no variable, and redirect to no file."
        : "";
    return held ? `Your "${tool}" is limited. ${describeScopes(held)}${plain}` : [];
  });

function shellRole({ sandbox, hosts }: Isolation, isHosted: boolean): string {
  if (!sandbox) return "";
  const git = isHosted
    ? "Its git repository has one commit and none of the user's history."
    : "Its git repository is a private copy of the user's, with their history, branches and uncommitted work, and no remotes. A stash, checkout or clean there does not discard the user's uncommitted work.";
  return (
    `Your shell may show this copy at the project's own path. It can write only there, to its temp folder and to private caches, and ends its background jobs with each command. ${networkRole(sandbox, hosts)} ` +
    git
  );
}

function workspaceRole(isolation: Isolation, { plan, isHosted = false }: ChildSpec): string {
  const ignored = isHosted
    ? "You are on a remote worker, which was sent neither the user's ignored files nor their git history; any installed packages are the worker's."
    : "It shows the user's ignored files too, such as installed packages and builds, but not secrets such as .env.";
  const ending =
    plan.mode === "inspect"
      ? "The copy is thrown away when you finish: try what you like in it, and nothing that you change reaches the user."
      : "When you finish, your changes to the files are merged into the user's; do not commit. What commands write to ignored places does not land, and the final check runs without it.";
  return [
    "You work in your own copy of the project, which holds your working folder. Use paths in it only, even if the task names the project by another path.",
    ignored,
    plan.tools.includes("bash")
      ? shellRole(isolation, isHosted)
      : "You have no shell, so you cannot run tests or builds.",
    ending,
  ].join(" ");
}

/** What a sandboxed child's prompt says that it can reach. */
function networkRole({ network, loopback }: SandboxSettings, hosts: Isolation["hosts"]): string {
  if (network === true) return "Your shell has the network.";
  const sharedLoopback = loopback ? "It shares localhost with the user's machine." : "It cannot listen on a port.";
  const local =
    process.platform === "darwin"
      ? sharedLoopback
      : "Each command has a localhost of its own, for servers that it starts.";
  if (network === false) return `Your shell has no network, so it can download nothing. ${local}`;
  const rules = hosts?.rules() ?? network;
  return (
    `Your shell's network is a list of hosts, reached through the proxy variables that are set: ${listed(rules, 30) || "none yet"}. ` +
    `Another host is refused unless the user allows it; report it, and do not look for a way around. ${local}`
  );
}

/** A hook for the end of a child's list. An extension may replace the whole prompt, and the child must still know its job. */
export async function keepRole(event: unknown): Promise<BeforeAgentStartEventResult | undefined> {
  const { forceSystemPrompt: forced, appendSystemPrompt } = (event as BeforeAgentStartEvent).systemPromptOptions;
  return forced === undefined || forced.includes(ROLE)
    ? undefined
    : { systemPrompt: `${forced}\n\n${appendSystemPrompt}` };
}

/** Resources that are these extensions and nothing else. */
export const onlyExtensions = (extensions: LoadExtensionsResult): ResourceLoader => ({
  getExtensions: () => extensions,
  getSkills: () => ({ skills: [], diagnostics: [] }),
  getPrompts: () => ({ prompts: [], diagnostics: [] }),
  getThemes: () => ({ themes: [], diagnostics: [] }),
  getAgentsFiles: () => ({ agentsFiles: [] }),
  getSystemPrompt: () => undefined,
  getSystemPromptSource: () => undefined,
  getAppendSystemPrompt: () => [],
  getAppendSystemPromptSources: () => [],
  extendResources: () => {},
  reload: async () => {},
});

/** What the parent has already loaded, so that a child starts without searching the disk again. */
export function childResources(host: Host, spec: ChildSpec, extensions: LoadExtensionsResult): ResourceLoader {
  const { sdk, session } = host;
  const { plan, isolation, isHosted, cwd } = spec;
  const parent = session.resourceLoader;
  const { agentsFiles } =
    !isHosted && plan.cwd === session.sessionManager.getCwd()
      ? parent.getAgentsFiles()
      : { agentsFiles: sdk.loadProjectContextFiles({ cwd: isHosted ? cwd : plan.cwd, agentDir: sdk.getAgentDir() }) };
  // An isolated child's prompt names its workspace only once, at the end, so that its siblings share the rest.
  const moved = (path: string): string => {
    const real = isolation && realTarget(path);
    if (real && isInside(isolation.root, real)) return relative(cwd, real);
    return real && isInside(isolation.checkout, real)
      ? relative(cwd, join(isolation.root, relative(isolation.checkout, real)))
      : path;
  };
  const skills = skillsOf(host, plan.skills).map((skill) => ({
    ...skill,
    filePath: moved(skill.filePath),
    baseDir: moved(skill.baseDir),
  }));
  const replacement = plan.replacesPrompt && plan.prompt;
  return {
    ...onlyExtensions(extensions),
    getSkills: () => ({ skills, diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: agentsFiles.map((file) => ({ ...file, path: moved(file.path) })) }),
    getSystemPrompt: () => replacement || parent.getSystemPrompt(),
    getAppendSystemPrompt: () =>
      [
        ...(replacement ? [] : parent.getAppendSystemPrompt()),
        ROLE,
        isolation ? workspaceRole(isolation, spec) : "",
        plan.replacesPrompt ? "" : plan.prompt,
        ...scopeRoles(plan),
        ...roleOf(plan).slice(1),
      ].filter(Boolean),
  };
}
