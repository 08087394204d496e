// What the live view lists, and in which order.

import { statSync } from "node:fs";
import { hasUnappliedWork, isActive } from "../../contract/run.ts";
import type { LiveRun, Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import type { WorkflowRecord } from "../../store/workflows.ts";
import { needsUser, rankOf, type Standing, standingOf } from "./marks.ts";

export interface RunNode {
  kind: "run";
  id: string;
  record: RunRecord;
  live: LiveRun;
  /** What it counts as, for the order and the header. */
  standing: Standing;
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

/** A run that has been dealt with, and a step whose fate its workflow decides, no longer need the user. */
function standingIn(live: LiveRun, workflow: WorkflowRecord | undefined): Standing {
  const standing = standingOf(live);
  const isSettled =
    workflow?.status === "completed" ||
    (workflow?.status === "running" && standing === "held") ||
    (live.status === "failed" && live.changes.state === "discarded");
  if (!isSettled || !needsUser(standing)) return standing;
  return live.status === "completed" ? "completed" : "stopped";
}

function runNode(runs: Runs, record: RunRecord, workflow?: WorkflowRecord): RunNode {
  const { id, createdAt, usage } = record;
  const live = runs.live(record);
  const node: RunNode = { kind: "run", id, record, live, standing: standingIn(live, workflow), branch: "" };
  if (!runs.session.has(id)) return node;
  const lastWorked = isActive(record)
    ? Date.now()
    : (statSync(runs.store.transcriptFile(id), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  return { ...node, span: [createdAt, Math.max(lastWorked, createdAt + usage.ms)] };
}

/** Lines that stay together: a run, or a workflow with its steps. */
interface Group {
  standing: Standing;
  createdAt: number;
  nodes: TreeNode[];
}

const groupOf = (node: RunNode): Group => ({
  standing: node.standing,
  createdAt: node.record.createdAt,
  nodes: [node],
});

/** A step with a question, a conflict, a failed check or held work leaves its workflow's lines, to stand at the top. */
function workflowGroups(runs: Runs, record: WorkflowRecord): Group[] {
  const steps = runs.store.workflows.children(record.id).flatMap(({ run, done, phase = "" }) => {
    const step = runs.session.supervisorOf(run)?.record ?? runs.store.readAll([run])[0];
    // A finished step that has made room for later ones is still a finished step.
    const shown = step && done && step.status === "stopped" ? { ...step, status: "completed" as const } : step;
    return shown ? { phase, node: runNode(runs, shown, record) } : [];
  });
  const urgent = steps.filter(({ node }) => rankOf(node.standing) <= rankOf("held"));
  const rest = steps.filter((step) => !urgent.includes(step));
  const phases = [...Map.groupBy(rest, ({ phase }) => phase)].flatMap(([title, members]): TreeNode[] => [
    ...(title ? [{ kind: "phase" as const, title }] : []),
    ...members.map(({ node }, index) => ({ ...node, branch: index === members.length - 1 ? "└ " : "├ " })),
  ]);
  const head: WorkflowNode = { kind: "workflow", id: record.id, record, steps: steps.map(({ node }) => node.record) };
  const wakes = record.status === "paused" && steps.some(({ node }) => node.live.wakes);
  const own: Group = {
    standing: wakes ? "waiting" : record.status,
    createdAt: record.createdAt,
    nodes: [head, ...phases],
  };
  return [own, ...urgent.map(({ node }) => groupOf(node))];
}

/**
 * What needs the user, most urgent first, from any session. Then what is at work and what has finished in this session,
 * oldest first, and then the rest of `others`.
 */
export function treeOf(runs: Runs, others: readonly string[]): TreeNode[] {
  const { store, parent } = runs.session;
  const placed = new Set<string>();
  const groupsOf = (records: RunRecord[], workflowIds: string[]): Group[] => {
    const ids = [...new Set([...workflowIds, ...records.flatMap(({ workflow }) => workflow ?? [])])];
    const workflows = ids.flatMap((id) => (placed.has(id) ? [] : (store.workflows.read(id) ?? [])));
    for (const { id } of workflows) placed.add(id);
    return [...workflows, ...records.filter(({ workflow }) => !workflow || !placed.has(workflow))]
      .flatMap((record) => ("plan" in record ? groupOf(runNode(runs, record)) : workflowGroups(runs, record)))
      .sort((a, b) => a.createdAt - b.createdAt);
  };
  const own = groupsOf(runs.session.records(), store.workflowsOfSession(parent.session));
  const earlier = groupsOf(store.readAll(others.filter((id) => !runs.session.has(id))), []);
  const isUrgent = ({ standing }: Group): boolean => needsUser(standing);
  const isOver = ({ standing }: Group): boolean => rankOf(standing) >= rankOf("completed");
  const sections = {
    "Needs you": [...own, ...earlier].filter(isUrgent).sort((a, b) => rankOf(a.standing) - rankOf(b.standing)),
    "At work": own.filter((group) => !isUrgent(group) && !isOver(group)),
    Finished: own.filter(isOver),
    "From other sessions": earlier.filter((group) => !isUrgent(group)),
  };
  return Object.entries(sections).flatMap(([title, groups]): TreeNode[] =>
    groups.length ? [{ kind: "heading", title }, ...groups.flatMap(({ nodes }) => nodes)] : [],
  );
}
