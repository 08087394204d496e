// `belay doctor --verify`: one command in fresh views, as a writer's `verify` would be run, and in the checkout.

import { realTarget } from "../base/paths.ts";
import type { Settings } from "../config/settings.ts";
import type { Mode } from "../contract/run.ts";
import type { Finding, VerifyTrial } from "../contract/setup.ts";
import { projectOf } from "../git/paths.ts";
import { type CommandOutcome, explainTrial } from "../rules/evidence/trial.ts";
import type { Fleet } from "../runs/fleet.ts";
import { asJob } from "../runs/job.ts";
import { approve } from "../runs/launch/approval.ts";
import { projectCode } from "../runs/launch/draft.ts";
import { whyNoInspect } from "../runs/launch/inspect.ts";
import { checkDepth, settingsOf } from "../runs/launch/launch.ts";
import { checkCanRun } from "../runs/launch/plan.ts";
import { siteFor } from "../runs/supervisor/site.ts";
import type { Plan, RunRecord } from "../store/record.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { dropCheckpoints } from "../work/prune.ts";
import type { Verified } from "../work/work.ts";

/** A view belongs to a run, so the trial makes one that has no child, and removes it again. */
async function attempt(
  { store, parent }: Fleet,
  settings: Settings,
  plan: Plan,
  signal: AbortSignal,
): Promise<CommandOutcome> {
  const id = store.claimNew();
  const record: RunRecord = {
    id,
    name: "doctor --verify",
    createdAt: Date.now(),
    launchedIn: plan.project,
    plan,
    // If a crash leaves it, no list shows it and `gc` removes it.
    asideOf: id,
    status: "stopped",
    inbox: [],
    changes: { state: "none", files: [] },
    evidence: [],
    notes: [],
    usage: { turns: 0, toolCalls: 0, tokens: 0, cost: 0, ms: 0 },
  };
  // With no limit on the pool, it takes no workspace that holds someone's unfinished work.
  const { work, verify } = siteFor(store, record, parent, { ...settings, maxWorktrees: Infinity }, signal);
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
      store.release(id);
    }
  }
}

export async function tryVerify(fleet: Fleet, trial: VerifyTrial): Promise<Finding[]> {
  checkDepth();
  const { store, parent } = fleet;
  const settings = await settingsOf(parent);
  const cwd = realTarget(parent.cwd);
  const project = projectOf(cwd);
  const planFor = (mode: Mode): Plan => ({
    ...{ agent: mode, mode, tools: [], model: "", thinking: "off", prompt: "" },
    ...{ project, cwd, verify: trial.command },
  });
  checkCanRun(planFor("worktree"), parent);
  // The command is the user's own, even if the project's file has the same.
  await approve(store, parent, projectCode({ ...planFor("worktree"), verify: undefined }, settings), trial.approve);
  return asJob(fleet, async (signal) => {
    const inMode = async (mode: Mode): Promise<CommandOutcome> => {
      const attempted = await attempt(fleet, settings, planFor(mode), signal);
      signal.throwIfAborted();
      return attempted;
    };
    const worktree = await inMode("worktree");
    const sandbox = whyNoInspect(parent) ? undefined : await inMode("sandbox");
    // Last, since what it builds there would otherwise be in the views.
    const checkout = trial.inCheckout ? await inMode("direct") : undefined;
    return explainTrial({ project, hasNetwork: settings.sandbox.network === true, worktree, sandbox, checkout });
  });
}
