import { spelledAs } from "../text/nearest.ts";
import { about, Refusal } from "./refusal.ts";
import { mapTaskFields, type Task, type ValueType } from "./task-fields.ts";
import {
  flag,
  isBlank,
  isObject,
  oneOf,
  optionalLimit,
  type Reader,
  type Readers,
  readFields,
  text,
  unwrapJson,
  word,
  words,
  wrong,
} from "./values.ts";

export type { Task };

const MAX_TASK_BYTES = 2 * 1024 * 1024;
const MAX_TASKS = 64;

export interface Batch {
  tasks: Task[];
  background: boolean;
}

/** Something from a project that runs code, and so needs the user's approval. */
export interface ProjectCode {
  file: string;
  /** What it is, such as `"setup"`. */
  what: string;
  content: string;
}

/** Text for a child, which reaches it unchanged. */
export const message: Reader<string> = (value, field) => {
  const read = text(value, field);
  if (read.length > MAX_TASK_BYTES || new TextEncoder().encode(read).length > MAX_TASK_BYTES) {
    throw new Refusal(`"${field}" is over the limit of 2 MB. Put the long part in a file, and name the file.`);
  }
  return read;
};

export const optionalMessage: Reader<string | undefined> = (value, field) =>
  value === 0 ? undefined : message(value, field);

const optionalFlag: Reader<boolean | undefined> = (value, field) => (value === 0 ? undefined : flag(value, field));

const optionalList: Reader<string[] | undefined> = (value, field) => (value === 0 ? undefined : words(value, field));

const schema: Reader<string | undefined> = (value, field) => {
  if (typeof value === "string" || value === 0) return optionalMessage(value, field);
  if (!isObject(value)) throw wrong(field, 'a JSON Schema such as {"type": "object"}', value);
  return message(JSON.stringify(value), field);
};

const READER_OF: Record<ValueType, Reader<unknown>> = {
  message: optionalMessage,
  word,
  flag: optionalFlag,
  list: optionalList,
  limit: optionalLimit,
  schema,
};

const TASK_READERS = mapTaskFields(({ type }) => (typeof type === "string" ? READER_OF[type] : oneOf(type))) as Readers<
  Partial<Task>
>;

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

/** Reads the arguments of `belay_delegate`. Task fields beside `tasks` apply to every task. */
export function readBatch(value: unknown): Batch {
  const source = unwrapJson(value);
  const rest: Record<string, unknown> = {};
  const own: { tasks?: unknown; background?: unknown } = {};
  for (const [written, field] of Object.entries(isObject(source) ? source : { tasks: source })) {
    const name = spelledAs(written, ["tasks", "background"] as const);
    if (!name) rest[written] = field;
    else if (!isBlank(field)) own[name] = field;
  }
  const background = flag(own.background ?? false, "background");
  const alone = (): Batch => ({ tasks: [about("Task 1", () => readTask(rest))], background });
  if (own.tasks === undefined) return alone();
  const shared = readFields(rest, TASK_READERS, ALIASES);
  if (shared.task && Array.isArray(own.tasks) && !own.tasks.length) return alone();
  if (shared.task) throw new Refusal('Both "task" and "tasks" are given. Put every task in "tasks".');
  const tasks = taskList(own.tasks).map((task, index) => about(`Task ${index + 1}`, () => readTask(task, shared)));
  return { tasks, background };
}
