// The launch boundary. Every child starts here, after the checks of depth, settings, rights and limits.

import { systemClock } from "../../base/clock.ts";
import { isFolder } from "../../base/files.ts";
import type { Verb } from "../../contract/manage.ts";
import { Refusal, ShuttingDown } from "../../contract/refusal.ts";
import { isIsolated } from "../../contract/run.ts";
import type { Task } from "../../contract/task.ts";
import { checkDepth } from "../../drivers/child.ts";
import { driverOf, whereElse } from "../../drivers/choose.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { poolOf } from "../../work/isolated/pool.ts";
import { resolveAfter } from "../after/resolve.ts";
import { type Caller, checkNotCancelled } from "../caller.ts";
import { followMove, wayToAdopt } from "../moved/follow.ts";
import { leaseIdle } from "../recovery.ts";
import { workspaceOf } from "../report.ts";
import type { Session } from "../session.ts";
import { draftRetry } from "../steps/retry.ts";
import { workFor } from "../supervisor/directory.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { admitAgain, admitAside, admitTasks } from "./admit.ts";
import { type AsStep, type Draft, draftTasks } from "./draft.ts";
import { approve, type Launcher, launcherOf, projectCode } from "./launcher.ts";

/** Refuses what a launch would refuse in these tasks, and gets their approvals. Nothing is stored or started. */
export async function checkTasks(
  session: Session,
  tasks: readonly Task[],
  caller: Caller,
  step?: AsStep,
): Promise<{ launcher: Launcher; drafts: Draft[] }> {
  checkDepth();
  const { parent, store } = session;
  await followMove(store, parent.cwd);
  const launcher = await launcherOf(parent, caller.ceiling);
  const after = resolveAfter(session, tasks);
  const drafts = (await draftTasks(store, launcher, tasks, step)).map((draft, at) => ({
    ...draft,
    plan: { ...draft.plan, quotaWaitMs: caller.quotaWaitMs },
    after: after[at],
  }));
  const codes = drafts.flatMap(({ plan, code = [] }) => [...code, ...projectCode(plan, launcher.settings)]);
  await approve(store, parent, codes, caller.approved);
  return { launcher, drafts };
}

/** From the last check to the queue there is no wait, so that nothing comes between them. */
function enqueue(session: Session, launcher: Launcher, caller: Caller, admit: () => Lease[]): Supervisor[] {
  if (session.isClosed) throw new ShuttingDown();
  checkNotCancelled(caller);
  return session.enqueue(admit(), launcher, caller.isWake ? 0 : (caller.askedAt ?? systemClock.wallTime()));
}

/** Queues all of the tasks, or none. */
export async function launch(
  session: Session,
  tasks: readonly Task[],
  caller: Caller,
  step?: AsStep,
): Promise<Supervisor[]> {
  const { launcher, drafts } = await checkTasks(session, tasks, caller, step);
  for (const driver of new Set(drafts.map(({ plan }) => driverOf(plan))))
    await driver.checkReady?.(launcher.settings, session.parent);
  return enqueue(session, launcher, caller, () => admitTasks(session, launcher, drafts, caller.ceiling));
}

async function checkCanGoOn({ parent }: Session, { id, plan: { project, tools } }: RunRecord): Promise<void> {
  if (!isFolder(project))
    throw new Refusal(
      `The folder of run ${id}, ${project}, is gone. Put it back, or run ${wayToAdopt(project)} in its new place.`,
    );
  if (tools.some((tool) => tool.startsWith("mcp__"))) await parent.toolsSettled();
}

/** Starts a new run from before a step of an idle one. Its lease keeps that one from being resumed or retired meanwhile. */
export async function retry(session: Session, id: string, verb: Verb, caller: Caller): Promise<Supervisor> {
  checkDepth();
  const { parent, store } = session;
  const launcher = await launcherOf(parent, caller.ceiling);
  const { settings } = launcher;
  const lease = await leaseIdle(store, id, "retry");
  try {
    await checkCanGoOn(session, lease.record);
    const draft = await draftRetry(store, lease.record, verb, launcher, caller);
    const { plan } = draft;
    if (isIsolated(plan.mode)) poolOf(store, plan.project).checkNotStuck(settings.maxWorktrees);
    await approve(store, parent, projectCode(plan, settings), caller.approved);
    await driverOf(plan).checkReady?.(settings, parent);
    const admit = (): Lease[] => admitTasks(session, launcher, [draft], caller.ceiling);
    return enqueue(session, launcher, caller, admit)[0] as Supervisor;
  } finally {
    lease.release();
  }
}

/**
 * Starts a child from a run that no process has. `ask` starts one for a side question. `resume` goes on with the run,
 * or takes up one whose child goes on elsewhere. So do `pause` and `stop`, which no check may refuse.
 * `isStillWanted` sees the run once no other process can change it.
 */
export async function relaunch(
  session: Session,
  id: string,
  verb: Verb,
  caller: Caller,
  isStillWanted?: (record: RunRecord) => boolean,
): Promise<Supervisor> {
  checkDepth();
  const { parent, store } = session;
  const { action } = verb;
  const launcher = await launcherOf(parent, caller.ceiling);
  const lease = await leaseIdle(store, id, action === "ask" ? action : "resume");
  const { record } = lease;
  const start = (admit: () => Lease[]): Supervisor => enqueue(session, launcher, caller, admit)[0] as Supervisor;
  try {
    if (isStillWanted?.(record) === false) throw new Refusal(`Run ${id} has become ${record.status} meanwhile.`);
    const driver = driverOf(record.plan);
    if (action === "pause" || action === "stop") {
      if (!whereElse(record)) throw new Refusal(`Run ${id} has just come back, and is ${record.status}.`);
      await driver.load?.();
      return start(() => [lease]);
    }
    if (record.status === "stopped")
      throw new Refusal(`Run ${id} is stopped, so "${action}" no longer works on it. Delegate a new task.`);
    await checkCanGoOn(session, record);
    if (action === "ask") {
      // Someone may have edited the run's workspace since its last checkpoint.
      if (workspaceOf(store, record)) await workFor(lease).save();
      return start(() => admitAside(session, launcher, record, verb));
    }
    await approve(store, parent, projectCode(record.plan, launcher.settings), caller.approved);
    await (whereElse(record) ? driver.load?.() : driver.checkReady?.(launcher.settings, parent));
    return start(() => admitAgain(session, launcher, lease, verb, caller));
  } finally {
    // A resumed run's lease has passed to its supervisor.
    if (!session.supervisorOf(id)) lease.release();
  }
}
