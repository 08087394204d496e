// The user's own shell or command in a run's view. Unlike a child's commands, it can have their terminal.
import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { DEPTH_MARKER, type ShellExit, type UsersShell } from "../drivers/child.ts";
import { launchIn } from "../exec/launch.ts";
import { RUN_MARKER, signalGroup, Watchdog } from "../exec/watchdog.ts";
import { shellWord } from "../text/plain.ts";
import type { Host } from "./host.ts";
import { enclosureOf } from "./isolation.ts";
import { exitOf } from "./shell.ts";

const OUTPUT_KEPT = 1_000_000;
/** How long it has to end by itself, once it is told to. */
const HANG_UP_MS = 300;

/**
 * A sandbox is cut off from the user's terminal session, or it could type into it. Without a terminal of its own, a
 * shell has no job control, and Ctrl-C would end the whole session. Linux's `script` gives it one.
 */
function withOwnTerminal(shell: string): string {
  const word = shellWord(shell);
  return `command -v script >/dev/null && SHELL=${word} exec script -qec ${shellWord(word)} /dev/null; exec ${word}`;
}

/** Nothing that it starts outlives it. */
export async function runUsersShell(host: Host, spec: UsersShell): Promise<ShellExit> {
  const { run, isolation, input, output, signal } = spec;
  const { settingsManager } = host.session;
  const { shell, args } = host.sdk.getShellConfig(settingsManager.getShellPath());
  const isConfined = isolation.sandbox !== undefined;
  const needsTerminal = isConfined && process.platform === "linux" && input !== undefined && isatty(input);
  const command =
    spec.command === undefined
      ? needsTerminal && withOwnTerminal(shell)
      : [settingsManager.getShellCommandPrefix(), spec.command].filter(Boolean).join("\n");
  const env = { ...process.env, [DEPTH_MARKER]: "1", [RUN_MARKER]: run };
  const argv = command ? [shell, ...args, command] : [shell];
  const launch = await launchIn(enclosureOf(host, isolation), { argv, cwd: spec.cwd, env }, signal);

  const hasGroups = process.platform !== "win32";
  const watchdog = hasGroups ? new Watchdog(run) : undefined;
  const exit = { code: 1, output: "" };
  const ended = new AbortController();
  try {
    signal.throwIfAborted();
    const [program = "", ...words] = launch.argv;
    const child = spawn(program, words, {
      cwd: launch.cwd,
      env: launch.env,
      detached: hasGroups && (isConfined || output === undefined),
      stdio: output === undefined ? [input ?? "ignore", "pipe", "pipe"] : [input ?? "ignore", output, "inherit"],
    });
    const { pid } = child;
    if (pid) watchdog?.watch(pid);
    for (const stream of [child.stdout, child.stderr])
      stream?.setEncoding("utf8").on("data", (text: string) => {
        exit.output = (exit.output + text).slice(-OUTPUT_KEPT);
      });
    const hangUp = (): void => {
      // An interactive shell ignores SIGTERM.
      if (!(hasGroups && pid && signalGroup(pid, "SIGHUP"))) child.kill(hasGroups ? "SIGHUP" : "SIGKILL");
      setTimeout(() => child.kill("SIGKILL"), HANG_UP_MS).unref();
    };
    signal.addEventListener("abort", hangUp, { signal: ended.signal });
    exit.code = await exitOf(child);
    return exit;
  } finally {
    ended.abort();
    await watchdog?.endAll();
    await launch.end(exit.code !== 0);
  }
}
