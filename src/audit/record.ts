import { homedir } from "node:os";
import { oneLine } from "../text/plain.ts";
import { appendEntry } from "./log.ts";
import { hideValues, redactWord } from "./redact.ts";
import { assess } from "./risks.ts";

/** Who makes a call. Its folders are real paths. */
export interface CallOrigin {
  agentDir: string;
  project: string;
  cwd: string;
  run?: string;
  workspace?: string;
}

export interface AskedCall {
  toolName: string;
  args: unknown;
}

/** Logs a call if it looks risky. Never throws. */
export function recordCall({ agentDir, project, cwd, run, workspace }: CallOrigin, call: AskedCall): void {
  try {
    const roots = workspace ? [project, workspace] : [project];
    const finding = assess(call.args, { cwd, home: homedir(), roots }, process.env);
    if (!finding) return;
    const tool = oneLine(redactWord(hideValues(call.toolName, process.env)), 80);
    appendEntry(agentDir, { at: new Date().toISOString(), project, run, tool, ...finding });
  } catch {
    // A report that cannot be written is no reason to disturb the call.
  }
}
