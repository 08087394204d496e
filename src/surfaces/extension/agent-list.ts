import type { BeforeAgentStartEvent, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { BUNDLED_AGENTS } from "../../agents/bundled.ts";
import { agentList } from "../../agents/catalog.ts";
import { agentFolders } from "../../agents/folders.ts";
import { findHost, installedPackages, isTrusted, type Sdk } from "../../pi/host.ts";

/** The agents in the parent's prompt. Without a folder of agent files, nothing more is loaded. */
async function listForParent(pi: ExtensionAPI, sdk: Sdk): Promise<string> {
  try {
    const host = findHost(pi, sdk);
    const { sessionManager } = host.session;
    const agentDir = sdk.getAgentDir();
    const [cwd, trusted] = [sessionManager.getCwd(), isTrusted(host)];
    const folders = agentFolders({ agentDir, cwd, trusted, packages: installedPackages(host) });
    if (folders.length) return await (await import("../../agents/prompt-list.ts")).promptList(folders, agentDir);
  } catch {
    // A launch meets the same fault, and reports it.
  }
  return agentList(BUNDLED_AGENTS);
}

export async function addAgentList(
  pi: ExtensionAPI,
  sdk: Sdk,
  prompt: BeforeAgentStartEvent["systemPromptOptions"],
): Promise<void> {
  const list = await listForParent(pi, sdk);
  prompt.sections.belay_agents = list;
  // Once an earlier extension has returned a whole prompt, Pi sends that text and no section.
  if (prompt.forceSystemPrompt !== undefined)
    prompt.forceSystemPrompt += `\n\n<belay_agents>\n${list}\n</belay_agents>`;
}
