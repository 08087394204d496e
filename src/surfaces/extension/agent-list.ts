import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { BUNDLED_AGENTS } from "../../agents/bundled.ts";
import { agentList } from "../../agents/catalog.ts";
import { agentFolders } from "../../agents/folders.ts";
import { findHost, installedPackages, isTrusted, type Sdk } from "../../pi/host.ts";

/** The agents in the parent's prompt. Without a folder of agent files, nothing more is loaded. */
export async function listForParent(pi: ExtensionAPI, sdk: Sdk): Promise<string> {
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
