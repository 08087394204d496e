import { Refusal } from "./refusal.ts";
import type { PauseReason, Run } from "./run.ts";
import type { Ceiling } from "./schedule.ts";
import { flag, isObject, optionalMessage, readFields, unwrapJson, word } from "./values.ts";

/** What errors and reports call a script, which has no file. */
export const SCRIPT_FILE = "<script>";

export interface WorkflowRequest {
  name?: string;
  input?: string;
  /** The id of an earlier run of a workflow. */
  resume?: string;
  background?: boolean;
  /** The command that checks its writers, except those that name their own. */
  verify?: string;
  /** A workflow that the model wrote. With `resume`, it replaces the text of that run. */
  script?: string;
}

/** A request with what a person or a schedule may add. The model's tool takes none of these. */
export interface WorkflowStart extends WorkflowRequest {
  keep?: boolean;
  approve?: boolean;
  remote?: boolean;
  ceiling?: Ceiling;
  /** For the steps that name no model, and for those that a resume goes on with. */
  model?: string;
  quotaWaitMs?: number;
  /** Limits for the workflow as a whole. They pause it. */
  timeoutMs?: number;
  maxCost?: number;
  failOnFindings?: boolean;
  /** Set if it goes on by itself, under this ceiling. Then it repeats no step that has a result. */
  wake?: { ceiling?: Ceiling };
}

/** A run of a workflow, as the CLI's `--json` prints it. */
export interface WorkflowRun {
  id: string;
  name: string;
  file: string;
  status: "running" | "paused" | "completed" | "failed";
  reason?: PauseReason;
  error?: string;
  /** When the usage limit that it waits for is expected to end, in ISO 8601. */
  retryAt?: string;
  /** What the workflow returned. */
  result?: unknown;
  /** How often it has been started, resumes included. */
  attempt: number;
  /** Steps of this attempt that were taken from the journal. */
  replayed: number;
  /** Steps of this attempt that failed, or whose changes could not land. Missing if there are none. */
  failed?: number;
  /** How many findings stand, if the workflow reports that, as `review` does. */
  findings?: number;
  /** What its children have used, in all attempts. */
  usage: { tokens: number; cost: number };
  /** Its last phases and log lines. */
  log: string[];
  runs: Run[];
}

export interface WorkflowIndex {
  workflows: { name: string; description: string; file: string }[];
  runs: Pick<WorkflowRun, "id" | "name" | "status" | "reason">[];
}

/** Reads the arguments of `belay_workflow`. */
export function readWorkflowRequest(value: unknown): WorkflowRequest {
  const source = unwrapJson(value);
  const request = readFields<WorkflowRequest>(isObject(source) ? source : {}, {
    name: word,
    input: (given, field) => optionalMessage(typeof given === "object" ? JSON.stringify(given) : given, field),
    resume: (given, field) => (given === true ? "last" : given === false ? undefined : word(given, field)),
    background: flag,
    verify: word,
    script: optionalMessage,
  });
  if (!request.name && !request.resume && !request.script)
    throw new Refusal(
      '"name" is missing. Name a workflow, write one in "script", or give "resume" the id of an earlier run.',
    );
  return request;
}
