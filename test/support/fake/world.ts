// A world whose `pi` and `belay` run inside the test's own process, at a small part of the cost of real ones.
// Real: all of Belay but the Pi session of a child, git, files, commands, Pi's tools and transcripts, the scripted model.
// Fake: the loops of the parent and the child, the process around them, and the clock.
// A test of extensions, prompts, signals or crashes needs the real Pi: see ../world.ts, or `world.real` for one step.
import { setInterval } from "node:timers";
import { vi } from "vitest";
import { connect } from "../../../src/api/index.ts";
import { main } from "../../../src/surfaces/cli/main.ts";
import { type ScriptedModel, type Step, say } from "../../../src/testing/index.ts";
import { Process } from "../process.ts";
import { needsSandbox } from "../sandbox.ts";
import { type Options, PACKAGE, World as RealWorld, test as realTest } from "../world.ts";
import { FakeClock } from "./clock.ts";
import { FakePi, type Mode } from "./pi.ts";
import { FakeProcess, installProcesses, setEnv } from "./process.ts";
import { printEvent, printMode, rpcMode } from "./programs.ts";

export { delegate, inBackground, manage } from "../world.ts";

vi.mock("../../../src/surfaces/cli/pi-process.ts", async () => ({ inPi: (await import("./programs.ts")).inPi }));
vi.mock("../../../src/pi/parent.ts", async (importOriginal) => {
  const real = await importOriginal<typeof import("../../../src/pi/parent.ts")>();
  const { FakeChild } = await import("./child.ts");
  const piParent: typeof real.piParent = (host, ...rest) =>
    Object.assign(real.piParent(host, ...rest), {
      checkPi: async () => {},
      open: async (spec) => new FakeChild(host, spec),
    });
  return { ...real, piParent };
});

/** More than any grace period. */
const TEARDOWN_SKIP_MS = 600_000;

export class World extends RealWorld {
  readonly clock = new FakeClock();
  readonly #uninstall: (() => void)[];
  readonly #started: Process[] = [];

  constructor(model: ScriptedModel, parentFolder?: string) {
    super(model, parentFolder);
    this.#uninstall = [installProcesses(), this.clock.install()];
  }

  /** Starts real processes on the same files and model. They keep the real time. */
  readonly real = {
    startPi: (steps: Step[], options?: Options) => super.startPi(steps, options),
    startRpc: (options?: Options) => super.startRpc(options),
    startBelay: (args: string[], options?: Options) => super.startBelay(args, options),
  };

  override extension(): never {
    throw new Error("The fake Pi loads no extensions. Use the real one, from test/support/world.ts.");
  }

  override startPi(steps: Step[], options: Options = {}) {
    const { task, requests } = this.script(...steps, say("Done."));
    return Object.assign(this.startPrompt(task, options), { requests });
  }

  override startPrompt(prompt: string, options: Options = {}) {
    return this.#startPi("json", options, (pi) => printMode(pi, prompt));
  }

  override startRpc(options: Options = {}) {
    return this.#startPi("rpc", options, rpcMode);
  }

  /** As `startRpc`, but Belay sees a terminal: after the prompt "/belay", `view()` is the live view's component. */
  startTui(options: Options = {}) {
    return this.#startPi("tui", options, rpcMode);
  }

  override startBelay(args: string[], options: Options = {}) {
    return this.#start(options, () => main(args, PACKAGE));
  }

  override async remove() {
    for (const { child } of this.#started) child.teardown.abort();
    const hurry = setInterval(() => this.clock.advance(TEARDOWN_SKIP_MS), 20);
    try {
      await Promise.all(this.#started.map(({ exited }) => exited));
    } finally {
      clearInterval(hurry);
      for (const uninstall of this.#uninstall) uninstall();
      await super.remove();
    }
  }

  #start({ cwd = this.repo.root, env }: Options, program: () => Promise<number>) {
    setEnv({ ...this.env, ...env });
    const fake = new FakeProcess(cwd);
    const started = new Process(fake);
    this.#started.push(started);
    fake.start(program);
    return started;
  }

  #startPi(mode: Mode, options: Options, program: (pi: FakePi) => Promise<number>) {
    let pi: FakePi;
    const started = this.#start(options, () => {
      const { stdout } = process;
      pi = new FakePi(process.cwd(), options.args ?? [], mode, (event) => printEvent(event, stdout));
      return program(pi);
    });
    return Object.assign(started, {
      /** Belay as another extension of this Pi sees it. */
      api: () => connect(pi, pi.ctx),
      view: () => pi.ui.view,
      reload: () => started.request({ type: "reload" }),
    });
  }
}

export const test = realTest.extend<{ world: World; clock: FakeClock }>({
  world: async ({ model }, use) => {
    const world = new World(model);
    await use(world);
    await world.remove();
  },
  clock: ({ world }, use) => use(world.clock),
});

export const sandboxTest = test.extend(needsSandbox);
