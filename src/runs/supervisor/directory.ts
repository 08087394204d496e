import { hasWorkspace, isIsolated } from "../../contract/run.ts";
import type { WorkingDirectory } from "../../drivers/driver.ts";
import { reopenConflict } from "../../landing/attempt.ts";
import { isWriter } from "../../rules/rights/capability.ts";
import type { Lease } from "../../store/lease.ts";
import { oneLine } from "../../text/plain.ts";
import { CrossChecks } from "../../work/checks/cross-checks.ts";
import { DirectWork } from "../../work/direct/direct-work.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import type { Verified, Work } from "../../work/work.ts";
import type { Launcher } from "../launch/launcher.ts";
import { type DirectoryContext, type Place, type ViewListener, workspaceDirectory } from "./workspace-directory.ts";

/** `crossChecks` is set for an isolated writer with a `verify`, unless the settings turn them off. */
export type CheckedDirectory = WorkingDirectory & { crossChecks?: CrossChecks };

const refuse = (): Promise<never> => Promise.reject(new Error("This child only reads."));
const nothing = async (): Promise<undefined> => undefined;
const READING: Work = {
  open: nothing,
  noteRead: nothing,
  writeFile: refuse,
  commandStarting: refuse,
  commandEnded: refuse,
  save: nothing,
  verify: refuse,
};

/** A run's work as any process can look after it. It cannot run commands. */
export function workFor(lease: Lease): Work {
  const { plan, changes } = lease.record;
  if (hasWorkspace(plan.mode)) return new IsolatedWork(lease);
  // A resume may have narrowed a writer's tools, and its earlier work still needs looking after.
  return isWriter(plan.tools) || plan.verify || changes.commits ? new DirectWork(lease) : READING;
}

/** A run's working directory under a parent, which can run its `setup` and `verify`. `signal` ends those. */
export function directoryFor(
  lease: Lease,
  { parent, settings }: Pick<Launcher, "parent" | "settings">,
  signal: AbortSignal,
  listener?: ViewListener,
): CheckedDirectory {
  const { id, plan } = lease.record;
  const run: DirectoryContext["run"] = (command, { cwd, isolation }, { asParent }) =>
    parent.run({ run: id, timeoutMs: settings.verifyMs, signal, command, cwd, isolation, asParent });
  const { inView, ...place }: Place = hasWorkspace(plan.mode)
    ? workspaceDirectory(lease, { parent, settings, signal, listener, run })
    : { work: workFor(lease), cwd: plan.cwd };
  const { work } = place;
  const briefing = work instanceof IsolatedWork ? () => reopenConflict(work) : undefined;
  const directory = { ...place, briefing, open: () => work.open() };
  const written = plan.verify;
  if (!written) return directory;
  const verify = async (): Promise<Verified> => {
    const command = (await inView?.(written)) ?? written;
    listener?.verifying?.(true);
    const running = run(command, directory, { asParent: true });
    const { ok, blocked, ending, output } = await running.finally(() => listener?.verifying?.(false));
    return { ok, blocked, detail: `\`${oneLine(written, 200)}\` ${ending}${ok ? "." : `:\n${output}`}` };
  };
  const { sandbox, setup, workspaceView, verifyMs } = settings;
  const conditions = JSON.stringify([written, plan.cwd, plan.mode, sandbox, setup, workspaceView, verifyMs]);
  const isCrossChecked = settings.crossCheck && isIsolated(plan.mode) && work instanceof IsolatedWork;
  const crossChecks = isCrossChecked ? new CrossChecks(work, verify, conditions) : undefined;
  return { ...directory, verify, crossChecks, terms: JSON.stringify([parent.session, conditions]) };
}
