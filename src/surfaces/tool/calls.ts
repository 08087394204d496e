import { searchAgents } from "../../agents/search.ts";
import type { ResumeFields } from "../../contract/cli.ts";
import type { Committed, ManageRequest, Step, Verb } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive, type Report, type Run } from "../../contract/run.ts";
import type { Batch } from "../../contract/task.ts";
import { abortIsShutdown } from "../../pi/host.ts";
import { briefReports, CALL_LIMIT, childText, fullReports, sideAnswer } from "../../reports/report.ts";
import { stepsText, unchangedText } from "../../reports/steps.ts";
import type { Caller, Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { clip, oneLine } from "../../text/plain.ts";
import type { Execution } from "../../workflows/execution.ts";
import { resumeAll } from "../../workflows/resume-all.ts";
import { detailsOf, type Receipts, type ReportDetails } from "../extension/delivery.ts";
import type { Follow } from "../tui/monitor.ts";
import { commitCall } from "./commit-call.ts";

const MOST_A_CALL = 64;
export const SENT_AWAY = "The user sent this to the background. Do not wait: results will be sent to you.";

/** What one call of a tool, or of the API, works with. */
export interface Call {
  runs: Runs;
  delivery: Receipts;
  follow: Follow;
  signal?: AbortSignal;
  /** False if another extension calls, and not the parent's model. */
  isParent?: boolean;
  /** Whether a user is at Pi, who can go on while children work. */
  hasUi?: boolean;
  /** Told of the runs that a `resume` or a `retry` has set going. */
  onResumed?(records: readonly RunRecord[]): void;
  /** Has a workflow's result sent to the parent. */
  oweWorkflow?(execution: Execution): void;
}

export interface ToolResult {
  content: { type: "text"; text: string }[];
  details: ReportDetails;
  isError: boolean;
  committed?: Omit<Committed, "text">;
  steps?: Step[];
}

/** `given` are the reports that the text holds in full. */
export function toolResult(text: string, runs: Run[], isError = false, given: readonly Report[] = []): ToolResult {
  return { content: [{ type: "text", text }], details: detailsOf(given, runs), isError };
}

const reportsOf = (runs: Runs, records: readonly RunRecord[]): Report[] => records.map((record) => runs.report(record));
const runsIn = (reports: readonly Report[]): Run[] => reports.map(({ run }) => run);

/**
 * Does a tool call's `work` for a caller whose signal follows Pi's until the call returns. Pi aborts a call in the same
 * way for Escape as for a shutdown, which must pause every run, and with that reason.
 */
export async function asCaller<T>({ runs, signal }: Call, work: (caller: Caller) => Promise<T>): Promise<T> {
  const cancel = new AbortController();
  const onAbort = (): void => {
    if (abortIsShutdown()) void runs.session.pauseAll("shutdown");
    cancel.abort();
  };
  if (signal?.aborted) onAbort();
  signal?.addEventListener("abort", onAbort);
  return work({ signal: cancel.signal }).finally(() => signal?.removeEventListener("abort", onAbort));
}

/** For a call that does not say: whether the agent of every task asks for the background, or else the setting does. */
async function prefersBackground({ runs, hasUi }: Call, tasks: Batch["tasks"]): Promise<boolean> {
  if (!hasUi) return false;
  const { settings } = await runs.launcher();
  const names = tasks.map(({ agent, mode }) => (agent ?? (mode ? "" : "general")).toLowerCase());
  const agents = names.some(Boolean) ? await runs.agents() : [];
  return names.every(
    (name) => agents.find((agent) => agent.name.toLowerCase() === name)?.background ?? settings.background,
  );
}

/** What `belay_delegate` does. */
export function delegate(call: Call, { tasks, background: asked }: Batch): Promise<ToolResult> {
  const { runs, follow } = call;
  return asCaller(call, async (caller) => {
    const background = asked ?? (await prefersBackground(call, tasks));
    const started = await runs.start(tasks, caller);
    const records = started.map(({ record }) => record);
    if (background) return brief(runs, STARTED, records);
    return full(call, records, await follow({ records, canLeave: true }, runs.waitFor(started, caller.signal)));
  });
}

/** What `belay_manage` does. */
export function manage(call: Call, request: ManageRequest): Promise<ToolResult> {
  const { action, id, message, timeoutMs, paths, markers, all, last, model, background, step, apply } = request;
  const { runs } = call;
  return asCaller(call, async (caller) => {
    if (action === "agents") return toolResult(searchAgents(await runs.agents(), message ?? ""), []);
    if (action === "commit") {
      const { text, ...committed } = await commitCall(runs, request, caller, call.isParent ?? true);
      const records = runs.store.readAll(committed.commits.map(({ run }) => run));
      return { ...toolResult(childText(text), runsIn(reportsOf(runs, records))), committed };
    }
    const fields = { message: message || undefined, timeoutMs, model };
    if (action === "resume" && all) return resumePaused(call, fields, caller, background);
    if (id !== undefined && action !== "list")
      return act(call, id, { action, ...fields, paths, markers, all, last, step, apply }, caller, background);
    await runs.recover();
    return action === "wait" ? waitForAll(call, timeoutMs, caller) : list(runs);
  });
}

const STARTED = "Started. Each result will be sent to you; belay_manage can wait for them.";
const RESUMED = "Resumed. Each result will be sent to you; belay_manage can wait for them.";

async function resumePaused(
  call: Call,
  fields: ResumeFields,
  caller: Caller,
  background?: boolean,
): Promise<ToolResult> {
  const { runs, follow } = call;
  const { started, workflows, refusals } = await resumeAll(runs, fields, caller);
  const records = started.map(({ record }) => record);
  call.onResumed?.(records);
  for (const execution of workflows) call.oweWorkflow?.(execution);
  const resumed = workflows.map(({ record }) => `Resumed workflow run ${record.id}. Its result will be sent to you.`);
  const result = background
    ? brief(runs, RESUMED, records)
    : full(
        call,
        records.slice(0, MOST_A_CALL),
        await follow({ records, canLeave: true }, runs.waitFor(started, caller.signal)),
      );
  const text = [...refusals.map((refusal) => childText(oneLine(refusal, 400))), ...resumed, result.content[0]?.text];
  return { ...result, content: [{ type: "text", text: text.join("\n").trim() }] };
}

async function act(
  call: Call,
  reference: string,
  verb: Verb,
  caller: Caller,
  background?: boolean,
): Promise<ToolResult> {
  const { runs, delivery, follow } = call;
  const { action } = verb;
  if (action !== "diff" && action !== "undo" && runs.store.workflows.read(reference))
    throw new Refusal(
      `${reference} is a run of a workflow. "diff", "undo" and "commit" take its id, and belay_workflow resumes it. For "${action}", name one of its steps.`,
    );
  const { run, done } = await runs.begin(reference, verb, caller, call.isParent ?? true);
  const setsGoing = action === "resume" || action === "retry";
  if (run && setsGoing) call.onResumed?.([run.record]);
  if (run && background) return brief(runs, action === "retry" ? STARTED : RESUMED, [run.record]);
  const replaced = run && action === "resume" ? delivery.takeReplaced(run.record.id) : [];
  const canLeave = action === "wait" || setsGoing;
  if (run && (await follow({ records: [run.record], canLeave }, done))) return full(call, [run.record], true, replaced);
  const { ok, message, record, isResult, patch, steps, aside, blockers } = await done;
  if (isResult) return full(call, [record], false, replaced);
  if (action === "status") return status(call, record);
  if (patch) return diff(runs, record, patch, verb.step);
  if (steps) return log(runs, record, steps, message);
  if (aside) return toolResult(sideAnswer(record.id, runs.report(aside).run), [runs.report(record).run]);
  return { ...brief(runs, childText(message), blockers ?? [record]), isError: !ok };
}

async function waitForAll(call: Call, timeoutMs: number | undefined, { signal }: Caller): Promise<ToolResult> {
  const { runs, delivery, follow } = call;
  const { session } = runs;
  const active = session.supervisors().filter(({ record }) => !record.asideOf && !record.workflow);
  const running = active.map(({ record }) => record);
  const waited = new Map([...delivery.owed(), ...running].map((record) => [record.id, record]));
  const { store, parent } = session;
  const hasWorkflow = store
    .workflowsOfSession(parent.session)
    .some((id) => store.workflows.read(id)?.status === "running");
  const idle =
    session.isBusy && hasWorkflow
      ? "A workflow is still running. Its result will be sent to you."
      : session.records().some(isActive)
        ? 'A run is active in another process. Give its "id" to wait for it.'
        : "No run is active, and you have had every result.";
  if (!waited.size) return toolResult(idle, []);
  const records = [...waited.values()].sort((a, b) => a.createdAt - b.createdAt).slice(0, MOST_A_CALL);
  const subject = { records: running, canLeave: true };
  return full(call, records, await follow(subject, runs.waitFor(active, signal, timeoutMs)));
}

function list(runs: Runs): ToolResult {
  const { session } = runs;
  const own = reportsOf(runs, session.records());
  const isUnfinished = (record: RunRecord): boolean => record.status === "paused" || isActive(record);
  const unfinished = runs.ofProject().filter((record) => !session.has(record.id) && isUnfinished(record));
  const others = reportsOf(runs, unfinished.slice(-15));
  const more = others.length ? `\nUnfinished, from other sessions in this project:\n${briefReports(others)}` : "";
  const text = (briefReports(own) || "This session has no runs.") + more;
  return toolResult(text, runsIn([...others, ...own.slice(-100)]));
}

function status({ runs, delivery }: Call, record: RunRecord): ToolResult {
  const calls = childText(runs.recentCalls(record.id).join("\n"));
  const activity = calls && `\nIts last tool calls:\n${calls}`;
  const reports = delivery.hand([record]);
  return toolResult(fullReports(reports, CALL_LIMIT - activity.length) + activity, runsIn(reports), false, reports);
}

function diff(runs: Runs, record: RunRecord, patch: Buffer, step?: number): ToolResult {
  const { id } = record;
  const text = childText(patch.toString("utf8", 0, CALL_LIMIT * 4));
  const room = CALL_LIMIT - 200;
  const cut =
    text.length > room
      ? `\nCut. The user can see all of it with "belay diff ${id}${step ? ` --step ${step}` : ""}".`
      : "";
  const lead = step ? `Only step ${step}:\n` : "";
  const shown = patch.length ? lead + clip(text, room) + cut : unchangedText(id, step);
  return toolResult(shown, [runs.report(record).run]);
}

/** Of a long list it shows the end, where a run has usually gone wrong. */
function log(runs: Runs, record: RunRecord, steps: Step[], notice: string): ToolResult {
  const text = childText(stepsText(record.id, steps));
  const room = CALL_LIMIT - 600;
  const cut = `Cut. The user can see the earlier steps with "belay log ${record.id}".`;
  const shown = text.length > room ? cut + text.slice(text.indexOf("\n", text.length - room)) : text;
  return { ...toolResult(`${notice}\n${shown}`.replace(/^\n/, ""), [runs.report(record).run]), steps };
}

function brief(runs: Runs, lead: string, records: readonly RunRecord[]): ToolResult {
  const reports = reportsOf(runs, records);
  return toolResult(`${lead}\n${briefReports(reports)}`, runsIn(reports));
}

/**
 * A result that the parent has had is named, not given again. `hasLeft` says that the user sent the runs to the
 * background, and `replaced` are results that a resume took the place of before the parent had them.
 */
function full(
  { runs, delivery }: Call,
  records: readonly RunRecord[],
  hasLeft: boolean,
  replaced: Report[] = [],
): ToolResult {
  const lead = hasLeft ? `${SENT_AWAY}\n` : "";
  const had = records.filter((record) => delivery.isDelivered(record));
  const fresh = delivery.hand(records.filter((record) => !had.includes(record)));
  const blockers = runs
    .blockersOf(records)
    .filter((blocker) => !records.includes(blocker))
    .slice(0, Math.max(0, MOST_A_CALL - records.length - replaced.length));
  const shown = [...replaced, ...fresh, ...delivery.hand(blockers)];
  const again = had.length
    ? `\nReported before ("status" shows the answer again):\n${briefReports(reportsOf(runs, had))}`
    : "";
  const asked = records.map((record) => (fresh.find(({ run }) => run.id === record.id) ?? runs.report(record)).run);
  const text = (lead + fullReports(shown, CALL_LIMIT - lead.length - again.length) + again).trim();
  return toolResult(text, asked, asked.length > 0 && asked.every(({ status }) => status === "failed"), shown);
}
