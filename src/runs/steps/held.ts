// Two attempts at one task must not both land. They share the work of their first steps, which an undo of either
// would take from the other.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { ifExists, textIfReadable } from "../../base/files.ts";
import type { Surface } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isInCheckoutNow } from "../../landing/observe.ts";
import { stepText } from "../../reports/words.ts";
import { canApply, canUndo } from "../../rules/lifecycle/changes.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { Project } from "../../work/project.ts";
import { runFolder } from "./steps.ts";

/** Whether some of a run's work is in the checkout, by its record. */
export const isInCheckout = ({ changes }: RunRecord): boolean => canUndo(changes, false);

/** Each attempt lists all the others, so that no report reads every run, and `gc` can remove any of them. */
const attemptsFile = (store: Store, id: string): string => join(runFolder(store, id), "attempts");

const otherAttempts = (store: Store, id: string): string[] =>
  textIfReadable(attemptsFile(store, id))?.match(/\S+/g) ?? [];

export function addAttempt(store: Store, original: string, retry: string): void {
  const others = [original, ...otherAttempts(store, original)];
  // The line break comes first, so that a torn line does not spoil the next.
  const add = (to: string, ids: string[]): void =>
    appendFileSync(attemptsFile(store, to), `\n${ids.join("\n")}`, { mode: 0o600 });
  add(retry, others);
  for (const other of others) ifExists(() => add(other, [retry]));
}

/** The other attempts at a run's task that are applied, if it has changes to apply. */
export const rivalsOf = (store: Store, { id, changes }: RunRecord): RunRecord[] =>
  canApply(changes) ? store.readAll(otherAttempts(store, id)).filter(isInCheckout) : [];

export async function checkNoRival({ store, record }: Lease, surface: Surface | undefined): Promise<void> {
  for (const { id, plan, changes } of rivalsOf(store, record)) {
    // One that the user has taken out by other means has nothing left to undo.
    if (!(await isInCheckoutNow(new Project(store, plan.project), changes))) continue;
    const way = `${stepText(surface, "undo", id)}, then ${stepText(surface, "apply", record.id)}`;
    throw new Refusal(
      `Run ${record.id} was not applied, since run ${id}, another attempt at its task, is in the checkout. Take that one out first: ${way}.`,
    );
  }
}

/** Another attempt may have been applied while this one worked. */
export function holdIfRivalLanded(lease: Lease): void {
  const { plan, changes } = lease.record;
  // Once some of a run has landed, the user has chosen it.
  if (plan.apply === false || changes.commits?.landed) return;
  if (rivalsOf(lease.store, lease.record).length) lease.set({ plan: { ...plan, apply: false } });
}
