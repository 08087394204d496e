// The commands that start a child.

import { fstatSync } from "node:fs";
import type { Command } from "commander";
import type { Detachable, ResumedAll, ResumeFields, Terms } from "../../contract/cli.ts";
import { stepNumber } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { readTask } from "../../contract/task.ts";
import { TASK_FIELDS, type TaskField } from "../../contract/task-fields.ts";
import { message, readMaxCost } from "../../contract/values.ts";
import { checkDepth } from "../../drivers/child.ts";
import { summary } from "../../reports/terminal.ts";
import { workflowSummary } from "../../reports/workflow.ts";
import { codeOf, quoted, succeeds } from "../../text/plain.ts";
import { EXIT, exitCodeOf, print, printJson, printResult, printRuns, warn, worstCode } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { withProgress } from "./progress.ts";
import { type Add, APPROVE, type Cli, type Handler, RUN_ID, termsOf, WAIT_FOR_QUOTA } from "./subcommands.ts";
import { act, readTimeout } from "./verbs.ts";

const DETACH = ["--detach", "go on with no terminal; print the run's id once it has begun"] as const;

/** The task as it was given, or standard input for "-" and for no argument with a pipe. */
async function taskText(argument: string | undefined): Promise<string> {
  if (argument !== undefined && argument !== "-") {
    // Not read, since a script's pipe may never end.
    if (fstatSync(0).isFIFO())
      warn('belay: the piped input is not read when a task is given. Pipe in all of it, with "-" as the task.');
    return argument;
  }
  if (argument === undefined && process.stdin.isTTY)
    throw new Refusal('The task is missing. Give it in quotes, or pipe it in: belay run "TASK"');
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let text = "";
  try {
    for await (const chunk of process.stdin) {
      text += decoder.decode(chunk, { stream: true });
      // Refuses at the limit, without waiting for an end that may never come.
      message(text, "task");
    }
    return text + decoder.decode();
  } catch (error) {
    if (codeOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new Refusal("Standard input is not UTF-8 text. Put it in a file, and name the file in the task.");
  }
}

/** A pipe gets the id alone. */
async function launchDetached({ runs, json }: Cli, request: Detachable): Promise<number> {
  const { run } = await runs.detach(request);
  if (json) {
    printJson(run);
  } else {
    print(run.id);
    warn(`Detached. Next: ${["show", "pause", "stop"].map((command) => `belay ${command} ${run.id}`).join("  |  ")}`);
  }
  return EXIT.done;
}

const run: Handler = async (cli, [text], { timeout, approve, waitForQuota, detach, ...options }) => {
  const task = readTask({
    ...options,
    task: await taskText(text),
    tools: options.tools?.split(/,(?![^()]*\))/),
    timeoutMs: readTimeout(timeout),
    maxCost: readMaxCost(options.maxCost),
  });
  const request = { ...termsOf({ approve, waitForQuota }), tasks: [task] };
  if (detach) return launchDetached(cli, request);
  checkDepth();
  return printResult(await withProgress(cli.store, () => inPi(cli.packageRoot, request)), cli);
};

async function resumeAll({ packageRoot, store, json }: Cli, fields: ResumeFields, terms: Terms): Promise<number> {
  checkDepth();
  const resuming = (): Promise<ResumedAll> => inPi(packageRoot, { resumeAll: fields, ...terms });
  const { reports, workflows, refusals } = await withProgress(store, resuming);
  const runs = reports.map(({ run }) => run);
  const texts = workflows.map((workflow) => workflowSummary(workflow, `belay workflow resume ${workflow.id}`));
  if (json) printJson([...runs, ...workflows.flatMap((workflow) => workflow.runs)]);
  else printRuns([...reports.map((report) => summary(report)), ...texts].join("\n"));
  for (const refusal of refusals) warn(`belay: ${refusal}`);
  return worstCode([...[...runs, ...workflows].map(exitCodeOf), ...refusals.map(() => EXIT.refused)]);
}

const resume: Handler = async (cli, args, options) => {
  const { all, timeout, model, maxCost, detach } = options;
  const [id, text] = all ? [undefined, ...args] : args;
  if (all && args.length > 1) throw new Refusal("--all takes no id. Give at most a message, in quotes.");
  if (all && text && succeeds(() => cli.runs.find(text)))
    throw new Refusal(`--all takes no id, and ${quoted(text)} names a run. Leave one of the two out.`);
  const fields = {
    message: text?.trim() ? message(text, "message") : undefined,
    timeoutMs: readTimeout(timeout),
    model,
    maxCost: readMaxCost(maxCost),
  };
  if (all && detach) throw new Refusal("--detach is for one run. Give its id in the place of --all.");
  if (all) return resumeAll(cli, fields, termsOf(options));
  if (id === undefined) throw new Refusal('Name a run, as in "belay resume last", or give --all.');
  if (detach) return launchDetached(cli, { ...termsOf(options), resume: cli.runs.find(id).id, ...fields });
  return printResult(await act(cli, id, { action: "resume", ...fields }, termsOf(options)), cli);
};

const retry: Handler = async (cli, [id = "", text], options) => {
  const { from, model, apply } = options;
  const fields = {
    step: from === undefined ? undefined : stepNumber(from, "--from"),
    message: text?.trim() ? message(text, "message") : undefined,
    model,
    apply: Boolean(apply),
  };
  return printResult(await act(cli, id, { action: "retry", ...fields }, termsOf(options)), cli);
};

/** The options of a task, for "run" and for a schedule. */
export function withTaskOptions(command: Command): Command {
  for (const { option } of Object.values<TaskField>(TASK_FIELDS)) if (option) command.option(...option);
  return command.option(...WAIT_FOR_QUOTA).option(...APPROVE);
}

export function addLaunchCommands(belay: Command, add: Add): void {
  withTaskOptions(add(belay, "run", "give a task to a child, and wait for it", run))
    .argument(
      "[task]",
      'what the child should do; "-" or a pipe gives it on standard input; put "--" before a task that starts with "-"',
    )
    .option(...DETACH);
  add(belay, "resume", "go on with a paused, failed or completed run", resume)
    .argument("[id]", RUN_ID[1])
    .argument("[message]", "what to tell the child")
    .option("--all", "all of this project's runs and workflows that are paused, or failed at a usage limit")
    .option("--model <model>", "go on with this model")
    .option(...TASK_FIELDS.maxCost.option)
    .option(...WAIT_FOR_QUOTA)
    .option(...TASK_FIELDS.timeoutMs.option)
    .option(...DETACH)
    .option(...APPROVE);
  add(belay, "retry", "start a new run with the transcript and files as they were before a step", retry)
    .argument(...RUN_ID)
    .argument("[message]", "what to tell the child")
    .requiredOption("--from <step>", 'the first step to do again; "belay log" lists them')
    .option("--model <model>", "go on with this model")
    .option("--no-apply", "hold the new run's changes")
    .option(...APPROVE);
}
