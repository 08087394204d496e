import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { readStoredLines, writeStamp } from "../base/stored.ts";
import { DAY_MS } from "../contract/duration.ts";
import { hasUnappliedWork } from "../contract/run.ts";
import { statOf } from "../git/entry.ts";
import type { RunRecord } from "../store/record.ts";
import { SESSION_INDEX, type Store } from "../store/store.ts";
import { WorkflowStore } from "../store/workflows.ts";
import { messageOf } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { dropCheckpoints, prune } from "../work/prune.ts";

/** Runs by their ids: those that were removed, and those whose workspace was. */
export interface Collected {
  runs: string[];
  workspaces: string[];
  problems: string[];
}

const isFinished = (record: RunRecord): boolean =>
  ["completed", "failed", "stopped"].includes(record.status) && !hasUnappliedWork(record) && !record.changes.recovery;

async function collectRun(store: Store, id: string, retainDays: number, collected: Collected): Promise<void> {
  const workflows = new WorkflowStore(store);
  const isOld = (): boolean =>
    Date.now() - (statOf(join(store.folder, "runs", id, "run.json"))?.mtimeMs ?? Infinity) >= retainDays * DAY_MS;
  // Any workflow that is still stored can be resumed, and replays its finished steps from their runs.
  const canGo = ({ workflow }: RunRecord): boolean => isOld() && !(workflow && workflows.read(workflow));
  const candidate = (): IsolatedWork | undefined => {
    const record = store.read(id);
    const work = record && isFinished(record) ? new IsolatedWork(store, record) : undefined;
    return work && (canGo(work.record) || existsSync(work.workspace.folder)) ? work : undefined;
  };
  // The claim of a process that died is for recovery to take.
  if (!candidate() || store.ownerOf(id).state !== "free" || !store.claim(id)) return;
  try {
    const work = candidate();
    if (!work) return;
    if (existsSync(work.workspace.folder)) {
      // Someone may have edited the workspace since, which makes it held work.
      await work.save();
      if (!isFinished(work.record)) return;
      work.workspace.remove();
      collected.workspaces.push(id);
    }
    if (!canGo(work.record)) return;
    await dropCheckpoints(work.project, id);
    store.remove(id);
    collected.runs.push(id);
  } finally {
    store.release(id);
  }
}

/** Removes spare workspaces and old finished runs, except those of `keep`. What cannot be removed costs only itself. */
export async function collect(store: Store, retainDays: number, keep?: (id: string) => boolean): Promise<Collected> {
  const collected: Collected = { runs: [], workspaces: [], problems: [] };
  const each = async (folder: string, names: string[], act: (name: string, path: string) => unknown): Promise<void> => {
    for (const name of names) {
      const path = join(store.folder, folder, name);
      try {
        await act(name, path);
      } catch (error) {
        collected.problems.push(`${path} was left: ${messageOf(error)}`);
      }
    }
  };
  const workflows = new WorkflowStore(store);
  await each("workflows", namesIn(join(store.folder, "workflows")), (id, folder) => {
    const status = workflows.read(id)?.status;
    const age = Date.now() - (statOf(join(folder, "workflow.json"))?.mtimeMs ?? Infinity);
    if ((status !== "completed" && status !== "failed") || age < retainDays * DAY_MS) return;
    const isKept = [...workflows.steps(id).values()].some(({ run }) => keep?.(run));
    if (!isKept && workflows.claim(id)) rmSync(folder, { recursive: true, force: true });
  });
  await each("runs", store.ids(), (id) => keep?.(id) || collectRun(store, id, retainDays, collected));
  await each("sessions", namesIn(join(store.folder, "sessions")), (_, file) => {
    const ids = readStoredLines(SESSION_INDEX, file).flatMap(({ runs }) => runs);
    if (ids.length && !ids.some((id) => existsSync(join(store.folder, "runs", id)))) rmSync(file, { force: true });
  });
  await each("projects", namesIn(join(store.folder, "projects")), (_, folder) => prune(store, folder));
  return collected;
}

/** Collects at most once a day, counted from the first use. It never fails: `belay gc` names what it had to leave. */
export async function collectIfDue(store: Store, retainDays: number, keep: (id: string) => boolean): Promise<void> {
  try {
    const stamp = join(store.folder, "gc.json");
    const last = statOf(stamp)?.mtimeMs;
    if (last !== undefined && Math.abs(Date.now() - last) < DAY_MS) return;
    writeStamp(stamp);
    if (last !== undefined) await collect(store, retainDays, keep);
  } catch {
    // Tidying up must not disturb the session.
  }
}
