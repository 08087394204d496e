import type { LoadExtensionsResult, ResourceLoader } from "@earendil-works/pi-coding-agent";
import type { Plan } from "../store/record.ts";
import type { Host } from "./host.ts";

const ROLE =
  "You are a subagent. Another agent gave you the last task in this conversation; do that task and nothing else. " +
  "You cannot delegate. Your final message is your whole report: say what you did, what you saw and what is left, " +
  "and claim nothing that you did not observe.";

/** What the parent has already loaded, so that a child starts without searching the disk again. */
export function childResources({ sdk, session }: Host, plan: Plan, extensions: LoadExtensionsResult): ResourceLoader {
  const parent = session.resourceLoader;
  const agentsFiles =
    plan.cwd === session.sessionManager.getCwd()
      ? parent.getAgentsFiles()
      : { agentsFiles: sdk.loadProjectContextFiles({ cwd: plan.cwd, agentDir: sdk.getAgentDir() }) };
  return {
    getExtensions: () => extensions,
    getSkills: () => parent.getSkills(),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => agentsFiles,
    getSystemPrompt: () => parent.getSystemPrompt(),
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () => [...parent.getAppendSystemPrompt(), ROLE, plan.prompt].filter(Boolean),
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}
