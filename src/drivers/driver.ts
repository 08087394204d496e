// A driver runs a run's child somewhere. The supervisor tells it what the lifecycle decides, and knows no more of it.

import type { Clock } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import type { Spend } from "../rules/budget.ts";
import type { Outcome } from "../rules/lifecycle/state.ts";
import type { Network } from "../rules/rights/hosts.ts";
import type { Lease } from "../store/lease.ts";
import type { Plan, RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import type { Verify, Work } from "../work/work.ts";
import type { ChildListener, Isolation, ParentServices, ToolCall } from "./child.ts";
import type { IdleChildren } from "./local/idle-children.ts";

/** Where a run's child works, and how its `verify` is run there. */
export interface WorkingDirectory {
  work: Work;
  cwd: string;
  isolation?: Isolation;
  verify?: Verify;
  /** All that decides how `verify` runs. */
  terms?: string;
  /** What the child must be told before it goes on, once its folder is ready for that. */
  briefing?(): Promise<string | undefined>;
  /** Resolves when the folder is there. The other fields may change until then. */
  open(): Promise<void>;
}

/** The supervisor, as a driver sees it. */
export interface DriverListener extends ChildListener {
  /** The running tool and its main argument. */
  currentCall?: string;
  /** How the stretch will end, once it has been halted. */
  readonly outcome: Outcome | undefined;
  /** The child cannot safely go on. */
  broke(error: string): void;
  /** Gives back messages that the child was told and never read. */
  unheard(texts: readonly string[]): void;
}

export interface DriverContext {
  lease: Lease;
  settings: Settings;
  parent: ParentServices;
  directory: WorkingDirectory;
  listener: DriverListener;
  clock: Clock;
  idle: IdleChildren;
  /** When someone last asked for the run. 0 if it goes on by itself. */
  askedAt: number;
  /** The hosts that the run's sandbox may reach. */
  network(): Network;
  /** What a child that keeps its own limits may spend before it must come back for more. */
  allowance(): Partial<Spend>;
  /** Tells the user of something that holds runs up. */
  warn(text: string): void;
}

export interface Ending {
  /** Unset if the child was cut short. */
  outcome?: Outcome;
  answer: string;
  /** Set if another model can take over: what to tell the child as it does. */
  again?: string;
  /** Whether the child goes on without this process. */
  hasLeft?: boolean;
}

/** One run's child, from the run's launch or resume to its result. */
export interface DrivenChild {
  /** Resolves when the child's loop is over. It is called again if the child is sent back. */
  run(text: string): Promise<Ending>;
  tell(text: string): void;
  warnOfSpend?(): void;
  /** No new tool call and no new model request. */
  halt(): void;
  /** Ends the running calls, and gives those that it knows of. */
  cut(): ToolCall[];
  /** Ends whatever the child's commands left running. */
  endProcesses?(): Promise<void>;
  /** The run has its result. */
  settled?(): void;
}

export interface Driver {
  /** Whether its runs count against `concurrency` and `maxWorktrees`. */
  readonly takesPlace: boolean;
  /** Whether the child's time and turns are counted where it runs. */
  readonly keepsOwnLimits: boolean;
  /** Whether the child has its own credentials, sandbox and allowed hosts, so that this machine's say nothing of it. */
  readonly hasOwnSetup: boolean;
  readonly whyNoInspect?: string;
  /** Refuses a plan that it cannot run. */
  checkPlan?(plan: Plan, forks: boolean): void;
  checkSettings?(settings: Settings, agentDir: string): void;
  /** Refuses unless a new child could start now. */
  checkReady?(settings: Settings, parent: ParentServices): Promise<void>;
  /** Must have been waited for before `start`. */
  load?(): Promise<unknown>;
  start(context: DriverContext): DrivenChild;
  /** Set while the run's child goes on whether or not a process here owns the run. It completes "The run is …". */
  whereElse?(record: RunRecord): string | undefined;
  /** What holds such a run up. */
  troubleOf?(record: RunRecord): string | undefined;
  /** What a report says of such a run. */
  notes?(record: RunRecord, isUnattended: boolean): string[];
  /** Brings the record of such a run up to date while no one owns it. Nothing lands. */
  refresh?(store: Store, id: string): Promise<void>;
  /** A tree on which the run's `verify` has passed where the child ran. */
  verifiedTree?(record: RunRecord): string | undefined;
}
