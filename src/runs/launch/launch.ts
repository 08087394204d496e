import { requireRemote } from "../../config/remote.ts";
import { loadSettings, type Settings } from "../../config/settings.ts";
import { about, Refusal } from "../../contract/refusal.ts";
import type { Ceiling } from "../../contract/schedule.ts";
import type { Task } from "../../contract/task.ts";
import { DEPTH_MARKER, type Parent } from "../../drivers/child.ts";
import type { RunRecord } from "../../store/record.ts";
import { type ApplyOptions, checkNotStopped } from "../actions.ts";
import type { Fleet } from "../fleet.ts";
import { claimIdle } from "../recovery.ts";
import { type Site, siteFor } from "../supervisor/site.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { admitAgain, admitAside, admitTasks } from "./admit.ts";
import { approve } from "./approval.ts";
import { under, wholeParent } from "./ceiling.ts";
import { codeIn, draftTasks, projectCode, type Step } from "./draft.ts";
import { checkCanRun } from "./plan.ts";

/**
 * `approve` is the user's word, from the command line, for the project's code that this request needs.
 * `ceiling` lowers the parent's rights to those of whoever asked for this earlier.
 */
export type Launch = { approve?: boolean; ceiling?: Ceiling } & (
  | { tasks: readonly Task[]; step?: Step }
  | { resume: string; message?: string; timeoutMs?: number }
  /** Takes up a run that is with the workers, for a caller who pauses or stops it at once. So no check can refuse. */
  | { toHalt: string }
  | { ask: string; message: string; timeoutMs?: number }
);

export async function settingsOf(parent: Parent): Promise<Settings> {
  const isTrusted = parent.isTrusted();
  const settings = await loadSettings(parent.agentDir, isTrusted ? parent.cwd : undefined);
  if (isTrusted || !wholeParent(parent).isTrusted()) return settings;
  // A ceiling that withholds trust must not lift the project's denials and spend caps.
  const { policy, maxTokens, maxCost } = await loadSettings(parent.agentDir, parent.cwd);
  return { ...settings, policy, maxTokens, maxCost };
}

/** Lets an `apply` run an idle run's `verify` again, under the same checks as a launch. */
export function landingOptions(
  { store, parent }: Fleet,
  signal = new AbortController().signal,
  approved = false,
): ApplyOptions {
  const site = async (record: RunRecord): Promise<Site> => {
    checkDepth();
    const settings = await settingsOf(parent);
    about(`Run ${record.id}`, () => checkCanRun(record.plan, parent));
    await approve(store, parent, projectCode(record.plan, settings), approved);
    return siteFor(store, record, parent, settings, signal);
  };
  return { site, signal };
}

/** A remote run never falls back to this machine: without a server, a worker and the git remote, it is refused. */
async function checkWorkers(fleet: Fleet, settings: Settings): Promise<void> {
  const { agentDir, cwd } = fleet.parent;
  await (await fleet.dispatcher()).check(requireRemote(settings, agentDir), cwd);
}

/** Checks depth, settings, rights and limits, and then queues the whole request. A refusal starts nothing. */
export async function launch(whole: Fleet, request: Launch): Promise<Supervisor[]> {
  checkDepth();
  const fleet = under(whole, request.ceiling);
  const { parent, store } = fleet;
  const settings = await settingsOf(parent);
  const enqueue = (admit: () => RunRecord[]): Supervisor[] => {
    if (fleet.isClosed) throw new Refusal("Pi is shutting down, so nothing was started.");
    const records = admit();
    fleet.settings = settings;
    return fleet.enqueue(records);
  };
  if ("tasks" in request) {
    const drafts = await draftTasks(fleet, settings, request.tasks, request.step);
    await approve(store, parent, codeIn(drafts, settings), request.approve);
    if (drafts.some(({ plan }) => plan.remote)) await checkWorkers(fleet, settings);
    return enqueue(() => admitTasks(fleet, settings, drafts));
  }

  if ("toHalt" in request) {
    await fleet.dispatcher();
    const record = await claimIdle(store, request.toHalt, "resume");
    try {
      if (!record.away) throw new Refusal(`Run ${record.id} has just come back, and is ${record.status}.`);
      return enqueue(() => [record]);
    } finally {
      if (!fleet.supervisorOf(record.id)) store.release(record.id);
    }
  }

  const action = "ask" in request ? "ask" : "resume";
  const record = await claimIdle(store, "ask" in request ? request.ask : request.resume, action);
  try {
    checkNotStopped(record, action);
    if (record.plan.tools.some((tool) => tool.startsWith("mcp__"))) await parent.toolsSettled();
    if ("ask" in request) return enqueue(() => admitAside(fleet, settings, record, request.message, request.timeoutMs));
    await approve(store, parent, projectCode(record.plan, settings), request.approve);
    if (record.plan.remote) await (record.away ? fleet.dispatcher() : checkWorkers(fleet, settings));
    return enqueue(() => admitAgain(fleet, settings, record, request.message, request.timeoutMs));
  } finally {
    // A resumed run's claim has passed to its supervisor.
    if (!fleet.supervisorOf(record.id)) store.release(record.id);
  }
}

/** Refuses what a launch would refuse in these tasks, and gets their approvals. Starts nothing. */
export async function checkTasks(fleet: Fleet, tasks: readonly Task[], approved?: boolean): Promise<void> {
  const settings = await settingsOf(fleet.parent);
  const drafts = await draftTasks(fleet, settings, tasks);
  await approve(fleet.store, fleet.parent, codeIn(drafts, settings), approved);
}

export function checkDepth(): void {
  if (!process.env[DEPTH_MARKER]) return;
  throw new Refusal("Refused by depth: this is a child's command, and a child cannot delegate. Do the work yourself.");
}
