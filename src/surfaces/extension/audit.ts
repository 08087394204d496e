import { auditReport, readEntries } from "../../audit/log.ts";
import { type AskedCall, recordCall } from "../../audit/record.ts";
import { realTarget } from "../../base/paths.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isObject } from "../../contract/values.ts";
import { projectAround, projectOf } from "../../git/paths.ts";
import { fileNamedBy } from "../../pi/path-guard.ts";
import { capabilityOf, observes } from "../../rules/rights/capability.ts";
import { announceParentsCall } from "../../work/direct/parents-calls.ts";

export const AUDIT_USAGE = "audit [--all]";
const MOST_SHOWN = 20;

/** Logs a call of the parent's, and tells direct children that it may write. Returns what to call at its end. */
export function recordParentCall(agentDir: string, folder: string, call: AskedCall): (() => void) | undefined {
  const cwd = realTarget(folder);
  recordCall({ agentDir, cwd, project: projectOf(cwd) }, call);
  const { toolName, args } = call;
  const capability = capabilityOf(toolName);
  if (observes(toolName) || capability === "delegation") return undefined;
  const file = capability === "write" ? fileNamedBy(args, cwd) : undefined;
  const command = toolName === "bash" && isObject(args) ? String(args.command) : undefined;
  return announceParentsCall(agentDir, cwd, { file, command });
}

/** What `/belay audit` shows. */
export function showAudit(agentDir: string, cwd: string, option: string): string {
  const all = option === "--all";
  if (option && !all) throw new Refusal(`Usage: /belay ${AUDIT_USAGE}`);
  return auditReport(readEntries(agentDir, all ? undefined : projectAround(cwd)), all, MOST_SHOWN);
}
