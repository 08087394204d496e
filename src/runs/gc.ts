import { existsSync, rmSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../base/files.ts";
import { readStoredLines, writeStamp } from "../base/stored.ts";
import { loadSettings } from "../config/settings.ts";
import { hasUnappliedWork } from "../contract/run.ts";
import { DAY_MS } from "../contract/values.ts";
import { statOf } from "../git/entry.ts";
import { Lease } from "../store/lease.ts";
import { removeOutputLogs } from "../store/output-logs.ts";
import type { RunRecord } from "../store/record.ts";
import { keepReserve, usingReserve } from "../store/reserve.ts";
import { SESSION_INDEX, type Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { removeDeadDrafts } from "../work/drafts.ts";
import { saveWithoutBulk } from "../work/isolated/bulk.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Workspace } from "../work/isolated/workspace.ts";
import { Project } from "../work/project.ts";
import { dropCheckpoints, prune } from "../work/prune.ts";
import { awaitedRuns, dropSpentDependent } from "./after/dependents.ts";

/** Runs by their ids: those that were removed, and those whose workspace was. */
export interface Collected {
  runs: string[];
  workspaces: string[];
  problems: string[];
}

interface Collection {
  store: Store;
  collected: Collected;
  /** Whether the file has not changed for `retainDays`. */
  isOld(file: string): boolean;
  keep?(id: string): boolean;
  /** A dependent needs their records and answers when it starts. */
  awaited: ReadonlySet<string>;
  signal?: AbortSignal;
}

const hasEnded = ({ status }: RunRecord): boolean => ["completed", "failed", "stopped"].includes(status);

const isFinished = (record: RunRecord): boolean =>
  hasEnded(record) && !hasUnappliedWork(record) && !record.changes.recovery;

/** Held work keeps its workspace for the user to look at, unless its workflow chose other work or its project is gone. */
function canSpareWorkspace(store: Store, record: RunRecord): boolean {
  const { workflow, plan, changes } = record;
  if (!hasEnded(record) || changes.recovery) return false;
  if (!hasUnappliedWork(record) || !existsSync(plan.project)) return true;
  return workflow !== undefined && (store.workflows.read(workflow)?.status ?? "completed") === "completed";
}

async function collectWorkspace({ store, collected, isOld, signal }: Collection, work: IsolatedWork): Promise<void> {
  const { id } = work.record;
  try {
    // Someone may have edited the workspace since, which makes it held work.
    await (isOld(store.recordFile(id)) ? saveWithoutBulk(work) : work.save());
  } catch (error) {
    throw new Error(`${messageOf(error)} "belay discard ${id}" removes it with all that is in it.`);
  }
  if (!canSpareWorkspace(store, work.record)) return;
  await work.workspace.removeInSteps(signal);
  collected.workspaces.push(id);
}

async function collectRun(collection: Collection, id: string): Promise<void> {
  const { store, collected, awaited, signal } = collection;
  const file = store.recordFile(id);
  const isOld = (): boolean => collection.isOld(file);
  // Any workflow that is still stored can be resumed, and replays its finished steps from their runs.
  const canGo = (record: RunRecord): boolean =>
    isFinished(record) && isOld() && !awaited.has(id) && !(record.workflow && store.workflows.read(record.workflow));
  const mayFreeWorkspace = (record: RunRecord): boolean =>
    (canSpareWorkspace(store, record) || (hasEnded(record) && record.changes.recovery === "checkpoint" && isOld())) &&
    existsSync(new Workspace(new Project(store, record.plan.project), id).folder);

  removeDeadDrafts(dirname(file));
  const found = store.read(id);
  if (!found || !hasEnded(found)) return;
  removeOutputLogs(dirname(file));
  const lease = canGo(found) || mayFreeWorkspace(found) ? Lease.ifFree(store, id) : undefined;
  if (!lease) return;
  try {
    const work = new IsolatedWork(lease);
    if (mayFreeWorkspace(lease.record)) await collectWorkspace(collection, work);
    if (!canGo(lease.record)) return;
    await dropCheckpoints(work.project, id, signal);
    store.remove(id);
    collected.runs.push(id);
  } finally {
    lease.release();
  }
}

function collectWorkflow({ store, isOld, keep }: Collection, id: string, folder: string): void {
  removeDeadDrafts(folder);
  const status = store.workflows.read(id)?.status;
  if ((status !== "completed" && status !== "failed") || !isOld(join(folder, "workflow.json"))) return;
  // A resume takes up paused steps, and after a failure also those whose work has not landed.
  const isNeeded = (step: RunRecord | undefined): boolean =>
    step !== undefined && !(status === "failed" ? isFinished(step) : hasEnded(step));
  const isKept = [...store.workflows.steps(id).values()].some(({ run }) => keep?.(run) || isNeeded(store.read(run)));
  if (!isKept && store.workflows.claim(id)) rmSync(folder, { recursive: true, force: true });
}

/**
 * Removes spare workspaces and old finished runs, except those of `keep`. What cannot be removed costs only itself.
 * `signal` ends it early, and leaves the rest for the next time.
 */
export async function collect(store: Store, keep?: (id: string) => boolean, signal?: AbortSignal): Promise<Collected> {
  const { retainDays } = await loadSettings(store.agentDir, undefined);
  const collected: Collected = { runs: [], workspaces: [], problems: [] };
  const isOld = (file: string): boolean => Date.now() - (statOf(file)?.mtimeMs ?? Infinity) >= retainDays * DAY_MS;
  const collection = { store, collected, isOld, keep, awaited: awaitedRuns(store), signal };
  const each = async (folder: string, names: string[], act: (name: string, path: string) => unknown): Promise<void> => {
    for (const name of names) {
      if (signal?.aborted) return;
      const path = join(store.folder, folder, name);
      try {
        await act(name, path);
      } catch (error) {
        collected.problems.push(`${path} was left: ${messageOf(error)}`);
      }
    }
  };

  await usingReserve(store.folder, async () => {
    removeDeadDrafts(store.folder);
    await each("workflows", namesIn(join(store.folder, "workflows")), (id, at) => collectWorkflow(collection, id, at));
    await each("runs", store.ids(), (id) => keep?.(id) || collectRun(collection, id));
    await each("dependents", namesIn(join(store.folder, "dependents")), (name) => dropSpentDependent(store, name));
    await each("sessions", namesIn(join(store.folder, "sessions")), (_, file) => {
      const ids = readStoredLines(SESSION_INDEX, file).flatMap(({ runs }) => runs);
      if (ids.length && !ids.some((id) => existsSync(join(store.folder, "runs", id)))) rmSync(file, { force: true });
    });
    await each("projects", namesIn(join(store.folder, "projects")), (_, folder) => prune(store, folder, signal));
  });
  return collected;
}

/** A collection that was ended early is due again after this long, so that it does not slow every short command. */
const RETRY_MS = DAY_MS / 24;

/** Collects at most once a day, counted from the first use. It never fails: `belay gc` names what it had to leave. */
export async function collectIfDue(store: Store, keep: (id: string) => boolean, signal?: AbortSignal): Promise<void> {
  try {
    keepReserve(store.folder);
    const stamp = join(store.folder, "gc.json");
    const last = statOf(stamp)?.mtimeMs;
    if (last === undefined) return writeStamp(stamp);
    if (Math.abs(Date.now() - last) < DAY_MS) return;
    await usingReserve(store.folder, async () => {
      writeStamp(stamp);
      await collect(store, keep, signal);
    });
    const earlier = new Date(Date.now() - DAY_MS + RETRY_MS);
    if (signal?.aborted) utimesSync(stamp, earlier, earlier);
  } catch {
    // Tidying up must not disturb the session.
  }
}
