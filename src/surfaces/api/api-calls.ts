import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Envelope, Outcome, Progress, Request } from "../../api/protocol.ts";
import { readManageRequest } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { readBatch } from "../../contract/task.ts";
import { optionalTime } from "../../contract/values.ts";
import { overviewRuns } from "../../reports/overview.ts";
import { noSignal, type Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Delivery, Receipts } from "../extension/delivery.ts";
import { manage, type ToolResult } from "../tool/calls.ts";
import type { Follow } from "../tui/monitor.ts";

/** A session entry, unseen by the model, that names runs whose results are an extension's. */
const ENTRY_TYPE = "belay-api";
const PROGRESS_MS = 250;

/** An extension that looks at one of the parent's runs must not use up the result that the parent is owed. */
const onlooker = (runs: Runs): Receipts => ({
  isDelivered: () => false,
  owed: () => [],
  takeReplaced: () => [],
  hand: (records) => records.map((record) => runs.report(record)),
});

/** What `pi-belay/api` does. */
export function apiCalls(pi: ExtensionAPI, parent: ExtensionContext, runs: Runs, delivery: Delivery) {
  /** The active runs that an extension launched or resumed. */
  const own = new Set<string>();
  runs.session.on("news", withhold);

  async function call({ ctx, request }: Envelope): Promise<Outcome> {
    // A permission hook that a child has borrowed holds the parent's `pi`, but is called with the child's context.
    if (ctx.sessionManager.getSessionId() !== parent.sessionManager.getSessionId())
      throw new Refusal("Refused by depth: this call comes from a child, and a child cannot delegate.");
    if (request.method === "manage") return act(request);
    if (request.method === "status") {
      await runs.recover();
      return {
        ok: true,
        text: "",
        runs: [],
        overview: overviewRuns(runs.overview(optionalTime(request.since, '"since"'))),
      };
    }
    const started = await runs.start(readBatch({ tasks: request.tasks }).tasks, { signal: noSignal() });
    const records = started.map(({ record }) => record);
    claim(records);
    return { ok: true, text: "Started.", runs: records.map((record) => runs.report(record).run) };
  }

  /** At the start of a session, before the parent is given what it is still owed. */
  function catchUp(): void {
    const ids = parent.sessionManager
      .getEntries()
      .flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY_TYPE ? entry.data : []));
    if (ids.length) {
      const records = runs.session.records().filter(({ id }) => ids.includes(id));
      for (const { id, reason } of records) if (reason === "blocked" || reason === "quota") own.add(id);
      delivery.hand(records);
    }
  }

  function withhold(record: RunRecord): void {
    if (!own.has(record.id)) return;
    delivery.hand([record]);
    // A run that is blocked or waits for a usage limit goes on by itself, and its next result is the extension's too.
    if (!isActive(record) && record.reason !== "blocked" && record.reason !== "quota") own.delete(record.id);
  }

  /** The results of these runs go to the extension, and not to the parent. */
  function claim(records: readonly RunRecord[]): void {
    for (const record of records) {
      own.add(record.id);
      withhold(record);
    }
    const ids = records.map(({ id }) => id);
    pi.appendEntry(ENTRY_TYPE, ids);
  }

  async function act({ request, signal, onProgress }: Extract<Request, { method: "manage" }>): Promise<Outcome> {
    const read = readManageRequest(request);
    const { action, id } = read;
    if (action === "wait" && id === undefined)
      throw new Refusal('"wait" needs "id": a run\'s id, a prefix of it, its name, or "last".');
    const follow: Follow = (_subject, until) => until.then(() => false);
    const watched = onProgress && id !== undefined && { record: runs.find(id), onProgress };
    const acting = manage({ runs, delivery: onlooker(runs), follow, signal, isParent: false, onResumed: claim }, read);
    return outcomeOf(await (watched ? watch(watched.record, watched.onProgress, acting) : acting));
  }

  /** A listener that throws ends its own watch, and nothing else. */
  async function watch<T>(
    record: RunRecord,
    onProgress: (progress: Progress) => void,
    waiting: Promise<T>,
  ): Promise<T> {
    const broken = Promise.withResolvers<never>();
    let last = "";
    const tell = async (): Promise<void> => {
      const now = runs.live(runs.session.read(record.id) ?? record);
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

  function outcomeOf({ content, details, isError, committed, steps }: ToolResult): Outcome {
    return {
      ok: !isError,
      text: content.map(({ text }) => text).join(""),
      runs: details.runs,
      ...committed,
      ...(steps && { steps }),
    };
  }

  return { call, catchUp };
}

export type ApiCalls = ReturnType<typeof apiCalls>;
