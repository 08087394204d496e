import type { Command } from "commander";
import { optionalMessage } from "../../contract/values.ts";
import type { WorkflowRun, WorkflowStart } from "../../contract/workflow.ts";
import { checkDepth } from "../../drivers/child.ts";
import { resultText, workflowList, workflowSummary } from "../../reports/workflow.ts";
import { inert } from "../../text/plain.ts";
import { findWorkflowRun, workflowRunOf } from "../../workflows/start.ts";
import { EXIT, exitCodeOf, print, printDone, printJson, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, APPROVE, type Cli, type Handler, termsOf, WAIT_FOR_QUOTA } from "./subcommands.ts";

const ID = ["<id>", 'its id, a prefix of it, the workflow\'s name, or "last"'] as const;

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

const run: Handler = (cli, [name, text = ""], options) => {
  const input = optionalMessage(text, "input") || undefined;
  return start(cli, { name, input, ...termsOf(options), model: options.model, remote: Boolean(options.remote) });
};

const resume: Handler = (cli, [id], options) =>
  start(cli, { resume: id, ...termsOf(options), model: options.model, keep: Boolean(options.keep) });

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
    .option(...WAIT_FOR_QUOTA)
    .option(...APPROVE);
  add(group, "resume", "go on with a run of a workflow, replaying its finished steps", resume)
    .argument(...ID)
    .option("--keep", "replay finished readers even if the tree has changed")
    .option("--model <model>", "for the steps that go on, and for new ones that name none")
    .option(...WAIT_FOR_QUOTA)
    .option(...APPROVE);
  add(group, "show", "show a run of a workflow and its result", ({ runs, json }, [id = ""]) => {
    report(workflowRunOf(runs, findWorkflowRun(runs.store, runs.cwd, id)), json);
    return EXIT.done;
  }).argument(...ID);
}
