import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { folderOf } from "../changes/project.ts";
import { hasUnappliedWork, isActive } from "../contract/run.ts";
import { makePrivateFolder, namesIn } from "../store/files.ts";
import { withLock } from "../store/lock.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { workspacesOf } from "./workspace.ts";

/** A project's workspaces, across processes. Each is a folder named after the run that has it. */
export class Pool {
  readonly #store: Store;
  readonly #folder: string;

  constructor(store: Store, root: string) {
    this.#store = store;
    this.#folder = workspacesOf(folderOf(store, root));
  }

  /** The runs that have a workspace, oldest first. */
  holders(): RunRecord[] {
    return this.#store.readAll(namesIn(this.#folder));
  }

  inRecovery(): RunRecord[] {
    return this.holders().filter((record) => record.changes.recovery && !isActive(record));
  }

  /** The runs whose workspace counts against `maxWorktrees`: running, or in recovery. */
  taken(): string[] {
    const isTaken = (record: RunRecord): boolean =>
      record.changes.recovery !== undefined ||
      (record.status === "running" && this.#store.ownerOf(record.id).state === "alive");
    return this.holders()
      .filter(isTaken)
      .map(({ id }) => id);
  }

  /**
   * Gives `run` a folder, an idle run's if one can be spared. One with unfinished work is taken only when the pool
   * is full, and only after `checkpoint` has kept whatever is in it.
   */
  acquire(run: string, most: number, checkpoint: (record: RunRecord) => Promise<void>): Promise<void> {
    const own = join(this.#folder, run);
    return withLock(`${this.#folder}.lock`, async () => {
      if (existsSync(own)) return;
      const isUnfinished = (record: RunRecord): boolean => hasUnappliedWork(record) || record.status === "paused";
      const isIdle = (record: RunRecord): boolean => !isActive(record) && !record.changes.recovery;
      const holders = this.holders();
      const idle = holders.filter(isIdle);
      const spare = [
        ...idle.filter((record) => !isUnfinished(record)),
        ...(holders.length >= most ? idle.filter(isUnfinished) : []),
      ];
      for (const { id } of spare) {
        if (this.#store.ownerOf(id).state !== "free" || !this.#store.claim(id)) continue;
        try {
          const record = this.#store.read(id);
          if (!record || !isIdle(record)) continue;
          await checkpoint(record);
          renameSync(join(this.#folder, id), own);
          return;
        } catch {
          // A workspace that cannot be checkpointed or moved stays where it is.
        } finally {
          this.#store.release(id);
        }
      }
      makePrivateFolder(own);
    });
  }
}
