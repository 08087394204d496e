import type { Ceiling } from "../../contract/schedule.ts";
import type { Parent } from "../../drivers/child.ts";
import type { Fleet } from "../fleet.ts";
import { overlaid } from "../overlaid.ts";

export const ceilingOf = (parent: Parent): Ceiling => ({ ...parent.tools(), trusted: parent.isTrusted() });

const wholeParents = new WeakMap<Parent, Parent>();

/** The parent as it is without a ceiling. */
export const wholeParent = (parent: Parent): Parent => wholeParents.get(parent) ?? parent;

/** The same fleet, whose parent holds only what `ceiling` holds too, and has no conversation to give. */
export function under(fleet: Fleet, ceiling: Ceiling | undefined): Fleet {
  if (!ceiling) return fleet;
  const { parent } = fleet;
  const lowered = overlaid(parent, {
    canAnswer: false,
    isTrusted: () => ceiling.trusted && parent.isTrusted(),
    tools() {
      const { active, callable } = parent.tools();
      return {
        active: active.filter((tool) => ceiling.active.includes(tool)),
        callable: callable.filter((tool) => ceiling.callable.includes(tool)),
      };
    },
  });
  wholeParents.set(lowered, wholeParent(parent));
  return overlaid(fleet, { parent: lowered });
}
