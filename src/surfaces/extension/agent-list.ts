import { existsSync } from "node:fs";
import { join } from "node:path";
import type { BeforeAgentStartEvent, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { BUNDLED_AGENTS } from "../../agents/bundled.ts";
import { agentList, LIST_LIMIT, promptSize } from "../../agents/catalog.ts";
import { type AgentFolder, agentFolders, projectFolders } from "../../agents/folders.ts";
import { findHost, installedPackages, isTrusted, type Sdk } from "../../pi/host.ts";
import { attempt } from "../../text/plain.ts";
import {
  bundledWorkflows,
  type ListedWorkflow,
  PROJECT_FOLDERS,
  USER_FOLDERS,
  workflowsForPrompt,
} from "../../workflows/prompt/listing.ts";
import { DELEGATE, WORKFLOW } from "../tool/tools.ts";

/** What the workflows keep of the list, however many agents there are. */
const WORKFLOWS_SHARE = 760;

interface Sources {
  agentDir: string;
  cwd: string;
  trusted: boolean;
  folders: AgentFolder[];
}

function sourcesOf(pi: ExtensionAPI, sdk: Sdk): Sources {
  const host = findHost(pi, sdk);
  const place = { agentDir: sdk.getAgentDir(), cwd: host.session.sessionManager.getCwd(), trusted: isTrusted(host) };
  return { ...place, folders: agentFolders({ ...place, packages: installedPackages(host) }) };
}

/** Folders of agents count, since chains lie among agent files and plugins bring both. */
function mayHaveWorkflows({ agentDir, cwd, trusted, folders }: Sources): boolean {
  const has = (root: string, names: string[]): boolean => names.some((name) => existsSync(join(root, name)));
  if (folders.length || has(agentDir, USER_FOLDERS)) return true;
  return trusted && projectFolders(cwd, "/").some((root) => has(root, [...PROJECT_FOLDERS, ".pi/agents"]));
}

async function workflowsOf(packageRoot: string, sources?: Sources): Promise<ListedWorkflow[]> {
  try {
    if (!sources || !mayHaveWorkflows(sources)) return bundledWorkflows(packageRoot);
    return (await import("../../workflows/discovery.ts")).summarizeWorkflows(packageRoot, sources);
  } catch {
    // Running a workflow meets the same fault, and reports it.
    return [];
  }
}

async function agentsOf(room: number, sources?: Sources): Promise<string> {
  try {
    if (sources?.folders.length)
      return await (await import("../../agents/prompt-list.ts")).promptList(sources.folders, sources.agentDir, room);
  } catch {
    // A launch meets the same fault, and reports it.
  }
  return agentList(BUNDLED_AGENTS);
}

/** Lists the agents and workflows in the parent's prompt. Without a folder of either, no more code is loaded. */
export async function addAgentList(
  pi: ExtensionAPI,
  sdk: Sdk,
  packageRoot: string,
  prompt: BeforeAgentStartEvent["systemPromptOptions"],
): Promise<void> {
  const [hasAgents, hasWorkflows] = [DELEGATE, WORKFLOW].map(({ name }) => pi.getActiveTools().includes(name));
  if (!hasAgents && !hasWorkflows) return;
  const sources = attempt(() => sourcesOf(pi, sdk));
  const workflows = hasWorkflows ? await workflowsOf(packageRoot, sources) : [];
  const within = (room: number): string => (workflows.length ? `\n${workflowsForPrompt(workflows, room - 2)}` : "");
  const agents = hasAgents ? await agentsOf(LIST_LIMIT - promptSize(within(WORKFLOWS_SHARE)), sources) : "";
  const list = (agents + within(LIST_LIMIT - promptSize(agents))).trim();
  prompt.sections.belay_agents = list;
  // Once an earlier extension has returned a whole prompt, Pi sends that text and no section.
  if (prompt.forceSystemPrompt !== undefined)
    prompt.forceSystemPrompt += `\n\n<belay_agents>\n${list}\n</belay_agents>`;
}
