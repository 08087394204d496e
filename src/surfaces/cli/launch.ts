// The commands that start a child.

import type { Command } from "commander";
import type { CliRequest } from "../../contract/cli.ts";
import { millisecondsIn } from "../../contract/duration.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { message, readTask } from "../../contract/task.ts";
import { TASK_FIELDS, type TaskField } from "../../contract/task-fields.ts";
import { summary } from "../../reports/terminal.ts";
import { warningLine } from "../../reports/words.ts";
import { detachRun } from "../../runs/detach.ts";
import { checkDepth } from "../../runs/launch/launch.ts";
import { inert, quoted } from "../../text/plain.ts";
import { EXIT, exitCodeOf, print, printJson, printRuns, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { withProgress } from "./progress.ts";
import { type Add, APPROVE, type Cli, type Handler, RUN_ID, runNamed } from "./subcommands.ts";
import { taskText } from "./task-input.ts";

const DETACH = ["--detach", "go on with no terminal; print the run's id once it has begun"] as const;

function readTimeout(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const ms = millisecondsIn(text);
  if (ms < 2 ** 31) return ms || undefined;
  throw new Refusal(
    `--timeout must be a time such as 90s, 10m, 2h or 5000 (milliseconds), up to 24 days, not ${quoted(text)}.`,
  );
}

/** The answer goes to standard output and the rest to standard error, so that a pipe gets the answer alone. */
async function launchAndWait({ store, packageRoot, json }: Cli, request: CliRequest): Promise<number> {
  checkDepth();
  const { report } = await withProgress(store, () => inPi(packageRoot, request));
  const { id, reason } = report.run;
  if (json) {
    printJson(report.run);
    if (reason === "user" || reason === "shutdown") warn(`Paused. Go on with: belay resume ${id}`);
    if (isActive(report.run)) warn(report.notes.join("\n"));
  } else {
    for (const warning of report.run.warnings) warn(warningLine(warning, 2000));
    print(inert(store.readAnswer(id)));
    printRuns(summary({ ...report, run: { ...report.run, warnings: [] } }), process.stderr);
  }
  return exitCodeOf(report.run);
}

/** A pipe gets the id alone. */
async function launchDetached({ packageRoot, json }: Cli, request: CliRequest): Promise<number> {
  const { run } = await detachRun(packageRoot, request, process.cwd());
  if (json) {
    printJson(run);
  } else {
    print(run.id);
    warn(`Detached. Next: ${["show", "pause", "stop"].map((command) => `belay ${command} ${run.id}`).join("  |  ")}`);
  }
  return EXIT.done;
}

const run: Handler = async (cli, [text], { timeout, approve, detach, ...options }) => {
  const task = readTask({
    ...options,
    task: await taskText(text),
    tools: options.tools?.split(/,(?![^()]*\))/),
    timeoutMs: readTimeout(timeout),
  });
  return (detach ? launchDetached : launchAndWait)(cli, { approve: Boolean(approve), tasks: [task] });
};

const resume: Handler = (cli, [id, text], { timeout, approve, detach }) =>
  (detach ? launchDetached : launchAndWait)(cli, {
    approve: Boolean(approve),
    resume: runNamed(cli, id).id,
    message: text?.trim() ? message(text, "message") : undefined,
    timeoutMs: readTimeout(timeout),
  });

/** The options of a task, for "run" and for a schedule. */
export function withTaskOptions(command: Command): Command {
  for (const { option } of Object.values<TaskField>(TASK_FIELDS)) if (option) command.option(...option);
  return command.option(...APPROVE);
}

export function addLaunchCommands(belay: Command, add: Add): void {
  withTaskOptions(add(belay, "run", "give a task to a child, and wait for it", run))
    .argument(
      "[task]",
      'what the child should do; "-" or a pipe gives it on standard input; put "--" before a task that starts with "-"',
    )
    .option(...DETACH);
  add(belay, "resume", "go on with a paused, failed or completed run", resume)
    .argument(...RUN_ID)
    .argument("[message]", "what to tell the child")
    .option(...TASK_FIELDS.timeoutMs.option)
    .option(...DETACH)
    .option(...APPROVE);
}
