import { spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { test as base, expect } from "vitest";
import { call, ScriptedModel, type Step, say } from "../../src/testing/index.ts";
import { Folder } from "./folder.ts";
import { Process } from "./process.ts";
import { WIRES } from "./wires/index.ts";

export const PACKAGE = dirname(fileURLToPath(new URL("../../package.json", import.meta.url)));
const BIN = join(PACKAGE, "node_modules", ".bin");
export const PI = realpathSync(join(BIN, "pi"));
export const BELAY = join(PACKAGE, "bin", "belay.js");

export const delegate = (...tasks: object[]) => call("belay_delegate", { tasks });
export const inBackground = (...tasks: object[]) => call("belay_delegate", { tasks, background: true });
export const manage = (action: string, id?: string, more: object = {}) => call("belay_manage", { action, id, ...more });

export interface Options {
  args?: string[];
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Starts a real process even in the world of fake/embedded.ts. */
  ownProcess?: boolean;
}

/** A user's machine: a home, a Pi set-up with a scripted model, and a repository. Only the model is not real. */
export class World {
  readonly root: string;
  /** Built from nothing, so that no test sees the developer's keys or settings. */
  readonly env: NodeJS.ProcessEnv;
  readonly agent: Folder;
  readonly repo: Folder;
  readonly #processes: Process[] = [];
  #scripts = 0;

  constructor(
    readonly model: ScriptedModel,
    parentFolder = tmpdir(),
  ) {
    this.root = realpathSync(mkdtempSync(join(parentFolder, "belay-test-")));
    const agentDir = join(this.root, "home", ".pi", "agent");
    this.env = {
      PATH: [dirname(process.execPath), BIN, join(PACKAGE, "test/support/bin"), process.env.PATH].join(delimiter),
      HOME: join(this.root, "home"),
      TMPDIR: tmpdir(),
      LANG: "C.UTF-8",
      ...model.install(agentDir, { retry: { baseDelayMs: 20, maxRetries: 2 } }),
    };
    this.agent = new Folder(agentDir, this.env);
    this.repo = this.folder("repo");
    this.repo.git("init", "--quiet", "--initial-branch=main");
    this.repo.commit({ "README.md": "hello\n" });
  }

  folder(name: string) {
    return new Folder(join(this.root, name), this.env);
  }

  settings(settings: object) {
    this.agent.write("belay.json", JSON.stringify(settings, null, 2));
  }

  /** Installs an extension for the user. `body` is the body of its factory, with `pi` and `fs` in scope. */
  extension(name: string, body: string) {
    return this.agent.write(
      `extensions/${name}.js`,
      `import fs from "node:fs";\nexport default function (pi) {\n${body}\n}\n`,
    );
  }

  /** Scripts a model's replies, and returns the task or prompt that sets them off. */
  script(...steps: Step[]) {
    const task = `Script ${++this.#scripts}.`;
    return { task, requests: this.model.on(task, ...steps) };
  }

  spawn(
    command: string,
    args: string[],
    { cwd = this.repo.root, env }: Options = {},
    stdin: "pipe" | "ignore" = "ignore",
  ) {
    const started = new Process(
      spawn(command, args, { cwd, env: { ...this.env, ...env }, stdio: [stdin, "pipe", "pipe"] }),
    );
    this.#processes.push(started);
    return started;
  }

  /** Starts `pi -e . --mode json -p` with a parent that takes these steps and then answers. */
  startPi(steps: Step[], options: Options = {}) {
    const { task, requests } = this.script(...steps, say("Done."));
    return Object.assign(this.spawnPi(["--mode", "json", "-p", task], options), { requests });
  }

  /** The same, to its end. */
  async pi(steps: Step[], options: Options = {}) {
    const pi = this.startPi(steps, options);
    expect(await pi.exited, pi.stderr).toMatchObject({ code: 0 });
    return pi;
  }

  async delegate(...tasks: object[]) {
    return (await this.pi([delegate(...tasks)])).results[0];
  }

  /** Starts Pi in JSON mode on any prompt, such as a slash command. */
  startPrompt(prompt: string, options: Options = {}) {
    return this.spawnPi(["--mode", "json", "-p", prompt], options);
  }

  startRpc(options: Options = {}) {
    return this.spawnPi(["--mode", "rpc"], options, "pipe");
  }

  private spawnPi(args: string[], options: Options, stdin?: "pipe") {
    return this.spawn(process.execPath, [PI, "-e", PACKAGE, ...(options.args ?? []), ...args], options, stdin);
  }

  startBelay(args: string[], options: Options = {}) {
    return this.spawn(process.execPath, [BELAY, ...args], options);
  }

  async belay(...args: string[]) {
    const belay = this.startBelay(args);
    const { code } = await belay.exited;
    const { stdout, stderr } = belay;
    return { code, stdout, stderr, json: args.includes("--json") ? JSON.parse(stdout) : undefined };
  }

  async remove() {
    await Promise.all(this.#processes.map((started) => started.kill("SIGKILL")));
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

export const test = base.extend<{ model: ScriptedModel; world: World; repo: Folder }>({
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's dependencies from this pattern.
  model: async ({}, use) => {
    const model = await ScriptedModel.start(WIRES);
    await use(model);
    await model.close();
  },
  world: async ({ model }, use) => {
    const world = new World(model);
    await use(world);
    await world.remove();
  },
  repo: ({ world }, use) => use(world.repo),
});
