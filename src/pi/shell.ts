import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { BashOperations, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { isObject } from "../contract/values.ts";
import { DEPTH_MARKER, type Isolation } from "../drivers/child.ts";
import { type Invocation, launchIn } from "../exec/launch.ts";
import { RUN_MARKER, signalGroup, Watchdog } from "../exec/watchdog.ts";
import { stateFolder } from "../store/layout.ts";
import { noteOutputLog } from "../store/output-logs.ts";
import { attempt } from "../text/plain.ts";
import type { Host } from "./host.ts";
import { enclosureOf } from "./isolation.ts";

/** How long a command that is being ended has to remove its lock files. A sandboxed one has none. */
const TERMINATE_MS = 300;
/** How long output may keep coming after the shell has exited. A background job can hold the pipe for ever. */
const DRAIN = { quietMs: 100, mostMs: 1000 };

export function exitOf(shell: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    shell.on("error", reject).on("exit", (code, signal) => {
      const finish = (): void => {
        clearTimeout(quiet);
        clearTimeout(most);
        for (const stream of [shell.stdout, shell.stderr]) stream?.removeAllListeners("data").resume();
        resolve(code ?? 128 + (signal ? constants.signals[signal] : 0));
      };
      const quiet = setTimeout(finish, DRAIN.quietMs);
      const most = setTimeout(finish, DRAIN.mostMs);
      for (const stream of [shell.stdout, shell.stderr]) stream?.on("data", () => quiet.refresh());
      shell.on("close", finish);
    });
  });
}

/**
 * Runs a child's commands. Pi's own operations kill them at once on SIGTERM and leave them running on SIGKILL;
 * these let a command have its grace, and end it with its owner.
 */
export class Shell implements BashOperations {
  readonly #host: Host;
  readonly #run: string;
  readonly #isolation?: () => Isolation;
  #watchdog?: Watchdog;

  constructor(host: Host, run: string, isolation?: () => Isolation) {
    this.#host = host;
    this.#run = run;
    this.#isolation = isolation;
  }

  get isConfined(): boolean {
    return this.#isolation?.().sandbox !== undefined;
  }

  marked(env: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
    return { ...env, [DEPTH_MARKER]: "1", [RUN_MARKER]: this.#run };
  }

  /** Has the run keep the name of each log that Pi's tool writes, as soon as it is known, so that `gc` can remove it. */
  notingLogs<Tool extends Pick<ToolDefinition, "execute">>(tool: Tool): Tool {
    const runFolder = join(stateFolder(this.#host.sdk.getAgentDir()), "runs", this.#run);
    const execute: ToolDefinition["execute"] = async (id, args, signal, onUpdate, ctx) => {
      let noted: string | undefined;
      const note = <Result extends { details: unknown }>(result: Result): Result => {
        const file = isObject(result.details) ? result.details.fullOutputPath : undefined;
        if (typeof file === "string" && file !== noted) {
          noted = file;
          // A full disk must not fail the command.
          attempt(() => noteOutputLog(runFolder, file));
        }
        return result;
      };
      const update: typeof onUpdate = (partial) => {
        note(partial);
        onUpdate?.(partial);
      };
      return note(await tool.execute(id, args, signal, update, ctx));
    };
    return { ...tool, execute };
  }

  exec: BashOperations["exec"] = async (command, cwd, options) => {
    const { signal, timeout } = options;
    // Pi's bash tool knows "aborted" and "timeout:" by their exact words.
    if (signal?.aborted) throw new Error("aborted");
    if (timeout !== undefined && !(timeout > 0 && timeout * 1000 < 2 ** 31))
      throw new Error("Invalid timeout: give a positive number of seconds.");
    if (!existsSync(cwd)) throw new Error(`The working folder does not exist: ${cwd}`);

    const { sdk, session } = this.#host;
    const shellPath = session.settingsManager.getShellPath();
    const config = sdk.getShellConfig(shellPath);
    const plain = { argv: [config.shell, ...config.args, command], cwd, env: this.marked(options.env) };
    const enclosure = this.#isolation && enclosureOf(this.#host, this.#isolation());
    const launch = await (enclosure && launchIn(enclosure, plain, signal))?.catch((error: unknown) => {
      throw signal?.aborted ? new Error("aborted") : error;
    });
    let exitCode: number | null = 0;
    try {
      if (signal?.aborted) throw new Error("aborted");
      // Windows has no process groups. There Node puts a child in a job object that ends with Pi.
      ({ exitCode } = await (process.platform === "win32"
        ? sdk.createLocalBashOperations({ shellPath }).exec(command, cwd, { ...options, env: (launch ?? plain).env })
        : this.#spawn(launch ?? plain, options)));
      return { exitCode };
    } finally {
      await launch?.end(exitCode !== 0);
    }
  };

  async #spawn(
    { argv, cwd, env }: Invocation,
    { onData, signal, timeout }: Parameters<BashOperations["exec"]>[2],
  ): Promise<{ exitCode: number }> {
    const timedOut = new Error(`timeout:${timeout}`);
    this.#watchdog ??= new Watchdog(this.#run);
    const watchdog = this.#watchdog;
    const [program = "", ...args] = argv;
    const shell = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const { pid } = shell;
    if (pid) watchdog.watch(pid);
    shell.stdout?.on("data", onData);
    shell.stderr?.on("data", onData);

    let ended: { why: Error; kill: NodeJS.Timeout } | undefined;
    const end = (why: Error): void => {
      if (!pid || ended) return;
      signalGroup(pid, "SIGTERM");
      ended = { why, kill: setTimeout(signalGroup, TERMINATE_MS, pid, "SIGKILL") };
    };
    const abort = (): void => end(new Error("aborted"));
    signal?.addEventListener("abort", abort);
    const timer = timeout ? setTimeout(end, timeout * 1000, timedOut) : undefined;
    try {
      const exitCode = await exitOf(shell);
      if (ended) throw ended.why;
      return { exitCode };
    } finally {
      clearTimeout(timer);
      clearTimeout(ended?.kill);
      if (ended && pid) signalGroup(pid, "SIGKILL");
      signal?.removeEventListener("abort", abort);
      watchdog.watch();
      // A background job keeps its pipes, since a write to a closed one would kill it. They must not keep Pi alive.
      for (const stream of [shell.stdout, shell.stderr]) (stream as { unref?(): void } | null)?.unref?.();
    }
  }

  async endAll(): Promise<void> {
    const watchdog = this.#watchdog;
    this.#watchdog = undefined;
    await watchdog?.endAll();
  }
}
