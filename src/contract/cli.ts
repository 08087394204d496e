// How the `belay` binary has Pi launch a run or describe its set-up: a request and a reply, as files in a private folder.

import type { Verb } from "./manage.ts";
import type { WorkerSummary } from "./remote.ts";
import type { Report, Run } from "./run.ts";
import type { Ceiling, Schedule, ScheduleRequest } from "./schedule.ts";
import type { AgentListing, Checkup, Finding, VerifyTrial } from "./setup.ts";
import type { Task } from "./task.ts";
import type { WorkflowIndex, WorkflowRun, WorkflowStart } from "./workflow.ts";

export const CLI_FOLDER = "BELAY_CLI_FOLDER";
export const CLI_COMMAND = "belay-cli";
export const REQUEST_FILE = "request.json";
export const REPLY_FILE = "reply.json";

/** What the user's flags add to a request. */
export interface Terms {
  approve?: boolean;
  quotaWaitMs?: number;
}

export type CliRequest = { tasks: Task[]; ceiling?: Ceiling } | { verb: Verb; run: string };

/** A task to launch, or a run to resume. */
export type Detachable = Terms & ({ tasks: Task[] } | ({ resume: string } & ResumeFields));

export type ResumeFields = Pick<Verb, "message" | "timeoutMs" | "model" | "maxCost">;

/** Has a Pi stand in for an earlier session, and wake what that session left waiting. */
export interface WakeRequest {
  wake: string;
  /** Set if it is answered as soon as it has begun, and goes on alone: the process that waits for that answer. */
  starter?: number;
}

/** How a run or a workflow stands after a wake. `obstacle` says why it was not woken. */
export interface Woken {
  id: string;
  status: string;
  reason?: string;
  obstacle?: string;
}

/** What `resume --all` came to. */
export interface ResumedAll {
  reports: Report[];
  workflows: WorkflowRun[];
  refusals: string[];
}

/** A launch that is answered as soon as it has begun, by a Pi that goes on alone. */
export interface Detached {
  detach: Detachable;
  /** The process that waits for the answer. */
  starter: number;
  /** What held the run in the Pi session that it comes from, and must hold it still. */
  limits?: { ceiling: Ceiling; extensions: string[]; spend: { tokens: number; cost: number } };
}

/** Takes up runs that were left with the workers, and waits for their results. */
export interface Collect {
  collect: string[];
}

/** How a verb went, and how its run stands now. */
export interface CliResult {
  ok: boolean;
  message: string;
  report: Report;
  /** The run that answered a side question. */
  aside?: Run;
}

/** The user's shell, or with `command` that alone, in the view of the run `shell`. */
export interface ShellStart {
  shell: string;
  command?: string;
  /** Whether its output goes into the result, and not to the user's streams. */
  isCaptured: boolean;
}

/** Where Pi finds the binary's standard input and output for a `ShellStart`. It would read and write its own. */
export const USERS_STREAMS = { input: 3, output: 4 } as const;

export interface ShellResult {
  code: number;
  output: string;
  /** Whether the run's files changed. */
  hasChanged: boolean;
  report: Report;
}

/** A question about the user's set-up, which starts nothing. */
export type Inquiry = { inspect: "agents"; name?: string } | { inspect: "setup" } | { inspect: "workflows" };

export interface Answers {
  agents: AgentListing;
  setup: Checkup;
  workflows: WorkflowIndex;
}

/** Each kind of request, with what Pi answers. */
type Exchange =
  | [CliRequest, CliResult]
  | [Collect, Report[]]
  | [WakeRequest, Woken[]]
  | [{ resumeAll: ResumeFields }, ResumedAll]
  | [ShellStart, ShellResult]
  | [{ trial: VerifyTrial }, Finding[]]
  | [{ worker: true }, WorkerSummary]
  | [{ workflow: WorkflowStart }, WorkflowRun]
  | [{ schedule: ScheduleRequest }, Schedule];

export type AnyRequest = (Exchange[0] | Inquiry) &
  Terms & {
    /** Set by a timer, which comes again. The Pi then ends with its work, and waits for no usage limit. */
    isTick?: boolean;
  };

export type ResultOf<Request, Each extends Exchange = Exchange> = Request extends Inquiry
  ? Answers[Request["inspect"]]
  : Each extends unknown
    ? Request extends Each[0]
      ? Each[1]
      : never
    : never;

export type CliReply<Result = ResultOf<AnyRequest>> = { result: Result } | { refusal: string } | { error: string };
