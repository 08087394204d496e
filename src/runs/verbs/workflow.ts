// The verbs that take a workflow's id, and act on its steps.

import type { Verb } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork } from "../../contract/run.ts";
import { canUndo } from "../../rules/lifecycle/changes.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { messageOf } from "../../text/plain.ts";
import type { Result } from "./call.ts";

/** A workflow's steps that have landed, or else those that are held, oldest first. Undefined for any other reference. */
export function stepsWithChanges(store: Store, reference: string, action: string): RunRecord[] | undefined {
  const workflow = ["diff", "undo", "commit"].includes(action) && store.workflows.read(reference.trim().toLowerCase());
  if (!workflow) return undefined;
  const { id, status } = workflow;
  if (status === "running" && action !== "diff")
    throw new Refusal(`Workflow ${id} is running, so "${action}" cannot be done now. Wait for it or pause it first.`);
  const ids = new Set([...store.workflows.steps(id).values()].map(({ run }) => run));
  const steps = store.readAll([...ids]).sort((a, b) => a.createdAt - b.createdAt);
  // Beside a step that has landed, one that is held is an attempt that was not chosen.
  const landed = steps.filter(({ changes }) => canUndo(changes, true));
  const chosen = landed.length || action === "undo" ? landed : steps.filter(hasUnappliedWork);
  if (!chosen.length) throw new Refusal(`No step of workflow ${id} has changes for "${action}".`);
  return chosen;
}

/** Steps may have landed in any order, so one that a later edit blocks is tried again after the others. */
async function undoSteps(steps: readonly RunRecord[], act: (id: string) => Promise<Result>): Promise<Result> {
  const results = new Map<string, Result>();
  for (let left = steps.toReversed(), before = Infinity; left.length && left.length < before; ) {
    for (const record of left)
      results.set(record.id, await act(record.id).catch((error) => ({ ok: false, message: messageOf(error), record })));
    [before, left] = [left.length, left.filter(({ id }) => !results.get(id)?.ok)];
  }
  const all = [...results.values()];
  const shown = all.find(({ ok }) => !ok) ?? (all[0] as Result);
  return { ...shown, message: all.map(({ record, message }) => `Step ${record.id}: ${message}`).join("\n") };
}

export async function actOnSteps(
  steps: readonly RunRecord[],
  verb: Verb,
  act: (id: string) => Promise<Result>,
): Promise<Result> {
  if (verb.last) throw new Refusal('"last" is for one run. Name a step of the workflow.');
  if (verb.action === "undo") return undoSteps(steps, act);
  const results: Result[] = [];
  for (const { id } of steps) results.push(await act(id));
  return { ...(results.at(-1) as Result), patch: Buffer.concat(results.flatMap(({ patch }) => patch ?? [])) };
}
