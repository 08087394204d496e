// An extension's `pi.exec` runs in the folder of the parent's session, which is the checkout, and Pi has no way to
// give a child's copy of the extension another. But it first calls the runtime's `assertActive`, and then spawns at
// once. So for that moment the spawn is watched, and a command that is meant for the project is put into the view.
import { ChildProcess } from "node:child_process";
import type { LoadExtensionsResult } from "@earendil-works/pi-coding-agent";
import type { Invocation, Launch } from "../../exec/launch.ts";
import { messageOf, shellWord } from "../../text/plain.ts";

export interface CommandRouter {
  /** The folder of the workspace that `cwd` stands for. Nothing if it is outside the project. */
  folderFor(cwd: string): string | undefined;
  launch(command: Invocation): Promise<Launch>;
}

/** What Node's `spawn` hands to the process object. */
interface SpawnOptions {
  file: string;
  args: string[];
  cwd?: string;
  stdio?: unknown;
  detached?: boolean;
}

type Spawn = (this: ChildProcess, options: SpawnOptions) => unknown;
const processes = ChildProcess.prototype as ChildProcess & { spawn: Spawn };
const isPiExec = ({ stdio, detached }: SpawnOptions): boolean => String(stdio) === "ignore,pipe,pipe" && !detached;

/** Readying the view takes time and a spawn cannot wait, so a shell is started that waits for its command. */
function sendCommand(shell: ChildProcess, launching: Promise<Launch>): void {
  const ended = new Promise((resolve) => shell.on("exit", resolve).on("error", resolve));
  shell.stdin?.on("error", () => {});
  launching
    .then(async ({ argv, cwd, env, end }) => {
      const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
      const words = ["env", "-i", ...variables, "/bin/sh", "-c", 'exec "$@"', "sh", ...argv];
      shell.stdin?.end(`cd ${shellWord(cwd)} && exec ${words.map(shellWord).join(" ")} </dev/null\n`);
      await ended;
      await end(false);
    })
    .catch((error: unknown) => shell.stdin?.end(`echo ${shellWord(messageOf(error))} >&2; exit 1\n`));
}

let watching: { router: CommandRouter; original: Spawn } | undefined;

function stopWatching(): void {
  if (watching) processes.spawn = watching.original;
  watching = undefined;
}

function watchNextSpawn(router: CommandRouter): void {
  stopWatching();
  const original = processes.spawn;
  watching = { router, original };
  queueMicrotask(stopWatching);
  processes.spawn = function (options) {
    stopWatching();
    const cwd = isPiExec(options) ? router.folderFor(options.cwd ?? process.cwd()) : undefined;
    if (!cwd) return original.call(this, options);
    // Windows has no such shell, and no mounts: the workspace's folder is all that the command needs.
    if (process.platform === "win32") return original.call(this, { ...options, cwd });
    const result = original.call(this, { ...options, file: "/bin/sh", args: ["sh", "-s"], cwd: "/", stdio: "pipe" });
    sendCommand(this, router.launch({ argv: options.args, cwd, env: process.env }));
    return result;
  };
}

/** Sends the `pi.exec` calls of a child's copies of extensions through `router`. */
export function routeCommands({ runtime }: LoadExtensionsResult, router: CommandRouter): void {
  const { assertActive } = runtime;
  runtime.assertActive = () => {
    assertActive();
    watchNextSpawn(router);
  };
}
