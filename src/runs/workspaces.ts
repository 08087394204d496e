import type { Settings } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { Pool } from "../work/isolated/pool.ts";
import { Workspace } from "../work/isolated/workspace.ts";
import { Project } from "../work/project.ts";

/** A run's workspace, while it exists. */
export function workspaceOf(store: Store, { id, plan }: RunRecord): string | undefined {
  const workspace = isIsolated(plan.mode) ? new Workspace(new Project(store, plan.project), id) : undefined;
  return workspace?.exists ? workspace.root : undefined;
}

export function checkRecovery(store: Store, project: string, { maxWorktrees }: Settings): void {
  const stuck = new Pool(store, project).inRecovery().map(({ id }) => id);
  if (stuck.length < maxWorktrees) return;
  throw new Refusal(
    `Every workspace ("maxWorktrees" is ${maxWorktrees}) is in recovery, with the work of ${stuck.join(", ")}. ` +
      'Mend what "status" names, then "apply", "stop" or "discard" those runs.',
  );
}
