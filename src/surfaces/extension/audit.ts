import { auditReport, readEntries } from "../../audit/log.ts";
import { type AskedCall, recordCall } from "../../audit/record.ts";
import { realTarget } from "../../base/paths.ts";
import { Refusal } from "../../contract/refusal.ts";
import { projectAround, projectOf } from "../../git/paths.ts";

export const AUDIT_USAGE = "audit [--all]";
const MOST_SHOWN = 20;

export function recordParentCall(agentDir: string, folder: string, call: AskedCall): void {
  const cwd = realTarget(folder);
  recordCall({ agentDir, cwd, project: projectOf(cwd) }, call);
}

/** What `/belay audit` shows. */
export function showAudit(agentDir: string, cwd: string, option: string): string {
  const all = option === "--all";
  if (option && !all) throw new Refusal(`Usage: /belay ${AUDIT_USAGE}`);
  return auditReport(readEntries(agentDir, all ? undefined : projectAround(cwd)), all, MOST_SHOWN);
}
