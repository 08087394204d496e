import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type Answers,
  type AnyRequest,
  type Attend,
  CLI_FOLDER,
  type CliRequest,
  type CliResult,
  type Inquiry,
  REPLY_FILE,
  REQUEST_FILE,
  type ScheduleAdd,
  type WorkerStart,
  type WorkflowStart,
} from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import type { WorkerSummary } from "../contract/remote.ts";
import type { Report } from "../contract/run.ts";
import type { Schedule } from "../contract/schedule.ts";
import type { WorkflowRun } from "../contract/workflow.ts";
import { CHECK_PI, resultOf, SERVE_ARGS, spawnPi } from "../runs/pi-program.ts";
import { ifExists } from "../store/files.ts";

/** Longer than Pi waits for an MCP server. */
const INQUIRY_MS = 120_000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs a request in the user's own Pi set-up, with no parent model. A signal to this process pauses the run. */
async function inPi<Result>(packageRoot: string, request: AnyRequest, cwd?: string): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  let pi: ChildProcess | undefined;
  // Always SIGINT: Ctrl-C reaches Pi directly as well, and a second SIGTERM would make it exit without pausing.
  const pause = (): void => void pi?.kill("SIGINT");
  try {
    writeFileSync(join(folder, REQUEST_FILE), JSON.stringify(request));
    pi = spawnPi(packageRoot, SERVE_ARGS, {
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
    return resultOf(text);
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

export function attendInPi(packageRoot: string, request: Attend): Promise<Report[]> {
  return inPi(packageRoot, request);
}

export function workerInPi(packageRoot: string, request: WorkerStart): Promise<WorkerSummary> {
  return inPi(packageRoot, request);
}

export function scheduleInPi(packageRoot: string, request: ScheduleAdd): Promise<Schedule> {
  return inPi(packageRoot, request);
}

export function askPi<Asked extends Inquiry>(packageRoot: string, inquiry: Asked): Promise<Answers[Asked["inspect"]]> {
  return inPi(packageRoot, inquiry);
}
