import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../base/files.ts";
import { isAlive } from "../../base/owner.ts";
import type { ResumedAll, ResumeFields, Woken } from "../../contract/cli.ts";
import {
  type Answers,
  type AnyRequest,
  type CliReply,
  type CliResult,
  type Inquiry,
  REPLY_FILE,
  type ResultOf,
  USERS_STREAMS,
} from "../../contract/cli.ts";
import type { Verb } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Report } from "../../contract/run.ts";
import { isActive, waitsForQuota } from "../../contract/run.ts";
import type { WorkflowRun } from "../../contract/workflow.ts";
import { listAgents } from "../../doctor/agent-listing.ts";
import { checkParent } from "../../doctor/checkup.ts";
import { tryVerify } from "../../doctor/verify-trial.ts";
import { dialectAmong } from "../../guards/timeouts.ts";
import { awaitDeclaredMcpTools } from "../../pi/host.ts";
import { providerHookFiles } from "../../pi/inventory.ts";
import { isFinishing } from "../../rules/lifecycle/state.ts";
import type { RunHandle } from "../../runs/service.ts";
import { type Caller, noSignal, type Runs, troubleOf } from "../../runs/service.ts";
import { subjectOf } from "../../schedules/due-wakes.ts";
import { addSchedule } from "../../schedules/manage.ts";
import type { RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import type { Execution } from "../../workflows/execution.ts";
import { resumeAll } from "../../workflows/resume-all.ts";
import { describeWorkflows, startWorkflow, workflowRunOf } from "../../workflows/start.ts";
import { markUnwatched } from "../tui/waiting.ts";
import { readRequest } from "./request-file.ts";
import type { BelaySession } from "./session.ts";

const CHECK_MS = 250;

async function inspect({ runs, host }: BelaySession, inquiry: Inquiry): Promise<Answers[keyof Answers]> {
  if (inquiry.inspect === "workflows") return describeWorkflows(runs);
  if (inquiry.inspect === "agents") return listAgents(await runs.launcher(), inquiry.name);
  const findings = await checkParent(runs, providerHookFiles(host));
  const hasSubagents = dialectAmong(host.pi.getAllTools()) !== undefined;
  return { version: host.sdk.VERSION, isTrusted: runs.session.parent.isTrusted(), hasSubagents, findings };
}

/** A run's record once it has a result from which this Pi will not wake it. */
async function finalRecord(
  { runs, waker }: BelaySession,
  { record, settled }: Pick<RunHandle, "record" | "settled">,
): Promise<RunRecord> {
  await settled;
  if (!waitsForQuota(record) || !waker.keepsPiOpen) return record;
  await waker.whenOver(record.id);
  await runs.session.supervisorOf(record.id)?.settled;
  return runs.store.read(record.id) ?? record;
}

async function finalWorkflow({ runs, waker }: BelaySession, { record, settled }: Execution): Promise<WorkflowRun> {
  await settled;
  if (!waitsForQuota(record) || !waker.keepsPiOpen) return workflowRunOf(runs, record);
  await runs.session.whenIdle();
  return workflowRunOf(runs, runs.store.workflows.read(record.id) ?? record);
}

async function act(session: BelaySession, id: string, verb: Verb, caller: Caller): Promise<CliResult> {
  const { runs } = session;
  const { ok, message, record: first, aside } = await runs.act(id, verb, caller);
  const record = await finalRecord(session, { record: first, settled: Promise.resolve() });
  // This Pi is about to quit. A run that it has taken up goes on alone again, unless it has come back and is landing.
  const run = runs.session.supervisorOf(id);
  if (run && isFinishing(run)) await run.settled;
  await runs.session.pauseAll("shutdown");
  let attempt = { ok, message };
  if (verb.action === "steer") {
    const trouble = troubleOf(record);
    if (trouble) attempt = { ok: false, message: `${trouble} The message is kept, and "belay collect" sends it.` };
    else if (!isActive(record)) attempt = { ok, message: `The run is ${record.status}.` };
  }
  return { ...attempt, report: runs.report(record), aside: aside && runs.report(aside).run };
}

/** A run that is refused costs only itself, and its report says why. */
async function collectAll(runs: Runs, ids: readonly string[], caller: Caller): Promise<Report[]> {
  const collectOne = async (record: RunRecord): Promise<Report> => {
    try {
      return runs.report((await runs.act(record.id, { action: "wait" }, caller)).record);
    } catch (error) {
      if (ids.length === 1) throw error;
      return runs.report({ ...record, notes: [...record.notes, messageOf(error)] });
    }
  };
  return Promise.all(runs.store.readAll(ids).map(collectOne));
}

/** Tries the wakes that are due, of the session that this Pi stands in for. Gives the way to see how those stand. */
async function wakeDue({ runs, waker }: BelaySession): Promise<() => Woken[]> {
  await runs.recover();
  runs.goOnAfterLandings();
  const ids = await waker.takeUp();
  return () =>
    ids.map((id) => {
      const { status = "stopped", reason } = subjectOf(runs.store, id) ?? {};
      return { id, status, reason, obstacle: runs.store.wakes.read(id)?.obstacle };
    });
}

async function resumeEverything(session: BelaySession, fields: ResumeFields, caller: Caller): Promise<ResumedAll> {
  const { started, workflows, refusals } = await resumeAll(session.runs, fields, caller);
  await session.runs.session.whenIdle();
  return {
    reports: session.runs.store
      .readAll(started.map(({ record }) => record.id))
      .map((record) => session.runs.report(record)),
    workflows: await Promise.all(workflows.map((execution) => finalWorkflow(session, execution))),
    refusals,
  };
}

async function answer(session: BelaySession, request: AnyRequest): Promise<ResultOf<AnyRequest>> {
  const { runs } = session;
  // The binary cancels with a signal to this process, which pauses the whole session.
  const caller = { signal: noSignal(), approved: request.approve, quotaWaitMs: request.quotaWaitMs };
  if ("inspect" in request) return inspect(session, request);
  if ("schedule" in request) return addSchedule(runs, request.schedule);
  if ("verb" in request) return act(session, request.run, request.verb, caller);
  if ("resumeAll" in request) return resumeEverything(session, request.resumeAll, caller);
  if ("wake" in request) {
    const standings = await wakeDue(session);
    await runs.session.whenIdle();
    return standings();
  }
  if ("collect" in request) return collectAll(runs, request.collect, caller);
  if ("worker" in request) return (await import("../../worker/worker.ts")).serveQueue(runs, request.approve);
  if ("trial" in request) return tryVerify(runs, request.trial, caller.signal);
  if ("shell" in request) {
    const streams = request.isCaptured ? { input: USERS_STREAMS.input } : USERS_STREAMS;
    return runs.shell(request.shell, { command: request.command, ...streams }, caller);
  }
  if ("workflow" in request) return finalWorkflow(session, await startWorkflow(runs, request.workflow));
  const [run] = await runs.start(request.tasks, { ...caller, ceiling: request.ceiling });
  if (!run) throw new Refusal("There is no task to run.");
  return { ok: true, message: "", report: runs.report(await finalRecord(session, run)) };
}

/** Carries out the request of the process that started this Pi. */
export async function serveCli(folder: string, load: () => Promise<BelaySession>): Promise<void> {
  const binary = process.ppid;
  let isAwaited = (): boolean => process.ppid === binary;
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  const reply = (value: CliReply): void =>
    isAwaited() ? writeAtomically(join(folder, REPLY_FILE), JSON.stringify(value)) : remove();
  let watch: NodeJS.Timeout | undefined;
  try {
    const request = readRequest(folder);
    const starter = "starter" in request ? request.starter : undefined;
    if (starter) isAwaited = () => isAlive({ pid: starter, seenAt: Date.now() });
    const session = await load();
    const { runs, waker } = session;
    const isTick = "isTick" in request && request.isTick;
    waker.keepsPiOpen = !isTick;
    if (starter || isTick) runs.session.on("queued", (record) => markUnwatched(runs.store, record));
    // If the binary is killed, no one is left to report to.
    const closeIfOrphaned = (): void => {
      if (isAwaited()) return;
      waker.abandon();
      void session.close();
    };
    if (!starter) watch = setInterval(closeIfOrphaned, CHECK_MS);
    await awaitDeclaredMcpTools(session.host);
    if ("detach" in request) reply({ result: { ok: true, message: "", report: await runs.runDetached(request) } });
    else if (starter) reply({ result: (await wakeDue(session))() });
    else {
      session.replied = answer(session, request).then((result) => reply({ result }));
      await session.replied;
    }
    if (starter) await runs.session.whenIdle();
    // The starter removes the folder, unless it is killed before it has read the reply.
    if (starter && !isAwaited()) remove();
  } catch (error) {
    reply(error instanceof Refusal ? { refusal: error.message } : { error: messageOf(error) });
  } finally {
    clearInterval(watch);
  }
}
