// A world that runs the real `pi` and `belay` programs, as built, inside the test's own process. Starting Pi costs a
// second, most of it to load code, and here the code loads once. Only the process around each program is fake, so use
// this for extensions, providers, prompts and Pi's own behaviour. For a fake clock, see ./world.ts.
// Signals, crashes, terminals, `--detach`, `belay shell` and a machine without a sandbox need a process of their own:
// pass `ownProcess`, or use ../world.ts. The slow suites give every program its own process.
import childProcess, { type SpawnOptions } from "node:child_process";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { inject, vi } from "vitest";
import type { ScriptedModel } from "../../../src/testing/index.ts";
import { Process } from "../process.ts";
import { needsSandbox } from "../sandbox.ts";
import { BELAY, type Options, PACKAGE, PI, World as RealWorld, test as realTest } from "../world.ts";
import { currentProcess, FakeProcess, installProcesses, setEnv } from "./process.ts";
import { piSdk } from "./sdk.ts";

export { delegate, inBackground, manage } from "../world.ts";

const load = createRequire(import.meta.url);

/** Pi keeps the first output streams that it sees, so every Pi gets these, which write for the process that calls. */
const PI_STREAMS = {
  stdout: { write: (...args) => currentProcess().stdout.write(...args) },
  stderr: { write: (...args) => currentProcess().stderr.write(...args) },
};

class PiProcess extends FakeProcess {
  override streamInside(name: "stdin" | "stdout" | "stderr") {
    return PI_STREAMS[name] ?? this[name];
  }
}

function startPi(args: string[], cwd: string, env: NodeJS.ProcessEnv) {
  const pi = new PiProcess(cwd, { ...env });
  // In RPC mode, `main` never returns: Pi exits from a listener.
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

/** Makes the Pi that `belay` starts run here too. Returns the way to undo that. */
function embedPiOfBelay() {
  const { spawn } = childProcess;
  const spy = vi.spyOn(childProcess, "spawn").mockImplementation((command, args, options: SpawnOptions) => {
    const belay = currentProcess();
    if (!belay || belay instanceof PiProcess || args?.[0] !== PI) return spawn(command, args, options);
    const pi = startPi(args.slice(1), String(options.cwd ?? belay.cwd), options.env ?? belay.env);
    pi.stdin.end();
    for (const output of [pi.stdout, pi.stderr]) output.pipe(belay.stderr, { end: false });
    return pi;
  });
  syncBuiltinESMExports();
  return () => {
    spy.mockRestore();
    syncBuiltinESMExports();
  };
}

export class World extends RealWorld {
  readonly #uninstall = [installProcesses(), embedPiOfBelay()];
  readonly #started: Process[] = [];

  override spawn(command: string, args: string[], options: Options = {}, stdin: "pipe" | "ignore" = "ignore") {
    const start = { [PI]: startPi, [BELAY]: startBelay }[args[0]];
    if (!start || options.ownProcess) return super.spawn(command, args, options, stdin);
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

export const test = realTest.extend<{ world: RealWorld }>({
  world: async ({ model }: { model: ScriptedModel }, use) => {
    const world = inject("exhaustive") ? new RealWorld(model) : new World(model);
    await use(world);
    await world.remove();
  },
});

export const sandboxTest = test.extend(needsSandbox);
