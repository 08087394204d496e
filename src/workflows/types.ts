// For authors: `/** @type {import("pi-belay/workflow").Workflow} */`
import type { Run } from "../contract/run.ts";
import type { Task } from "../contract/task.ts";

export type { Run };

/** Every field of a task, and the names that workflows for other tools use. */
export interface AgentOptions extends Omit<Task, "task" | "schema"> {
  /** A JSON Schema. With one, `agent()` gives the validated value instead of the answer. */
  schema?: object | string;
  label?: string;
  title?: string;
  phase?: string;
  /** Another name for `verify`. */
  gate?: string;
  /** `agent()` gives one of these. */
  choice?: readonly string[];
  agentType?: string;
  effort?: Task["thinking"];
  /** `sandbox` mode if the agent has a shell, else `worktree`. */
  isolation?: "worktree";
  /** The label of a step that has ended. Its child gets the task as a further message. */
  resume?: string;
  /** The member of `choice` to give if the child names none. */
  choiceFallback?: string;
  /** Either kind of worktree isolates the child, and holds its changes. */
  workspaceMode?: "project" | "worktree" | "temporary-worktree";
  /** A role in locus-pi's `model-roles/config.json`. */
  modelRole?: string;
  requireModelRole?: boolean;
}

// biome-ignore lint/suspicious/noExplicitAny: a value that a schema has checked, in a file that is plain JavaScript.
type Checked = any;

export interface Dsl {
  /** Runs a child and gives its whole answer. Throws if it fails or its changes conflict. */
  agent(task: string, options: AgentOptions & { schema: object | string }): Promise<Checked>;
  agent(task: string, options?: AgentOptions): Promise<string>;
  /** The same, but gives the `Run`, a failed one too. */
  run(task: string, options?: AgentOptions): Promise<Run>;
  /** Lands the held changes of one of this workflow's runs, and gives it as it is then. */
  apply(run: Run): Promise<Run>;
  /** A run's changes, as a patch. */
  diff(run: Run): Promise<string>;
  /** Runs the jobs at once. One that throws gives `null`. */
  parallel<T>(
    jobs: Iterable<(() => T | Promise<T>) | Promise<T>>,
    options?: { concurrency?: number; title?: string },
  ): Promise<(T | null)[]>;
  /** Takes each item through the stages, without waiting for the others. An item whose stage throws gives `null`. */
  pipeline<T>(
    items: Iterable<T>,
    ...stages: ((previous: Checked, item: T, index: number) => unknown)[]
  ): Promise<Checked[]>;
  phase(title: string): void;
  log(message: unknown): void;
  /** Runs another workflow as a part of this one, and gives its result. That one cannot do the same. */
  workflow(reference: string | { scriptPath: string }, input?: unknown): Promise<Checked>;
  /** The texts in an input that is a JSON list, or a JSON object with `items`. */
  items(): string[];
  /** Keeps a text in a file beside the workflow's journal. */
  publishArtifact(name: string, text: string): { runId: string; name: string; sha256: string; path: string };
  /** For workflows from locus-pi. Gives `text` back, to be returned as the result. No file is written. */
  publishPrimaryArtifact(name: string, text: string): string;
  /** The session's `maxTokens`, and what its children have used. */
  budget: { total: number | null; spent(): number; remaining(): number };
  /** Says how many findings stand, and whether everything was looked at. `--fail-on-findings` goes by it. */
  reportFindings(count: number, options?: { isComplete?: boolean }): void;
  /** For the bundled workflows: the edition of them that this run began with, from 1. */
  edition: number;
  /** The parent's folder. */
  cwd: string;
}

/** `input` is the text that the workflow was given, or "". */
export type Workflow = (dsl: Dsl, input: string) => unknown;
