import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../base/files.ts";
import { isAlive } from "../../base/owner.ts";
import {
  type Answers,
  type AnyRequest,
  type CliReply,
  type CliResult,
  type Detached,
  type Inquiry,
  REPLY_FILE,
  REQUEST_FILE,
  type ResultOf,
  USERS_STREAMS,
} from "../../contract/cli.ts";
import type { Verb } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import type { Report } from "../../contract/run.ts";
import { isActive } from "../../contract/run.ts";
import { listAgents } from "../../doctor/agent-listing.ts";
import { checkParent } from "../../doctor/checkup.ts";
import { tryVerify } from "../../doctor/verify-trial.ts";
import { dialectAmong } from "../../guards/timeouts.ts";
import { awaitDeclaredMcpTools } from "../../pi/host.ts";
import { providerHookFiles } from "../../pi/inventory.ts";
import { isFinishing } from "../../rules/lifecycle/state.ts";
import { type Caller, noSignal, type Runs, troubleOf } from "../../runs/service.ts";
import { addSchedule } from "../../schedules/manage.ts";
import type { RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { describeWorkflows, startWorkflow, workflowRunOf } from "../../workflows/start.ts";
import type { BelaySession } from "./session.ts";

const CHECK_MS = 250;

async function inspect({ runs, host }: BelaySession, inquiry: Inquiry): Promise<Answers[keyof Answers]> {
  if (inquiry.inspect === "workflows") return describeWorkflows(runs);
  if (inquiry.inspect === "agents") return listAgents(await runs.launcher(), inquiry.name);
  const findings = await checkParent(runs, providerHookFiles(host));
  const hasSubagents = dialectAmong(host.pi.getAllTools()) !== undefined;
  return { version: host.sdk.VERSION, isTrusted: runs.session.parent.isTrusted(), hasSubagents, findings };
}

async function act(runs: Runs, id: string, verb: Verb, caller: Caller): Promise<CliResult> {
  const { ok, message, record, aside } = await runs.act(id, verb, caller);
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

async function answer(session: BelaySession, request: AnyRequest): Promise<ResultOf<AnyRequest>> {
  const { runs } = session;
  // The binary cancels with a signal to this process, which pauses the whole session.
  const caller = { signal: noSignal(), approved: request.approve };
  if ("inspect" in request) return inspect(session, request);
  if ("schedule" in request) return addSchedule(runs, request.schedule);
  if ("verb" in request) return act(runs, request.run, request.verb, caller);
  if ("collect" in request) return collectAll(runs, request.collect, caller);
  if ("worker" in request) return (await import("../../worker/worker.ts")).serveQueue(runs, request.approve);
  if ("trial" in request) return tryVerify(runs, request.trial, caller.signal);
  if ("shell" in request) {
    const streams = request.isCaptured ? { input: USERS_STREAMS.input } : USERS_STREAMS;
    return runs.shell(request.shell, { command: request.command, ...streams }, caller);
  }
  if ("workflow" in request) {
    const { settled, record } = await startWorkflow(runs, request.workflow);
    return settled.then(() => workflowRunOf(runs, record));
  }
  const [run] = await runs.start(request.tasks, { ...caller, ceiling: request.ceiling });
  if (!run) throw new Refusal("There is no task to run.");
  await run.settled;
  return { ok: true, message: "", report: runs.report(run.record) };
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
    const request: AnyRequest | Detached = JSON.parse(readFileSync(join(folder, REQUEST_FILE), "utf8"));
    if ("detach" in request) isAwaited = () => isAlive({ pid: request.starter, seenAt: Date.now() });
    const session = await load();
    // If the binary is killed, no one is left to report to.
    if (!("detach" in request)) watch = setInterval(() => isAwaited() || session.close(), CHECK_MS);
    await awaitDeclaredMcpTools(session.host);
    if ("detach" in request) {
      await session.runs.runDetached(request, (report) => reply({ result: { ok: true, message: "", report } }));
      // The starter removes the folder, unless it is killed before it has read the reply.
      if (!isAwaited()) remove();
    } else {
      session.replied = answer(session, request).then((result) => reply({ result }));
      await session.replied;
    }
  } catch (error) {
    reply(error instanceof Refusal ? { refusal: error.message } : { error: messageOf(error) });
  } finally {
    clearInterval(watch);
  }
}
