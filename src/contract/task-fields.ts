// The one table of a task's fields. The tool's schema, the CLI's flags and the checks of a task are made from it.
// Pi loads it at start-up, so it holds data only. Each description is in every request to the parent's model.

import { MODES, type Mode, THINKING_LEVELS, type Thinking } from "./run.ts";
import type { ValueType } from "./values.ts";

export interface Task {
  task: string;
  agent?: string;
  name?: string;
  mode?: Mode;
  fork?: boolean;
  tools?: string[];
  skills?: string[];
  inheritTools?: boolean;
  model?: string;
  thinking?: Thinking;
  cwd?: string;
  timeoutMs?: number;
  maxTurns?: number;
  /** Its own cap, in dollars. */
  maxCost?: number;
  verify?: string;
  /** A JSON Schema, as JSON text. */
  schema?: string;
  apply?: boolean;
  /** Names of tasks in the same call, or ids or names of earlier runs, that must have landed first. */
  after?: string[];
  /** Paths, as in .gitignore, that an isolated writer may not change. */
  protect?: string[];
  /** Run it on a worker. */
  remote?: boolean;
}

export interface TaskField {
  /** A type, or the names to choose from. */
  type: ValueType | readonly string[];
  /** For the model. */
  description?: string;
  /** The option of `belay run`, with its help. */
  option?: readonly [flags: string, help: string];
}

export const TASK_FIELDS = {
  task: { type: "message", description: "The whole assignment, and what to report" },
  agent: {
    type: "word",
    description: "A listed one. Default: general",
    option: ["--agent <name>", "the agent's profile (default: general)"],
  },
  name: { type: "word", option: ["--name <name>", "a label for the run"] },
  mode: {
    type: MODES,
    description:
      "scout, fork: read. inspect: adds a shell, keeps no edit. worktree: edits a copy, then merged. sandbox: adds a shell. direct: edits in place",
    option: ["--mode <mode>", MODES.join(", ")],
  },
  fork: { type: "flag", description: "Give it this conversation" },
  tools: {
    type: "list",
    description: "Only these, or -name to subtract",
    option: ["--tools <list>", "names with commas between: name allows exactly these, -name subtracts"],
  },
  skills: { type: "list", description: "As tools" },
  inheritTools: { type: "flag" },
  model: {
    type: "word",
    description: "provider/id",
    option: ["--model <model>", "provider/id, an id, or a word such as sonnet (default: Pi's)"],
  },
  thinking: { type: THINKING_LEVELS, option: ["--thinking <level>", THINKING_LEVELS.join(", ")] },
  cwd: { type: "word" },
  timeoutMs: {
    type: "limit",
    option: ["--timeout <time>", "pause after this long: 90s, 10m, 2h; a bare number is milliseconds, and 0 sets none"],
  },
  maxTurns: { type: "limit", option: ["--max-turns <turns>", "ask the child to wrap up after this many turns"] },
  maxCost: { type: "amount", option: ["--max-cost <dollars>", "pause once it has cost this much"] },
  verify: {
    type: "word",
    description: "Shell command that must pass, such as the tests",
    option: ["--verify <command>", "a shell command that must exit 0 on the result"],
  },
  schema: {
    type: "schema",
    description: "JSON Schema for the answer",
    option: ["--schema <json>", "a JSON Schema that the answer must fit; --json gives the value as output"],
  },
  apply: {
    type: "flag",
    description: "false holds changes for review",
    option: ["--no-apply", "hold an isolated writer's changes for review"],
  },
  after: {
    type: "list",
    description: "Tasks or runs to land first, by name",
    option: ["--after <runs>", "start once these runs have landed: ids or names, with commas between"],
  },
  protect: {
    type: "list",
    description: "Globs it may not change",
    option: [
      "--protect <paths>",
      "paths that an isolated writer may not change, as in .gitignore, with commas between",
    ],
  },
  remote: {
    type: "flag",
    description: "On the user's workers, if they ask",
    option: ["--remote", "run it on a worker; your uncommitted files go to the git remote in your settings"],
  },
} as const satisfies Record<keyof Task, TaskField>;

/** Something for each field, by the field's name. */
export function mapTaskFields<T>(make: (field: TaskField) => T): Record<keyof Task, T> {
  const entries = Object.entries<TaskField>(TASK_FIELDS).map(([name, field]) => [name, make(field)]);
  return Object.fromEntries(entries);
}
