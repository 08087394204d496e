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
  // Without a snippet, Pi leaves a tool out of the list at the top of its prompt.
  promptSnippet: "Give a task to a subagent: scout, builder…",
  description:
    "Run 1-64 tasks in parallel, and wait for the reports. A child sees only its task. A limit pauses it. " +
    "To change code, use agent builder with verify: it lands only if that passes.",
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
      background: field("boolean", "Return now; results follow"),
    },
  },
};

export const MANAGE = {
  name: "belay_manage",
  label: "Manage runs",
  promptSnippet: "Act on an earlier run",
  description:
    'As in {"action":"diff","id":"last"}. steer: message or answer a running child. ask: question an idle one. agents: search by message. commit: one for each id (a,b). log: its steps. retry: redo from step.',
  parameters: {
    type: "object",
    required: ["action"],
    properties: {
      action: schemaOf({ type: ACTIONS }),
      id: field("string", "Id, name or last"),
      message: field("string"),
      timeoutMs: field("integer", "wait: how long. Else a time limit"),
      step: field("integer"),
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
  promptSnippet: "Run a workflow",
  description: "By listed name, or your own script.",
  parameters: {
    type: "object",
    properties: {
      name: field("string"),
      input: field("string"),
      verify: field("string", "Command its writers must pass"),
      script: field(
        "string",
        "JavaScript body, no I/O. await agent(task, {task fields}) gives the answer or null. parallel([() => agent(..)]). return the result",
      ),
      resume: field("string", "An earlier run's id"),
      background: field("boolean"),
    },
  },
};
