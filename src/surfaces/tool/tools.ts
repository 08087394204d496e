// What the parent's model sees. Every character here is in every request, so the words are few.
import { ACTIONS } from "../../contract/manage.ts";
import { mapTaskFields, type TaskField } from "../../contract/task-fields.ts";

const field = (type: string, description?: string): object => ({ type, description });

function schemaOf({ type, description }: TaskField): object {
  if (typeof type !== "string") return { type: "string", enum: type, description };
  if (type === "list") return { type: "array", items: { type: "string" }, description };
  return field({ flag: "boolean", limit: "integer", amount: "number" }[type as string] ?? "string", description);
}

export const DELEGATE = {
  name: "belay_delegate",
  label: "Delegate",
  description:
    "Give 1-64 tasks to parallel child agents and wait for their reports. A child sees only its task. A limit pauses it. " +
    'To change code, use agent "builder" with "verify": each works in its own copy of the project, with its dependencies and git history, and lands only if that passes. ' +
    'To review, use agent "reviewer": it reads the diff itself.',
  parameters: {
    type: "object",
    required: ["tasks"],
    properties: {
      tasks: {
        type: "array",
        items: {
          type: "object",
          required: ["task"],
          properties: mapTaskFields(schemaOf),
        },
      },
      background: field("boolean", "Return at once; results come later"),
    },
  },
};

export const MANAGE = {
  name: "belay_manage",
  label: "Manage runs",
  description:
    "Manage runs. steer: message or answer a running child. ask: a side question to an idle one. stop: retire it. agents: search them by message. commit: a git commit for each id (a,b).",
  parameters: {
    type: "object",
    required: ["action"],
    properties: {
      action: schemaOf({ type: ACTIONS }),
      id: field("string", 'Id, prefix, name or "last"'),
      message: field("string"),
      timeoutMs: field("integer", "wait: how long. resume, ask: the child's time limit"),
      model: field("string"),
      background: field("boolean"),
      branch: field("string"),
      paths: schemaOf({ type: "list", description: "apply only these" }),
      markers: field("boolean"),
      all: field("boolean"),
      last: field("boolean", "undo one landing"),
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
