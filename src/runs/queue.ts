import type { Settings } from "../config/settings.ts";
import { isIsolated } from "../contract/run.ts";
import type { Store } from "../store/store.ts";
import { messageOf } from "../text/plain.ts";
import { Pool } from "../work/isolated/pool.ts";
import type { Supervisor } from "./supervisor/supervisor.ts";
import { checkRecovery } from "./workspaces.ts";

/** Starts queued runs in their order, as far as `concurrency` and `maxWorktrees` allow. */
export class Queue {
  readonly #store: Store;
  readonly #active: ReadonlyMap<string, Supervisor>;
  readonly #settings: () => Settings;
  #retry?: NodeJS.Timeout;

  constructor(store: Store, active: ReadonlyMap<string, Supervisor>, settings: () => Settings) {
    this.#store = store;
    this.#active = active;
    this.#settings = settings;
  }

  startNext(): void {
    clearTimeout(this.#retry);
    const { concurrency, maxWorktrees } = this.#settings();
    // The task queue is where remote runs wait.
    for (const supervisor of this.#active.values())
      if (supervisor.record.plan.remote && supervisor.phase === "queued") supervisor.send({ type: "start" });
    const all = [...this.#active.values()].filter(({ record }) => !record.plan.remote);
    const started = all.filter(({ phase }) => phase !== "queued");
    const elsewhere = new Map<string, string[]>();
    for (const supervisor of all.filter(({ phase }) => phase === "queued")) {
      if (started.length >= concurrency) return;
      const { mode, project } = supervisor.record.plan;
      if (isIsolated(mode)) {
        const taken =
          elsewhere.get(project) ?? new Pool(this.#store, project).taken().filter((id) => !this.#active.has(id));
        elsewhere.set(project, taken);
        const here = started.filter(({ record: { plan } }) => isIsolated(plan.mode) && plan.project === project);
        if (here.length + taken.length >= maxWorktrees) {
          if (!here.length) this.#waitForWorkspace(supervisor);
          continue;
        }
      }
      started.push(supervisor);
      supervisor.send({ type: "start" });
    }
  }

  /** Another process has the workspaces, and will not say when it is done. */
  #waitForWorkspace(supervisor: Supervisor): void {
    try {
      checkRecovery(this.#store, supervisor.record.plan.project, this.#settings());
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.startNext(), 250);
    } catch (error) {
      supervisor.send({ type: "broke", error: messageOf(error) });
    }
  }
}
