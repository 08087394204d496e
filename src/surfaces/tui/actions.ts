// What each key of the live view does. An action resolves to what the view then says, or throws.

import type { VerbName } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { type Result, suits } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted } from "../../text/plain.ts";
import type { Reporting } from "../extension/delivery.ts";
import { workflowInBackground } from "../tool/workflow-calls.ts";
import type { Item } from "./tree.ts";

/** One press of an action's key. */
interface Press extends Reporting {
  item: Item;
  text: string;
  /** Aborts if the user cancels before the action has resolved. */
  signal: AbortSignal;
}

export interface Action {
  key: string;
  name: string;
  /** Whether it suits the item as it stands. This only lights the key: the action itself decides. */
  suits(item: Item): boolean;
  takesText?(item: Item): boolean;
  /** What the user must first say yes to. */
  question?(item: Item): string;
  perform(press: Press): Promise<string>;
}

function runOf(item: Item): RunRecord {
  if (item.kind === "run") return item.record;
  throw new Refusal("That works on a run, not on a workflow. Select one of its steps.");
}

async function act(action: VerbName, { runs, item, text, signal }: Press, id = runOf(item).id): Promise<Result> {
  const result = await runs.act(id, { action, message: text || undefined, surface: "slash" }, { signal });
  if (!result.ok) throw new Refusal(result.message);
  return result;
}

const verb = (action: VerbName, key: string, own: Partial<Action> = {}): Action => ({
  key,
  name: action,
  suits: (item) => item.kind === "run" && suits(action, item.record),
  perform: async (press) => (await act(action, press)).message,
  ...own,
});

const isUnfinished = ({ status }: Item["record"]): boolean => status === "paused" || status === "failed";
const always = (): boolean => true;

async function pause(press: Press): Promise<string> {
  const { item, runs } = press;
  // The status is not "paused" if the run finished first.
  if (item.kind === "run") return `It is ${(await act("pause", press)).record.status}. Its work is kept.`;
  const steps = runs.session.supervisors().filter(({ record }) => record.workflow === item.id);
  if (!steps.length) throw new Refusal("None of its steps is running in this session.");
  await Promise.all(steps.map(({ record }) => act("pause", press, record.id)));
  return "Its steps are paused. Their work is kept.";
}

async function resume({ item, text, signal, runs, delivery }: Press): Promise<string> {
  const workflow = item.kind === "workflow" ? item.id : item.record.workflow;
  // An unfinished step reports to its workflow, so it goes on through that.
  if (workflow && (isUnfinished(item.record) || (item.kind === "run" && runs.isUnattended(item.record)))) {
    await workflowInBackground({ runs, delivery }, { resume: workflow });
    return "Resumed the workflow.";
  }
  if (item.kind === "workflow")
    throw new Refusal(`It is ${item.record.status}, and "resume" here works on what is paused or failed.`);
  await runs.begin(item.id, { action: "resume", message: text || undefined }, { signal });
  return "Resumed.";
}

/** The view's two pages show the other verbs. */
const VERB_ACTIONS: Record<Exclude<VerbName, "status" | "diff" | "log" | "retry">, Action> = {
  steer: verb("steer", "s", { takesText: always }),
  pause: verb("pause", "p", { suits: ({ record }) => isActive(record), perform: pause }),
  resume: verb("resume", "r", {
    suits: (item) => (item.kind === "run" ? suits("resume", item.record) : isUnfinished(item.record)),
    // A child that has finished has nothing to go on with.
    takesText: (item) => item.kind === "run" && item.record.status === "completed",
    perform: resume,
  }),
  apply: verb("apply", "a"),
  undo: verb("undo", "u"),
  discard: verb("discard", "x", {
    question: (item) =>
      `Discard the changes of ${item.record.name} to ${counted(runOf(item).changes.files.length, "file")}?`,
  }),
  stop: verb("stop", "t", { question: ({ record }) => `Stop ${record.name} for good? Its work is kept.` }),
  ask: verb("ask", "i", { takesText: always }),
  wait: verb("wait", "w"),
};

export const ACTIONS: readonly Action[] = [
  ...Object.values(VERB_ACTIONS),
  {
    key: "b",
    name: "detach",
    suits: ({ kind, record }) => kind === "run" && !record.workflow && (isActive(record) || isUnfinished(record)),
    async perform({ item, runs }) {
      const record = runOf(item);
      if (!isActive(record) && !isUnfinished(record))
        throw new Refusal(`It is ${record.status}, so there is nothing to detach.`);
      // This pauses it first.
      const { run } = await runs.detach({ resume: record.id });
      return isActive(run) ? "Detached. It goes on if Pi is closed." : `It is ${run.status}.`;
    },
  },
];
