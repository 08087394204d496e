import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../base/clock.ts";
import { IMPATIENT, suspendedText } from "../base/waiting.ts";
import { DEFAULT_SETTINGS } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { isActive } from "../contract/run.ts";
import { whereElse } from "../drivers/choose.ts";
import { queued } from "../rules/lifecycle/state.ts";
import { canWrite } from "../rules/rights/capability.ts";
import { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { Project, repositoryOf } from "../work/project.ts";
import { retryUntilStored, storeOverdue } from "./overdue.ts";
import { workFor } from "./supervisor/directory.ts";
import { Supervisor } from "./supervisor/supervisor.ts";

/** Taking the checkout's lock finishes or reverses a write that was cut. */
async function finishWrite(store: Store, { plan }: RunRecord): Promise<void> {
  const project = new Project(store, plan.project, { waiter: IMPATIENT });
  if (project.writer.isUnfinished()) await project.exclusively(async () => {});
}

/** Puts a run whose owner died in order, and releases its claim. Returns it if it was active. */
async function recover(store: Store, id: string): Promise<RunRecord | undefined> {
  const found = store.read(id);
  // The owner may have died in the middle of an apply or an undo.
  if (found) await finishWrite(store, found);
  const record = store.read(id);
  // A run whose child goes on elsewhere has lost only its watcher.
  if (!record || !isActive(record) || whereElse(record)) {
    if (!record) store.remove(id);
    store.release(id);
    return record && whereElse(record) ? record : undefined;
  }
  // An earlier call without a result was cut by an earlier crash, and a writer's calls run one at a time.
  const last = store.journal(id).calls().at(-1);
  const lease = new Lease(store, record);
  lease.set({ interrupted: last?.result ? undefined : last?.summary });
  const supervisor = new Supervisor(lease, queued(DEFAULT_SETTINGS, canWrite(record.plan), record.inbox), {
    clock: systemClock,
    directory: () => ({ work: workFor(lease), cwd: record.plan.cwd, open: async () => {} }),
  });
  supervisor.send({ type: "crash" });
  await supervisor.settled;
  return record;
}

/** Without its claim, nothing would mark the run as crashed. So only a damaged one is let go unrecovered. */
async function recoverClaimed(store: Store, id: string): Promise<RunRecord | undefined> {
  try {
    return await recover(store, id);
  } catch (error) {
    if (error instanceof Refusal) store.release(id);
    else retryUntilStored(id, () => recover(store, id).then(() => true));
    throw error;
  }
}

export interface Recovered {
  paused: RunRecord[];
  /** Those that go on elsewhere, with no one to watch them. */
  unattended: RunRecord[];
  problems: string[];
}

/** Pauses the runs of every process that died. A run that cannot be recovered costs only itself. */
export async function recoverCrashed(store: Store): Promise<Recovered> {
  const paused: RunRecord[] = [];
  const unattended: RunRecord[] = [];
  const problems: string[] = [];
  await storeOverdue();
  for (const id of store.orphans()) {
    try {
      if (!store.claim(id)) continue;
      const record = await recoverClaimed(store, id);
      if (record && !record.asideOf) (whereElse(record) ? unattended : paused).push(record);
    } catch (error) {
      problems.push(`Run ${id} could not be recovered: ${messageOf(error)}`);
    }
  }
  return { paused, unattended, problems };
}

function claim(store: Store, id: string): boolean {
  try {
    return store.claim(id);
  } catch (error) {
    const record = store.read(id);
    const after = record?.changes.commits?.after;
    const place = after ? ` The work is kept in commit ${after} of ${repositoryOf(store, record.plan.project)}.` : "";
    throw new Error(`Nothing was done to run ${id}: ${messageOf(error)}.${place}`);
  }
}

/** Takes an idle run for this process and reads it afresh. The caller releases it. */
export async function leaseIdle(store: Store, id: string, action: string): Promise<Lease> {
  await storeOverdue();
  for (let attempt = 1; ; attempt++) {
    // The pool or another action holds an idle run only for a moment.
    for (
      let tries = 0;
      tries < 100 && store.ownerOf(id).state === "alive" && !isActive(store.read(id) ?? { status: "queued" });
      tries++
    )
      await sleep(30);
    const owner = store.ownerOf(id);
    if (owner.state === "alive" || !claim(store, id)) {
      const where = owner.state === "alive" && owner.pid && owner.pid !== process.pid ? ` in process ${owner.pid}` : "";
      throw new Refusal(
        `Run ${id} is in use${where}, so "${action}" cannot be done now. ${suspendedText(owner) || "Wait for it or pause it first."}`,
      );
    }
    try {
      // A full disk may have kept a whole write from being recorded.
      const found = store.read(id);
      if (found) await finishWrite(store, found);
      const record = store.read(id);
      if (!record) throw new Refusal(`Run ${id} no longer exists.`);
      const elsewhere = whereElse(record);
      if (elsewhere && action !== "resume")
        throw new Refusal(
          `Run ${id} is ${elsewhere}, so "${action}" cannot be done now. Collect it or pause it first.`,
        );
      if (elsewhere || (owner.state === "free" && !isActive(record))) return new Lease(store, record);
      if (attempt > 1)
        throw new Refusal(`Run ${id} crashed and could not be recovered. Check the space in ${store.folder}.`);
      await recover(store, id);
    } catch (error) {
      store.release(id);
      throw error;
    }
  }
}
