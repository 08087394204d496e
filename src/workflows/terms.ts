// What a run of a workflow is started with, and keeps through resumes and wakes.

import { readTextFile } from "../base/text-file.ts";
import { Refusal } from "../contract/refusal.ts";
import type { WorkflowRun, WorkflowStart } from "../contract/workflow.ts";
import type { Store } from "../store/store.ts";
import type { WorkflowRecord, WorkflowTerms } from "../store/workflows.ts";
import { counted } from "../text/plain.ts";

/**
 * Raise it when a bundled workflow asks for other steps on the same input. A step's key hashes its request, so that
 * workflow must go on asking in the old way for runs of an earlier edition.
 */
const EDITION = 2;

/** What all of its children have used, also those whose steps were run again. */
export function usageOf(store: Store, id: string): WorkflowRun["usage"] {
  const usage = { tokens: 0, cost: 0 };
  for (const run of store.readAll(store.workflows.everyRun(id))) {
    usage.tokens += run.usage.tokens;
    usage.cost += run.usage.cost;
  }
  return usage;
}

/** A resume renews the limits, since someone chose to go on. A wake has only what is left of them. */
export function termsFor(store: Store, request: WorkflowStart, earlier?: WorkflowRecord): WorkflowTerms {
  if (earlier && request.verify && request.verify !== earlier.verify)
    throw new Refusal(
      `Workflow run ${earlier.id} keeps the "verify" that it began with. Leave it out, or start a new run.`,
    );
  const maxCost = request.maxCost ?? earlier?.maxCost;
  return {
    edition: earlier ? earlier.edition : EDITION,
    verify: request.verify ?? earlier?.verify,
    failOnFindings: request.failOnFindings || earlier?.failOnFindings,
    timeoutMs: request.timeoutMs ?? earlier?.timeoutMs,
    spentMs: request.wake && earlier?.spentMs,
    maxCost,
    costAtResume: request.wake ? earlier?.costAtResume : earlier && maxCost && usageOf(store, earlier.id).cost,
  };
}

/** Refuses before any step has been paid for. */
export function checkReportsFindings({ failOnFindings, name, file }: WorkflowRecord): void {
  if (failOnFindings && !readTextFile(file)?.includes("reportFindings"))
    throw new Refusal(
      `--fail-on-findings needs a workflow that reports findings, such as "review". "${name}" does not.`,
    );
}

/** Why `--fail-on-findings` fails a run whose script has returned. What was not looked at cannot count as clean. */
export function whyFindingsFail({ failOnFindings, findings }: WorkflowRecord, isComplete: boolean): string | undefined {
  if (!failOnFindings) return undefined;
  if (findings) return `It has ${counted(findings, "finding")}, and --fail-on-findings was given.`;
  if (findings === undefined) return "It did not call reportFindings(), which --fail-on-findings goes by.";
  return isComplete ? undefined : "It has not looked at everything, and --fail-on-findings was given.";
}
