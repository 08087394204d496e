// The runs whose work a message may have to name.

import { type Commits, canUndo, landedPart } from "../rules/lifecycle/changes.ts";
import type { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import { oneLine } from "../text/plain.ts";

export const titleOf = ({ id, name }: RunRecord): string => `${id} (${oneLine(name, 40)})`;

/** The project's other runs that have work in the checkout, each with that part of its changes. */
export function othersLanded({ store, record }: Lease): { other: RunRecord; landed: Commits }[] {
  return store.readAll(store.ids()).flatMap((other) => {
    const { id, plan, changes } = other;
    const isOther = id !== record.id && plan.project === record.plan.project;
    return isOther && changes.commits && canUndo(changes, true) ? { other, landed: landedPart(changes.commits) } : [];
  });
}
