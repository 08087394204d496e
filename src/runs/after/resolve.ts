import { about, Refusal } from "../../contract/refusal.ts";
import type { Task } from "../../contract/task.ts";
import { findCycle } from "../../rules/dependencies.ts";
import type { RunRecord } from "../../store/record.ts";
import { nearest } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";
import { runsOfProject } from "../lookup.ts";
import type { Session } from "../session.ts";

/** The index of a task in the same call, or the id of an earlier run. */
export type Reference = number | string;

/**
 * What each task's `after` means. A task of the call outranks an earlier run of the same name. A prefix of an id is not
 * enough, since a mistyped short name would then match some run by chance.
 */
export function resolveAfter(session: Session, tasks: readonly Task[]): Reference[][] {
  const { store, parent } = session;
  const names = tasks.map(({ name }) => name?.trim().toLowerCase());
  let earlier: RunRecord[] | undefined;

  function resolve(written: string): Reference {
    const wanted = written.trim().toLowerCase();
    const index = names.indexOf(wanted);
    if (index !== names.lastIndexOf(wanted))
      throw new Refusal(`"after" names ${quoted(written)}, and several tasks are called that. Give each its own name.`);
    if (index >= 0) return index;
    if (store.read(wanted)) return wanted;
    // The session's own come last, and so win.
    earlier ??= [...runsOfProject(store, parent.cwd), ...session.records()];
    const found = earlier.findLast(({ name }) => wanted === "last" || name.toLowerCase() === wanted);
    if (found) return found.id;
    const known = [
      ...names.flatMap((name) => name ?? []),
      ...earlier.slice(-200).flatMap(({ id, name }) => [name, id]),
    ];
    throw new Refusal(
      `"after" names ${quoted(written)}, which is neither the "name" of a task in this call, nor the name or whole id of a run. ${known.length ? nearest(wanted, known) : "There are no runs yet."}`,
    );
  }

  const references = tasks.map(({ after = [] }, index) =>
    about(`Task ${index + 1}`, () => [...new Set(after.map(resolve))]),
  );
  const cycle = findCycle(references.map((all) => all.filter((reference) => typeof reference === "number")));
  if (cycle) {
    const chain = cycle.map((index) => quoted(tasks[index]?.name)).join(" after ");
    throw new Refusal(`"after" makes a cycle, so no task in it could start: ${chain}. Take one of these out.`);
  }
  return references;
}
