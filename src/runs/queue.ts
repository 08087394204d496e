import type { Settings } from "../config/settings.ts";
import { isIsolated } from "../contract/run.ts";
import { driverOf } from "../drivers/choose.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { poolOf } from "../work/isolated/pool.ts";
import { answersMessage, type Standing, standingOf } from "./after/dependencies.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";

export interface ActiveRun {
  supervisor: Supervisor;
  /** As they were at its launch. */
  settings: Settings;
}

const RETRY_MS = 250;

interface QueueDeps {
  /** Whether a run is paused only to move to another process. */
  isLeaving(id: string): boolean;
  /** The queue has looked again at what other processes have. */
  onPolled(): void;
}

/** Starts queued runs in their order, as far as `after`, `concurrency` and `maxWorktrees` allow. */
export function queueOf(
  store: Store,
  active: ReadonlyMap<string, ActiveRun>,
  { isLeaving, onPolled }: QueueDeps,
): { startNext(): void } {
  let retry: NodeJS.Timeout | undefined;

  /** Another process will not say when it is done with a workspace or a dependency. */
  function pollLater(): void {
    clearTimeout(retry);
    retry = setTimeout(() => {
      startNext();
      onPolled();
    }, RETRY_MS);
  }

  /** The queued runs whose dependencies have all landed. Pauses those that one of them blocks. */
  function readyAmong(all: readonly ActiveRun[]): ActiveRun[] {
    const known = new Map<string, Standing>();
    const standing = (id: string): Standing => {
      if (active.has(id)) return "underWay";
      const found = known.get(id) ?? (isLeaving(id) ? "underWay" : standingOf(store, id));
      known.set(id, found);
      return found;
    };
    const ready = all.filter(({ supervisor }) => {
      if (supervisor.phase !== "queued") return false;
      const standings = (supervisor.record.after ?? []).map(standing);
      if (standings.includes("blocks")) supervisor.pause("blocked");
      return standings.every((one) => one === "landed");
    });
    if ([...known.values()].includes("underWay")) pollLater();
    return ready;
  }

  function start(supervisor: Supervisor): void {
    const { after } = supervisor.record;
    try {
      if (after) supervisor.endWait(answersMessage(store, after));
    } catch (error) {
      supervisor.send({ type: "broke", error: `The answers that it waited for cannot be read: ${messageOf(error)}` });
    }
    supervisor.send({ type: "start" });
  }

  function startNext(): void {
    clearTimeout(retry);
    const all = [...active.values()];
    const takesPlace = ({ record }: Supervisor): boolean => driverOf(record.plan).takesPlace;
    const started = all.flatMap(({ supervisor }) =>
      takesPlace(supervisor) && supervisor.phase !== "queued" && !supervisor.record.waitsToLand ? supervisor : [],
    );
    const ready = readyAmong(all);
    for (const { supervisor } of ready) if (!takesPlace(supervisor)) start(supervisor);
    const elsewhere = new Map<string, string[]>();
    for (const { supervisor, settings } of ready.filter(({ supervisor }) => supervisor.phase === "queued")) {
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
      start(supervisor);
    }
  }

  function waitForWorkspace(supervisor: Supervisor, maxWorktrees: number): void {
    try {
      poolOf(store, supervisor.record.plan.project).checkNotStuck(maxWorktrees);
      pollLater();
    } catch (error) {
      supervisor.send({ type: "broke", error: messageOf(error) });
    }
  }

  return { startNext };
}
