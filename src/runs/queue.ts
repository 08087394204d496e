import type { Settings } from "../config/settings.ts";
import { isIsolated } from "../contract/run.ts";
import { driverOf } from "../drivers/choose.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { poolOf } from "../work/isolated/pool.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

export interface ActiveRun {
  supervisor: Supervisor;
  /** As they were at its launch. */
  settings: Settings;
}

/** Starts queued runs in their order, as far as `concurrency` and `maxWorktrees` allow. */
export function queueOf(store: Store, active: ReadonlyMap<string, ActiveRun>): { startNext(): void } {
  let retry: NodeJS.Timeout | undefined;

  function startNext(): void {
    clearTimeout(retry);
    const all = [...active.values()];
    const takesPlace = ({ record }: Supervisor): boolean => driverOf(record.plan).takesPlace;
    for (const { supervisor } of all) if (!takesPlace(supervisor)) supervisor.send({ type: "start" });
    const started = all.flatMap(({ supervisor }) =>
      takesPlace(supervisor) && supervisor.phase !== "queued" && !supervisor.record.waitsToLand ? supervisor : [],
    );
    const elsewhere = new Map<string, string[]>();
    for (const { supervisor, settings } of all.filter(({ supervisor }) => supervisor.phase === "queued")) {
      const { concurrency, maxWorktrees } = settings;
      if (started.length >= concurrency) return;
      const { mode, project } = supervisor.record.plan;
      if (isIsolated(mode)) {
        const taken =
          elsewhere.get(project) ??
          poolOf(store, project)
            .taken()
            .filter((id) => !active.has(id));
        elsewhere.set(project, taken);
        const here = started.filter(({ record: { plan } }) => isIsolated(plan.mode) && plan.project === project);
        if (here.length + taken.length >= maxWorktrees) {
          if (!here.length) waitForWorkspace(supervisor, maxWorktrees);
          continue;
        }
      }
      started.push(supervisor);
      supervisor.send({ type: "start" });
    }
  }

  /** Another process has the workspaces, and will not say when it is done. */
  function waitForWorkspace(supervisor: Supervisor, maxWorktrees: number): void {
    try {
      poolOf(store, supervisor.record.plan.project).checkNotStuck(maxWorktrees);
      clearTimeout(retry);
      retry = setTimeout(startNext, 250);
    } catch (error) {
      supervisor.send({ type: "broke", error: messageOf(error) });
    }
  }

  return { startNext };
}
