// What each key of the fleet view does. An action resolves to what the view then says, or throws.
import { Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive, type Status } from "../../contract/run.ts";
import { applyRun, type Done, discardRun, undoRun } from "../../runs/actions.ts";
import { detachRun } from "../../runs/detach.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { landingOptions, launch } from "../../runs/launch/launch.ts";
import { giveOrder } from "../../runs/orders.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted } from "../../text/plain.ts";
import type { Item } from "./tree.ts";

export interface Controls {
  fleet: Fleet;
  packageRoot: string;
  changed(record: RunRecord): void;
  workflows: { inBackground(request: { resume: string }, startsTurn: boolean): Promise<unknown> };
}

export interface Action {
  key: string;
  name: string;
  /** Whether it suits the item as it stands. This only lights the key: the action itself decides. */
  suits(item: Item): boolean;
  takesText?: boolean;
  /** What the user must first say yes to. */
  question?(item: Item): string;
  perform(item: Item, controls: Controls, text: string): Promise<string>;
}

function runOf(item: Item): RunRecord {
  if (item.kind === "run") return item.record;
  throw new Refusal("That works on a run, not on a workflow. Select one of its steps.");
}

function told({ changed }: Controls, { ok, message, record }: Done): string {
  changed(record);
  if (!ok) throw new Refusal(message);
  return message;
}

/** Gives the status once the work is saved, which is not "paused" if the run finished first. */
async function pause(record: RunRecord, controls: Controls): Promise<Status> {
  const given = await giveOrder(controls.fleet, record, { action: "pause" });
  told(controls, given);
  await given.supervisor?.settled;
  return given.record.status;
}

const onRun =
  (suits: (record: RunRecord) => boolean) =>
  (item: Item): boolean =>
    item.kind === "run" && suits(item.record);
const canGoOn = ({ status }: Item["record"]): boolean => status === "paused" || status === "failed";
const isAway = (item: Item): boolean => item.kind === "run" && item.record.away !== undefined;

export const ACTIONS: readonly Action[] = [
  {
    key: "s",
    name: "steer",
    suits: onRun(isActive),
    takesText: true,
    perform: async (item, controls, message) =>
      told(controls, await giveOrder(controls.fleet, runOf(item), { action: "steer", message })),
  },
  {
    key: "p",
    name: "pause",
    suits: ({ record }) => isActive(record),
    async perform(item, controls) {
      if (item.kind === "run") return `It is ${await pause(item.record, controls)}. Its work is kept.`;
      const steps = controls.fleet.supervisors().filter(({ record }) => record.workflow === item.id);
      if (!steps.length) throw new Refusal("None of its steps is running in this session.");
      await Promise.all(steps.map(({ record }) => pause(record, controls)));
      return "Its steps are paused. Their work is kept.";
    },
  },
  {
    key: "r",
    name: "resume",
    suits: ({ record }) => canGoOn(record),
    async perform(item, { fleet, workflows }) {
      if (!canGoOn(item.record) && !isAway(item))
        throw new Refusal(`It is ${item.record.status}, and "resume" here works on what is paused or failed.`);
      // A step reports to its workflow, so it goes on through that.
      const workflow = item.kind === "workflow" ? item.id : item.record.workflow;
      if (workflow) await workflows.inBackground({ resume: workflow }, false);
      else await launch(fleet, { resume: item.id });
      return workflow ? "Resumed the workflow." : "Resumed.";
    },
  },
  {
    key: "a",
    name: "apply",
    suits: onRun((record) => !isActive(record) && !["none", "applied"].includes(record.changes.state)),
    perform: async (item, controls) =>
      told(controls, await applyRun(controls.fleet.store, runOf(item).id, landingOptions(controls.fleet))),
  },
  {
    key: "u",
    name: "undo",
    suits: onRun((record) => !isActive(record) && record.changes.state === "applied"),
    perform: async (item, controls) => told(controls, await undoRun(controls.fleet.store, runOf(item).id, false)),
  },
  {
    key: "x",
    name: "discard",
    suits: onRun((record) => !isActive(record) && hasUnappliedWork(record)),
    question: (item) =>
      `Discard the changes of ${item.record.name} to ${counted(runOf(item).changes.files.length, "file")}?`,
    perform: async (item, controls) => told(controls, await discardRun(controls.fleet.store, runOf(item).id)),
  },
  {
    key: "b",
    name: "detach",
    suits: onRun((record) => !record.workflow && (isActive(record) || canGoOn(record))),
    async perform(item, { fleet, packageRoot }) {
      const record = runOf(item);
      if (!isActive(record) && !canGoOn(record))
        throw new Refusal(`It is ${record.status}, so there is nothing to detach.`);
      // This pauses it first.
      const { run } = await detachRun(packageRoot, { resume: record.id }, fleet.parent.cwd);
      return isActive(run) ? "Detached. It goes on if Pi is closed." : `It is ${run.status}.`;
    },
  },
];
