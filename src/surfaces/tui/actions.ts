// What each key of the live view does. An action resolves to what the view then says, or throws.

import { join } from "node:path";
import type { Verb, VerbName } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive, isIsolated } from "../../contract/run.ts";
import { type Result, suits } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted } from "../../text/plain.ts";
import type { Reporting } from "../extension/delivery.ts";
import { workflowInBackground } from "../tool/workflow-calls.ts";
import type { Form } from "./prompt.ts";
import type { Item } from "./tree.ts";

/** What an action works on: a line of the list, and what the user has chosen on a page about it. */
export interface Target {
  item: Item;
  step?: number;
  files?: readonly string[];
}

/** One press of an action's key. */
interface Press extends Reporting, Target {
  /** What was typed into each field of its form. */
  texts: readonly string[];
  /** Aborts if the user cancels before the action has resolved. */
  signal: AbortSignal;
  /** Takes the view to this run's line. */
  show(id: string): void;
}

export interface Action {
  key: string;
  name: string;
  /** Whether it suits the item as it stands. This only offers the key: the action itself decides. */
  suits(item: Item): boolean;
  /** What the user must first type. */
  form?(target: Target): Form | undefined;
  /** What the user must first say yes to. */
  question?(item: Item): string;
  perform(press: Press): Promise<string>;
}

function runOf(item: Item): RunRecord {
  if (item.kind === "run") return item.record;
  throw new Refusal("That works on a run, not on a workflow. Select one of its steps.");
}

async function act(action: VerbName, press: Press, id = runOf(press.item).id, more?: Partial<Verb>): Promise<Result> {
  const { runs, texts, signal } = press;
  const result = await runs.act(id, { action, message: texts[0], surface: "slash", ...more }, { signal });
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

/** What the item's child has asked, if it can still be answered. */
export const questionOf = (item: Item): string | undefined =>
  item.kind === "run" && item.standing === "question" ? item.record.question : undefined;

/** Whether some of its files can be applied without the others. */
export const holdsFiles = (item: Item): boolean =>
  item.kind === "run" && isIsolated(item.record.plan.mode) && suits("discard", item.record);

async function pause(press: Press): Promise<string> {
  const { item, runs } = press;
  // The status is not "paused" if the run finished first.
  if (item.kind === "run") return `It is ${(await act("pause", press)).record.status}. Its work is kept.`;
  const steps = runs.session.supervisors().filter(({ record }) => record.workflow === item.id);
  if (!steps.length) throw new Refusal("None of its steps is running in this session.");
  await Promise.all(steps.map(({ record }) => act("pause", press, record.id)));
  return "Its steps are paused. Their work is kept.";
}

async function resume({ item, texts, signal, runs, delivery }: Press): Promise<string> {
  const workflow = item.kind === "workflow" ? item.id : item.record.workflow;
  // An unfinished step reports to its workflow, so it goes on through that.
  if (workflow && (isUnfinished(item.record) || (item.kind === "run" && runs.isUnattended(item.record)))) {
    await workflowInBackground({ runs, delivery }, { resume: workflow });
    return "Resumed the workflow.";
  }
  if (item.kind === "workflow")
    throw new Refusal(`It is ${item.record.status}, and "resume" here works on what is paused or failed.`);
  await runs.begin(item.id, { action: "resume", message: texts[0] }, { signal });
  return "Resumed.";
}

async function apply(press: Press): Promise<string> {
  const { id, plan } = runOf(press.item);
  if (press.files?.length === 0) throw new Refusal("No file is chosen. The space bar chooses one.");
  // A relative path would be read from Pi's folder first, which may be below the project's.
  const paths = press.files?.map((file) => join(plan.project, file));
  return (await act("apply", press, id, { paths })).message;
}

async function retry({ runs, item, step, texts: [message, model], signal, show }: Press): Promise<string> {
  const fields = { step, message: message || undefined, model: model || undefined };
  const { run } = await runs.begin(runOf(item).id, { action: "retry", surface: "slash", ...fields }, { signal });
  if (run) show(run.record.id);
  return `A new run goes on from before step ${step}. The original stays as it is.`;
}

/** The view's pages show the other verbs. */
const VERB_ACTIONS: Record<Exclude<VerbName, "status" | "diff" | "log">, Action> = {
  steer: verb("steer", "s", {
    suits: (item) => item.kind === "run" && (suits("steer", item.record) || Boolean(questionOf(item))),
    form: ({ item }) => ({ lead: questionOf(item), fields: [questionOf(item) ? "answer" : "steer"] }),
    // A child that was paused while it asked hears the answer as it goes on.
    perform: async (press) =>
      questionOf(press.item) && !isActive(press.item.record) ? resume(press) : (await act("steer", press)).message,
  }),
  pause: verb("pause", "p", { suits: ({ record }) => isActive(record), perform: pause }),
  resume: verb("resume", "r", {
    suits: (item) => (item.kind === "run" ? suits("resume", item.record) : isUnfinished(item.record)),
    // A child that has finished has nothing to go on with.
    form: ({ item }) =>
      item.kind === "run" && item.record.status === "completed" ? { fields: ["resume"] } : undefined,
    perform: resume,
  }),
  apply: verb("apply", "a", { perform: apply }),
  retry: verb("retry", "e", {
    form: ({ step }) => ({
      lead: `Go on from before step ${step}, as a new run. Both fields may stay empty.`,
      fields: ["message", "model"],
      isOptional: true,
    }),
    perform: retry,
  }),
  undo: verb("undo", "u"),
  discard: verb("discard", "x", {
    question: (item) =>
      `Discard the changes of ${item.record.name} to ${counted(runOf(item).changes.files.length, "file")}?`,
  }),
  stop: verb("stop", "t", { question: ({ record }) => `Stop ${record.name} for good? Its work is kept.` }),
  ask: verb("ask", "i", { form: () => ({ fields: ["ask"] }) }),
  wait: verb("wait", "w"),
};

export const ACTIONS: readonly Action[] = [
  ...Object.values(VERB_ACTIONS),
  {
    key: "c",
    name: "commit",
    suits: (item) =>
      !isActive(item.record) &&
      (item.kind === "run" ? [item.record] : item.steps).some(
        ({ changes }) => !["none", "discarded"].includes(changes.state),
      ),
    form: ({ item }) => ({
      lead: `Commit the changes of ${item.record.name}. Both fields may stay empty.`,
      fields: ["message", "branch"],
      isOptional: true,
    }),
    async perform({ runs, item, texts: [message, branch], signal }) {
      const fields = { message: message || undefined, branch: branch || undefined };
      return (await runs.commit({ runs: [item.id], surface: "slash", ...fields }, { signal })).text;
    },
  },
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
