import { searchAgents } from "../../agents/search.ts";
import { loadSettings } from "../../config/settings.ts";
import type { ManageRequest } from "../../contract/manage.ts";
import { isActive, type Report, type Run } from "../../contract/run.ts";
import type { Batch } from "../../contract/task.ts";
import { diff } from "../../landing/apply.ts";
import { abortIsShutdown } from "../../pi/host.ts";
import { briefReports, CALL_LIMIT, childText, fullReports, sideAnswer } from "../../reports/report.ts";
import { applyRun, type Done, discardRun, stopRun, undoRun } from "../../runs/actions.ts";
import { attend } from "../../runs/attend.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { catalogOf } from "../../runs/launch/agents.ts";
import { landingOptions, launch } from "../../runs/launch/launch.ts";
import { findRun, recentCalls, reportOf, runsOfProject } from "../../runs/lookup.ts";
import { giveOrder } from "../../runs/orders.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { Supervisor } from "../../runs/supervisor/supervisor.ts";
import { interrupt, waitElsewhere, waitFor } from "../../runs/wait.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Order } from "../../store/requests.ts";
import { clip } from "../../text/plain.ts";
import type { Receipts } from "../extension/delivery.ts";
import { type Follow, unwatched } from "../tui/monitor.ts";

const MOST_A_CALL = 64;
export const SENT_AWAY = "The user sent this to the background. Do not wait: results will be sent to you.";

/** The tool call that a wait belongs to. */
interface Caller {
  signal?: AbortSignal;
  follow: Follow;
}

export interface ToolResult {
  content: { type: "text"; text: string }[];
  details: { runs: Run[] };
  isError: boolean;
}

function result(text: string, reports: readonly Report[], isError = false): ToolResult {
  return { content: [{ type: "text", text }], details: { runs: reports.map(({ run }) => run) }, isError };
}

const allFailed = (reports: readonly Report[]): boolean =>
  reports.length > 0 && reports.every(({ run }) => run.status === "failed");

/** What `belay_delegate` and `belay_manage` do. */
export class Calls {
  readonly #fleet: Fleet;
  readonly #delivery: Receipts;

  constructor(fleet: Fleet, delivery: Receipts) {
    this.#fleet = fleet;
    this.#delivery = delivery;
  }

  async delegate({ tasks, background }: Batch, signal?: AbortSignal, follow: Follow = unwatched): Promise<ToolResult> {
    const supervisors = await launch(this.#fleet, { tasks });
    const records = supervisors.map(({ record }) => record);
    if (background)
      return this.#brief("Started. Each result will be sent to you; belay_manage can wait for them.", records);
    return this.#await(supervisors, records, { signal, follow });
  }

  async manage(
    { action, id, message = "", timeoutMs }: ManageRequest,
    signal?: AbortSignal,
    follow: Follow = unwatched,
  ): Promise<ToolResult> {
    const caller = { signal, follow };
    const fleet = this.#fleet;
    if (action === "agents") return this.#agents(message);
    await recoverCrashed(fleet.store);
    if (id === undefined) return action === "wait" ? this.#waitForAll(timeoutMs, caller) : this.#list();
    const record = await attend(fleet, this.#find(id), action);
    const supervisor = fleet.supervisorOf(record.id);
    switch (action) {
      case "list":
      case "status":
        return this.#status(record);
      case "diff":
        return this.#diff(record);
      case "wait":
        if (!supervisor) return this.#full([await waitElsewhere(fleet.store, record, timeoutMs, signal)]);
        return this.#await([supervisor], [record], caller, timeoutMs);
      case "steer":
        return this.#order(record, { action, message }, caller);
      case "pause":
        return this.#order(record, { action }, caller);
      case "stop":
        if (supervisor || isActive(record)) return this.#order(record, { action }, caller);
        return this.#done(
          await stopRun(fleet.store, record.id, landingOptions(fleet, signal)).finally(() =>
            fleet.idle.hibernate(record.id),
          ),
        );
      case "resume": {
        // The next result replaces this one in the store, so one that the parent has not had goes along with it.
        const unseen = this.#delivery.owed().some((owed) => owed.id === record.id) ? [this.#report(record)] : [];
        const resumed = await launch(fleet, { resume: record.id, message: message || undefined, timeoutMs });
        return this.#await(resumed, [resumed[0]?.record ?? record], caller, undefined, unseen);
      }
      case "ask":
        return this.#ask(record, await launch(fleet, { ask: record.id, message, timeoutMs }), caller);
      case "apply":
        return this.#done(await applyRun(fleet.store, record.id, landingOptions(fleet, signal)));
      case "discard":
        return this.#done(await discardRun(fleet.store, record.id));
      case "undo":
        return this.#done(await undoRun(fleet.store, record.id, false));
    }
  }

  #find(reference: string): RunRecord {
    const fleet = this.#fleet;
    const found = findRun(fleet.store, reference, [
      () => fleet.records(),
      () => runsOfProject(fleet.store, fleet.parent.cwd),
    ]);
    return fleet.supervisorOf(found.id)?.record ?? found;
  }

  /** A pause or a stop is waited for, and gives the run's result. */
  async #order(record: RunRecord, order: Order, caller: Caller): Promise<ToolResult> {
    const { supervisor, ...done } = await giveOrder(this.#fleet, record, order, caller.signal);
    if (!supervisor) return done.ok && !isActive(done.record) ? this.#full([done.record]) : this.#done(done);
    if (order.action === "steer") return this.#brief(done.message, [record]);
    await this.#wait([supervisor], caller);
    return this.#full([record]);
  }

  /** Waits, unless the user sends the runs to the background, and reports `records` as they then stand. */
  async #await(
    supervisors: readonly Supervisor[],
    records: readonly RunRecord[],
    caller: Caller,
    timeoutMs?: number,
    earlier?: readonly Report[],
  ): Promise<ToolResult> {
    const hasLeft = await this.#wait(supervisors, caller, true, timeoutMs);
    return this.#full(records, earlier, hasLeft ? `${SENT_AWAY}\n` : "");
  }

  /** Escape pauses the runs that are waited for, and the wait goes on until they have. */
  async #wait(
    supervisors: readonly Supervisor[],
    { signal, follow }: Caller,
    canLeave = false,
    timeoutMs?: number,
  ): Promise<boolean> {
    const onAbort = (): void => (abortIsShutdown() ? void this.#fleet.pauseAll("shutdown") : interrupt(supervisors));
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    const blocked = Promise.withResolvers<void>();
    const check = (): void => {
      if (this.#blockers(supervisors).length) blocked.resolve();
    };
    this.#fleet.on("news", check);
    check();
    const hasLeft = await follow(
      { records: supervisors.map(({ record }) => record), canLeave },
      Promise.race([waitFor(this.#fleet, supervisors, timeoutMs), blocked.promise]),
    );
    this.#fleet.off("news", check);
    signal?.removeEventListener("abort", onAbort);
    return hasLeft;
  }

  /** The children with questions, if they hold every place while one of `waited` is queued: that wait cannot end. */
  #blockers(waited: readonly (Supervisor | undefined)[]): RunRecord[] {
    if (!waited.some((supervisor) => supervisor?.phase === "queued")) return [];
    const started = this.#fleet.supervisors().filter(({ phase, record }) => phase !== "queued" && !record.plan.remote);
    return started.every(({ isAsking }) => isAsking) ? started.map(({ record }) => record) : [];
  }

  async #waitForAll(timeoutMs: number | undefined, caller: Caller): Promise<ToolResult> {
    const supervisors = this.#fleet.supervisors().filter(({ record }) => !record.asideOf && !record.workflow);
    const waited = new Map(
      [...this.#delivery.owed(), ...supervisors.map(({ record }) => record)].map((record) => [record.id, record]),
    );
    const idle = this.#fleet.isBusy
      ? "A workflow is still running. Its result will be sent to you."
      : this.#fleet.records().some(isActive)
        ? 'A run is active in another process. Give its "id" to wait for it.'
        : "No run is active, and you have had every result.";
    if (!waited.size) return result(idle, []);
    const records = [...waited.values()].sort((a, b) => a.createdAt - b.createdAt).slice(0, MOST_A_CALL);
    return this.#await(supervisors, records, caller, timeoutMs);
  }

  async #ask(record: RunRecord, supervisors: Supervisor[], caller: Caller): Promise<ToolResult> {
    await this.#wait(supervisors, caller);
    const blockers = this.#blockers(supervisors);
    if (blockers.length) {
      for (const supervisor of supervisors) supervisor.send({ type: "stop" });
      const lead =
        'The side question was not put, since every place is held by a run with a question. Answer, then "ask" again.';
      return { ...this.#brief(lead, blockers), isError: true };
    }
    const { store } = this.#fleet;
    const [aside] = supervisors.map((supervisor) => reportOf(store, supervisor.record).run);
    const answered = aside?.status === "completed";
    const text = answered
      ? sideAnswer(record.id, aside)
      : `The side question got no answer: ${aside?.status} (${aside?.reason}). ${childText(aside?.error ?? "")}`;
    return result(text, [this.#report(record)], !answered);
  }

  async #agents(query: string): Promise<ToolResult> {
    const { parent } = this.#fleet;
    const { agents } = await catalogOf(parent, await loadSettings(parent.agentDir, undefined));
    return result(searchAgents(agents, query), []);
  }

  #list(): ToolResult {
    const { store, parent } = this.#fleet;
    const own = this.#fleet.records();
    const unfinished = runsOfProject(store, parent.cwd).filter(
      (record) => !this.#fleet.has(record.id) && (record.status === "paused" || isActive(record)),
    );
    const reports = (records: RunRecord[]): Report[] => records.map((record) => this.#report(record));
    const others = unfinished.length
      ? `\nUnfinished, from other sessions in this project:\n${briefReports(reports(unfinished.slice(-15)))}`
      : "";
    return result(
      (briefReports(reports(own)) || "This session has no runs.") + others,
      reports([...unfinished.slice(-15), ...own.slice(-100)]),
    );
  }

  #status(record: RunRecord): ToolResult {
    const calls = childText(recentCalls(this.#fleet.store, record.id).join("\n"));
    const activity = calls && `\nIts last tool calls:\n${calls}`;
    this.#delivery.hand([record]);
    const reports = [this.#report(record)];
    return result(fullReports(reports, CALL_LIMIT - activity.length) + activity, reports);
  }

  async #diff(record: RunRecord): Promise<ToolResult> {
    const patch = (await diff(this.#fleet.store, record, false)).toString("utf8", 0, CALL_LIMIT * 4);
    const text = childText(patch);
    const room = CALL_LIMIT - 200;
    const cut = text.length > room ? `\nCut. "belay diff ${record.id}" prints all of it.` : "";
    return result(patch ? clip(text, room) + cut : `Run ${record.id} has changed no file.`, [this.#report(record)]);
  }

  #report(record: RunRecord): Report {
    const report = reportOf(this.#fleet.store, record);
    report.run.usage.ms = this.#fleet.supervisorOf(record.id)?.elapsedMs ?? report.run.usage.ms;
    return report;
  }

  #done({ ok, message, record }: Done): ToolResult {
    this.#delivery.update(record);
    return { ...this.#brief(childText(message), [record]), isError: !ok };
  }

  #brief(lead: string, records: readonly RunRecord[]): ToolResult {
    const reports = records.map((record) => this.#report(record));
    return result(`${lead}\n${briefReports(reports)}`, reports);
  }

  /** A result that the parent has had is named, not given again. */
  #full(records: readonly RunRecord[], earlier: readonly Report[] = [], lead = ""): ToolResult {
    const had = records.filter((record) => this.#delivery.isDelivered(record));
    const fresh = this.#delivery.hand(records.filter((record) => !had.includes(record)));
    const blockers = this.#blockers(records.map(({ id }) => this.#fleet.supervisorOf(id)))
      .filter((blocker) => !records.includes(blocker))
      .slice(0, Math.max(0, MOST_A_CALL - records.length - earlier.length));
    const shown = [...earlier, ...fresh, ...this.#delivery.hand(blockers)];
    const again = had.length
      ? `\nReported before ("status" shows the answer again):\n${briefReports(had.map((record) => this.#report(record)))}`
      : "";
    const reports = records.map((record) => fresh.find(({ run }) => run.id === record.id) ?? this.#report(record));
    return result(
      (lead + fullReports(shown, CALL_LIMIT - lead.length - again.length) + again).trim(),
      reports,
      allFailed(reports),
    );
  }
}
