import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { TemporalServer } from "../test/support/temporal-server.ts";
import { BELAY } from "./contestants.ts";
import { Stage } from "./stage.ts";

/** A Temporal server, a git remote and workers with homes of their own, all on this machine. */
export class Pool {
  readonly #server: TemporalServer;
  readonly #newStage: () => Stage;
  readonly #workers: ChildProcess[] = [];

  private constructor(server: TemporalServer, newStage: () => Stage) {
    this.#server = server;
    this.#newStage = newStage;
  }

  static async start(user: Stage): Promise<Pool> {
    const server = new TemporalServer(user.root);
    await server.start();
    const remote = { address: server.address, git: join(user.root, "depot.git") };
    user.git("init", "--quiet", "--bare", remote.git);
    user.configure("belay.json", { remote });
    return new Pool(server, () => new Stage(user.root, user.model, { ...BELAY, files: { "belay.json": { remote } } }));
  }

  async resize(workers: number): Promise<void> {
    for (const worker of this.#workers.splice(workers)) if (worker.kill("SIGTERM")) await once(worker, "exit");
    while (this.#workers.length < workers) {
      const worker = this.#newStage().startBelay("worker");
      this.#workers.push(worker);
      let log = "";
      await new Promise<void>((resolve, reject) => {
        worker.on("exit", () => reject(new Error(`A worker ended: ${log}`)));
        worker.stderr?.on("data", (text) => {
          log += text;
          if (log.includes("Ready")) resolve();
        });
      });
    }
  }

  async close(): Promise<void> {
    await this.resize(0);
    await this.#server.kill();
  }
}
