// Two attempts at one task must not both land.

import { canUndo } from "../../rules/lifecycle/changes.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";

/** Whether some of a run's work is in the checkout. */
export const isInCheckout = ({ changes }: RunRecord): boolean => canUndo(changes, false);

export const heldNote = (original: string): string =>
  `It is held, since run ${original} is applied. To use it in that one's place, "undo" that run and "apply" this one.`;

/** The original may have been applied while its retry worked. */
export function holdIfOriginalLanded(lease: Lease): void {
  const { retryOf, plan, changes } = lease.record;
  // Once some of a retry has landed, the user has chosen it.
  if (!retryOf || plan.apply === false || changes.commits?.landed) return;
  if (!lease.store.readAll([retryOf]).some(isInCheckout)) return;
  lease.set({ plan: { ...plan, apply: false } });
  lease.note(heldNote(retryOf));
}
