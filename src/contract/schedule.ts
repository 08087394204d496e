import type { Task } from "./task.ts";

/** The tools and trust of the session that asked for a run. The run gets no more, even if another Pi starts it later. */
export interface Ceiling {
  active: readonly string[];
  callable: readonly string[];
  trusted: boolean;
}

export type Scheduled = { task: Task } | { workflow: { name: string; input?: string; remote?: boolean } };

export interface ScheduleRequest {
  when: { cron: string } | { delayMs: number };
  what: Scheduled;
  approve?: boolean;
  quotaWaitMs?: number;
}

/** How a firing ended: the run or the run of a workflow that it started, or why it started none. */
export type Outcome = { run: string; status: string } | { refusal: string };

/** With its creator's time zone, since the system's cron may have another. */
export type Recurrence = { expression: string; timezone: string };

/** A schedule, as it is stored and as the CLI's `--json` prints it. */
export interface Schedule {
  id: string;
  cwd: string;
  createdAt: number;
  cron?: Recurrence;
  what: Scheduled;
  ceiling: Ceiling;
  /** How long what it starts may wait for usage limits. Without it, the setting holds. */
  quotaWaitMs?: number;
  /** Missing once there is no occurrence left. */
  dueAt?: number;
  /** Without an outcome, it is still going, or its process died. */
  last?: { at: number; outcome?: Outcome };
}
