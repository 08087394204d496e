import type { Remote } from "../contract/remote.ts";
import type { Evidence, Mode, Run, Status, Thinking, Usage, Warning } from "../contract/run.ts";
import type { EvidenceRules } from "../rules/evidence/rules.ts";
import type { Changes } from "../rules/lifecycle/changes.ts";
import type { Limits } from "../rules/lifecycle/state.ts";
import type { MovedRef, Position } from "../rules/refs.ts";
import type { ProfileExtensions } from "../rules/rights/extensions.ts";
import type { Scopes } from "../rules/rights/scope.ts";

/** What the launch boundary decided. A resume can narrow it, and nothing widens it. */
export interface Plan {
  agent: string;
  mode: Mode;
  /** Set where Belay chose `inspect` unasked: the run goes on as a scout if that mode cannot be had. */
  orScout?: boolean;
  tools: readonly string[];
  /** The commands and paths to which some of its tools are held. */
  scopes?: Scopes;
  /** Skill files. Without them, the parent's. */
  skills?: readonly string[];
  /** What its agent says about extensions. */
  extensions?: ProfileExtensions;
  model: string;
  /** Its agent's, which take the place of the setting. */
  fallbackModels?: readonly string[];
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
  maxCost?: number;
  quotaWaitMs?: number;
  verify?: string;
  schema?: string;
  evidence?: EvidenceRules;
  /** Paths, as in .gitignore, that it may not change. */
  protect?: readonly string[];
  /** False holds an isolated writer's changes. */
  apply?: boolean;
  /** Whether its child runs on a worker. */
  remote?: boolean;
}

/** What is kept of a run while it is with the workers. */
export interface RemoteState {
  /** As it was set when the run left, so that a change of settings cannot lose it. */
  remote: Remote;
  stretch: string;
  /** The usage from which its limits count. */
  from: Usage;
  /** The messages that were sent after it. */
  steers: readonly string[];
  /** Ignored files that stayed here, each as the run's checkpoint had it. */
  withheld: { path: string; entry?: { mode: string; blob: string } }[];
  /** Whether a worker has brought it to a result. */
  isBack?: boolean;
  /** What holds it up. */
  trouble?: string;
}

/** The settings of the user whose run a worker has. */
export interface Hosted {
  limits: Omit<Limits, "timeoutMs" | "maxTurns"> & { verifyMs: number; crossCheck?: boolean };
  /** A list travels in `hosts`, because an older worker would take one in `network` for true. */
  sandbox: { network: boolean; hosts?: readonly string[]; loopback?: boolean; env: readonly string[] };
}

/** A run's files at one moment: the commits without and with its work, and what must be known to land that. */
export type Files = { before: string; after: string } & Pick<Changes, "repair" | "reverted">;

/** Where a retry's files come from. */
export interface Origin {
  files: Files;
  /** Set if they are a snapshot of the checkout: those that changed by an unknown hand. */
  shared?: readonly string[];
}

/** What is known of a run. Only its `Lease` changes it. */
export interface RunRecord {
  readonly id: string;
  readonly name: string;
  /** The start of its task. The first release did not store it. */
  readonly task?: string;
  readonly createdAt: number;
  /** When it last came to a result. */
  readonly endedAt?: number;
  /** Counts its writes, so that journaled progress is laid only over the write that it followed. */
  readonly revision?: number;
  /** The parent's project, which lists the run even if its `cwd` is elsewhere. */
  readonly launchedIn: string;
  readonly plan: Plan;
  /** Set on a side question: the run whose conversation it was put to. */
  readonly asideOf?: string;
  /** Set on a retry: the run that it goes on from. */
  readonly retryOf?: string;
  /** Set on a retry until its first checkpoint has been made from this. */
  readonly origin?: Origin;
  /** Set on a step: the run of a workflow that it belongs to, and reports to. */
  readonly workflow?: string;
  /** Set while it is with the workers. It is then active, whether or not a process here owns it. */
  readonly remoteState?: RemoteState;
  /** Set on a worker, for another user's run. */
  readonly hosted?: Hosted;
  readonly status: Status;
  readonly reason?: Run["reason"];
  readonly error?: string;
  readonly interrupted?: string;
  /** When the usage limit that paused or failed it is expected to end. */
  readonly retryAt?: number;
  /** Where it stood when someone last resumed it. `maxCost` and `quotaWaitMs` count from there, through any wake. */
  readonly costAtResume?: number;
  readonly quotaWaitedMs?: number;
  /** The model that has taken over from the plan's. */
  readonly fallback?: string;
  /** What the child asked and has had no answer to. */
  readonly question?: string;
  /** Messages that the child's transcript does not hold yet. At first, that is the task. */
  readonly inbox: readonly string[];
  readonly changes: Changes;
  /** Where the checkout stood when an isolated writer's workspace was made from it. */
  readonly startedOn?: Position;
  /** What moved in the user's repository while a direct writer's commands ran. */
  readonly movedRefs?: readonly MovedRef[];
  /** Set if its answer was accepted, and only an error in its landing failed it. */
  readonly landingBroke?: boolean;
  /** Set from when it has to wait in the landing queue until its landing is over. */
  readonly waitsToLand?: boolean;
  /** The runs that must have landed before its child first starts. */
  readonly after?: readonly string[];
  /** What it is waiting for, or was when it ended: a lock, or its `verify`. */
  readonly waitsFor?: string;
  /** Set once a model has given no price for a reply, so that `usage.cost` is too low. */
  readonly isCostUnknown?: boolean;
  readonly evidence: readonly Evidence[];
  readonly warnings?: readonly Warning[];
  /** The hosts that its `host-refused` warning is about. */
  readonly refusedHosts?: readonly string[];
  /** The last answer that fitted the schema. */
  readonly output?: unknown;
  readonly notes: readonly string[];
  /** Possible causes of a failed command. They go once `verify` has passed. */
  readonly hints?: readonly string[];
  readonly usage: Readonly<Usage>;
  /** How many results it has had. A release that did not count them left this out. */
  readonly results?: number;
  /** Why this record is not on the disk. It is never stored. */
  readonly storeError?: string;
}
