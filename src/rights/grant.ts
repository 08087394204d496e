import { Refusal } from "../contract/refusal.ts";
import { isIsolated, type Mode } from "../contract/run.ts";
import { ASK_TOOL, capabilityOf, isWriter, observes, READ_TOOLS } from "./capability.ts";

/** The parent's tools at the moment of a launch. */
export interface ParentTools {
  /** Declared to the parent's model. */
  active: readonly string[];
  /** The active ones, and those that it can call through another tool. */
  callable: readonly string[];
}

/** What an agent profile says about rights. */
export interface ProfileRights {
  mode?: Mode;
  tools?: readonly string[];
  inheritTools?: boolean;
}

export interface Grant {
  mode: Mode;
  tools: readonly string[];
}

const MODE_DEFAULTS: Record<Mode, readonly string[]> = {
  scout: READ_TOOLS,
  fork: READ_TOOLS,
  worktree: [...READ_TOOLS, "edit", "write", "multi_file_edit"],
  sandbox: [...READ_TOOLS, "edit", "write", "multi_file_edit", "bash"],
  direct: ["read", "bash", "edit", "write"],
};

/** Pi's own file tools, which a parent can grant by class: one with `read` can grant `grep`. */
const GRANTED_BY_CLASS = [...READ_TOOLS, "edit", "write"];

export function withinCeiling(tool: string, parent: ParentTools): boolean {
  if (capabilityOf(tool) === "delegation") return false;
  if (tool === ASK_TOOL || parent.callable.includes(tool)) return true;
  return GRANTED_BY_CLASS.includes(tool) && parent.callable.some((held) => capabilityOf(held) === capabilityOf(tool));
}

function fitsMode(tool: string, mode: Mode): boolean {
  if (mode === "direct" || observes(tool)) return true;
  return isIsolated(mode) && (capabilityOf(tool) === "write" || (mode === "sandbox" && tool === "bash"));
}

export function checkParentCanWrite(mode: Mode, parent: ParentTools): void {
  const usable = parent.callable.filter((tool) => withinCeiling(tool, parent) && fitsMode(tool, mode));
  if (mode === "scout" || mode === "fork" || isWriter(usable)) return;
  throw new Refusal(
    `Mode "${mode}" writes, and the parent has no tool that can. Use mode "scout", or start Pi with write tools.`,
  );
}

/** Decides a child's mode and tools. It can only narrow what the parent holds. */
export function grant(task: { mode?: Mode }, profile: ProfileRights, parent: ParentTools): Grant {
  const mode = task.mode ?? profile.mode ?? (profile.tools?.every(observes) ? "scout" : "direct");
  checkParentCanWrite(mode, parent);
  const offered = profile.inheritTools ? parent.active : (profile.tools ?? MODE_DEFAULTS[mode]);
  const tools = [...new Set([...offered, ASK_TOOL])].filter(
    (tool) => fitsMode(tool, mode) && withinCeiling(tool, parent),
  );
  return Object.freeze({ mode, tools: Object.freeze(tools) });
}
