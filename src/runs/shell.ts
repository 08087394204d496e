// `belay shell`: the user's own commands in an idle run's view.

import type { ShellResult } from "../contract/cli.ts";
import { about, Refusal } from "../contract/refusal.ts";
import { isActive, isIsolated } from "../contract/run.ts";
import type { UsersShell } from "../drivers/child.ts";
import { canWrite } from "../rules/rights/capability.ts";
import type { RunRecord } from "../store/record.ts";
import { oneLine } from "../text/plain.ts";
import type { Fleet } from "./fleet.ts";
import { asJob } from "./job.ts";
import { approve } from "./launch/approval.ts";
import { projectCode } from "./launch/draft.ts";
import { checkDepth, settingsOf } from "./launch/launch.ts";
import { reportOf } from "./lookup.ts";
import { claimIdle } from "./recovery.ts";
import { siteFor } from "./supervisor/site.ts";

export interface ShellRequest extends Pick<UsersShell, "command" | "input" | "output"> {
  /** The user's word for the project's `setup`, which a workspace that is built again needs. */
  approve?: boolean;
  /** Set where the user has no way to interrupt it: it then gets as long as a `verify`. */
  isTimed?: boolean;
}

export function checkHasView({ id, status, plan }: RunRecord): void {
  if (!isIsolated(plan.mode)) {
    throw new Refusal(
      canWrite(plan)
        ? `Run ${id} has no view to open: in ${plan.mode} mode it worked in the checkout. Use your own shell in ${plan.cwd}.`
        : `Run ${id} has no view to open: in ${plan.mode} mode it only reads, and keeps no files. Name a worktree or sandbox run.`,
    );
  }
  if (isActive({ status }))
    throw new Refusal(`Run ${id} is ${status}, so its view is in use. Wait for it, or pause it first.`);
}

/** The run is claimed meanwhile, and what changes in its files becomes part of its work. */
export async function openShell(
  fleet: Fleet,
  id: string,
  { approve: approved, isTimed, ...request }: ShellRequest,
): Promise<ShellResult> {
  checkDepth();
  const { store, parent } = fleet;
  const settings = await settingsOf(parent);
  const record = await claimIdle(store, id, "shell");
  try {
    checkHasView(record);
    // The files are a child's, so they get no more rights than the child had.
    if (record.plan.mode === "sandbox") about(`Run ${id}`, () => parent.checkSandbox());
    await approve(store, parent, projectCode({ ...record.plan, verify: undefined }, settings), approved);
    return await asJob(fleet, async (interrupted) => {
      const signal = isTimed ? AbortSignal.any([interrupted, AbortSignal.timeout(settings.verifyMs)]) : interrupted;
      const { work, cwd, isolation } = siteFor(store, record, parent, settings, signal);
      if (!isolation) throw new Error(`Run ${id} has no workspace.`);
      await work.commandStarting();
      const before = record.changes.commits?.after;
      const exit = await parent.runUsersShell({ ...request, run: id, cwd, isolation, signal });
      await work.commandEnded(oneLine(`belay shell: ${request.command ?? "interactive"}`, 200));
      await work.save();
      const hasChanged = record.changes.commits?.after !== before;
      // No `verify` has seen the files as they now are. An `apply` runs it again.
      if (hasChanged) record.evidence = record.evidence.filter(({ check }) => check !== "verify");
      store.write(record);
      return { ...exit, hasChanged, report: reportOf(store, record) };
    });
  } finally {
    store.release(id);
  }
}
