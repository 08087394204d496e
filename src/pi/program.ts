// Finding Pi, starting it on a request, and reading its reply.
import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { constants, existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { canAccess, textIfExists } from "../base/files.ts";
import { CLI_COMMAND, type CliReply } from "../contract/cli.ts";
import { Refusal, unnumbered } from "../contract/refusal.ts";

const PI_PACKAGE = join("node_modules", "@earendil-works", "pi-coding-agent");
export const CHECK_PI = 'Check that "pi -p hello" works.';
export const SERVE_ARGS = ["--no-session", "-p", `/${CLI_COMMAND}`];

/** False in the `belay` binary, and in a program that embeds Pi's SDK. */
export const isPiProgram = (): boolean => /^pi(-rpc)?$/.test(process.title);

function binOf(piPackage: string): string | undefined {
  const manifest = textIfExists(join(piPackage, "package.json"));
  return manifest && join(piPackage, JSON.parse(manifest).bin.pi);
}

const isProgram = (path: string): boolean => canAccess(path, constants.X_OK) && statSync(path).isFile();

/** The user's `pi` on the PATH, else the one installed with or beside Belay. */
function findPi(packageRoot: string): string {
  for (const folder of (process.env.PATH ?? "").split(delimiter).filter(Boolean)) {
    // On Windows, npm's shims are scripts that only a shell can start.
    const found =
      process.platform === "win32" ? (binOf(join(folder, PI_PACKAGE)) ?? join(folder, "pi.exe")) : join(folder, "pi");
    if (isProgram(found)) return realpathSync(found);
  }
  const beside = binOf(join(packageRoot, PI_PACKAGE)) ?? binOf(join(dirname(dirname(packageRoot)), PI_PACKAGE));
  if (beside) return beside;
  throw new Refusal('"pi" is not on the PATH. Install it with "npm install -g @earendil-works/pi-coding-agent".');
}

/** The program to start, with its first arguments. */
function piCommand(packageRoot: string): [string, ...string[]] {
  const script = process.argv[1] ?? "";
  // A compiled Pi has no script, and the entry for RPC has no print mode.
  if (process.title === "pi")
    return existsSync(script) && /\.[cm]?[jt]s$/.test(realpathSync(script))
      ? [process.execPath, script]
      : [process.execPath];
  const pi = findPi(packageRoot);
  // This Node is known to be new enough. The first on the PATH may not be.
  return pi.endsWith(".js") ? [process.execPath, pi] : [pi];
}

/** Starts Pi with this copy of Belay. Close its input, since print mode would wait for an open pipe to end. */
export function spawnPi(packageRoot: string, args: readonly string[], options: SpawnOptions): ChildProcess {
  const [program, ...first] = piCommand(packageRoot);
  return spawn(program, [...first, "-e", packageRoot, ...args], options);
}

export function resultOf<Result>(text: string): Result {
  const reply: CliReply<Result> = JSON.parse(text);
  if ("result" in reply) return reply.result;
  throw "refusal" in reply ? new Refusal(unnumbered(reply.refusal)) : new Error(reply.error);
}
