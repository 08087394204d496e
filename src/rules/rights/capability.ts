import type { Mode } from "../../contract/run.ts";

export const READ_TOOLS = ["read", "grep", "find", "ls"];
/** pi-web-access may start with only this tool, which switches its others on. */
export const WEB_SWITCH = "web_enable";
export const WEB_TOOLS = [WEB_SWITCH, "web_search", "fetch_content", "get_search_content", "source_check"];

export const ASK_TOOL = "belay_ask";
/** Read-only git, with no shell. */
export const GIT_TOOL = "belay_git";

const TOOLS_BY_CAPABILITY = {
  read: READ_TOOLS,
  web: WEB_TOOLS,
  write: ["edit", "write", "multi_file_edit"],
  shell: ["bash", "powershell", "jar_shell"],
  ask: [ASK_TOOL],
  git: [GIT_TOOL],
  delegation: [
    ...["belay_delegate", "belay_manage", "belay_workflow"],
    ...["subagent", "agent", "trellis_subagent", "jar_delegate", "jar_subagent", "jar_council"],
  ],
};

/** The tools that have a class, whether this Pi has them or not. */
export const KNOWN_TOOLS = Object.values(TOOLS_BY_CAPABILITY).flat();

export type Capability = keyof typeof TOOLS_BY_CAPABILITY | "other";

export function capabilityOf(tool: string): Capability {
  if (TOOLS_BY_CAPABILITY.delegation.includes(tool.toLowerCase())) return "delegation";
  // Such as `SubagentWorkflow` and `steer_subagent`. An MCP server's tool starts nothing in this Pi.
  if (/subagent/i.test(tool) && !tool.startsWith("mcp__")) return "delegation";
  const [capability = "other"] = Object.entries(TOOLS_BY_CAPABILITY).find(([, tools]) => tools.includes(tool)) ?? [];
  return capability as Capability;
}

export function observes(tool: string): boolean {
  return ["read", "web", "git", "ask"].includes(capabilityOf(tool));
}

/** Unknown tools count as mutating: a wrong guess here would let a deadline cut a write. */
export function isWriter(tools: readonly string[]): boolean {
  return !tools.every(observes);
}

/** Whether a child can change anything that outlasts it. In `inspect`, the shell reaches only what is thrown away. */
export function canWrite({ mode, tools }: { mode: Mode; tools: readonly string[] }): boolean {
  return isWriter(mode === "inspect" ? tools.filter((tool) => tool !== "bash") : tools);
}
