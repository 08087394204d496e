import { searchAgents } from "../../agents/search.ts";
import type { ManageRequest, Verb } from "../../contract/manage.ts";
import { isActive, type Report, type Run } from "../../contract/run.ts";
import type { Batch } from "../../contract/task.ts";
import { abortIsShutdown } from "../../pi/host.ts";
import { briefReports, CALL_LIMIT, childText, fullReports, sideAnswer } from "../../reports/report.ts";
import type { Caller, Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { clip } from "../../text/plain.ts";
import type { Receipts, ReportDetails } from "../extension/delivery.ts";
import { detailsOf } from "../extension/delivery.ts";
import { type Follow, unwatched } from "../tui/monitor.ts";

const MOST_A_CALL = 64;
export const SENT_AWAY = "The user sent this to the background. Do not wait: results will be sent to you.";

export interface ToolResult {
  content: { type: "text"; text: string }[];
  details: ReportDetails;
  isError: boolean;
}

/** `given` are the reports that the text holds in full. */
export function toolResult(text: string, runs: Run[], isError = false, given: readonly Report[] = []): ToolResult {
  return { content: [{ type: "text", text }], details: detailsOf(runs, given), isError };
}

const runsIn = (reports: readonly Report[]): Run[] => reports.map(({ run }) => run);

/**
 * Does a tool call's `work` for a caller whose signal follows Pi's until the call returns. Pi aborts a call in the same
 * way for Escape as for a shutdown, which must pause every run, and with that reason.
 */
export async function asCaller<T>(
  runs: Runs,
  signal: AbortSignal | undefined,
  work: (caller: Caller) => Promise<T>,
): Promise<T> {
  const cancel = new AbortController();
  const onAbort = (): void => {
    if (abortIsShutdown()) void runs.session.pauseAll("shutdown");
    cancel.abort();
  };
  if (signal?.aborted) onAbort();
  signal?.addEventListener("abort", onAbort);
  return work({ signal: cancel.signal }).finally(() => signal?.removeEventListener("abort", onAbort));
}

/** What `belay_delegate` and `belay_manage` do. */
export class Calls {
  readonly #runs: Runs;
  readonly #delivery: Receipts;

  constructor(runs: Runs, delivery: Receipts) {
    this.#runs = runs;
    this.#delivery = delivery;
  }

  delegate({ tasks, background }: Batch, signal?: AbortSignal, follow: Follow = unwatched): Promise<ToolResult> {
    return asCaller(this.#runs, signal, async (caller) => {
      const started = await this.#runs.start(tasks, caller);
      const records = started.map(({ record }) => record);
      if (background)
        return this.#brief("Started. Each result will be sent to you; belay_manage can wait for them.", records);
      return this.#full(records, await follow({ records, canLeave: true }, this.#runs.waitFor(started, caller.signal)));
    });
  }

  manage(
    { action, id, message, timeoutMs }: ManageRequest,
    signal?: AbortSignal,
    follow: Follow = unwatched,
  ): Promise<ToolResult> {
    return asCaller(this.#runs, signal, async (caller) => {
      if (action === "agents") return toolResult(searchAgents(await this.#runs.agents(), message ?? ""), []);
      if (id !== undefined && action !== "list")
        return this.#act(id, { action, message: message || undefined, timeoutMs }, caller, follow);
      await this.#runs.recover();
      return action === "wait" ? this.#waitForAll(timeoutMs, caller, follow) : this.#list();
    });
  }

  async #act(reference: string, verb: Verb, caller: Caller, follow: Follow): Promise<ToolResult> {
    const { action } = verb;
    const { run, done } = await this.#runs.begin(reference, verb, caller);
    const replaced = run && action === "resume" ? this.#delivery.takeReplaced(run.record.id) : [];
    const canLeave = action === "wait" || action === "resume";
    if (run && (await follow({ records: [run.record], canLeave }, done)))
      return this.#full([run.record], true, replaced);
    const { ok, message, record, isResult, patch, aside, blockers } = await done;
    if (isResult) return this.#full([record], false, replaced);
    if (action === "status") return this.#status(record);
    if (patch) return this.#diff(record, patch);
    if (aside) return toolResult(sideAnswer(record.id, this.#runs.report(aside).run), [this.#runs.report(record).run]);
    return { ...this.#brief(childText(message), blockers ?? [record]), isError: !ok };
  }

  async #waitForAll(timeoutMs: number | undefined, { signal }: Caller, follow: Follow): Promise<ToolResult> {
    const { session } = this.#runs;
    const active = session.supervisors().filter(({ record }) => !record.asideOf && !record.workflow);
    const waited = new Map(
      [...this.#delivery.owed(), ...active.map(({ record }) => record)].map((record) => [record.id, record]),
    );
    const idle = session.isBusy
      ? "A workflow is still running. Its result will be sent to you."
      : session.records().some(isActive)
        ? 'A run is active in another process. Give its "id" to wait for it.'
        : "No run is active, and you have had every result.";
    if (!waited.size) return toolResult(idle, []);
    const records = [...waited.values()].sort((a, b) => a.createdAt - b.createdAt).slice(0, MOST_A_CALL);
    const subject = { records: active.map(({ record }) => record), canLeave: true };
    return this.#full(records, await follow(subject, this.#runs.waitFor(active, signal, timeoutMs)));
  }

  #list(): ToolResult {
    const { session } = this.#runs;
    const own = this.#reports(session.records());
    const isUnfinished = (record: RunRecord): boolean => record.status === "paused" || isActive(record);
    const unfinished = this.#runs.ofProject().filter((record) => !session.has(record.id) && isUnfinished(record));
    const others = this.#reports(unfinished.slice(-15));
    const more = others.length ? `\nUnfinished, from other sessions in this project:\n${briefReports(others)}` : "";
    return toolResult(
      (briefReports(own) || "This session has no runs.") + more,
      runsIn([...others, ...own.slice(-100)]),
    );
  }

  #status(record: RunRecord): ToolResult {
    const calls = childText(this.#runs.recentCalls(record.id).join("\n"));
    const activity = calls && `\nIts last tool calls:\n${calls}`;
    const reports = this.#delivery.hand([record]);
    return toolResult(fullReports(reports, CALL_LIMIT - activity.length) + activity, runsIn(reports), false, reports);
  }

  #diff(record: RunRecord, patch: Buffer): ToolResult {
    const text = childText(patch.toString("utf8", 0, CALL_LIMIT * 4));
    const room = CALL_LIMIT - 200;
    const cut = text.length > room ? `\nCut. "belay diff ${record.id}" prints all of it.` : "";
    const shown = patch.length ? clip(text, room) + cut : `Run ${record.id} has changed no file.`;
    return toolResult(shown, runsIn(this.#reports([record])));
  }

  #reports(records: readonly RunRecord[]): Report[] {
    return records.map((record) => this.#runs.report(record));
  }

  #brief(lead: string, records: readonly RunRecord[]): ToolResult {
    const reports = this.#reports(records);
    return toolResult(`${lead}\n${briefReports(reports)}`, runsIn(reports));
  }

  /**
   * A result that the parent has had is named, not given again. `hasLeft` says that the user sent the runs to the
   * background, and `replaced` are results that a resume took the place of before the parent had them.
   */
  #full(records: readonly RunRecord[], hasLeft: boolean, replaced: readonly Report[] = []): ToolResult {
    const lead = hasLeft ? `${SENT_AWAY}\n` : "";
    const had = records.filter((record) => this.#delivery.isDelivered(record));
    const fresh = this.#delivery.hand(records.filter((record) => !had.includes(record)));
    const blockers = this.#runs
      .blockersOf(records)
      .filter((blocker) => !records.includes(blocker))
      .slice(0, Math.max(0, MOST_A_CALL - records.length - replaced.length));
    const shown = [...replaced, ...fresh, ...this.#delivery.hand(blockers)];
    const again = had.length
      ? `\nReported before ("status" shows the answer again):\n${briefReports(this.#reports(had))}`
      : "";
    const runs = records.map(
      (record) => (fresh.find(({ run }) => run.id === record.id) ?? this.#runs.report(record)).run,
    );
    const text = (lead + fullReports(shown, CALL_LIMIT - lead.length - again.length) + again).trim();
    return toolResult(text, runs, runs.length > 0 && runs.every(({ status }) => status === "failed"), shown);
  }
}
