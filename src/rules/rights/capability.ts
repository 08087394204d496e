import type { Mode } from "../../contract/run.ts";

export const READ_TOOLS = ["read", "grep", "find", "ls"];
export const WEB_TOOLS = ["web_enable", "web_search", "fetch_content", "get_search_content", "source_check"];
const WRITE_TOOLS = ["edit", "write", "multi_file_edit"];
const SHELL_TOOLS = ["bash", "powershell", "jar_shell"];

export const ASK_TOOL = "belay_ask";
/** Read-only git, with no shell. */
export const GIT_TOOL = "belay_git";

const DELEGATION_TOOLS = [
  ...["belay_delegate", "belay_manage", "belay_workflow"],
  ...["subagent", "agent", "trellis_subagent", "jar_delegate", "jar_subagent", "jar_council"],
];

/** The tools that have a class, whether this Pi has them or not. */
export const KNOWN_TOOLS = [
  ...READ_TOOLS,
  ...WEB_TOOLS,
  ...WRITE_TOOLS,
  ...SHELL_TOOLS,
  ASK_TOOL,
  GIT_TOOL,
  ...DELEGATION_TOOLS,
];

export type Capability = "read" | "web" | "write" | "shell" | "git" | "ask" | "delegation" | "other";

export function capabilityOf(tool: string): Capability {
  if (READ_TOOLS.includes(tool)) return "read";
  if (WEB_TOOLS.includes(tool)) return "web";
  if (WRITE_TOOLS.includes(tool)) return "write";
  if (SHELL_TOOLS.includes(tool)) return "shell";
  if (tool === GIT_TOOL) return "git";
  if (DELEGATION_TOOLS.includes(tool.toLowerCase())) return "delegation";
  return tool === ASK_TOOL ? "ask" : "other";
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
