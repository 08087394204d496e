import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { ScriptedModel } from "../src/testing/index.ts";
import type { Contestant } from "./contestants.ts";
import { watchMemory } from "./memory.ts";

const PI = realpathSync(new URL("../node_modules/.bin/pi", import.meta.url));
const BELAY = realpathSync(new URL("../bin/belay.js", import.meta.url));
const TIMEOUT_MS = 300_000;

/** One contestant's machine for one scenario: a home, a Pi set-up and a repository. */
export class Stage {
  readonly model: ScriptedModel;
  readonly #project: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #extension: string | undefined;

  constructor(root: string, model: ScriptedModel, { extension, settings = {} }: Contestant) {
    const home = mkdtempSync(join(root, "stage-"));
    const agentDir = join(home, ".pi", "agent");
    this.model = model;
    this.#project = join(home, "project");
    this.#extension = extension;
    // Pi caches transpiled extensions in TMPDIR, so it lasts from the warm-up through the rounds.
    this.#env = { PATH: process.env.PATH, HOME: home, TMPDIR: root, LANG: "C.UTF-8", ...model.install(agentDir) };
    for (const [name, value] of Object.entries(settings)) this.configure(name, value);
    mkdirSync(this.#project);
    this.git("init", "--quiet");
  }

  /** Writes a JSON file in Pi's own folder. */
  configure(name: string, value: object): void {
    writeFileSync(join(this.#env.PI_CODING_AGENT_DIR ?? "", name), JSON.stringify(value));
  }

  startBelay(...args: string[]): ChildProcess {
    return spawn(process.execPath, [BELAY, ...args], {
      cwd: this.#project,
      env: this.#env,
      stdio: ["ignore", "pipe", "pipe"],
    });
  }

  git(...args: string[]): void {
    // Git's own upkeep would run in the background of a measurement.
    const settings = ["user.name=Bench", "user.email=bench@localhost", "maintenance.auto=false"];
    const options = settings.flatMap((setting) => ["-c", setting]);
    execFileSync("git", [...options, ...args], { cwd: this.#project, env: this.#env, stdio: "pipe" });
  }

  read(path: string): string {
    return readFileSync(join(this.#project, path), "utf8");
  }

  /** Writes files to the project, by path, and commits them. */
  commit(files: Record<string, string>): void {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.#project, path)), { recursive: true });
      writeFileSync(join(this.#project, path), content);
    }
    // Straight into a pack, as in a clone. Loose objects take far longer to write and to remove.
    this.git("-c", "core.bigFileThreshold=1", "add", "--all");
    this.git("commit", "--quiet", "-m", "Add files");
  }

  /** Runs `pi -p PROMPT` to its end. `memory` watches it, at some cost in time; `bare` leaves the extension out. */
  async pi(
    prompt: string,
    { memory = false, bare = false } = {},
  ): Promise<{ ms: number; peakMiB: number | undefined }> {
    const args = [PI, ...(this.#extension && !bare ? ["-e", this.#extension] : []), "-p", prompt];
    const start = performance.now();
    const pi = spawn(process.execPath, args, {
      cwd: this.#project,
      env: this.#env,
      stdio: ["ignore", "ignore", "pipe"],
      timeout: TIMEOUT_MS,
      killSignal: "SIGKILL",
    });
    const stopWatching = memory && pi.pid ? watchMemory(pi.pid) : undefined;
    const [stderr, [code, signal]] = await Promise.all([text(pi.stderr), once(pi, "exit")]);
    const result = { ms: performance.now() - start, peakMiB: stopWatching?.() };
    if (code !== 0) throw new Error(`Pi ended with ${signal ?? `code ${code}`}: ${stderr}`);
    return result;
  }
}
