import type { Ceiling } from "../../contract/schedule.ts";
import type { WorkflowRequest, WorkflowRun } from "../../contract/workflow.ts";
import { abortIsShutdown } from "../../pi/host.ts";
import { workflowOpening, workflowReport } from "../../reports/workflow.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { WorkflowStore } from "../../store/workflows.ts";
import { startWorkflow, workflowRunOf } from "../../workflows/start.ts";
import type { Delivery } from "../extension/delivery.ts";
import { type Follow, unwatched } from "../tui/monitor.ts";
import { SENT_AWAY, type ToolResult } from "./calls.ts";

/** What `belay_workflow` and `/belay workflow` do. */
export class WorkflowCalls {
  readonly #fleet: Fleet;
  readonly #delivery: Delivery;
  readonly #packageRoot: string;

  constructor(fleet: Fleet, delivery: Delivery, packageRoot: string) {
    this.#fleet = fleet;
    this.#delivery = delivery;
    this.#packageRoot = packageRoot;
  }

  /** Starts a workflow whose result goes to the parent as a message. Returns its id. */
  async inBackground(
    request: WorkflowRequest & { keep?: boolean; ceiling?: Ceiling },
    startsTurn: boolean,
  ): Promise<{ id: string; ended: Promise<WorkflowRun> }> {
    const { record, settled } = await startWorkflow(this.#fleet, this.#packageRoot, request);
    const ended = settled.then(() => this.#owe(workflowRunOf(this.#fleet.store, record), startsTurn));
    return { id: record.id, ended };
  }

  async call(request: WorkflowRequest, signal?: AbortSignal, follow: Follow = unwatched): Promise<ToolResult> {
    if (request.background) {
      const { id } = await this.inBackground(request, true);
      return {
        content: [{ type: "text", text: `Started workflow run ${id}. Its result will be sent to you.` }],
        details: { runs: [] },
        isError: false,
      };
    }
    const execution = await startWorkflow(this.#fleet, this.#packageRoot, request);
    const onAbort = (): void => (abortIsShutdown() ? void this.#fleet.pauseAll("shutdown") : execution.pause("user"));
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    const { record, settled } = execution;
    const hasLeft = await follow({ workflow: record.id, canLeave: true }, settled);
    signal?.removeEventListener("abort", onAbort);
    if (hasLeft) {
      void settled.then(() => this.#owe(workflowRunOf(this.#fleet.store, record), true));
      const text = `${SENT_AWAY} It is workflow run ${record.id}.`;
      return { content: [{ type: "text", text }], details: { runs: [] }, isError: false };
    }
    const workflow = workflowRunOf(this.#fleet.store, record);
    return {
      content: [{ type: "text", text: workflowReport(workflow) }],
      details: { runs: workflow.runs },
      isError: workflow.status === "failed",
    };
  }

  #owe(workflow: WorkflowRun, startsTurn: boolean): WorkflowRun {
    this.#delivery.oweText({ text: workflowReport(workflow), runs: workflow.runs }, startsTurn);
    return workflow;
  }

  /** At the start of a session: the results of its workflows that its transcript does not hold. */
  catchUp(): void {
    const { store, parent } = this.#fleet;
    for (const id of store.workflowsOfSession(parent.session)) {
      const record = new WorkflowStore(store).read(id);
      if (record && record.status !== "running" && !this.#delivery.holdsText(workflowOpening(record)))
        this.#owe(workflowRunOf(store, record), false);
    }
  }
}
