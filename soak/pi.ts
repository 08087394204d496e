import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PACKAGE, PI, type Stage } from "./stage.ts";
import { until } from "./until.ts";

const RELOAD_COMMAND = join(import.meta.dirname, "reload-command.ts");

interface PiEvent {
  type: string;
  id?: string;
  result?: { content: { text: string }[] };
}

/** A real Pi in RPC mode, which goes on with the session in `sessionFile` if there is one. */
export class Pi {
  isAlive = true;
  /** Whether the parent is in a turn. */
  isBusy = false;
  isReloading = false;
  /** Whether the soak has told it to end. */
  isDoomed = false;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #answered = new Set<string | undefined>();
  #commands = 0;
  #turns = 0;

  constructor(stage: Stage, sessionFile: string) {
    const args = [PI, "-e", PACKAGE, "-e", RELOAD_COMMAND, "--session", sessionFile, "--mode", "rpc"];
    this.#process = spawn(process.execPath, args, { cwd: stage.checkout, env: stage.env });
    const log = (text: string): void => stage.log(`Pi ${this.#process.pid}: ${text}`);
    this.#process.stdin.on("error", () => {});
    this.#process.stderr.on("data", (text) => log(`${text}`));
    this.#process.on("exit", (code, signal) => {
      log(`ended with ${signal ?? code}`);
      this.isAlive = this.isBusy = false;
    });
    createInterface(this.#process.stdout).on("line", (line) => {
      // A kill can cut the last line.
      if (
        !line.startsWith("{") ||
        !/"(response|agent_start|agent_settled|tool_execution_end|extension_\w+)"/.test(line)
      )
        return;
      try {
        this.#observe(JSON.parse(line), line, log);
      } catch {
        log(`cut: ${line}`);
      }
    });
  }

  #observe({ type, id, result }: PiEvent, line: string, log: (text: string) => void): void {
    if (type === "response") this.#answered.add(id);
    if (type === "agent_start") this.isBusy = this.isAlive;
    if (type === "agent_settled") {
      this.isBusy = false;
      this.#turns++;
    }
    log(result?.content[0]?.text ?? line.slice(0, 400));
  }

  async command(command: { type: string; [field: string]: unknown }): Promise<void> {
    const id = `${++this.#commands}`;
    this.#process.stdin.write(`${JSON.stringify({ id, ...command })}\n`);
    await until(`Pi answered "${command.type}"`, () => this.#answered.has(id) || !this.isAlive);
  }

  async prompt(message: string): Promise<void> {
    const turns = this.#turns;
    await this.command({ type: "prompt", message, streamingBehavior: "followUp" });
    await until("the parent's turn ended", () => this.#turns > turns || !this.isAlive);
  }

  async reload(): Promise<void> {
    this.isReloading = true;
    await this.command({ type: "prompt", message: "/again" });
    this.isReloading = false;
  }

  /** With no signal, it quits as at the end of its input. */
  async end(signal?: NodeJS.Signals): Promise<void> {
    this.isDoomed = true;
    if (signal) this.#process.kill(signal);
    else this.#process.stdin.end();
    await until("Pi ended", () => !this.isAlive);
  }
}
