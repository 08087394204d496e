import {
  type Answers,
  type Attend,
  type CliRequest,
  type CliResult,
  type Inquiry,
  type ShellResult,
  type ShellStart,
  USERS_STREAMS,
  type WorkerStart,
  type WorkflowStart,
} from "../../contract/cli.ts";
import type { WorkerSummary } from "../../contract/remote.ts";
import type { Report } from "../../contract/run.ts";
import type { Schedule, ScheduleRequest } from "../../contract/schedule.ts";
import type { Finding, VerifyTrial } from "../../contract/setup.ts";
import type { WorkflowRun } from "../../contract/workflow.ts";
import { listAgents } from "../../doctor/agent-listing.ts";
import { checkParent } from "../../doctor/checkup.ts";
import { dialectAmong } from "../../guards/timeouts.ts";
import { awaitDeclaredMcpTools, type Host } from "../../pi/host.ts";
import { providerHookFiles } from "../../pi/provider-hooks.ts";
import { applyRun, stopRun } from "../../runs/actions.ts";
import { attendAll } from "../../runs/attend.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { landingOptions, launch, settingsOf } from "../../runs/launch/launch.ts";
import { reportOf } from "../../runs/lookup.ts";
import { addSchedule } from "../../schedules/manage.ts";
import { describeWorkflows, startWorkflow, workflowRunOf } from "../../workflows/start.ts";

/** What Pi does for the `belay` binary. */
export class CliCalls {
  /** Settles once the binary has its reply, which a signal must wait for. */
  replied?: Promise<void>;
  readonly #fleet: Fleet;
  readonly #host: Host;
  readonly #packageRoot: string;

  constructor(fleet: Fleet, host: Host, packageRoot: string) {
    this.#fleet = fleet;
    this.#host = host;
    this.#packageRoot = packageRoot;
  }

  addSchedule(request: ScheduleRequest): Promise<Schedule> {
    return addSchedule(this.#fleet, this.#packageRoot, request);
  }

  async run(
    request: CliRequest | WorkflowStart | Attend | WorkerStart,
    reply: (result: CliResult | WorkflowRun | Report[] | WorkerSummary) => void,
  ): Promise<void> {
    const fleet = this.#fleet;
    if ("worker" in request) {
      const { serveQueue } = await import("../../worker/index.ts");
      this.replied = serveQueue(fleet, this.#packageRoot, request.approve).then(reply);
      return this.replied;
    }
    if ("attend" in request) {
      this.replied = attendAll(fleet, request).then(reply);
      return this.replied;
    }
    if ("workflow" in request) {
      const { settled, record } = await startWorkflow(fleet, this.#packageRoot, request.workflow);
      this.replied = settled.then(() => reply(workflowRunOf(fleet.store, record)));
      return this.replied;
    }
    if ("land" in request) {
      const options = { ...landingOptions(fleet, undefined, request.approve), markers: request.markers };
      const { record, ...attempt } = await (request.action === "apply" ? applyRun : stopRun)(
        fleet.store,
        request.land,
        options,
      );
      return reply({ report: reportOf(fleet.store, record), attempt });
    }
    const [supervisor] = await launch(fleet, request);
    this.replied = supervisor?.settled.then(() => reply({ report: reportOf(fleet.store, supervisor.record) }));
    await this.replied;
  }

  runInView(
    request: ShellStart | { trial: VerifyTrial },
    reply: (result: ShellResult | Finding[]) => void,
  ): Promise<void> {
    const work = async (): Promise<ShellResult | Finding[]> => {
      if ("trial" in request)
        return (await import("../../doctor/verify-trial.ts")).tryVerify(this.#fleet, request.trial);
      const { shell, command, isCaptured, approve } = request;
      const streams = isCaptured ? { input: USERS_STREAMS.input } : USERS_STREAMS;
      return (await import("../../runs/shell.ts")).openShell(this.#fleet, shell, { command, approve, ...streams });
    };
    this.replied = work().then(reply);
    return this.replied;
  }

  awaitTools(): Promise<void> {
    return awaitDeclaredMcpTools(this.#host);
  }

  async inspect(inquiry: Inquiry): Promise<Answers[keyof Answers]> {
    const { parent } = this.#fleet;
    if (inquiry.inspect === "workflows") return describeWorkflows(this.#fleet, this.#packageRoot);
    if (inquiry.inspect === "agents") return listAgents(parent, await settingsOf(parent), inquiry.name);
    const findings = await checkParent(this.#fleet, providerHookFiles(this.#host), this.#packageRoot);
    const hasSubagents = dialectAmong(this.#host.pi.getAllTools()) !== undefined;
    return { version: this.#host.sdk.VERSION, isTrusted: parent.isTrusted(), hasSubagents, findings };
  }
}
