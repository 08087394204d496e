// A task with `after` is a dependent, and the runs that it names are its dependencies.

import { isActive, isIsolated, type Mode, type Status } from "../contract/run.ts";
import type { Changes } from "./lifecycle/changes.ts";

interface Dependency {
  status: Status;
  plan: { mode: Mode };
  changes: Changes;
  notes: readonly string[];
}

/** How the note begins that a run gets as it is stopped. It is all that is kept of the status before. */
export const formerStatusNote = (status: string): string => `Its status was ${status} when`;

/** Whether a run's work is over and in the tree, so that a dependent can build on it. */
export function hasLanded({ status, plan, changes, notes }: Dependency): boolean {
  if (isActive({ status }) || status === "paused" || changes.recovery) return false;
  if (status === "completed" || notes.some((note) => note.startsWith(formerStatusNote("completed"))))
    return changes.state === "none" || changes.state === "applied";
  // Someone has accepted it with `apply`. A direct writer's changes are in the tree however little it got done.
  return isIsolated(plan.mode) && changes.state === "applied" && Boolean(changes.verbs);
}

/** `edges[n]` lists what task `n` waits for. Gives tasks that each wait for the next, with the first again at the end. */
export function findCycle(edges: readonly (readonly number[])[]): number[] | undefined {
  const cleared = new Set<number>();
  const search = (tasks: Iterable<number>, path: readonly number[]): number[] | undefined => {
    for (const task of tasks) {
      if (path.includes(task)) return [...path.slice(path.indexOf(task)), task];
      const cycle = cleared.has(task) ? undefined : search(edges[task] ?? [], [...path, task]);
      if (cycle) return cycle;
      cleared.add(task);
    }
    return undefined;
  };
  return search(edges.keys(), []);
}
