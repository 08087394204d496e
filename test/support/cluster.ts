import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { call } from "../../src/testing/index.ts";
import type { Process } from "./process.ts";
import { hasTemporal, TemporalServer } from "./temporal-server.ts";
import { test as base, World } from "./world.ts";

export const remote = (task: string, more: object = {}) => ({ task, mode: "worktree", remote: true, ...more });
export const write = (path: string, content = `${path}\n`, more = {}) => call("write", { path, content }, more);

/** Another machine, with a home and a clone of its own, that runs `belay worker`. */
export class Worker {
  process!: Process;
  /** The Pi that the binary has started, in which the children run. */
  pi = 0;

  constructor(readonly world: World) {}

  async start() {
    this.process = this.world.startBelay(["worker"]);
    await expect.poll(() => this.process.stderr, { timeout: 80_000 }).toContain("Ready");
    this.pi = Number(execFileSync("ps", ["-o", "pid=", "--ppid", `${this.process.child.pid}`]));
    return this;
  }

  signal(signal: NodeJS.Signals) {
    if (this.pi && this.process.child.exitCode === null && !this.process.child.signalCode)
      process.kill(this.pi, signal);
  }

  async kill() {
    this.signal("SIGKILL");
    await this.process?.kill("SIGKILL");
  }

  /** Whether a request to the model came from this worker. */
  sent({ system }: { system: string }) {
    return system.includes(this.world.root);
  }
}

/** The user's machine, a git remote and a task queue. */
export class Cluster {
  readonly remote: Record<string, unknown>;
  readonly depot;
  readonly #workers: Worker[] = [];

  constructor(
    readonly world: World,
    readonly server: TemporalServer,
  ) {
    this.depot = world.folder("depot.git");
    this.depot.git("init", "--quiet", "--bare");
    this.remote = { address: server.address, taskQueue: randomUUID(), git: this.depot.root };
    this.settings({});
  }

  settings(settings: object) {
    this.world.settings({ remote: this.remote, ...settings });
  }

  get refs() {
    return this.depot.git("for-each-ref", "--format=%(refname)").split("\n").filter(Boolean);
  }

  get records() {
    const store = new Store(this.world.agent.root);
    return store.readAll(store.ids());
  }

  /** `prepare` sets the machine up before the worker starts. */
  worker(settings: object = {}, prepare?: (machine: World) => void) {
    const machine = new World(this.world.model);
    rmSync(machine.repo.root, { recursive: true });
    this.world.repo.git("clone", "--quiet", ".", machine.repo.root);
    machine.settings({ remote: this.remote, ...settings });
    prepare?.(machine);
    const worker = new Worker(machine);
    this.#workers.push(worker);
    return worker.start();
  }

  async remove() {
    for (const worker of this.#workers) {
      await worker.kill();
      await worker.world.remove();
    }
  }
}

export const test = base.extend<{ server: TemporalServer | undefined; cluster: Cluster }>({
  server: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const folder = mkdtempSync(join(tmpdir(), "belay-temporal-"));
      const server = hasTemporal ? new TemporalServer(folder) : undefined;
      await server?.start();
      await use(server);
      await server?.kill();
      rmSync(folder, { recursive: true, force: true });
    },
    { scope: "file" },
  ],
  cluster: async ({ world, server, task, skip }, use) => {
    if (!server) {
      // Vitest's default reporter only counts skipped tests.
      process.stderr.write(`Skipped "${task.name}": "temporal" is not on the PATH.\n`);
      return skip();
    }
    const cluster = new Cluster(world, server);
    await use(cluster);
    await cluster.remove();
  },
});
