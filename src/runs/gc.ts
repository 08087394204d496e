import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { readStoredLines, writeStamp } from "../base/stored.ts";
import { loadSettings } from "../config/settings.ts";
import { hasUnappliedWork } from "../contract/run.ts";
import { DAY_MS } from "../contract/values.ts";
import { statOf } from "../git/entry.ts";
import { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import { SESSION_INDEX, type Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Workspace } from "../work/isolated/workspace.ts";
import { Project } from "../work/project.ts";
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
  const isOld = (): boolean => Date.now() - (statOf(store.recordFile(id))?.mtimeMs ?? Infinity) >= retainDays * DAY_MS;
  // Any workflow that is still stored can be resumed, and replays its finished steps from their runs.
  const canGo = ({ workflow }: RunRecord): boolean => isOld() && !(workflow && store.workflows.read(workflow));
  const hasWorkspace = ({ plan }: RunRecord): boolean =>
    existsSync(new Workspace(new Project(store, plan.project), id).folder);
  const isDue = (record: RunRecord | undefined): boolean =>
    record !== undefined && isFinished(record) && (canGo(record) || hasWorkspace(record));
  const lease = isDue(store.read(id)) ? Lease.ifFree(store, id) : undefined;
  if (!lease) return;
  try {
    if (!isDue(lease.record)) return;
    const work = new IsolatedWork(lease);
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
    lease.release();
  }
}

/** Removes spare workspaces and old finished runs, except those of `keep`. What cannot be removed costs only itself. */
export async function collect(store: Store, keep?: (id: string) => boolean): Promise<Collected> {
  const { retainDays } = await loadSettings(store.agentDir, undefined);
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

  await each("workflows", namesIn(join(store.folder, "workflows")), (id, folder) => {
    const status = store.workflows.read(id)?.status;
    const age = Date.now() - (statOf(join(folder, "workflow.json"))?.mtimeMs ?? Infinity);
    if ((status !== "completed" && status !== "failed") || age < retainDays * DAY_MS) return;
    const isKept = [...store.workflows.steps(id).values()].some(({ run }) => keep?.(run));
    if (!isKept && store.workflows.claim(id)) rmSync(folder, { recursive: true, force: true });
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
export async function collectIfDue(store: Store, keep: (id: string) => boolean): Promise<void> {
  try {
    const stamp = join(store.folder, "gc.json");
    const last = statOf(stamp)?.mtimeMs;
    if (last !== undefined && Math.abs(Date.now() - last) < DAY_MS) return;
    writeStamp(stamp);
    if (last !== undefined) await collect(store, keep);
  } catch {
    // Tidying up must not disturb the session.
  }
}
