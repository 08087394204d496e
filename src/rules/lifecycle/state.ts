import type { FailureReason, PauseReason } from "../../contract/run.ts";

export interface Limits {
  timeoutMs?: number;
  maxTurns: number;
  graceTurns: number;
  graceMs: number;
  stallMs: number;
  repairs: number;
}

export type Outcome =
  | { status: "completed" }
  | { status: "failed"; reason: FailureReason; error: string }
  | { status: "paused"; reason: PauseReason; error?: string }
  | { status: "stopped"; error?: string };

export type Timer = "wrapUp" | "deadline" | "stall" | "grace";
export type Warning = "time" | "turns" | "budget";

/** One stretch of a run: from its launch or a resume, to its next result. */
export interface State {
  phase: "queued" | "working" | "halting" | "saving" | "checking" | "settled";
  limits: Limits;
  writer: boolean;
  /** Whether an answer is followed by a `verify` or a landing. */
  checks: boolean;
  /** Whether the child is on a worker, whose own lifecycle keeps its time. */
  isRemote?: boolean;
  repairs: number;
  turns: number;
  /** Time that counts against `timeoutMs`: `spentMs`, plus the time from `clockFrom` while that is set. */
  spentMs: number;
  clockFrom?: number;
  /** Questions that the child is waiting on. Its clock stands still meanwhile. */
  waits: number;
  /** Messages for the child. The first `told` were handed over, and leave when its transcript has them. */
  inbox: readonly string[];
  told: number;
  warnings: Partial<Record<Warning, "due" | "given">>;
  graceEndsAt?: number;
  /** How the stretch will end. The first reason wins. */
  outcome?: Outcome;
}

export type Event =
  | { type: "start" }
  | { type: "steer"; text: string }
  | { type: "heard" }
  | { type: "modelBusy" | "modelIdle" }
  | { type: "waiting" | "answered" }
  | { type: "turnEnded"; more: boolean }
  | { type: "timer"; timer: Timer }
  | { type: "budgetLow" }
  /** `graceMs` can only shorten the grace that the limits give. */
  | { type: "pause"; reason: PauseReason; graceMs?: number }
  | { type: "stop" }
  /** The child cannot safely go on. */
  | { type: "broke"; error: string }
  /** The child's loop is over. Without an outcome, it was cut short. */
  | { type: "ended"; outcome?: Outcome }
  | { type: "saved"; error?: string }
  /** The check is over. `feedback` sends the child back; with neither field, it was cut short. */
  | { type: "checked"; outcome?: Outcome; feedback?: string }
  /** The owner died, and the child with it. */
  | { type: "crash" };

export type Effect =
  | { type: "run"; text: string }
  /** Put a message into the child's next turn. */
  | { type: "tell"; text: string }
  /** No new tool call and no new model request. */
  | { type: "halt" }
  /** End the running tool, or the check. */
  | { type: "cut" }
  /** End the run's processes and checkpoint its work. */
  | { type: "save" }
  | { type: "check"; canRepair: boolean }
  | { type: "settle"; outcome: Outcome }
  | { type: "setTimer"; timer: Timer; ms: number }
  | { type: "clearTimer"; timer: Timer };

export function queued(limits: Limits, writer: boolean, inbox: readonly string[], checks = false): State {
  return {
    phase: "queued",
    limits,
    writer,
    checks,
    repairs: 0,
    turns: 0,
    spentMs: 0,
    waits: 0,
    inbox,
    told: 0,
    warnings: {},
  };
}
