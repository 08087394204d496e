// Empty files mark the runs that the user has yet to hear of, so that a start of Pi reads those runs and no others:
// one kind for a run that was left paused or held, and one for a run that works with no one watching.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inFolderOf, namesIn } from "../../base/files.ts";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import { projectAround } from "../../git/paths.ts";
import { knownFolder } from "../../store/folders.ts";
import { waitingFolder, waitingMark } from "../../store/layout.ts";
import type { RunRecord } from "../../store/record.ts";
import { Store } from "../../store/store.ts";

const UNWATCHED = ".unwatched";

/** What a workflow holds back, such as the attempts that lost, is its own choice and waits for no one. */
const waits = (record: RunRecord): boolean =>
  record.status === "paused" || record.remoteState !== undefined || (hasUnappliedWork(record) && !record.workflow);

function mark(store: Store, record: RunRecord, kind: string): void {
  if (record.asideOf || record.hosted) return;
  try {
    for (const project of new Set([record.launchedIn, record.plan.project])) {
      const file = waitingMark(store.folder, project, record.id) + kind;
      inFolderOf(file, () => writeFileSync(file, "", { mode: 0o600 }));
    }
  } catch {
    // A full disk costs only the reminder.
  }
}

export function markIfWaiting(store: Store, record: RunRecord): void {
  if (waits(record)) mark(store, record, "");
}

export const markUnwatched = (store: Store, record: RunRecord): void => mark(store, record, UNWATCHED);

/** The runs of the project around `cwd` with this kind of mark. Drops the marks of those that `keeps` does not. */
function marked(store: Store, cwd: string, kind: string, keeps: (record: RunRecord) => boolean): RunRecord[] {
  const folder = waitingFolder(store.folder);
  const root = projectAround(cwd);
  // A folder that was renamed has its marks under its old path until Belay is first used in it.
  const earlier = knownFolder(store.folder, root).paths.filter((path) => !existsSync(path));
  const prefixes = [root, ...earlier].map((path) => waitingMark(store.folder, path, ""));
  const files = namesIn(folder)
    .filter((name) => name.endsWith(UNWATCHED) === (kind === UNWATCHED))
    .map((name) => join(folder, name));
  const idOf = (file: string, prefix: string): string => file.slice(prefix.length, file.length - kind.length);
  const marks = new Map(
    prefixes.flatMap((prefix) =>
      files.filter((file) => file.startsWith(prefix)).map((file) => [idOf(file, prefix), file] as const),
    ),
  );
  const records = store.readAll([...marks.keys()]);
  const kept = new Set(records.filter(keeps).map(({ id }) => id));
  for (const [id, file] of marks) if (!kept.has(id)) rmSync(file, { force: true });
  return records;
}

/** The paused and held runs of the project around `cwd`. */
export function waitingRuns(store: Store, cwd: string): RunRecord[] {
  return marked(store, cwd, "", (record) => isActive(record) || waits(record)).filter(
    (record) => waits(record) && (!isActive(record) || store.ownerOf(record.id).state !== "alive"),
  );
}

/** The runs that worked with no one watching. One that has ended is given only this once. */
export const takeUnwatchedRuns = (store: Store, cwd: string): RunRecord[] =>
  marked(store, cwd, UNWATCHED, (record) => isActive(record) || record.status === "paused");

/** Asked before the rest of Belay is loaded, since most marks are other projects'. */
export function isAnyMarked(agentDir: string, cwd: string): boolean {
  const store = new Store(agentDir);
  return waitingRuns(store, cwd).length + marked(store, cwd, UNWATCHED, () => true).length > 0;
}
