export const MODES = ["scout", "fork", "inspect", "worktree", "sandbox", "direct"] as const;
export type Mode = (typeof MODES)[number];

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type Thinking = (typeof THINKING_LEVELS)[number];

export type Status = "queued" | "running" | "paused" | "completed" | "failed" | "stopped";
export type PauseReason =
  "timeout" | "turns" | "budget" | "stalled" | "user" | "shutdown" | "crash" | "blocked" | "quota" | "loop";
export type FailureReason = "provider" | "empty" | "schema" | "evidence" | "verify" | "error";
export type ChangeState = "none" | "held" | "applied" | "conflict" | "undone" | "discarded";

export const ANSWER_LIMIT = 16_000;
export const TASK_SHOWN = 500;

export interface Evidence {
  check: string;
  ok: boolean;
  detail: string;
  tree?: string;
}

export type WarningCode =
  | "verify-blind"
  | "install-needed"
  | "not-landed"
  | "host-refused"
  | "base-fails"
  | "tests-changed"
  | "tests-prove-nothing"
  | "shared-files"
  | "merged-conflict"
  | "branch-changed"
  | "refs-moved"
  | "model-fallback"
  | "narrowed"
  | "tree-differs";

/** A fact that the parent and the user must see. It blocks nothing, and goes when it stops being true. */
export interface Warning {
  code: string;
  text: string;
}

export interface Usage {
  turns: number;
  toolCalls: number;
  tokens: number;
  /** Those of `tokens` that the provider read from its cache. Missing if there are none. */
  cachedTokens?: number;
  cost: number;
  ms: number;
}

/** A run as tools, the CLI and other extensions see it. */
export interface Run {
  id: string;
  name: string;
  /** Its first `TASK_SHOWN` characters. */
  task: string;
  agent: string;
  model: string;
  mode: Mode;
  status: Status;
  reason?: PauseReason | FailureReason;
  error?: string;
  /** Times are in ISO 8601. */
  startedAt: string;
  endedAt?: string;
  /** When a usage limit is expected to end. */
  retryAt?: string;
  /** What the child has asked, and has had no answer to. */
  question?: string;
  /** At most `ANSWER_LIMIT` characters. `answerFile` holds the whole text. */
  answer: string;
  answerFile: string;
  output?: unknown;
  /** What the child really held. */
  tools: string[];
  /** `shared` files changed meanwhile, by an unknown hand. One is in `files` too if the child is known to have changed it. */
  changes: { state: ChangeState; files: string[]; shared?: string[] };
  /** `git --git-dir=REPO show COMMIT:FILE` */
  checkpoint?: { repo: string; commit: string };
  workspace?: string;
  /** The tool call that was cut, if any. */
  interrupted?: string;
  evidence: Evidence[];
  warnings: Warning[];
  usage: Usage;
}

/** A run with what its report says beyond the public fields. */
export interface Report {
  run: Run;
  notes: string[];
  /** Set while it is paused and will be woken: whether a live process is there to do that. */
  waker?: "process" | "timer";
  /** A lock, or its `verify`. */
  waitsFor?: string;
  /** Why it was not woken when its time came. */
  obstacle?: string;
  /** Set on a step: the run of a workflow that it belongs to. */
  workflow?: string;
  /** Another attempt at its task that is applied, and keeps this one out. */
  rival?: string;
  /** Those of its files that have landed whole, while the rest has not. */
  landed?: string[];
  /** Tells this result from every other. Unset while the run is active. */
  resultKey?: string;
}

export function isActive({ status }: { status: Status }): boolean {
  return status === "queued" || status === "running";
}

export function hasUnappliedWork({ changes }: { changes: { state: ChangeState } }): boolean {
  return changes.state === "held" || changes.state === "conflict";
}

/** Whether changes that were meant to land did not, because of what the checkout holds or where it stands. */
export function isKeptOut(run: { changes: { state: ChangeState }; warnings?: readonly Warning[] }): boolean {
  const { changes, warnings = [] } = run;
  return (
    changes.state === "conflict" || (changes.state === "held" && warnings.some(({ code }) => code === "branch-changed"))
  );
}

/** Whether a child of this mode works in a workspace, apart from the checkout. An `inspect` child's is thrown away. */
export function hasWorkspace(mode: Mode): boolean {
  return isIsolated(mode) || mode === "inspect";
}

/** Whether a child of this mode is an isolated writer: it works in a workspace, and its changes can land. */
export function isIsolated(mode: Mode): boolean {
  return mode === "worktree" || mode === "sandbox";
}

/** Whether a run or a workflow is paused until a usage limit ends. */
export const waitsForQuota = ({ status, reason }: { status: string; reason?: string }): boolean =>
  status === "paused" && reason === "quota";

/** What `status` shows of a project. */
export interface Overview<Item = Run> {
  needsYou: Item[];
  running: Item[];
  finished: Item[];
  usage: { tokens: number; cost: number };
}
