// What the parent's model sees. Every character here is in every request, so the words are few.
import { ACTIONS } from "../contract/manage.ts";
import { MODES, THINKING_LEVELS } from "../contract/run.ts";

const field = (type: string, description?: string): object => ({ type, description });
const list = (description: string): object => ({ type: "array", items: { type: "string" }, description });
const choice = (values: readonly string[], description?: string): object => ({
  type: "string",
  enum: values,
  description,
});

export const DELEGATE = {
  name: "belay_delegate",
  label: "Delegate",
  description:
    "Give 1-64 tasks to child agents, which run in parallel, and wait for their reports. A child sees only its task " +
    "unless forked. A limit pauses a child and keeps its work: resume it with belay_manage.",
  parameters: {
    type: "object",
    required: ["tasks"],
    properties: {
      tasks: {
        type: "array",
        items: {
          type: "object",
          required: ["task"],
          properties: {
            task: field("string", "The whole assignment, and what to report"),
            agent: field("string", "Default: general"),
            name: field("string", "A short label"),
            mode: choice(
              MODES,
              "scout: reads. fork: a scout with this conversation. worktree: edits a private copy, merged in when done; no shell. sandbox: the same with a confined shell. direct: edits the checkout, undoably",
            ),
            fork: field("boolean", "Give it this conversation"),
            tools: list("name: allow exactly these. -name: subtract"),
            skills: list("As tools"),
            inheritTools: field("boolean", "Start from your tools"),
            model: field("string", "provider/id. Default: yours"),
            thinking: choice(THINKING_LEVELS),
            cwd: field("string"),
            timeoutMs: field("integer"),
            maxTurns: field("integer"),
            verify: field("string", "Shell command that must pass on the result"),
            schema: field("string", "JSON Schema for the answer"),
            apply: field("boolean", "false holds a worktree or sandbox child's changes for review"),
          },
        },
      },
      background: field("boolean", "Return ids at once; results are sent to you later"),
    },
  },
};

export const MANAGE = {
  name: "belay_manage",
  label: "Manage runs",
  description:
    "Manage delegated runs. wait: for one or all. steer: message a running child, or answer it. resume: go on, with " +
    "fresh limits. ask: a side question to an idle child. stop: retire it. undo, apply: take its changes back, or put them in. discard: drop held changes. agents: search them by message.",
  parameters: {
    type: "object",
    required: ["action"],
    properties: {
      action: choice(ACTIONS),
      id: field("string", 'Id, prefix, name or "last"'),
      message: field("string"),
      timeoutMs: field("integer", "wait: how long. resume, ask: the child's time limit"),
    },
  },
};

export const WORKFLOW = {
  name: "belay_workflow",
  label: "Workflow",
  description:
    "Run a many-step workflow: review (the current diff), implement, best-of, council, or one of the user's.",
  parameters: {
    type: "object",
    properties: {
      name: field("string"),
      input: field("string"),
      resume: field("string", "Id of an earlier run to go on with"),
      background: field("boolean"),
    },
  },
};
