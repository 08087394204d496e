import type { FailureReason, PauseReason } from "../../contract/run.ts";

/** The grace that Escape and a shutdown give. */
export const SHORT_GRACE_MS = 5000;

export interface Limits {
  timeoutMs?: number;
  maxTurns: number;
  graceTurns: number;
  graceMs: number;
  stallMs: number;
  repairs: number;
  /** How many equal quick turns in a row pause the run. 0 means none. */
  repeatLimit?: number;
}

/** The usage limit that a stretch ran into. */
export interface LimitMet {
  retryAt: number;
  /** True if the provider gave no end, so that `retryAt` is only when to try again. */
  isGuess: boolean;
}

export type Outcome =
  | { status: "completed" }
  | { status: "failed"; reason: FailureReason; error: string; limit?: LimitMet }
  | { status: "paused"; reason: PauseReason; error?: string; limit?: LimitMet }
  | { status: "stopped"; error?: string };

export type Timer = "wrapUp" | "deadline" | "stall" | "grace";
export type Warning = "time" | "turns" | "budget";

/** One stretch of a run: from its launch or a resume, to its next result. */
export interface State {
  phase: "queued" | "working" | "halting" | "saving" | "checking" | "landing" | "settled";
  limits: Limits;
  writer: boolean;
  /** Whether an answer is followed by a `verify` or a landing. */
  checks: boolean;
  /** Whether the child has a lifecycle of its own, which keeps its time and holds its messages until its next turn. */
  childKeepsLimits?: boolean;
  repairs: number;
  turns: number;
  /** The last turn, if it was quick, and how many times in a row it has come. */
  repeated?: { turn: string; times: number };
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
  /** A child that held these messages has ended without reading them. */
  | { type: "unheard"; texts: readonly string[] }
  | { type: "modelBusy" | "modelIdle" }
  | { type: "waiting" | "answered" }
  /** `turn` stands for its calls and their results. It is unset if there were none, or if one took its time. */
  | { type: "turnEnded"; more: boolean; turn?: string }
  | { type: "timer"; timer: Timer }
  | { type: "budgetLow" }
  /** `graceMs` can only shorten the grace that the limits give. */
  | { type: "pause"; reason: PauseReason; graceMs?: number }
  | { type: "stop" }
  /** The child cannot safely go on. */
  | { type: "broke"; error: string }
  /** The child's loop is over. Without an outcome, it was cut short. `again` sets it going with that message. */
  | { type: "ended"; outcome?: Outcome; again?: string }
  | { type: "saved"; error?: string }
  /** The child goes on without this process, so the stretch ends here with no result. */
  | { type: "left" }
  /** The answer has passed its check, and there are changes to land. */
  | { type: "accepted" }
  /** The check or the landing is over. `feedback` sends the child back; with neither field, it was cut short. */
  | { type: "checked"; outcome?: Outcome; feedback?: string }
  /** The owner died, and the child with it. */
  | { type: "crash" };

export type Effect =
  | { type: "run"; text: string }
  /** Put a message into the child's next turn. */
  | { type: "tell"; text: string }
  /** Tell a child that keeps its own limits that the spend cap is near. */
  | { type: "warnOfSpend" }
  /** No new tool call and no new model request. */
  | { type: "halt" }
  /** End the running tool, the check or the landing. */
  | { type: "cut" }
  /** End the run's processes and checkpoint its work. */
  | { type: "save" }
  | { type: "check" | "land"; canRepair: boolean }
  /** Without an outcome, the run stays active. */
  | { type: "settle"; outcome?: Outcome }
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

/** Whether the child has answered, and its work is being checked or landed. */
export const isFinishing = ({ phase }: Pick<State, "phase">): boolean => phase === "checking" || phase === "landing";

/** Whether the child is at work, or has yet to return from it. */
export const hasChild = ({ phase }: Pick<State, "phase">): boolean => phase === "working" || phase === "halting";
