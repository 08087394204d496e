import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Envelope, Outcome } from "../../api/protocol.ts";
import { Mutex } from "../../base/mutex.ts";
import type { ManageRequest } from "../../contract/manage.ts";
import type { Batch } from "../../contract/task.ts";
import type { WorkflowRequest } from "../../contract/workflow.ts";
import { findHost, type Host, type Sdk } from "../../pi/host.ts";
import { PiParent } from "../../pi/parent.ts";
import { awayNotice, crashNotice, unappliedNotice } from "../../reports/terminal.ts";
import { attend } from "../../runs/attend.ts";
import { isUnattended } from "../../runs/away.ts";
import { Fleet } from "../../runs/fleet.ts";
import { collectIfDue } from "../../runs/gc.ts";
import { reportOf } from "../../runs/lookup.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import { pauseOnSignals } from "../../runs/signals.ts";
import { outcomeText } from "../../schedules/listing.ts";
import { inert, messageOf } from "../../text/plain.ts";
import { ApiCalls } from "../api/api-calls.ts";
import { type Completion, complete } from "../slash/completion.ts";
import { fireHere } from "../slash/schedule-calls.ts";
import { slashCommand } from "../slash/slash.ts";
import { Calls, type ToolResult } from "../tool/calls.ts";
import { WorkflowCalls } from "../tool/workflow-calls.ts";
import { Monitor, type OnUpdate } from "../tui/monitor.ts";
import { markIfWaiting } from "../tui/waiting.ts";
import { CliCalls } from "./cli-calls.ts";
import { Delivery } from "./delivery.ts";

/** Belay in one Pi session, from its first use to the session's end. */
export class BelaySession {
  readonly cli: CliCalls;
  readonly #ctx: ExtensionContext;
  readonly #host: Host;
  readonly #fleet: Fleet;
  /** Missing under the CLI, where there is no parent model to report to. */
  readonly #parent?: { delivery: Delivery; calls: Calls; workflows: WorkflowCalls };
  readonly #monitor?: Monitor;
  readonly #api?: ApiCalls;
  readonly #packageRoot: string;
  readonly #collecting = new Mutex();
  #firing: Promise<unknown> = Promise.resolve();
  #isQuitting = true;

  constructor(pi: ExtensionAPI, sdk: Sdk, ctx: ExtensionContext, hasParentModel: boolean, packageRoot: string) {
    this.#packageRoot = packageRoot;
    const host = findHost(pi, sdk);
    this.#ctx = ctx;
    this.#host = host;
    this.#fleet = new Fleet(
      new PiParent(host, hasParentModel),
      async () => (await import("../../worker/index.ts")).dispatcher,
    );
    this.cli = new CliCalls(this.#fleet, host, packageRoot);
    this.#fleet.on("warning", (text) => this.#tell(inert(text)));
    this.#fleet.on("news", (record) => markIfWaiting(this.#fleet.store, record));
    if (hasParentModel) {
      this.#monitor = new Monitor(this.#fleet, ctx, sdk.tui);
      const delivery = new Delivery(pi, ctx, this.#fleet);
      this.#api = new ApiCalls(pi, ctx, this.#fleet, delivery);
      this.#parent = {
        delivery,
        calls: new Calls(this.#fleet, delivery),
        workflows: new WorkflowCalls(this.#fleet, delivery, packageRoot),
      };
    }
    this.#fleet.on("busy", (busy) => {
      const fleet = this.#fleet;
      if (busy || fleet.isClosed) return;
      // The session's own runs may still be owed to the parent, and their workspaces are its warm pool.
      void this.#collecting.run(() => collectIfDue(fleet.store, fleet.settings.retainDays, (id) => fleet.has(id)));
    });
    pauseOnSignals(this.#fleet, async () => {
      await Promise.all([host.session.abort(), this.cli.replied, this.close()]);
    });
  }

  get #routes(): { delivery: Delivery; calls: Calls; workflows: WorkflowCalls } {
    if (!this.#parent) throw new Error("This Pi runs a command for the belay binary.");
    return this.#parent;
  }

  delegate(batch: Batch, signal?: AbortSignal, onUpdate?: OnUpdate): Promise<ToolResult> {
    return this.#routes.calls.delegate(batch, signal, this.#monitor?.follower(onUpdate));
  }

  manage(request: ManageRequest, signal?: AbortSignal, onUpdate?: OnUpdate): Promise<ToolResult> {
    return this.#routes.calls.manage(request, signal, this.#monitor?.follower(onUpdate));
  }

  workflow(request: WorkflowRequest, signal?: AbortSignal, onUpdate?: OnUpdate): Promise<ToolResult> {
    return this.#routes.workflows.call(request, signal, this.#monitor?.follower(onUpdate));
  }

  slashCommand(text: string, ctx: ExtensionCommandContext): Promise<void> {
    return slashCommand(text, ctx, {
      fleet: this.#fleet,
      workflows: this.#routes.workflows,
      changed: (record) => this.#routes.delivery.update(record),
      tui: this.#host.sdk.tui,
      packageRoot: this.#packageRoot,
    });
  }

  complete(typed: string): Promise<Completion[] | null> {
    return complete(typed, this.#fleet, this.#packageRoot);
  }

  api(envelope: Envelope): Promise<Outcome> {
    if (!this.#api) throw new Error("This Pi runs a command for the belay binary, and serves no extension.");
    return this.#api.call(envelope);
  }

  async fireSchedule(id: string): Promise<void> {
    if (this.#fleet.isClosed) return;
    const firing = fireHere(this.#fleet, this.#routes, id);
    this.#firing = Promise.allSettled([this.#firing, firing]).then(() => {});
    const outcome = await firing;
    if (outcome && "refusal" in outcome) this.#tell(inert(`Schedule ${id}: ${outcomeText(outcome)}`));
  }

  #tell(notice: string): void {
    // When Pi quits, its terminal UI has already gone.
    if (this.#ctx.hasUI && !(this.#fleet.isClosed && this.#isQuitting)) this.#ctx.ui.notify(notice, "warning");
    else console.error(notice);
  }

  /** Recovers the runs of processes that died, and delivers what this session is still owed. */
  async catchUp(): Promise<void> {
    const { paused, away, problems } = await recoverCrashed(this.#fleet.store);
    for (const record of [...paused, ...away]) markIfWaiting(this.#fleet.store, record);
    const others = away.filter(({ id }) => !this.#fleet.has(id));
    if (others.length) this.#tell(awayNotice(others.length));
    for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) this.#tell(notice);
    // A step is taken up by its workflow's resume.
    for (const record of this.#fleet.records().filter(({ away, workflow }) => away && !workflow))
      await attend(this.#fleet, record).catch((error: unknown) => this.#tell(inert(messageOf(error))));
    this.#api?.catchUp();
    this.#parent?.delivery.catchUp();
    this.#parent?.workflows.catchUp();
  }

  /** Pauses every run, and names the work that is not in the tree. */
  async close(isQuitting = true): Promise<void> {
    const fleet = this.#fleet;
    this.#isQuitting = isQuitting;
    await fleet.close();
    this.#nameUnapplied();
    await this.#collecting.run(() => {});
    // A firing may be waiting in a dialog, which must not hold up the exit.
    await Promise.race([this.#firing, sleep(2000, undefined, { ref: false })]);
  }

  #nameUnapplied(): void {
    const { store } = this.#fleet;
    const unapplied = this.#fleet.unapplied().flatMap((record) => (record.away ? [] : reportOf(store, record).run));
    const away = this.#fleet.settings.remote
      ? this.#fleet.records().filter((record) => isUnattended(store, record))
      : [];
    if (this.#parent && away.length) this.#tell(awayNotice(away.length));
    if (this.#parent && unapplied.length) this.#tell(unappliedNotice(unapplied));
  }
}
