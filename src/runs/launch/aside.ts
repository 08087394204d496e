import type { WorkingDirectory } from "../../drivers/driver.ts";
import type { Lease } from "../../store/lease.ts";
import { type DirectoryContext, workspaceDirectory } from "../supervisor/workspace-directory.ts";

/**
 * Where a side question to an isolated run reads: a workspace of its own, built from that run's checkpoint. The run's
 * own may be gone, or go to another run in the middle of the question. Undefined for any other run.
 */
export function asideDirectory(lease: Lease, context: Omit<DirectoryContext, "run">): WorkingDirectory | undefined {
  const { asideOf, changes, plan } = lease.record;
  if (!asideOf || plan.mode !== "scout" || !changes.commits) return undefined;
  // It runs no command, and takes no workspace from unfinished work.
  const settings = { ...context.settings, setup: undefined, maxWorktrees: Infinity };
  const run = (): Promise<never> => Promise.reject(new Error("A side question only reads."));
  const { work, cwd, isolation } = workspaceDirectory(lease, { ...context, settings, run });
  return { work, cwd, isolation, open: () => work.open() };
}
