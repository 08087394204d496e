// A world that runs the real `pi` and `belay` programs, as built, inside the test's own process. Starting Pi costs a
// second, most of it to load code, and here the code loads once. Only the process around each program is fake, so use
// this for extensions, providers, prompts and Pi's own behaviour. For a fake clock, see ./world.ts.
// Signals, crashes, terminals and a machine without a sandbox need a process of their own: pass `ownProcess`, or use
// ../world.ts. An exhaustive suite gives every program its own process.

import childProcess, { type SpawnOptions } from "node:child_process";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { Writable } from "node:stream";
import { inject, vi } from "vitest";
import { Process } from "../process.ts";
import { needsSandbox } from "../sandbox.ts";
import { BELAY, type Options, PACKAGE, PI, test as realTest, World } from "../world.ts";
import { currentProcess, FakeProcess, installProcesses, setEnv } from "./process.ts";
import { piSdk } from "./sdk.ts";

export { BELAY, delegate, inBackground, manage, PACKAGE, PI, type World } from "../world.ts";

const load = createRequire(import.meta.url);

/** Pi keeps the first output streams that it sees, so every Pi gets these, which write for the process that calls. */
const PI_STREAMS = { stdout: writingTo("stdout"), stderr: writingTo("stderr") };

function writingTo(name: "stdout" | "stderr") {
  return Object.assign(new Writable(), { write: (...args) => currentProcess()[name].write(...args) });
}

class PiProcess extends FakeProcess {
  override streamInside(name: "stdin" | "stdout" | "stderr") {
    return PI_STREAMS[name] ?? this[name];
  }
}

/** In RPC mode, Pi exits from a listener, where nothing would catch a throw. */
class RpcProcess extends PiProcess {
  override exitFromInside(code: number) {
    this.exit(code);
  }
}

function startPi(args: string[], cwd: string, env: NodeJS.ProcessEnv) {
  const pi = new (args.includes("rpc") ? RpcProcess : PiProcess)(cwd, { ...env });
  pi.start(async () => {
    await piSdk.main(args);
    const { exitCode = 0 } = process;
    process.exitCode = undefined;
    return Number(exitCode);
  });
  return pi;
}

function startBelay(args: string[], cwd: string, env: NodeJS.ProcessEnv) {
  const belay = new FakeProcess(cwd, { ...env });
  belay.start(() => load(join(PACKAGE, "dist", "cli.js")).main(args, PACKAGE));
  return belay;
}

const PROGRAMS = { [PI]: startPi, [BELAY]: startBelay };

/** These hand their streams to another process, or start one that outlives them. */
const needsOwnProcess = (args: string[]) => args[1] === "shell" || args.includes("--detach");

/** Makes the programs that `belay` starts run here too. Returns the way to undo that. */
function embedChildrenOfBelay() {
  const { spawn } = childProcess;
  const spy = vi.spyOn(childProcess, "spawn").mockImplementation((command, args, options: SpawnOptions) => {
    const belay = currentProcess();
    const start = belay && !(belay instanceof PiProcess) && PROGRAMS[args?.[0]];
    if (!start) return spawn(command, args, options);
    const child = start(args.slice(1), String(options.cwd ?? belay.cwd), options.env ?? belay.env);
    child.stdin.end();
    for (const [index, output] of [child.stdout, child.stderr].entries()) {
      const to = options.stdio[index + 1];
      if (to === "pipe") child.on("exit", () => output.end());
      else if (to !== "ignore") output.pipe(belay.stderr, { end: false });
    }
    return child;
  });
  syncBuiltinESMExports();
  return () => {
    spy.mockRestore();
    syncBuiltinESMExports();
  };
}

class EmbeddedWorld extends World {
  readonly #uninstall = [installProcesses(), embedChildrenOfBelay()];
  readonly #started: Process[] = [];

  override spawn(command: string, args: string[], options: Options = {}, stdin: "pipe" | "ignore" = "ignore") {
    const start = PROGRAMS[args[0]];
    if (!start || options.ownProcess || needsOwnProcess(args)) return super.spawn(command, args, options, stdin);
    // Node's own code, such as `homedir()`, reads the real environment.
    setEnv(this.env);
    const started = new Process(start(args.slice(1), options.cwd ?? this.repo.root, { ...this.env, ...options.env }));
    if (stdin === "ignore") started.child.stdin.end();
    this.#started.push(started);
    return started;
  }

  override async remove() {
    try {
      await Promise.all(this.#started.map((started) => started.quit()));
    } finally {
      for (const uninstall of this.#uninstall) uninstall();
      await super.remove();
    }
  }
}

const testIn = (Kind: typeof World) =>
  realTest.extend<{ world: World }>({
    world: async ({ model }, use) => {
      const world = new Kind(model);
      await use(world);
      await world.remove();
    },
  });

export const test = testIn(inject("exhaustive") ? World : EmbeddedWorld);

/** For a test that reaches into the programs, as by replacing a function of Node's. It runs here in every suite. */
export const inProcessTest = testIn(EmbeddedWorld);

export const sandboxTest = test.extend(needsSandbox);
