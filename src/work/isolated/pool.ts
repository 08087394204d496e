import { existsSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder, namesIn } from "../../base/files.ts";
import { realTarget } from "../../base/paths.ts";
import { type Waiter, waitForLock } from "../../base/waiting.ts";
import { Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated } from "../../contract/run.ts";
import { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { folderOf } from "../project.ts";
import { stateFileOf, workspacesOf } from "./workspace.ts";

/** An `inspect` run has a workspace too, but takes no writer's place. */
const isWriters = ({ plan }: RunRecord): boolean => isIsolated(plan.mode);

/** A project's workspaces, across processes. Each is a folder named after the run that has it. */
export function poolOf(store: Store, root: string, waiter?: Waiter) {
  const folder = workspacesOf(folderOf(store, root));

  /** The runs that have a workspace, oldest first. */
  const holders = (): RunRecord[] => store.readAll(namesIn(folder));

  /** Refuses if no workspace can come free without the user's help. */
  function checkNotStuck(maxWorktrees: number): void {
    const stuck = holders().filter((record) => isWriters(record) && record.changes.recovery && !isActive(record));
    if (stuck.length < maxWorktrees) return;
    throw new Refusal(
      `Every workspace ("maxWorktrees" is ${maxWorktrees}) is in recovery, with the work of ${stuck.map(({ id }) => id).join(", ")}. ` +
        'Mend what "status" names, then "apply", "stop" or "discard" those runs.',
    );
  }

  /** The runs whose workspace counts against `maxWorktrees`: running, or in recovery. */
  function taken(): string[] {
    const isTaken = (record: RunRecord): boolean =>
      record.changes.recovery !== undefined ||
      (record.status === "running" && !record.waitsToLand && store.ownerOf(record.id).state === "alive");
    return holders()
      .filter((record) => isWriters(record) && isTaken(record))
      .map(({ id }) => id);
  }

  /**
   * Gives `run` the folder `place`, an idle run's if one can be spared. One with unfinished work is taken only when the
   * pool is full, and only after `vacate` has kept whatever is in it.
   */
  function acquire(run: string, place: string, most: number, vacate: (idle: Lease) => Promise<void>): Promise<void> {
    return waitForLock({ file: `${folder}.lock`, name: "the pool's lock" }, waiter, async () => {
      if (existsSync(place)) return enter(run, place);
      const isUnfinished = (record: RunRecord): boolean => hasUnappliedWork(record) || record.status === "paused";
      const isIdle = (record: RunRecord): boolean => !isActive(record) && !record.changes.recovery;
      const folderOfRun = (id: string): string => realTarget(join(folder, id));
      const records = holders();
      const idle = records.filter((record) => isIdle(record) && dirname(folderOfRun(record.id)) === dirname(place));
      const isFull = records.filter(isWriters).length >= most;
      const spare = [
        ...idle.filter((record) => !isUnfinished(record)),
        ...idle.filter((record) => isUnfinished(record) && isFull),
      ];
      for (const { id } of spare) {
        let lease: Lease | undefined;
        try {
          lease = Lease.ifFree(store, id);
          if (!lease || !isIdle(lease.record)) continue;
          await vacate(lease);
          // A damaged state would pass for the next run's own.
          rmSync(stateFileOf(folderOfRun(id)), { force: true });
          renameSync(folderOfRun(id), place);
          rmSync(join(folder, id), { force: true });
          break;
        } catch {
          // A workspace that cannot be checkpointed or moved stays where it is.
        } finally {
          lease?.release();
        }
      }
      makePrivateFolder(place);
      enter(run, place);
    });
  }

  /** A workspace under `workspaceDir` is in the pool as a link. */
  function enter(run: string, place: string): void {
    const entry = join(folder, run);
    if (realTarget(entry) === place) return;
    makePrivateFolder(folder);
    rmSync(entry, { force: true });
    symlinkSync(place, entry, "junction");
  }

  return { holders, checkNotStuck, taken, acquire };
}
