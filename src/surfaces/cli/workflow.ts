import type { Command } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import { optionalMessage, readMaxCost } from "../../contract/values.ts";
import type { WorkflowRun, WorkflowStart } from "../../contract/workflow.ts";
import { checkDepth } from "../../drivers/child.ts";
import { resultText, workflowList, workflowSummary } from "../../reports/workflow.ts";
import { inert } from "../../text/plain.ts";
import { findWorkflowRun, workflowRunOf } from "../../workflows/start.ts";
import { EXIT, exitCodeOf, print, printDone, printJson, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, APPROVE, type Cli, type Handler, type Options, termsOf, WAIT_FOR_QUOTA } from "./subcommands.ts";
import { readTimeout } from "./verbs.ts";

const ID = ["<id>", 'its id, a prefix of it, the workflow\'s name, or "last"'] as const;
const TIMEOUT = ["--timeout <time>", "pause the whole workflow after this long: 90s, 10m, 2h"] as const;
const MAX_COST = ["--max-cost <dollars>", "pause once its steps together have cost this much"] as const;

/** What both `run` and `resume` take. */
const sharedOptions = (options: Options): WorkflowStart => ({
  ...termsOf(options),
  model: options.model,
  timeoutMs: readTimeout(options.timeout),
  maxCost: readMaxCost(options.maxCost),
});

function report(workflow: WorkflowRun, json: boolean): void {
  if (json) return void printJson(workflow);
  // First, since it holds the steps' warnings.
  warn(workflowSummary(workflow, `belay workflow resume ${workflow.id}`));
  print(inert(resultText(workflow)));
}

async function start({ packageRoot, json }: Cli, request: WorkflowStart): Promise<number> {
  checkDepth();
  const workflow = await inPi(packageRoot, { workflow: request });
  report(workflow, json);
  return exitCodeOf(workflow);
}

function verifyOf(options: Options): string | undefined {
  const verify = options.verify?.trim();
  // As from a variable that is not set, in a script that counts on the check.
  if (verify === "") throw new Refusal("--verify is empty. Give a command, or leave it out.");
  return verify;
}

const run: Handler = (cli, [name, text], options) => {
  if (options.failOnFindings && text?.trim() === "")
    throw new Refusal("The input is empty, and --fail-on-findings was given. Give a base, or leave the input out.");
  const input = optionalMessage(text ?? "", "input") || undefined;
  const flags = { remote: Boolean(options.remote), failOnFindings: Boolean(options.failOnFindings) };
  return start(cli, { name, input, verify: verifyOf(options), ...flags, ...sharedOptions(options) });
};

const resume: Handler = (cli, [id], options) =>
  start(cli, { resume: id, verify: verifyOf(options), ...sharedOptions(options), keep: Boolean(options.keep) });

export function addWorkflowCommands(belay: Command, add: Add): void {
  const group = belay.command("workflow").description("list, run and resume workflows");
  add(group, "ls", "list the workflows, and this project's runs of them", async ({ packageRoot, json }) => {
    const index = await inPi(packageRoot, { inspect: "workflows" });
    return printDone(json, index, workflowList(index));
  }).alias("list");
  add(group, "run", "run a workflow, and wait for it", run)
    .argument("<name>", "a workflow's name or file")
    .argument("[input]", "text or JSON for the workflow")
    .option("--remote", "run its steps on workers, except those that say remote: false")
    .option("--model <model>", "for the steps that name none")
    .option("--verify <command>", "check its writers with this, except those that name their own")
    .option("--fail-on-findings", "for review: exit with 1 if a finding stands, or a part was not reviewed")
    .option(...TIMEOUT)
    .option(...MAX_COST)
    .option(...WAIT_FOR_QUOTA)
    .option(...APPROVE);
  add(group, "resume", "go on with a run of a workflow, replaying its finished steps", resume)
    .argument(...ID)
    .option("--keep", "replay finished readers even if the tree has changed")
    .option("--model <model>", "for the steps that go on, and for new ones that name none")
    .option("--verify <command>", "must be the one that it began with; for another, start a new run")
    .option(...TIMEOUT)
    .option(...MAX_COST)
    .option(...WAIT_FOR_QUOTA)
    .option(...APPROVE);
  add(group, "show", "show a run of a workflow and its result", ({ runs, json }, [id = ""]) => {
    report(workflowRunOf(runs, findWorkflowRun(runs.store, runs.cwd, id)), json);
    return EXIT.done;
  }).argument(...ID);
}
