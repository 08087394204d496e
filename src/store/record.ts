import type { Remote } from "../contract/remote.ts";
import type {
  ChangeState,
  Evidence,
  Mode,
  Run,
  Status,
  Thinking,
  Usage,
  Warning,
  WarningCode,
} from "../contract/run.ts";
import type { EvidenceRules } from "../rules/evidence/rules.ts";
import type { Limits } from "../rules/lifecycle/state.ts";
import type { ProfileExtensions } from "../rules/rights/extensions.ts";

/** What the launch boundary decided. A resume can narrow it, and nothing widens it. */
export interface Plan {
  agent: string;
  mode: Mode;
  /** Set where Belay chose `inspect` unasked: the run goes on as a scout if that mode cannot be had. */
  orScout?: boolean;
  tools: readonly string[];
  /** Skill files. Without them, the parent's. */
  skills?: readonly string[];
  /** What its agent says about extensions. */
  extensions?: ProfileExtensions;
  model: string;
  thinking: Thinking;
  /** The agent's own instructions. */
  prompt: string;
  replacesPrompt?: boolean;
  /** The folder that checkpoints cover. */
  project: string;
  cwd: string;
  /** Limits from the task or its agent, which outrank the settings. */
  timeoutMs?: number;
  maxTurns?: number;
  verify?: string;
  schema?: string;
  evidence?: EvidenceRules;
  /** False holds an isolated writer's changes. */
  apply?: boolean;
  /** Whether its child runs on a worker. */
  remote?: boolean;
}

/** What is kept of a run while it is with the workers. */
export interface Away {
  /** As it was set when the run left, so that a change of settings cannot lose it. */
  remote: Remote;
  stretch: string;
  /** The usage from which its limits count. */
  from: Usage;
  /** The messages that were sent after it. */
  steers: string[];
  /** Ignored files that stayed here, each as the run's checkpoint had it. */
  withheld: { path: string; entry?: { mode: string; blob: string } }[];
  /** Whether a worker has brought it to a result. */
  isBack?: boolean;
  /** What holds it up. */
  trouble?: string;
}

/** The settings of the user whose run a worker has. */
export interface Guest {
  limits: Omit<Limits, "timeoutMs" | "maxTurns"> & { verifyMs: number };
  /** A list travels in `hosts`, because an older worker would take one in `network` for true. */
  sandbox: { network: boolean; hosts?: readonly string[]; loopback?: boolean; env: readonly string[] };
}

/** A run's changes are the difference between two commits in Belay's repository for the project. */
export interface Commits {
  before: string;
  after: string;
  /** For a run that went on after it had landed: the part of the way from `before` to `after` that is in the tree. */
  landed?: string;
}

/** A file whose uncommitted work the child's git took out of its copy, with the user's version of it. */
export interface Reverted {
  path: string;
  entry?: { mode: string; blob: string };
}

export interface Changes {
  state: ChangeState;
  files: string[];
  commits?: Commits;
  /** Files that someone else may have changed at the same time. `undo` leaves them unless told otherwise. */
  shared?: string[];
  /** Set while the shared files are all that an `undo` has not taken back. */
  partlyUndone?: boolean;
  /** The workspace holds this run's work only while it carries the same mark. */
  generation?: string;
  /** Set while a conflict is with the child: the commits before the merge, and the files with markers. */
  repair?: { from: Commits; files: string[] };
  /** Set while a conflict's markers are in the tree: what was really written, and the files that conflicted. */
  marked?: { commits: Commits; files: string[] };
  reverted?: Reverted[];
  /** What broke. The workspace is left alone until a retry succeeds. */
  recovery?: "checkpoint" | "landing";
}

export interface RunRecord {
  id: string;
  name: string;
  createdAt: number;
  /** Counts its writes, so that journaled progress is laid only over the write that it followed. */
  revision?: number;
  /** The parent's project, which lists the run even if its `cwd` is elsewhere. */
  launchedIn: string;
  plan: Plan;
  /** Set on a side question: the run whose conversation it was put to. */
  asideOf?: string;
  /** Set on a step: the run of a workflow that it belongs to, and reports to. */
  workflow?: string;
  /** Set while it is with the workers. It is then active, whether or not a process here owns it. */
  away?: Away;
  /** Set on a worker. */
  guest?: Guest;
  status: Status;
  reason?: Run["reason"];
  error?: string;
  interrupted?: string;
  /** What the child asked and has had no answer to. */
  question?: string;
  /** Messages that the child's transcript does not hold yet. At first, that is the task. */
  inbox: readonly string[];
  changes: Changes;
  evidence: Evidence[];
  warnings?: Warning[];
  /** The hosts that its `host-refused` warning is about. */
  refusedHosts?: readonly string[];
  /** The last answer that fitted the schema. */
  output?: unknown;
  notes: string[];
  usage: Usage;
}

/** Takes the place of what the same check showed before. */
export function addEvidence(record: RunRecord, seen: Evidence): void {
  record.evidence = [...record.evidence.filter(({ check }) => check !== seen.check), seen];
}

/** Takes the place of the run's warning with the same code. With no text, that warning goes. */
export function setWarning(record: RunRecord, code: WarningCode, text: string | undefined): void {
  const others = (record.warnings ?? []).filter((warning) => warning.code !== code);
  record.warnings = text ? [...others, { code, text }] : others;
}

export function addNote(record: RunRecord, note: string): void {
  if (!record.notes.includes(note)) record.notes.push(note);
}
