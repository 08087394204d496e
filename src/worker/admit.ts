// A parcel as a run in the worker's own store, under an id of its own there.
import { join } from "node:path";
import { isInside } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, type Usage } from "../contract/run.ts";
import { type Parcel, writeRunFiles } from "../drivers/remote/transfer.ts";
import { toRaw } from "../git/paths.ts";
import { retire } from "../runs/actions.ts";
import { GO_ON } from "../runs/launch/resume-message.ts";
import { addNote, type Plan, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { receiveTree } from "../work/isolated/transit.ts";
import type { Project } from "../work/project.ts";

/** What is left of its limits, and nothing that could name a file of the worker's. */
function planOf({ brief: { plan, from } }: Parcel, project: string, tools: readonly string[], usage: Usage): Plan {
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
export async function admitGuest(store: Store, project: string, parcel: Parcel, lost?: Usage): Promise<RunRecord> {
  const { brief, progress, trees, files } = parcel;
  const most = (key: "tokens" | "cost"): number => Math.max(progress.usage[key], lost?.[key] ?? 0);
  const usage = { ...progress.usage, tokens: most("tokens"), cost: most("cost") };
  const plan = planOf(parcel, project, progress.tools, usage);
  const id = store.claimNew();
  try {
    const record: RunRecord = {
      id,
      name: brief.name,
      createdAt: Date.now(),
      launchedIn: project,
      plan,
      guest: { limits: brief.limits, sandbox: brief.sandbox },
      status: "paused",
      inbox: progress.inbox,
      changes: { state: "none", files: [] },
      evidence: progress.evidence,
      warnings: progress.warnings,
      refusedHosts: progress.refusedHosts,
      notes: progress.notes,
      usage,
    };
    const work = new IsolatedWork(store, record);
    const moved = `[Belay] You have been moved, with your files as of your last finished call. Your workspace is now ${work.workspace.root}.`;
    const goOn = progress.inbox.length ? "" : ` ${GO_ON}`;
    // With no message, the supervisor checks the answer that it has.
    if (progress.inbox.length ? files["session.jsonl"] : !progress.isAnswered)
      record.inbox = [...progress.inbox, moved + goOn];
    work.update({ commits: await work.history.start(trees.before, undefined) });
    await receiveTree(work, trees.after, []);
    writeRunFiles(store, id, parcel);
    return record;
  } finally {
    store.release(id);
  }
}

/**
 * The run's files at this moment, for the caller to ask for later. What .worktreeinclude copied from the worker's clone
 * stays here, even if the child has edited it: it may hold the worker's secrets.
 */
export function treeToReturn(store: Store, { repo }: Project, record: RunRecord): () => Promise<string> {
  const { workspace, commits } = new IsolatedWork(store, record);
  const own = workspace.state.copied.filter((file) => record.changes.files.includes(file));
  if (own.length) addNote(record, `Its changes to the worker's own ignored files stay there: ${listed(own, 8)}.`);
  return async () => repo.treeWithout(await repo.treeOf(commits.after), own.map(toRaw));
}

/** Its work belongs to the user's side. Here, its workspace goes back to the pool and its checkpoint stays until `gc`. */
export function dismissGuest(store: Store, id: string): void {
  if (!store.claim(id)) return;
  try {
    const record = store.read(id);
    if (!record) return;
    if (hasUnappliedWork(record)) record.changes = { ...record.changes, state: "discarded", recovery: undefined };
    retire(store, record, "it left this worker");
  } finally {
    store.release(id);
  }
}
