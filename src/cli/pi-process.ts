import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import {
  accessSync,
  constants,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import {
  type Answers,
  CLI_COMMAND,
  CLI_FOLDER,
  type CliReply,
  type CliRequest,
  type CliResult,
  type Inquiry,
  REPLY_FILE,
  REQUEST_FILE,
  type ScheduleAdd,
  type WorkflowStart,
} from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Schedule } from "../contract/schedule.ts";
import type { WorkflowRun } from "../contract/workflow.ts";
import { ifExists } from "../store/files.ts";

const PI_PACKAGE = join("node_modules", "@earendil-works", "pi-coding-agent");
/** Longer than Pi waits for an MCP server. */
const INQUIRY_MS = 120_000;
const CHECK_PI = 'Check that "pi -p hello" works.';
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

function binOf(piPackage: string): string | undefined {
  const manifest = ifExists(() => readFileSync(join(piPackage, "package.json"), "utf8"));
  return manifest && join(piPackage, JSON.parse(manifest).bin.pi);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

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

/** Starts Pi with this copy of Belay. Its input is closed, since print mode would wait for an open pipe to end. */
export function spawnPi(packageRoot: string, args: readonly string[], options: SpawnOptions): ChildProcess {
  const pi = findPi(packageRoot);
  const all = ["-e", packageRoot, ...args];
  // This Node is known to be new enough. The first on the PATH may not be.
  return pi.endsWith(".js") ? spawn(process.execPath, [pi, ...all], options) : spawn(pi, all, options);
}

/** Runs a request in the user's own Pi set-up, with no parent model. A signal to this process pauses the run. */
async function inPi<Result>(
  packageRoot: string,
  request: CliRequest | WorkflowStart | ScheduleAdd | Inquiry,
  cwd?: string,
): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  let pi: ChildProcess | undefined;
  // Always SIGINT: Ctrl-C reaches Pi directly as well, and a second SIGTERM would make it exit without pausing.
  const pause = (): void => void pi?.kill("SIGINT");
  try {
    writeFileSync(join(folder, REQUEST_FILE), JSON.stringify(request));
    pi = spawnPi(packageRoot, ["--no-session", "-p", `/${CLI_COMMAND}`], {
      cwd,
      env: { ...process.env, [CLI_FOLDER]: folder },
      stdio: ["ignore", process.stderr, process.stderr],
      ...("inspect" in request && { timeout: INQUIRY_MS, killSignal: "SIGKILL" }),
    });
    for (const signal of SIGNALS) process.on(signal, pause);
    const [code, signal] = await once(pi, "exit");
    const text = ifExists(() => readFileSync(join(folder, REPLY_FILE), "utf8"));
    if (!text && code === 1) throw new Refusal(`Pi could not start; its message is above. ${CHECK_PI}`);
    if (!text)
      throw new Error(
        `Pi ended (${signal ?? `exit code ${code}`}) without a result. ${"inspect" in request ? CHECK_PI : '"belay ls" shows any run that it began.'}`,
      );
    const reply: CliReply<Result> = JSON.parse(text);
    if ("result" in reply) return reply.result;
    throw "refusal" in reply ? new Refusal(reply.refusal.replace(/^Task 1: /, "")) : new Error(reply.error);
  } finally {
    for (const signal of SIGNALS) process.off(signal, pause);
    rmSync(folder, { recursive: true, force: true });
  }
}

export function launchInPi(packageRoot: string, request: CliRequest, cwd?: string): Promise<CliResult> {
  return inPi(packageRoot, request, cwd);
}

export function workflowInPi(packageRoot: string, request: WorkflowStart, cwd?: string): Promise<WorkflowRun> {
  return inPi(packageRoot, request, cwd);
}

export function scheduleInPi(packageRoot: string, request: ScheduleAdd): Promise<Schedule> {
  return inPi(packageRoot, request);
}

export function askPi<Asked extends Inquiry>(packageRoot: string, inquiry: Asked): Promise<Answers[Asked["inspect"]]> {
  return inPi(packageRoot, inquiry);
}
