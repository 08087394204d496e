// `belay shell`: the user's own commands in an idle run's view.

import type { ShellResult } from "../contract/cli.ts";
import { about, Refusal } from "../contract/refusal.ts";
import { isActive, isIsolated } from "../contract/run.ts";
import { checkDepth, type UsersShell } from "../drivers/child.ts";
import { canWrite } from "../rules/rights/capability.ts";
import type { RunRecord } from "../store/record.ts";
import { oneLine } from "../text/plain.ts";
import type { Caller } from "./caller.ts";
import { approve, launcherOf, projectCode } from "./launch/launcher.ts";
import { leaseIdle } from "./recovery.ts";
import { reportOf } from "./report.ts";
import type { Session } from "./session.ts";
import { directoryFor } from "./supervisor/directory.ts";

export interface ShellRequest extends Pick<UsersShell, "command" | "input" | "output"> {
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
  session: Session,
  id: string,
  { isTimed, ...request }: ShellRequest,
  caller: Caller,
): Promise<ShellResult> {
  checkDepth();
  const { store, parent } = session;
  const launcher = await launcherOf(parent, caller.ceiling);
  const { settings } = launcher;
  const lease = await leaseIdle(store, id, "shell");
  const { record } = lease;
  try {
    checkHasView(record);
    // The files are a child's, so they get no more rights than the child had.
    if (record.plan.mode === "sandbox") about(`Run ${id}`, () => parent.checkSandbox());
    // A workspace that is built again needs the project's `setup`.
    await approve(store, parent, projectCode({ ...record.plan, verify: undefined }, settings), caller.approved);
    return await session.asJob(caller.signal, async (interrupted) => {
      const signal = isTimed ? AbortSignal.any([interrupted, AbortSignal.timeout(settings.verifyMs)]) : interrupted;
      const { work, cwd, isolation } = directoryFor(lease, launcher, signal);
      if (!isolation) throw new Error(`Run ${id} has no workspace.`);
      await work.commandStarting();
      const before = record.changes.commits?.after;
      const exit = await parent.runUsersShell({ ...request, run: id, cwd, isolation, signal });
      await work.commandEnded(oneLine(`belay shell: ${request.command ?? "interactive"}`, 200));
      await work.save();
      const hasChanged = record.changes.commits?.after !== before;
      // No `verify` has seen the files as they now are. An `apply` runs it again.
      if (hasChanged) lease.dropEvidence(({ check }) => check === "verify");
      lease.update();
      session.tell("changed", record);
      return { ...exit, hasChanged, report: reportOf(store, record) };
    });
  } finally {
    lease.release();
  }
}
