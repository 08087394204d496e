// What the live view lists, and in which order.

import { statSync } from "node:fs";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import type { Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import type { WorkflowRecord } from "../../store/workflows.ts";

export interface RunNode {
  kind: "run";
  id: string;
  record: RunRecord;
  /** Its line of the tree. */
  branch: string;
  /** When it was launched and when it last worked. Runs of other sessions are not on the timeline. */
  span?: [from: number, to: number];
}

export interface WorkflowNode {
  kind: "workflow";
  id: string;
  record: WorkflowRecord;
  steps: RunRecord[];
}

export type Item = RunNode | WorkflowNode;
export type TreeNode = Item | { kind: "phase" | "heading"; title: string };

export const isItem = (node: TreeNode): node is Item => "id" in node;

/** The runs that other sessions in this project left unfinished. This reads every run, so a view asks once. */
export function leftByOthers(runs: Runs): string[] {
  const waits = (record: RunRecord): boolean =>
    record.status === "paused" || isActive(record) || hasUnappliedWork(record);
  return runs.ofProject().flatMap((record) => (!runs.session.has(record.id) && waits(record) ? record.id : []));
}

function runNode(runs: Runs, record: RunRecord, branch: string): RunNode {
  const { id, createdAt, usage } = record;
  if (!runs.session.has(id)) return { kind: "run", id, record, branch };
  const lastWorked = isActive(record)
    ? Date.now()
    : (statSync(runs.store.transcriptFile(id), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  return { kind: "run", id, record, branch, span: [createdAt, Math.max(lastWorked, createdAt + usage.ms)] };
}

function workflowNodes(runs: Runs, record: WorkflowRecord): TreeNode[] {
  const steps = runs.store.workflows.children(record.id).flatMap(({ run, done, phase = "" }) => {
    const step = runs.session.supervisorOf(run)?.record ?? runs.store.readAll([run])[0];
    // A finished step that has made room for later ones is still a finished step.
    const shown = step && done && step.status === "stopped" ? { ...step, status: "completed" as const } : step;
    return shown ? { phase, shown } : [];
  });
  const phases = [...Map.groupBy(steps, ({ phase }) => phase)].flatMap(([title, members]): TreeNode[] => [
    ...(title ? [{ kind: "phase" as const, title }] : []),
    ...members.map(({ shown }, index) => runNode(runs, shown, index === members.length - 1 ? "└ " : "├ ")),
  ]);
  return [{ kind: "workflow", id: record.id, record, steps: steps.map(({ shown }) => shown) }, ...phases];
}

/** The session's runs and workflows, oldest first, and then those of `others`. */
export function treeOf(runs: Runs, others: readonly string[]): TreeNode[] {
  const { store, parent } = runs.session;
  const placed = new Set<string>();
  const section = (records: RunRecord[], workflowIds: string[]): TreeNode[] => {
    const ids = [...new Set([...workflowIds, ...records.flatMap(({ workflow }) => workflow ?? [])])];
    const workflows = ids.flatMap((id) => (placed.has(id) ? [] : (store.workflows.read(id) ?? [])));
    for (const { id } of workflows) placed.add(id);
    return [...workflows, ...records.filter(({ workflow }) => !workflow || !placed.has(workflow))]
      .sort((a, b) => a.createdAt - b.createdAt)
      .flatMap((record) => ("plan" in record ? runNode(runs, record, "") : workflowNodes(runs, record)));
  };
  const own = section(runs.session.records(), store.workflowsOfSession(parent.session));
  const earlier = section(store.readAll(others.filter((id) => !runs.session.has(id))), []);
  return earlier.length ? [...own, { kind: "heading", title: "From other sessions" }, ...earlier] : own;
}
