import { type ChildProcess, type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { ScriptedModel } from "../src/testing/index.ts";
import type { Contestant } from "./contestants.ts";
import { watchMemory } from "./memory.ts";

const PI = realpathSync(new URL("../node_modules/.bin/pi", import.meta.url));
const BELAY = realpathSync(new URL("../bin/belay.js", import.meta.url));
const TIMEOUT_MS = 300_000;
// Git's own upkeep would run in the background of a measurement.
const GIT_CONFIG = "[user]\nname = Bench\nemail = bench@localhost\n[maintenance]\nauto = false\n";

/** Makes a Node process say, as it exits, how many microseconds of user and system time all of its threads have used. */
const TELL_CPU_TIME = `data:text/javascript,process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  process.getBuiltinModule("fs").writeSync(2, "CPU time: " + (user + system));
});`;

interface PiRun {
  ms: number;
  cpuMs: number;
  peakMiB?: number;
}

interface PiOptions {
  /** Reads its CPU time. Without this, `cpuMs` is NaN. */
  cpu?: boolean;
  /** Watches its memory, at some cost in time. */
  memory?: boolean;
  /** Leaves the contestant's extension out. */
  bare?: boolean;
  /** Another extension to load. */
  probe?: string;
}

function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

/** One contestant's machine for one scenario: a home, a Pi set-up and a repository. */
export class Stage {
  /** The scenario's scratch folder. */
  readonly root: string;
  readonly model: ScriptedModel;
  /** Pi's own folder. */
  readonly agentDir: string;
  readonly #project: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #contestant: Contestant;
  readonly #extension: string | undefined;

  constructor(root: string, model: ScriptedModel, contestant: Contestant) {
    const home = mkdtempSync(join(root, "stage-"));
    this.root = root;
    this.model = model;
    this.agentDir = join(home, ".pi", "agent");
    this.#project = join(home, "project");
    this.#contestant = contestant;
    this.#extension = contestant.extension?.();
    // Pi caches transpiled extensions in TMPDIR, so it lasts from the warm-up through the rounds.
    this.#env = { PATH: process.env.PATH, HOME: home, TMPDIR: root, LANG: "C.UTF-8", ...model.install(this.agentDir) };
    for (const [path, value] of Object.entries(contestant.files ?? {})) this.configure(path, value);
    write(join(home, ".gitconfig"), GIT_CONFIG);
    mkdirSync(this.#project);
    this.git("init", "--quiet");
  }

  /** A new, empty stage for the same contestant. */
  another(): Stage {
    return new Stage(this.root, this.model, this.#contestant);
  }

  /** Writes a file in Pi's own folder. */
  configure(path: string, value: object | string): void {
    write(join(this.agentDir, path), typeof value === "string" ? value : JSON.stringify(value));
  }

  /** The contents of the files in Pi's own folder that match a glob. */
  readOwn(pattern: string): string[] {
    return globSync(pattern, { cwd: this.agentDir }).map((path) => readFileSync(join(this.agentDir, path), "utf8"));
  }

  startBelay(...args: string[]): ChildProcess {
    return spawn(process.execPath, [BELAY, ...args], {
      cwd: this.#project,
      env: this.#env,
      stdio: ["ignore", "pipe", "pipe"],
    });
  }

  /** Starts Pi with the contestant's extension, and leaves its input open. */
  startPi(...args: string[]): ChildProcessWithoutNullStreams {
    const extension = this.#extension ? ["-e", this.#extension] : [];
    return spawn(process.execPath, [PI, ...extension, ...args], { cwd: this.#project, env: this.#env });
  }

  belay(...args: string[]): string {
    return this.#run(process.execPath, [BELAY, ...args]);
  }

  git(...args: string[]): string {
    return this.#run("git", args);
  }

  sh(command: string): string {
    return this.#run("sh", ["-c", command]);
  }

  /** Adds variables for everything that it starts. */
  setEnv(env: NodeJS.ProcessEnv): void {
    Object.assign(this.#env, env);
  }

  write(path: string, content: string): void {
    write(join(this.#project, path), content);
  }

  #run(program: string, args: string[], input?: string): string {
    const limits = { timeout: TIMEOUT_MS, maxBuffer: 2 ** 28 };
    return execFileSync(program, args, {
      cwd: this.#project,
      env: this.#env,
      stdio: "pipe",
      encoding: "utf8",
      input,
      ...limits,
    });
  }

  read(path: string): string {
    return readFileSync(join(this.#project, path), "utf8");
  }

  /** Makes the project's first commit, of files by path, and checks it out. */
  commit(files: Record<string, string>): void {
    const data = (content: string): string => `data ${Buffer.byteLength(content)}\n${content}\n`;
    const entries = Object.entries(files).map(([path, content]) => `M 100644 inline ${path}\n${data(content)}`);
    const branch = this.git("symbolic-ref", "HEAD").trim();
    const commit = `commit ${branch}\ncommitter Bench <bench@localhost> now\n${data("Add files")}${entries.join("")}`;
    // A pack and a checkout, as in a clone. `git add` takes far longer.
    this.#run("git", ["fast-import", "--quiet", "--date-format=now", "--depth=0"], commit);
    this.git("-c", "checkout.workers=0", "reset", "--quiet", "--hard");
  }

  /** Runs `pi -p PROMPT` to its end. */
  async pi(prompt: string, { cpu, memory, bare, probe }: PiOptions = {}): Promise<PiRun> {
    const extensions = [bare ? undefined : this.#extension, probe].flatMap((path) => (path ? ["-e", path] : []));
    const start = performance.now();
    const pi = spawn(process.execPath, [...(cpu ? ["--import", TELL_CPU_TIME] : []), PI, ...extensions, "-p", prompt], {
      cwd: this.#project,
      env: this.#env,
      stdio: ["ignore", "ignore", "pipe"],
      timeout: TIMEOUT_MS,
      killSignal: "SIGKILL",
    });
    const stopWatching = memory && pi.pid ? watchMemory(pi.pid) : undefined;
    const [stderr, [code, signal]] = await Promise.all([text(pi.stderr), once(pi, "exit")]);
    const cpuMs = Number(/CPU time: (\d+)/.exec(stderr)?.[1]) / 1000;
    const result = { ms: performance.now() - start, cpuMs, peakMiB: stopWatching?.() };
    if (code !== 0) throw new Error(`Pi ended with ${signal ?? `code ${code}`}: ${stderr}`);
    return result;
  }
}
