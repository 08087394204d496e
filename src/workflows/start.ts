import { randomBytes } from "node:crypto";
import { sha256 } from "../base/hash.ts";
import { realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import type { ProjectCode } from "../contract/project-code.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Ceiling } from "../contract/schedule.ts";
import type { WorkflowIndex, WorkflowOptions, WorkflowRequest, WorkflowRun } from "../contract/workflow.ts";
import { projectOf } from "../git/paths.ts";
import type { Fleet } from "../runs/fleet.ts";
import { approve } from "../runs/launch/approval.ts";
import { under } from "../runs/launch/ceiling.ts";
import { checkDepth, settingsOf } from "../runs/launch/launch.ts";
import { reportOf } from "../runs/lookup.ts";
import { recoverCrashed } from "../runs/recovery.ts";
import type { Store } from "../store/store.ts";
import { type WorkflowRecord, WorkflowStore } from "../store/workflows.ts";
import { nearest } from "../text/nearest.ts";
import { clip, quoted } from "../text/plain.ts";
import { descriptionOf, findWorkflow, listWorkflows, type Places, type WorkflowFile } from "./discovery.ts";
import { Execution } from "./execution.ts";
import { loadWorkflow } from "./load.ts";

const ANSWERS_A_REPORT = 48_000;

export function placesOf({ parent }: Fleet, packageRoot: string): Places {
  const cwd = realTarget(parent.cwd);
  return { packageRoot, agentDir: parent.agentDir, cwd, project: parent.isTrusted() ? projectOf(cwd) : undefined };
}

function workflowRunsIn(store: Store, cwd: string): WorkflowRecord[] {
  const project = projectOf(realTarget(cwd));
  return new WorkflowStore(store).all().filter((record) => record.project === project);
}

export function findWorkflowRun(store: Store, cwd: string, reference: string, name?: string): WorkflowRecord {
  const wanted = reference.toLowerCase();
  const all = workflowRunsIn(store, cwd).filter((record) => !name || record.name.toLowerCase() === name.toLowerCase());
  const byPrefix = all.filter(({ id }) => id.startsWith(wanted));
  const found =
    all.findLast((record) => wanted === "last" || record.name.toLowerCase() === wanted) ??
    (byPrefix.length === 1 ? byPrefix[0] : undefined);
  if (found) return found;
  throw new Refusal(
    `${quoted(reference)} is not one run of ${name ? quoted(name) : "a workflow"} in this project. ${nearest(
      wanted,
      all.map(({ id }) => id),
    )}`,
  );
}

/** Reads a workflow's file, once the user has approved what is in it. */
export async function readApproved(fleet: Fleet, source: WorkflowFile, given?: boolean): Promise<string> {
  const { file, fromProject } = source;
  const text = readTextFile(file);
  if (text === undefined) throw new Refusal(`${file} no longer exists. Put it back to go on.`);
  const hash = sha256(text);
  const code: ProjectCode = { file, what: "workflow", content: `sha256 ${hash}\n${clip(text, 1500)}` };
  await approve(fleet.store, fleet.parent, fromProject ? [code] : [], given);
  // A module is loaded from the disk, and may have changed there while the user was asked.
  return readTextFile(file) === text ? text : readApproved(fleet, source, given);
}

/** Starts or resumes a workflow. Its steps go through the launch boundary like any other task. */
export async function startWorkflow(
  whole: Fleet,
  packageRoot: string,
  request: WorkflowRequest & WorkflowOptions & { ceiling?: Ceiling },
): Promise<Execution> {
  checkDepth();
  const { store } = whole;
  const earlier = request.resume ? findWorkflowRun(store, whole.parent.cwd, request.resume, request.name) : undefined;
  const ceiling = earlier?.ceiling ?? request.ceiling;
  const fleet = under(whole, ceiling);
  const { parent } = fleet;
  const settings = await settingsOf(parent);
  const places = placesOf(fleet, packageRoot);
  const stored = new WorkflowStore(store);
  if (earlier && earlier.cwd !== places.cwd)
    throw new Refusal(`Workflow run ${earlier.id} was started in ${earlier.cwd}. Resume it from there.`);
  // Belay's own folder moves when it is updated, so a file that is gone is looked for by its name.
  const source = findWorkflow(
    earlier ? (readTextFile(earlier.file) === undefined ? earlier.name : earlier.file) : (request.name ?? ""),
    places,
  );
  const workflow = await loadWorkflow(source.file, await readApproved(fleet, source, request.approve));
  if (earlier) await recoverCrashed(store);
  if (fleet.isClosed) throw new Refusal("Pi is shutting down, so nothing was started.");

  const id = earlier?.id ?? `w${randomBytes(4).toString("hex")}`;
  if (!stored.claim(id)) throw new Refusal(`Workflow run ${id} is still running. Wait for it to end.`);
  try {
    const record: WorkflowRecord = {
      id,
      name: source.name,
      file: source.file,
      createdAt: earlier?.createdAt ?? Date.now(),
      cwd: places.cwd,
      project: projectOf(places.cwd),
      input: request.input ?? earlier?.input,
      ceiling,
      remote: earlier?.remote || request.remote || undefined,
      status: "running",
      attempt: (earlier?.attempt ?? 0) + 1,
      replayed: 0,
      log: [],
    };
    const execution = new Execution(fleet, stored, record, settings, request);
    stored.write(record);
    store.addToSession(parent.session, [], [id]);
    fleet.addJob(execution);
    void execution.start(workflow);
    return execution;
  } catch (error) {
    stored.release(id);
    throw error;
  }
}

export function workflowRunOf(store: Store, record: WorkflowRecord): WorkflowRun {
  const { id, name, file, status, reason, error, result, attempt, replayed, log } = record;
  const steps = [...new WorkflowStore(store).steps(id).values()];
  const runs = steps.flatMap(({ run, done }) =>
    store.readAll([run]).map((step) => {
      // A finished step that has made room for later ones is still a finished step.
      const shown = reportOf(store, done ? { ...step, status: "completed" } : step).run;
      return { ...shown, answer: clip(shown.answer, Math.max(200, Math.floor(ANSWERS_A_REPORT / steps.length))) };
    }),
  );
  return { id, name, file, status, reason, error, result, attempt, replayed, log, runs };
}

/** The workflows that can be run here, and this project's runs of them. */
export function describeWorkflows(fleet: Fleet, packageRoot: string): WorkflowIndex {
  const workflows = listWorkflows(placesOf(fleet, packageRoot)).map((found) => ({
    name: found.name,
    description: descriptionOf(found),
    file: found.file,
  }));
  const runs = workflowRunsIn(fleet.store, fleet.parent.cwd).map(({ id, name, status, reason }) => ({
    id,
    name,
    status,
    reason,
  }));
  return { workflows, runs };
}
