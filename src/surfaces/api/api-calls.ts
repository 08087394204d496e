import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Envelope, Outcome, Progress, Request } from "../../api/protocol.ts";
import { readManageRequest } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive, type Run } from "../../contract/run.ts";
import { readBatch } from "../../contract/task.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { type Launch, launch } from "../../runs/launch/launch.ts";
import { liveRunOf } from "../../runs/live.ts";
import { findRun, reportOf, runsOfProject } from "../../runs/lookup.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Delivery, Receipts } from "../extension/delivery.ts";
import { Calls, type ToolResult } from "../tool/calls.ts";

/** A session entry, unseen by the model, that names runs whose results are an extension's. */
const ENTRY_TYPE = "belay-api";
const PROGRESS_MS = 250;

/** What `pi-belay/api` does. */
export class ApiCalls {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #fleet: Fleet;
  readonly #delivery: Delivery;
  readonly #calls: Calls;
  /** The active runs that an extension launched or resumed. */
  readonly #own = new Set<string>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, fleet: Fleet, delivery: Delivery) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#fleet = fleet;
    this.#delivery = delivery;
    // An extension that looks at one of the parent's runs must not use up the result that the parent is owed.
    const onlooker: Receipts = {
      isDelivered: () => false,
      owed: () => [],
      update: (record) => delivery.update(record),
      hand: (records) => records.map((record) => reportOf(fleet.store, record)),
    };
    this.#calls = new Calls(fleet, onlooker);
    fleet.on("news", (record) => this.#withhold(record));
  }

  async call({ ctx, request }: Envelope): Promise<Outcome> {
    // A permission hook that a child has borrowed holds the parent's `pi`, but is called with the child's context.
    if (ctx.sessionManager.getSessionId() !== this.#ctx.sessionManager.getSessionId())
      throw new Refusal("Refused by depth: this call comes from a child, and a child cannot delegate.");
    if (request.method === "manage") return this.#manage(request);
    const records = await this.#launch({ tasks: readBatch({ tasks: request.tasks }).tasks });
    const runs = records.map((record) => reportOf(this.#fleet.store, record).run);
    return { ok: true, text: "Started.", runs };
  }

  /** At the start of a session, before the parent is given what it is still owed. */
  catchUp(): void {
    const ids = this.#ctx.sessionManager
      .getEntries()
      .flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY_TYPE ? entry.data : []));
    if (ids.length) this.#delivery.hand(this.#fleet.records().filter(({ id }) => ids.includes(id)));
  }

  #withhold(record: RunRecord): void {
    if (!this.#own.has(record.id)) return;
    this.#delivery.hand([record]);
    if (!isActive(record)) this.#own.delete(record.id);
  }

  async #launch(request: Launch): Promise<RunRecord[]> {
    const records = (await launch(this.#fleet, request)).map(({ record }) => record);
    for (const record of records) {
      this.#own.add(record.id);
      this.#withhold(record);
    }
    const ids = records.map(({ id }) => id);
    this.#pi.appendEntry(ENTRY_TYPE, ids);
    return records;
  }

  async #manage({ request, signal, onProgress }: Extract<Request, { method: "manage" }>): Promise<Outcome> {
    const read = readManageRequest(request);
    const { action, id, message, timeoutMs } = read;
    if (action !== "wait" && action !== "resume") return this.#outcome(await this.#calls.manage(read, signal));
    if (id === undefined) throw new Refusal('"wait" needs "id": a run\'s id, a prefix of it, its name, or "last".');
    const fleet = this.#fleet;
    await recoverCrashed(fleet.store);
    const record = findRun(fleet.store, id, [
      () => fleet.records(),
      () => runsOfProject(fleet.store, fleet.parent.cwd),
    ]);
    if (action === "resume") await this.#launch({ resume: record.id, message: message || undefined, timeoutMs });
    const limit = action === "wait" ? timeoutMs : undefined;
    const waiting = this.#calls.manage({ action: "wait", id: record.id, timeoutMs: limit }, signal);
    return this.#outcome(await (onProgress ? this.#watch(record, onProgress, waiting) : waiting));
  }

  /** A listener that throws ends its own watch, and nothing else. */
  async #watch<T>(record: RunRecord, onProgress: (progress: Progress) => void, waiting: Promise<T>): Promise<T> {
    const fleet = this.#fleet;
    const broken = Promise.withResolvers<never>();
    let last = "";
    const tell = async (): Promise<void> => {
      const now = liveRunOf(fleet, fleet.read(record.id) ?? record);
      const key = JSON.stringify({ ...now, usage: { ...now.usage, ms: Math.floor(now.usage.ms / 1000) } });
      if (key === last) return;
      last = key;
      await onProgress(structuredClone(now));
    };
    const tick = (): void => void tell().catch(broken.reject);
    const timer = setInterval(tick, PROGRESS_MS);
    tick();
    const result = await Promise.race([broken.promise, waiting]).finally(() => clearInterval(timer));
    await tell();
    return result;
  }

  #outcome({ content, details, isError }: ToolResult): Outcome {
    const withQuestion = (run: Run): Outcome["runs"][number] => {
      const question = this.#fleet.read(run.id)?.question;
      return question ? { ...run, question } : run;
    };
    return { ok: !isError, text: content.map(({ text }) => text).join(""), runs: details.runs.map(withQuestion) };
  }
}
