import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { findHost, type Sdk } from "../child/host.ts";
import { PiParent } from "../child/parent.ts";
import type { CliRequest } from "../contract/cli.ts";
import type { ManageRequest } from "../contract/manage.ts";
import type { Report } from "../contract/run.ts";
import type { Batch } from "../contract/task.ts";
import { Fleet } from "../runs/fleet.ts";
import { launch } from "../runs/launch.ts";
import { reportOf } from "../runs/lookup.ts";
import { recoverCrashed } from "../runs/recovery.ts";
import { pauseOnSignals } from "../runs/signals.ts";
import { crashNotice } from "../ui/terminal.ts";
import { Calls, type ToolResult } from "./calls.ts";
import { Delivery } from "./delivery.ts";

/** Belay in one Pi session, from its first use to the session's end. */
export class BelaySession {
  readonly #ctx: ExtensionContext;
  readonly #fleet: Fleet;
  /** Missing under the CLI, where there is no parent model to report to. */
  readonly #parent?: { delivery: Delivery; calls: Calls };
  #cliReplied?: Promise<void>;

  constructor(pi: ExtensionAPI, sdk: Sdk, ctx: ExtensionContext, hasParentModel: boolean) {
    const host = findHost(pi, sdk);
    this.#ctx = ctx;
    this.#fleet = new Fleet(new PiParent(host, hasParentModel));
    if (hasParentModel) {
      const delivery = new Delivery(pi, ctx, this.#fleet);
      this.#parent = { delivery, calls: new Calls(this.#fleet, delivery) };
    }
    pauseOnSignals(this.#fleet, async () => {
      await Promise.all([host.session.abort(), this.#cliReplied]);
    });
  }

  get #calls(): Calls {
    if (!this.#parent) throw new Error("This Pi runs a command for the belay binary.");
    return this.#parent.calls;
  }

  delegate(batch: Batch, signal?: AbortSignal): Promise<ToolResult> {
    return this.#calls.delegate(batch, signal);
  }

  manage(request: ManageRequest, signal?: AbortSignal): Promise<ToolResult> {
    return this.#calls.manage(request, signal);
  }

  async runForCli(request: CliRequest, reply: (reports: Report[]) => void): Promise<void> {
    const supervisors = await launch(this.#fleet, request);
    this.#cliReplied = Promise.all(supervisors.map(({ settled }) => settled)).then(() =>
      reply(supervisors.map(({ record }) => reportOf(this.#fleet.store, record))),
    );
    await this.#cliReplied;
  }

  /** Recovers the runs of processes that died, and delivers what this session is still owed. */
  async catchUp(): Promise<void> {
    const { paused, problems } = await recoverCrashed(this.#fleet.store);
    for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) {
      if (this.#ctx.hasUI) this.#ctx.ui.notify(notice, "warning");
      else console.error(notice);
    }
    this.#parent?.delivery.catchUp();
  }

  close(): Promise<void> {
    return this.#fleet.close();
  }
}
