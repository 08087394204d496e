import type { Ceiling } from "../../contract/schedule.ts";
import type { WorkflowRequest, WorkflowRun } from "../../contract/workflow.ts";
import { workflowOpening, workflowReport } from "../../reports/workflow.ts";
import type { Runs } from "../../runs/service.ts";
import type { WorkflowRecord } from "../../store/workflows.ts";
import type { Execution } from "../../workflows/execution.ts";
import { startWorkflow, workflowRunOf } from "../../workflows/start.ts";
import type { Delivery } from "../extension/delivery.ts";
import { type Follow, unwatched } from "../tui/monitor.ts";
import { asCaller, SENT_AWAY, type ToolResult, toolResult } from "./calls.ts";

/** What `belay_workflow` and `/belay workflow` do. */
export class WorkflowCalls {
  readonly #runs: Runs;
  readonly #delivery: Delivery;

  constructor(runs: Runs, delivery: Delivery) {
    this.#runs = runs;
    this.#delivery = delivery;
  }

  /** Starts a workflow whose result goes to the parent as a message. `signal` pauses it. */
  async inBackground(
    request: WorkflowRequest & { keep?: boolean; ceiling?: Ceiling },
    startsTurn: boolean,
    signal?: AbortSignal,
  ): Promise<{ id: string; ended: Promise<WorkflowRun> }> {
    const { record, settled } = await this.#start(request, signal);
    return { id: record.id, ended: settled.then(() => this.#owe(record, startsTurn)) };
  }

  async #start(request: Parameters<typeof startWorkflow>[1], signal?: AbortSignal): Promise<Execution> {
    const execution = await startWorkflow(this.#runs, request);
    if (signal?.aborted) execution.pause("user");
    signal?.addEventListener("abort", () => execution.pause("user"));
    return execution;
  }

  async call(request: WorkflowRequest, signal?: AbortSignal, follow: Follow = unwatched): Promise<ToolResult> {
    if (request.background) {
      const { id } = await this.inBackground(request, true);
      return toolResult(`Started workflow run ${id}. Its result will be sent to you.`, []);
    }
    return asCaller(this.#runs, signal, async (caller) => {
      const { record, settled } = await this.#start(request, caller.signal);
      if (await follow({ workflow: record.id, canLeave: true }, settled)) {
        void settled.then(() => this.#owe(record, true));
        return toolResult(`${SENT_AWAY} It is workflow run ${record.id}.`, []);
      }
      const workflow = workflowRunOf(this.#runs, record);
      return toolResult(workflowReport(workflow), workflow.runs, workflow.status === "failed");
    });
  }

  #owe(record: WorkflowRecord, startsTurn: boolean): WorkflowRun {
    const workflow = workflowRunOf(this.#runs, record);
    this.#delivery.oweText(workflowReport(workflow), { runs: workflow.runs }, startsTurn);
    return workflow;
  }

  /** At the start of a session: the results of its workflows that its transcript does not hold. */
  catchUp(): void {
    const { store, parent } = this.#runs.session;
    for (const id of store.workflowsOfSession(parent.session)) {
      const record = store.workflows.read(id);
      if (record && record.status !== "running" && !this.#delivery.holdsText(workflowOpening(record)))
        this.#owe(record, false);
    }
  }
}
