// A transfer as a run in the worker's own store, under an id of its own there.

import { join } from "node:path";
import { isInside } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, type Usage } from "../contract/run.ts";
import { checkCanTravel } from "../drivers/remote/driver.ts";
import { type RunTransfer, writeRunFiles } from "../drivers/remote/transfer.ts";
import { toRaw } from "../git/paths.ts";
import { GO_ON, retire } from "../runs/service.ts";
import { Lease } from "../store/lease.ts";
import type { Plan, RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { receiveTree } from "../work/isolated/transit.ts";

/** What is left of its limits, and nothing that could name a file of the worker's. */
function planOf(
  { assignment: { plan, from } }: RunTransfer,
  project: string,
  tools: readonly string[],
  usage: Usage,
): Plan {
  const cwd = join(project, plan.cwd);
  if (!isInside(project, cwd)) throw new Refusal('Its "cwd" is outside the project.');
  return {
    ...plan,
    project,
    cwd,
    // A scout reads the user's files, which exist here only in a workspace.
    mode: plan.mode === "sandbox" ? "sandbox" : "worktree",
    apply: false,
    tools: plan.tools.filter((tool) => tools.includes(tool)),
    skills: plan.skills?.filter((skill) => !/[\\/]/.test(skill)),
    timeoutMs: plan.timeoutMs && Math.max(1, plan.timeoutMs - (usage.ms - from.ms)),
    maxTurns: plan.maxTurns && plan.maxTurns - (usage.turns - from.turns),
  };
}

/** `lost` is the usage of an earlier worker, which may have spent more than it pushed. Needs the project's repository. */
export async function storeHosted(
  store: Store,
  project: string,
  transfer: RunTransfer,
  lost?: Usage,
): Promise<RunRecord> {
  const { assignment, progress, trees, files } = transfer;
  const most = (key: "tokens" | "cost"): number => Math.max(progress.usage[key], lost?.[key] ?? 0);
  const usage = { ...progress.usage, tokens: most("tokens"), cost: most("cost") };
  const plan = planOf(transfer, project, progress.tools, usage);
  checkCanTravel(plan);
  const { inbox, evidence, warnings, refusedHosts, notes, hints } = progress;
  const lease = Lease.create(store, {
    ...{
      name: assignment.name,
      launchedIn: project,
      plan,
      hosted: { limits: assignment.limits, sandbox: assignment.sandbox },
    },
    ...{ status: "paused", inbox, evidence, warnings, refusedHosts, notes, hints, usage },
  });
  try {
    const work = new IsolatedWork(lease);
    const moved = `[Belay] You have been moved, with your files as of your last finished call. Your workspace is now ${work.workspace.root}.`;
    const goOn = inbox.length ? "" : ` ${GO_ON}`;
    // With no message, the supervisor checks the answer that it has.
    if (inbox.length ? files["session.jsonl"] : !progress.isAnswered) lease.set({ inbox: [...inbox, moved + goOn] });
    work.keep({ commits: await work.history.start(trees.before, undefined), files: [], isInTree: true });
    await receiveTree(work, trees.after, []);
    writeRunFiles(store, lease.record.id, transfer);
    return lease.record;
  } finally {
    lease.release();
  }
}

/**
 * The run's files at this moment, for the caller to ask for later. What .worktreeinclude copied from the worker's clone
 * stays here, even if the child has edited it: it may hold the worker's secrets.
 */
export function treeToReturn(lease: Lease): () => Promise<string> {
  const { workspace, commits, record, project } = new IsolatedWork(lease);
  const own = workspace.state.copied.filter((file) => record.changes.files.includes(file));
  if (own.length) lease.note(`Its changes to the worker's own ignored files stay there: ${listed(own, 8)}.`);
  return async () => project.repo.treeWithout(await project.repo.treeOf(commits.after), own.map(toRaw));
}

/** Its work belongs to the user's side. Here, its workspace goes back to the pool and its checkpoint stays until `gc`. */
export function dismissHosted(store: Store, id: string): void {
  const lease = Lease.ifFree(store, id);
  if (!lease) return;
  try {
    if (hasUnappliedWork(lease.record)) lease.advance({ type: "discarded" });
    retire(lease, "it left this worker");
  } finally {
    lease.release();
  }
}
