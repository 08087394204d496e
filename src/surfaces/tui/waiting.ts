// An empty file marks each run that was left paused or held, so that a start of Pi reads those runs and no others.
import { hash } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inFolderOf, namesIn } from "../../base/files.ts";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import { projectAround } from "../../git/paths.ts";
import { waitingFolder } from "../../store/layout.ts";
import type { RunRecord } from "../../store/record.ts";
import { Store } from "../../store/store.ts";
import { counted, oneLine } from "../../text/plain.ts";

const MOST_NAMED = 5;

const prefixOf = (project: string): string => `${hash("sha256", project).slice(0, 16)}-`;

/** What a workflow holds back, such as the attempts that lost, is its own choice and waits for no one. */
const waits = (record: RunRecord): boolean =>
  !record.asideOf &&
  !record.hosted &&
  (record.status === "paused" || record.remoteState !== undefined || (hasUnappliedWork(record) && !record.workflow));

export function markIfWaiting(store: Store, record: RunRecord): void {
  if (!waits(record)) return;
  try {
    for (const project of new Set([record.launchedIn, record.plan.project])) {
      const file = join(waitingFolder(store.folder), prefixOf(project) + record.id);
      inFolderOf(file, () => writeFileSync(file, "", { mode: 0o600 }));
    }
  } catch {
    // A full disk costs only the reminder.
  }
}

/** The paused and held runs of the project around `cwd`. Drops the marks of those that wait no longer. */
export function waitingRuns(store: Store, cwd: string): RunRecord[] {
  const folder = waitingFolder(store.folder);
  const prefix = prefixOf(projectAround(cwd));
  const ids = namesIn(folder).flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []));
  const kept = store.readAll(ids).filter((record) => isActive(record) || waits(record));
  for (const id of ids)
    if (!kept.some((record) => record.id === id)) rmSync(join(folder, prefix + id), { force: true });
  return kept.filter(
    (record) => !isActive(record) || (record.remoteState && store.ownerOf(record.id).state !== "alive"),
  );
}

export function waitingNotice(agentDir: string, cwd: string): string | undefined {
  const runs = waitingRuns(new Store(agentDir), cwd);
  if (!runs.length) return undefined;
  const line = ({ id, name, status, changes, workflow, remoteState }: RunRecord): string => {
    const next = workflow
      ? `workflow resume ${workflow}`
      : `${status === "paused" || remoteState ? "resume" : "diff"} ${id}`;
    return `  /belay ${next}  ${remoteState ? "remote" : status === "paused" ? status : changes.state}: ${oneLine(name, 20)}`;
  };
  const more = runs.length > MOST_NAMED ? ["  /belay ls  shows them all"] : [];
  const lead = `Belay has ${counted(runs.length, "run")} waiting in this project:`;
  return [lead, ...runs.slice(-MOST_NAMED).map(line), ...more].join("\n");
}
