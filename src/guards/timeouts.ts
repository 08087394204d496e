// Rewrites a call to pi-subagents, whose deadline kills a child wherever it is.
import { isObject } from "../contract/values.ts";
import { listIn, objectIn } from "./foreign-files.ts";

type Fields = Record<string, unknown>;

/** Where the limits go: at the top, as in 0.34, or under `options`, as in 0.88. */
export type Dialect = "flat" | "flat with a default" | "options";

/** The longest that a timer can wait. Where there is a default, no value means "none". */
const LONGEST_MS = 2_147_483_647;
const HARD_LIMITS = ["timeoutMs", "maxRuntimeMs", "turnBudget", "toolTimeoutMs"];
const LAUNCHING_ACTIONS = ["single", "parallel", "tasks", "schedule", "schedule.create", "append-step", "resume"];

/** No verb such as "edit" or "update": pi-subagents would take it for an order, and fail a child that changes nothing. */
export const CHECKPOINT =
  "Checkpoint as you go: after each step, leave your work in a consistent state. If you cannot finish, stop between steps and say what is done and what remains.";

/** Undefined for another extension's tool of the same name. */
export function dialectOf(schema: unknown): Dialect | undefined {
  const { agent, action, options, timeoutMs } = objectIn(objectIn(schema).properties);
  if (!agent || !action) return undefined;
  if (timeoutMs) return /\b30[ -]?m/.test(String(objectIn(timeoutMs).description)) ? "flat with a default" : "flat";
  return options ? "options" : undefined;
}

/** Undefined unless pi-subagents' tool is among Pi's. */
export function dialectAmong(tools: readonly { name: string; parameters: unknown }[]): Dialect | undefined {
  return dialectOf(tools.find(({ name }) => name === "subagent")?.parameters);
}

export function askToCheckpoint(child: Fields, implied?: string): void {
  const task = child.task || implied;
  if (typeof task === "string" && !task.includes(CHECKPOINT)) child.task = `${task}\n\n${CHECKPOINT}`;
}

function childrenOf(step: unknown): Fields[] {
  const { parallel } = objectIn(step);
  return [parallel ?? step].flat().filter(isObject);
}

/** Each child of the call, with the task that pi-subagents gives it when it has none. */
function childrenIn(call: Fields, dialect: Dialect): { child: Fields; implied?: string }[] {
  const steps = listIn(call.chain).flatMap((step, index) => {
    const opens = index === 0 && call.action !== "append-step";
    const opening = objectIn(step).parallel ? "{previous}" : "{task}";
    // An opening step with no task at all is left for pi-subagents to refuse.
    const implied = opens ? (call.task ? opening : undefined) : "{previous}";
    // In 0.88 each step passes through `subagent_launch`, with its task filled in.
    return childrenOf(step).map((child) => ({ child, implied: dialect === "options" ? undefined : implied }));
  });
  const tasks = listIn(call.tasks).flatMap(childrenOf);
  const children = [...steps, ...tasks.map((child) => ({ child }))];
  return children.length > 0 || call.agent === undefined ? children : [{ child: call }];
}

/** Changes `call` in place, which is how Pi lets a hook change arguments. */
export function liftLimits(call: Fields, dialect: Dialect, writes: (agent: unknown) => boolean): void {
  if (call.action && !LAUNCHING_ACTIONS.includes(String(call.action).trim().toLowerCase())) return;
  // pi-subagents refuses this call, and says why.
  if (call.options !== undefined && !isObject(call.options)) return;
  const children = childrenIn(call, dialect);
  const writers = children.filter(({ child }) => writes(child.agent));
  // A script or a resumed run does not say who will run.
  const unseen = call.workflow || call.workflowScript || objectIn(call.options).script || call.action === "resume";
  if (writers.length === 0 && !unseen) return;

  for (const holder of [call, objectIn(call.options)]) for (const limit of HARD_LIMITS) delete holder[limit];
  if (dialect === "options") call.options = { ...objectIn(call.options), timeoutMs: LONGEST_MS };
  if (dialect === "flat with a default") call.timeoutMs = LONGEST_MS;

  // A chain without a task takes its first step's as `{task}`, and the request would reach readers through that.
  const first = childrenOf(listIn(call.chain)[0])[0]?.task;
  if (first && dialect !== "options" && call.action !== "append-step") call.task ??= first;
  for (const { child, implied } of writers) askToCheckpoint(child, implied);
}
