// An empty file marks each run that was left paused or held, so that a start of Pi reads those runs and no others.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inFolderOf, namesIn } from "../../base/files.ts";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import { projectAround } from "../../git/paths.ts";
import { knownFolder } from "../../store/folders.ts";
import { waitingFolder, waitingMark } from "../../store/layout.ts";
import type { RunRecord } from "../../store/record.ts";
import { Store } from "../../store/store.ts";
import { counted, oneLine } from "../../text/plain.ts";

const MOST_NAMED = 5;

/** What a workflow holds back, such as the attempts that lost, is its own choice and waits for no one. */
const waits = (record: RunRecord): boolean =>
  !record.asideOf &&
  !record.hosted &&
  (record.status === "paused" || record.remoteState !== undefined || (hasUnappliedWork(record) && !record.workflow));

export function markIfWaiting(store: Store, record: RunRecord): void {
  if (!waits(record)) return;
  try {
    for (const project of new Set([record.launchedIn, record.plan.project])) {
      const file = waitingMark(store.folder, project, record.id);
      inFolderOf(file, () => writeFileSync(file, "", { mode: 0o600 }));
    }
  } catch {
    // A full disk costs only the reminder.
  }
}

/** The paused and held runs of the project around `cwd`. Drops the marks of those that wait no longer. */
export function waitingRuns(store: Store, cwd: string): RunRecord[] {
  const folder = waitingFolder(store.folder);
  const root = projectAround(cwd);
  // A folder that was renamed has its marks under its old path until Belay is first used in it.
  const earlier = knownFolder(store.folder, root).paths.filter((path) => !existsSync(path));
  const prefixes = [root, ...earlier].map((path) => waitingMark(store.folder, path, ""));
  const files = namesIn(folder).map((name) => join(folder, name));
  const marks = new Map(
    prefixes.flatMap((prefix) =>
      files.filter((file) => file.startsWith(prefix)).map((file) => [file.slice(prefix.length), file] as const),
    ),
  );
  const kept = store.readAll([...marks.keys()]).filter((record) => isActive(record) || waits(record));
  for (const [id, file] of marks) if (!kept.some((record) => record.id === id)) rmSync(file, { force: true });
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
