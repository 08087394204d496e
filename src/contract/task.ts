import { spelledAs } from "../text/nearest.ts";
import { about, Refusal } from "./refusal.ts";
import { mapTaskFields, type Task } from "./task-fields.ts";
import { flag, isBlank, isObject, type Readers, readerOf, readFields, unwrapJson, wrong } from "./values.ts";

export type { Task };

const MAX_TASKS = 64;

export interface Batch {
  tasks: Task[];
  background?: boolean;
}

/** Something from a project that runs code, and so needs the user's approval. */
export interface ProjectCode {
  file: string;
  /** What it is, such as `"setup"`. */
  what: string;
  content: string;
}

const TASK_READERS = mapTaskFields(({ type }) => readerOf(type)) as Readers<Partial<Task>>;

/** What other subagent tools call the same fields. */
const ALIASES = { prompt: "task", subagent_type: "agent", label: "name" } as const;

export function readTask(value: unknown, defaults: Partial<Task> = {}): Task {
  const source = typeof value === "string" ? { task: value } : value;
  if (!isObject(source)) throw wrong("task", 'an object such as {"task": "…"}', value);
  const { task, ...rest } = { ...defaults, ...readFields(source, TASK_READERS, ALIASES) };
  if (!task) throw new Refusal('"task" is missing or empty. Say what the child should do.');
  return { task, ...rest };
}

function taskList(value: unknown): unknown[] {
  const tasks = unwrapJson(value);
  if (typeof tasks === "string" && /^\s*(\[\s*[{"]|\{\s*")/.test(tasks)) {
    throw new Refusal('"tasks" is text that is not valid JSON. Pass an array such as [{"task": "…"}].');
  }
  const list = Array.isArray(tasks) ? tasks.map(unwrapJson) : [tasks];
  if (list.length < 1 || list.length > MAX_TASKS) {
    throw new Refusal(`"tasks" holds ${list.length} tasks. Pass 1 to ${MAX_TASKS} in one call.`);
  }
  return list;
}

const isEmptyList = (value: unknown): boolean => Array.isArray(value) && !value.length;

/**
 * Some models fill every optional field, and their `tools: []` means no more than their `cwd: ""`. They are known by
 * two or more other empty fields. `null` is no sign: a model that can write it has no need of `[]` to say nothing.
 */
function withoutFilledLists(task: unknown): unknown {
  if (!isObject(task)) return task;
  const fields = Object.entries(task);
  const kept = fields.filter(([name, value]) => !(spelledAs(name, ["tools", "skills"]) && isEmptyList(value)));
  const fillers = kept.filter(([, value]) => value === "" || value === 0 || isEmptyList(value));
  return fillers.length >= 2 ? Object.fromEntries(kept) : task;
}

/** Reads the arguments of `belay_delegate`, as a model writes them. */
export const readDelegateCall = (value: unknown): Batch => readBatch(value, withoutFilledLists);

/** Task fields beside `tasks` apply to every task. `tidy` sees each task before it is read. */
export function readBatch(value: unknown, tidy = (task: unknown): unknown => task): Batch {
  const source = unwrapJson(value);
  const rest: Record<string, unknown> = {};
  const own: { tasks?: unknown; background?: unknown } = {};
  for (const [written, field] of Object.entries(isObject(source) ? source : { tasks: source })) {
    const name = spelledAs(written, ["tasks", "background"] as const);
    if (!name) rest[written] = field;
    else if (!isBlank(field)) own[name] = field;
  }
  const background = own.background === undefined ? undefined : flag(own.background, "background");
  const alone = (): Batch => ({ tasks: [about("Task 1", () => readTask(tidy(rest)))], background });
  if (own.tasks === undefined) return alone();
  const shared = readFields(rest, TASK_READERS, ALIASES);
  if (shared.task && Array.isArray(own.tasks) && !own.tasks.length) return alone();
  if (shared.task) throw new Refusal('Both "task" and "tasks" are given. Put every task in "tasks".');
  const tasks = taskList(own.tasks).map((task, index) =>
    about(`Task ${index + 1}`, () => readTask(tidy(task), shared)),
  );
  return { tasks, background };
}
