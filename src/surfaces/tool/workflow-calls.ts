// What `belay_workflow` and `/belay workflow` do.

import type { WorkflowRequest, WorkflowRun, WorkflowStart } from "../../contract/workflow.ts";
import { workflowOpening, workflowReport } from "../../reports/workflow.ts";
import type { Runs } from "../../runs/service.ts";
import type { WorkflowRecord } from "../../store/workflows.ts";
import type { Execution } from "../../workflows/execution.ts";
import { startWorkflow, workflowRunOf } from "../../workflows/start.ts";
import type { Reporting } from "../extension/delivery.ts";
import { asCaller, type Call, SENT_AWAY, type ToolResult, toolResult } from "./calls.ts";

async function start(runs: Runs, request: WorkflowStart, signal?: AbortSignal): Promise<Execution> {
  const execution = await startWorkflow(runs, request);
  if (signal?.aborted) execution.pause("user");
  signal?.addEventListener("abort", () => execution.pause("user"));
  return execution;
}

function owe({ runs, delivery }: Reporting, record: WorkflowRecord, startsTurn: boolean): WorkflowRun {
  const workflow = workflowRunOf(runs, record);
  if (!runs.store.wakes.wakerOf(record))
    delivery.oweText(workflowReport(workflow), { runs: workflow.runs }, startsTurn);
  return workflow;
}

/** Has the result of this attempt go to the parent as a message, unless the workflow will be woken. */
export const oweWhenOver = (
  reporting: Reporting,
  { record, settled }: Execution,
  startsTurn: boolean,
): Promise<WorkflowRun> => settled.then(() => owe(reporting, record, startsTurn));

/** Starts a workflow whose result goes to the parent as a message. `signal` pauses it. */
export async function workflowInBackground(
  reporting: Reporting,
  request: WorkflowStart,
  { startsTurn = false, signal }: { startsTurn?: boolean; signal?: AbortSignal } = {},
): Promise<{ id: string; ended: Promise<WorkflowRun> }> {
  const execution = await start(reporting.runs, request, signal);
  return { id: execution.record.id, ended: oweWhenOver(reporting, execution, startsTurn) };
}

export async function callWorkflow(call: Call & Reporting, request: WorkflowRequest): Promise<ToolResult> {
  if (request.background) {
    const { id } = await workflowInBackground(call, request, { startsTurn: true });
    return toolResult(`Started workflow run ${id}. Its result will be sent to you.`, []);
  }
  return asCaller(call, async ({ signal }) => {
    const { record, settled } = await start(call.runs, request, signal);
    if (await call.follow({ workflow: record.id, canLeave: true }, settled)) {
      void settled.then(() => owe(call, record, true));
      return toolResult(`${SENT_AWAY} It is workflow run ${record.id}.`, []);
    }
    const workflow = workflowRunOf(call.runs, record);
    return toolResult(workflowReport(workflow), workflow.runs, workflow.status === "failed");
  });
}

/** At the start of a session: the results of its workflows that its transcript does not hold. */
export function catchUpWorkflows(reporting: Reporting): void {
  const { store, parent } = reporting.runs.session;
  for (const id of store.workflowsOfSession(parent.session)) {
    const record = store.workflows.read(id);
    if (record && record.status !== "running" && !reporting.delivery.holdsText(workflowOpening(record)))
      owe(reporting, record, false);
  }
}
