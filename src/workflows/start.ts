import { hash, randomBytes } from "node:crypto";
import { realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import { Refusal, ShuttingDown } from "../contract/refusal.ts";
import type { ProjectCode } from "../contract/task.ts";
import type { WorkflowIndex, WorkflowRun, WorkflowStart } from "../contract/workflow.ts";
import { checkDepth } from "../drivers/child.ts";
import { projectAround, projectOf } from "../git/paths.ts";
import { readHead } from "../git/refs.ts";
import { chooseModel } from "../rules/rights/model.ts";
import type { Runs } from "../runs/service.ts";
import { rememberFolder } from "../store/folders.ts";
import type { Store } from "../store/store.ts";
import type { WorkflowRecord } from "../store/workflows.ts";
import { nearest } from "../text/nearest.ts";
import { clip, quoted } from "../text/plain.ts";
import type { IsAgent } from "./chain.ts";
import { findWorkflow, listWorkflows, type Places, summaryOf, type WorkflowFile } from "./discovery.ts";
import { Execution, type Load } from "./execution.ts";
import { loadWorkflow } from "./load.ts";
import { describe } from "./prompt/listing.ts";
import { ceilingFor, scriptFor, scriptSource } from "./scripts/stored.ts";
import { termsFor, usageOf } from "./terms.ts";

const ANSWERS_A_REPORT = 48_000;

export function placesOf(runs: Runs, isTrusted = runs.session.parent.isTrusted()): Places {
  const { packageRoot, store } = runs;
  const cwd = realTarget(runs.cwd);
  return { packageRoot, agentDir: store.agentDir, cwd, project: isTrusted ? projectOf(cwd) : undefined };
}

export function workflowRunsIn(store: Store, cwd: string): WorkflowRecord[] {
  const project = projectAround(cwd);
  return store.workflows.all().filter((record) => record.project === project);
}

export function findWorkflowRun(store: Store, cwd: string, reference: string, name?: string): WorkflowRecord {
  const wanted = reference.toLowerCase();
  const all = workflowRunsIn(store, cwd).filter((record) => !name || record.name.toLowerCase() === name.toLowerCase());
  const byPrefix = all.filter(({ id }) => id.startsWith(wanted));
  const found =
    all.findLast((record) => wanted === "last" || record.name.toLowerCase() === wanted) ??
    (byPrefix.length === 1 ? byPrefix[0] : undefined);
  if (found) return found;
  const what = name ? quoted(name) : "a workflow";
  const ids = all.map(({ id }) => id);
  throw new Refusal(`${quoted(reference)} is not one run of ${what} in this project. ${nearest(wanted, ids)}`);
}

/** Reads a workflow's file, once the user has approved what is in it. */
export async function readApproved(runs: Runs, source: WorkflowFile, given?: boolean): Promise<string> {
  const { file, fromProject } = source;
  const text = readTextFile(file);
  if (text === undefined) throw new Refusal(`${file} no longer exists. Put it back to go on.`);
  const code: ProjectCode = { file, what: "workflow", content: `sha256 ${hash("sha256", text)}\n${clip(text, 1500)}` };
  await runs.approve(fromProject ? [code] : [], given);
  // A module is loaded from the disk, and may have changed there while the user was asked.
  return readTextFile(file) === text ? text : readApproved(runs, source, given);
}

export const isAgentOf =
  (runs: Runs): IsAgent =>
  async (name) =>
    (await runs.agents()).some((agent) => agent.name.toLowerCase() === name.toLowerCase());

/** A workflow that is loaded, and ready for an attempt. */
interface Opened {
  name: string;
  file: string;
  start(execution: Execution): Promise<void>;
}

async function openFile(runs: Runs, reference: string, places: Places, approve?: boolean): Promise<Opened> {
  const open = async (found: WorkflowFile): ReturnType<Load> => ({
    file: found.file,
    workflow: await loadWorkflow(found.file, await readApproved(runs, found, approve), isAgentOf(runs)),
  });
  const source = findWorkflow(reference, places);
  const { workflow } = await open(source);
  return { ...source, start: (execution) => execution.start(workflow, (inner) => open(findWorkflow(inner, places))) };
}

async function openScript(runs: Runs, text: string, { name, file }: Omit<Opened, "start">): Promise<Opened> {
  const { ScriptRun } = await import("./scripts/run.ts");
  const run = await ScriptRun.load(runs.session.parent, text);
  return { name, file, start: (execution) => run.start(execution) };
}

/** Belay's own folder moves when it is updated, so a file that is gone is looked for by its name. */
const referenceTo = ({ name, file }: WorkflowRecord): string => (readTextFile(file) === undefined ? name : file);

/** Starts or resumes a workflow. Its steps go through the launch boundary like any other task. */
export async function startWorkflow(runs: Runs, request: WorkflowStart): Promise<Execution> {
  checkDepth();
  const { store, session } = runs;
  if (request.resume) await runs.recover();
  const earlier = request.resume ? findWorkflowRun(store, runs.cwd, request.resume, request.name) : undefined;
  const script = scriptFor(request, earlier, () => runs.ceiling());
  const ceiling = earlier?.ceiling ?? request.ceiling ?? (script && ceilingFor(script, runs.ceiling()));
  const launcher = await runs.launcher(request.wake?.ceiling ?? ceiling);
  if (request.model) chooseModel(request.model, session.parent.models());
  const places = placesOf(runs, launcher.isTrusted);

  if (earlier && earlier.cwd !== places.cwd)
    throw new Refusal(`Workflow run ${earlier.id} was started in ${earlier.cwd}. Resume it from there.`);
  const source = script
    ? await openScript(runs, script.text, earlier ?? scriptSource(request.name, places))
    : await openFile(runs, earlier ? referenceTo(earlier) : (request.name ?? ""), places, request.approve);
  if (session.isClosed) throw new ShuttingDown();

  const id = earlier?.id ?? `w${randomBytes(4).toString("hex")}`;
  if (!store.workflows.claim(id)) throw new Refusal(`Workflow run ${id} is still running. Wait for it to end.`);
  try {
    const record: WorkflowRecord = {
      id,
      name: source.name,
      file: source.file,
      createdAt: earlier?.createdAt ?? Date.now(),
      cwd: places.cwd,
      project: projectOf(places.cwd),
      input: request.input ?? earlier?.input,
      script,
      ceiling,
      remote: earlier?.remote || request.remote || undefined,
      model: request.model ?? earlier?.model,
      quotaWaitMs: request.quotaWaitMs ?? earlier?.quotaWaitMs,
      quotaWaitedMs: request.wake && earlier?.quotaWaitedMs,
      ...termsFor(store, request, earlier),
      status: "running",
      attempt: (earlier?.attempt ?? 0) + 1,
      replayed: 0,
      log: [],
    };
    // The user's --approve is for code that they can read in a file, never for what a model's script asks for.
    const execution = new Execution(runs, launcher, record, script ? { ...request, approve: false } : request);
    rememberFolder(store.folder, record.project);
    store.workflows.write(record);
    store.addToSession(session.parent.session, [], [id]);
    if (!request.wake) store.wakes.remove(id);
    // From its start, so that a timer also takes it up after a crash.
    if (record.quotaWaitMs ?? launcher.settings.quotaWaitMs)
      session.leaveWake(launcher, { id, branch: readHead(record.project) });
    session.addJob(execution);
    void source.start(execution);
    return execution;
  } catch (error) {
    store.workflows.release(id);
    throw error;
  }
}

export function workflowRunOf(service: Runs, record: WorkflowRecord): WorkflowRun {
  const { store } = service;
  const { id, name, file, status, reason, error, retryAt, result, attempt, replayed, failed, log } = record;
  const steps = store.workflows.children(id);
  const runs = steps.flatMap(({ run, done }) =>
    store.readAll([run]).map((step) => {
      // A finished step that has made room for later ones is still a finished step.
      const shown = service.report(done ? { ...step, status: "completed" } : step).run;
      return { ...shown, answer: clip(shown.answer, Math.max(200, Math.floor(ANSWERS_A_REPORT / steps.length))) };
    }),
  );
  const totals = { failed, findings: record.findings, usage: usageOf(store, id) };
  return { id, name, file, status, reason, error, retryAt, result, attempt, replayed, ...totals, log, runs };
}

/** The workflows that can be run here, and this project's runs of them. */
export function describeWorkflows(service: Runs): WorkflowIndex {
  const workflows = listWorkflows(placesOf(service)).map((found) => ({
    name: found.name,
    description: describe(summaryOf(found)),
    file: found.file,
  }));
  const records = workflowRunsIn(service.store, service.cwd);
  return { workflows, runs: records.map(({ id, name, status, reason }) => ({ id, name, status, reason })) };
}
