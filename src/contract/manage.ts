import { Refusal } from "./refusal.ts";
import {
  flag,
  isObject,
  oneOf,
  optionalLimit,
  optionalMessage,
  type Reader,
  readerOf,
  readFields,
  unwrapJson,
  word,
  wrong,
} from "./values.ts";

/** Each action, with the fields that it takes. */
const FIELDS = {
  list: [],
  status: ["id"],
  diff: ["id", "step"],
  wait: ["id", "timeoutMs"],
  steer: ["id", "message"],
  pause: ["id"],
  resume: ["id", "message", "timeoutMs", "model", "background", "all"],
  ask: ["id", "message", "timeoutMs"],
  stop: ["id"],
  apply: ["id", "paths", "markers"],
  undo: ["id", "all", "last"],
  discard: ["id"],
  commit: ["id", "branch", "message"],
  log: ["id"],
  retry: ["id", "step", "message", "model", "apply", "background"],
  agents: ["message"],
} as const satisfies Record<string, readonly string[]>;

export type Action = keyof typeof FIELDS;
export const ACTIONS = Object.keys(FIELDS) as Action[];

/** The actions that are done to one run. Every surface offers each of them. */
export type VerbName = Exclude<Action, "list" | "agents" | "commit">;

/** Whose spelling a message uses for a next step. The default is the tool's, which the API shares. */
export type Surface = "tool" | "slash" | "cli";

export interface Verb {
  action: VerbName;
  message?: string;
  /** For `wait`, how long. For `resume` and `ask`, the child's time limit. */
  timeoutMs?: number;
  /** For `resume` and `retry`: the model to go on with. For `resume`: a new cap in dollars. */
  model?: string;
  maxCost?: number;
  /** For `diff`: a patch that `git apply` takes whole. */
  binary?: boolean;
  /** For `apply`: a conflict is written into the files. */
  markers?: boolean;
  /** For `apply`. */
  skipsVerify?: boolean;
  /** For `undo`: also the files that someone else may have changed at the same time. */
  all?: boolean;
  /** For `apply`: only these files and folders. */
  paths?: string[];
  /** For `undo`: only the newest landing. */
  last?: boolean;
  /** For `retry`: the first step to do again. For `diff`: only this step's changes. */
  step?: number;
  /** For `retry`: false holds the new run's changes. */
  apply?: boolean;
  surface?: Surface;
}

/** One reply of a run's model, counted from 1, with its tool calls and the files that they changed. */
export interface Step {
  step: number;
  calls: string[];
  files: string[];
}

export interface CommitRequest {
  /** Runs or workflows, in the order of their commits. */
  runs: string[];
  branch?: string;
  message?: string;
  surface?: Surface;
}

export interface Committed {
  branch: string;
  commits: { run: string; commit: string }[];
  /** The same in words, with what was left out. */
  text: string;
}

export interface ManageRequest extends Pick<Verb, "paths" | "markers" | "all" | "last" | "model" | "step" | "apply"> {
  background?: boolean;
  action: Action;
  id?: string;
  message?: string;
  timeoutMs?: number;
  branch?: string;
}

/** Models fill the fields that they do not want with `false` and `[]`. */
const switchedOn: Reader<true | undefined> = (value, field) => (readerOf("flag")(value, field) ? true : undefined);
const someNames: Reader<string[] | undefined> = (value, field) => {
  const names = readerOf("list")(value, field) as string[] | undefined;
  return names?.length ? names : undefined;
};

/** Any whole number, since only the run can say which steps there are. */
export const stepNumber: Reader<number> = (value, field) => {
  if (typeof value !== "object" && /^\s*-?\d{1,15}\s*$/.test(String(value))) return Number(value);
  throw wrong(field, 'the number of a step, as "log" lists them', value);
};

function readAllFields(value: unknown): ManageRequest {
  const source = unwrapJson(value);
  const { action, ...fields } = readFields<Partial<ManageRequest>>(isObject(source) ? source : {}, {
    action: oneOf(ACTIONS),
    id: (value, field) => (Array.isArray(value) ? someNames(value, field)?.join(",") : word(value, field)),
    message: optionalMessage,
    timeoutMs: optionalLimit,
    model: word,
    background: switchedOn,
    branch: word,
    paths: someNames,
    markers: switchedOn,
    all: switchedOn,
    last: switchedOn,
    step: (value, field) => stepNumber(value, field) || undefined,
    apply: flag,
  });
  if (!action) throw new Refusal(`"action" is missing. Give one of ${ACTIONS.join(", ")}.`);
  return { action, ...fields };
}

const takes = (action: Action, field: string): boolean => (FIELDS[action] as readonly string[]).includes(field);

/** These would act on every file of a run, where the caller meant only some. */
const WHOLE_RUN: readonly Action[] = ["undo", "discard", "commit"];

/**
 * Reads the arguments of `belay_manage`, as a model writes them. Some models fill every field, whatever the action,
 * and would do so again after a refusal. So the call goes ahead, and `notice` tells them what was left out.
 */
export function readManageCall(value: unknown): ManageRequest & { notice?: string } {
  const { action, ...fields } = readAllFields(value);
  const isUnused = (field: string): boolean =>
    !takes(action, field) && !(field === "paths" && WHOLE_RUN.includes(action));
  const unused = Object.keys(fields).filter(isUnused);
  const used = Object.entries(fields).filter(([field]) => !isUnused(field));
  const request = checked({ action, ...Object.fromEntries(used) });
  return unused.length ? { ...request, notice: `Not used by "${action}": ${unused.join(", ")}.` } : request;
}

/** Reads the same from a program, which is refused a field that its action does not take. */
export const readManageRequest = (value: unknown): ManageRequest => checked(readAllFields(value));

function checked({ action, ...fields }: ManageRequest): ManageRequest {
  const extra = Object.keys(fields).find((field) => !takes(action, field));
  if (extra) throw new Refusal(`"${action}" does not take "${extra}". Leave it out.`);
  const resumesAll = action === "resume" && fields.all;
  if (resumesAll && fields.id) throw new Refusal('"resume" takes "id" or "all", not both. Leave one out.');
  if (!fields.id && takes(action, "id") && action !== "wait" && action !== "status" && !resumesAll) {
    throw new Refusal(`"${action}" needs "id": a run's id, a prefix of it, its name, or "last".`);
  }
  if (!fields.message && (action === "steer" || action === "ask")) throw new Refusal(`"${action}" needs "message".`);
  return { action, ...fields };
}
