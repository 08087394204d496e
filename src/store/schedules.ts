import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Schedule } from "../contract/schedule.ts";
import { messageOf } from "../text/plain.ts";
import { namesIn, readStored, writeStored } from "./files.ts";
import { schedulesFolder, stateFolder } from "./layout.ts";
import { holderOf, tryLock, unlock, withLock } from "./lock.ts";

/** Schedules on disk, one file each. */
export class ScheduleStore {
  readonly #folder: string;

  constructor(agentDir: string) {
    this.#folder = schedulesFolder(stateFolder(agentDir));
  }

  #path(id: string, kind: "json" | "lock" | "claim"): string {
    return join(this.#folder, `${id}.${kind}`);
  }

  ids(): string[] {
    return namesIn(this.#folder).flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []);
  }

  /** Oldest first. A file that cannot be read costs only itself. */
  all(onProblem?: (problem: string) => void): Schedule[] {
    const read = (id: string): Schedule | [] => {
      try {
        return readStored<Schedule>(this.#path(id, "json")) ?? [];
      } catch (error) {
        onProblem?.(messageOf(error));
        return [];
      }
    };
    return this.ids()
      .flatMap(read)
      .sort((a, b) => a.createdAt - b.createdAt);
  }

  /** Those whose time has come, and that no process is firing. */
  due(onProblem?: (problem: string) => void): Schedule[] {
    return this.all(onProblem).filter(({ id, dueAt = Infinity }) => dueAt <= Date.now() && !this.isClaimed(id));
  }

  write(schedule: Schedule): void {
    writeStored(this.#path(schedule.id, "json"), schedule, true);
  }

  /** Stores and returns what `change` returns, if anything. A schedule that was removed stays removed. */
  update(id: string, change: (schedule: Schedule) => Promise<Schedule | undefined>): Promise<Schedule | undefined> {
    return withLock(this.#path(id, "lock"), async () => {
      const stored = readStored<Schedule>(this.#path(id, "json"));
      const changed = stored && (await change(stored));
      if (changed) this.write(changed);
      return changed;
    });
  }

  remove(id: string): Promise<void> {
    return withLock(this.#path(id, "lock"), async () => rmSync(this.#path(id, "json"), { force: true }));
  }

  /** Held from the start of a firing to its end. */
  claim(id: string): boolean {
    return tryLock(this.#path(id, "claim"));
  }

  isClaimed(id: string): boolean {
    return holderOf(this.#path(id, "claim")).state === "alive";
  }

  release(id: string): void {
    unlock(this.#path(id, "claim"));
  }
}
