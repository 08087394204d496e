// What a remote round adds: a git remote, a task queue, and a worker with a home and a clone of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { ScriptedModel } from "../src/testing/index.ts";
import { TemporalServer } from "../test/support/temporal-server.ts";
import { BELAY, PI_SETTINGS, put, type Stage } from "./stage.ts";
import { until } from "./until.ts";

/** One server for the whole soak, which starts when a round first needs it. */
export class SharedServer {
  #started?: Promise<{ server: TemporalServer; folder: string }>;

  async address(): Promise<string> {
    this.#started ??= (async () => {
      const folder = mkdtempSync(join(tmpdir(), "belay-soak-temporal-"));
      const server = new TemporalServer(folder);
      process.on("exit", () => void server.kill());
      await server.start();
      return { server, folder };
    })();
    return (await this.#started).server.address;
  }

  async close(): Promise<void> {
    if (!this.#started) return;
    const { server, folder } = await this.#started;
    await server.kill();
    rmSync(folder, { recursive: true, force: true });
  }
}

export class Worker {
  readonly root: string;
  readonly home: string;
  /** The setting `remote`, for both machines. */
  readonly setting: { address: string; taskQueue: string; git: string };
  readonly #stage: Stage;
  readonly #env: NodeJS.ProcessEnv;
  #process?: ChildProcess;
  #isReady = false;

  constructor(stage: Stage, model: ScriptedModel, address: string) {
    this.#stage = stage;
    this.root = join(stage.root, "worker");
    this.home = join(this.root, "home");
    this.setting = { address, taskQueue: basename(stage.root), git: join(stage.root, "depot.git") };
    const agentDir = join(this.home, ".pi", "agent");
    this.#env = { ...stage.env, HOME: this.home, ...model.install(agentDir, PI_SETTINGS) };
    put(join(agentDir, "belay.json"), JSON.stringify({ remote: this.setting }));
  }

  async install(): Promise<void> {
    await this.#stage.run("git", "init", "--quiet", "--bare", "--template=", this.setting.git);
    await this.#stage.run("git", "clone", "--quiet", "--no-local", "--template=", ".", join(this.root, "project"));
    await this.#start();
  }

  get #isAlive(): boolean {
    return this.#process?.exitCode === null && !this.#process.signalCode;
  }

  async #start(): Promise<void> {
    // In a process group of its own, so that one kill reaches the program and its Pi.
    const options = { cwd: join(this.root, "project"), env: this.#env, detached: true };
    this.#process = spawn(process.execPath, [BELAY, "worker"], { ...options, stdio: ["ignore", "ignore", "pipe"] });
    this.#process.stderr?.on("data", (text) => {
      this.#stage.log(`worker: ${text}`);
      this.#isReady ||= `${text}`.includes("Ready for");
    });
    await until("the worker was ready", () => this.#isReady || !this.#isAlive);
    if (!this.#isAlive) throw new Error("the worker did not start: see the log");
  }

  async end(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    const pid = this.#process?.pid;
    this.#isReady = false;
    if (pid && this.#isAlive) process.kill(signal === "SIGKILL" ? -pid : pid, signal);
    await until("the worker ended", () => !this.#isAlive);
  }

  /** Ends it and starts another. False if another fault is doing so already. */
  async replace(signal: "SIGTERM" | "SIGKILL"): Promise<boolean> {
    if (!this.#isReady) return false;
    await this.end(signal);
    await this.#start();
    return true;
  }
}
