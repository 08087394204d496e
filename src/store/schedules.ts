import { rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { holderOf, tryLock, unlock, withLock } from "../base/lock.ts";
import { boolean, fields, number, oneFieldOf, optional, text, texts } from "../base/shape.ts";
import { type Kind, readEach, readStored, withId, writeStored } from "../base/stored.ts";
import type { Ceiling, Schedule } from "../contract/schedule.ts";
import { schedulesFolder, stateFolder } from "./layout.ts";
import { formatOfPlan, PLAN_FORMATS } from "./record-shape.ts";

export const isCeiling = fields<Ceiling>({ active: texts, callable: texts, trusted: boolean });

const isOutcome = oneFieldOf({ run: fields({ run: text, status: text }), refusal: fields({ refusal: text }) });

const isSchedule = fields<Schedule>({
  id: text,
  cwd: text,
  createdAt: number,
  cron: optional(fields({ expression: text, timezone: text })),
  what: oneFieldOf({
    task: fields({ task: fields({ task: text, name: optional(text) }) }),
    workflow: fields({ workflow: fields({ name: text, input: optional(text) }) }),
  }),
  ceiling: isCeiling,
  quotaWaitMs: optional(number),
  dueAt: optional(number),
  last: optional(fields({ at: number, outcome: optional(isOutcome) })),
});

const SCHEDULE: Kind<Schedule> = {
  name: "schedule",
  ...PLAN_FORMATS,
  formatFor: ({ what }) => ("task" in what ? formatOfPlan(what.task) : 1),
  shape: isSchedule,
};

/** Schedules on disk, one file each. */
export class ScheduleStore {
  readonly #folder: string;

  constructor(agentDir: string) {
    this.#folder = schedulesFolder(stateFolder(agentDir));
  }

  #path(id: string, kind: "json" | "lock" | "claim"): string {
    return join(this.#folder, `${id}.${kind}`);
  }

  #read(id: string): Schedule | undefined {
    return readStored(withId(SCHEDULE, id), this.#path(id, "json"));
  }

  ids(): string[] {
    return namesIn(this.#folder).flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []);
  }

  /** Oldest first. A file that cannot be read is reported and skipped. */
  all(onProblem?: (problem: string) => void): Schedule[] {
    return readEach(this.ids(), (id) => this.#read(id), onProblem);
  }

  /** Those whose time has come, and that no process is firing. */
  due(onProblem?: (problem: string) => void): Schedule[] {
    return this.all(onProblem).filter(({ id, dueAt = Infinity }) => dueAt <= Date.now() && !this.isClaimed(id));
  }

  write(schedule: Schedule): void {
    writeStored(SCHEDULE, this.#path(schedule.id, "json"), schedule, true);
  }

  /** Stores and returns what `change` returns, if anything. A schedule that was removed stays removed. */
  update(id: string, change: (schedule: Schedule) => Promise<Schedule | undefined>): Promise<Schedule | undefined> {
    return withLock(this.#path(id, "lock"), async () => {
      const stored = this.#read(id);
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
