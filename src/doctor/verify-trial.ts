// `belay doctor --verify`: one command in fresh views, as a writer's `verify` would be run, and in the checkout.

import { realTarget } from "../base/paths.ts";
import type { Mode } from "../contract/run.ts";
import type { Finding, VerifyTrial } from "../contract/setup.ts";
import { checkDepth } from "../drivers/child.ts";
import { projectOf } from "../git/paths.ts";
import { type CommandOutcome, explainTrial } from "../rules/evidence/trial.ts";
import { whyNoInspect } from "../runs/launch/inspect.ts";
import { approve, type Launcher, launcherOf, projectCode } from "../runs/launch/launcher.ts";
import { checkCanRun } from "../runs/launch/plan.ts";
import type { Runs } from "../runs/service.ts";
import { directoryFor } from "../runs/supervisor/directory.ts";
import { Lease } from "../store/lease.ts";
import type { Plan } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { dropCheckpoints } from "../work/prune.ts";
import type { Verified } from "../work/work.ts";

/** A view belongs to a run, so the trial makes one that has no child, and removes it again. */
async function attempt(
  store: Store,
  { parent, settings }: Launcher,
  plan: Plan,
  signal: AbortSignal,
): Promise<CommandOutcome> {
  const lease = Lease.create(store, { name: "doctor --verify", launchedIn: plan.project, plan, status: "stopped" });
  const { record } = lease;
  const { id } = record;
  // If a crash leaves it, no list shows it and `gc` removes it.
  lease.set({ asideOf: id });
  // With no limit on the pool, it takes no workspace that holds someone's unfinished work.
  const { work, verify } = directoryFor(lease, { parent, settings: { ...settings, maxWorktrees: Infinity } }, signal);
  try {
    if (!verify) throw new Error("There is no command to try.");
    if (!(work instanceof IsolatedWork)) return await verify();
    const verified: Verified = await work.verify(verify, signal);
    const { view, workspace } = work;
    const facts = { ...(await view.kind()), root: workspace.root, secrets: await view.secrets() };
    return { ...verified, view: facts, refusedHosts: record.refusedHosts };
  } finally {
    try {
      if (work instanceof IsolatedWork) {
        work.workspace.remove();
        await dropCheckpoints(work.project, id);
      }
      store.remove(id);
    } finally {
      lease.release();
    }
  }
}

export async function tryVerify({ session }: Runs, trial: VerifyTrial, signal: AbortSignal): Promise<Finding[]> {
  checkDepth();
  const { store, parent } = session;
  const launcher = await launcherOf(parent);
  const { settings } = launcher;
  const cwd = realTarget(parent.cwd);
  const project = projectOf(cwd);
  const planFor = (mode: Mode): Plan => ({
    ...{ agent: mode, mode, tools: [], model: "", thinking: "off", prompt: "" },
    ...{ project, cwd, verify: trial.command },
  });
  checkCanRun(planFor("worktree"), launcher);
  // The command is the user's own, even if the project's file has the same.
  await approve(store, parent, projectCode({ ...planFor("worktree"), verify: undefined }, settings), trial.approve);
  return session.asJob(signal, async (signal) => {
    const inMode = async (mode: Mode): Promise<CommandOutcome> => {
      const attempted = await attempt(store, launcher, planFor(mode), signal);
      signal.throwIfAborted();
      return attempted;
    };
    const worktree = await inMode("worktree");
    const sandbox = whyNoInspect(launcher) ? undefined : await inMode("sandbox");
    // Last, since what it builds there would otherwise be in the views.
    const checkout = trial.inCheckout ? await inMode("direct") : undefined;
    return explainTrial({ project, hasNetwork: settings.sandbox.network === true, worktree, sandbox, checkout });
  });
}
