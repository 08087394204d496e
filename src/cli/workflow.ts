import type { Command } from "commander";
import { optionalMessage } from "../contract/task.ts";
import type { WorkflowRun } from "../contract/workflow.ts";
import { checkDepth } from "../runs/launch.ts";
import { inert } from "../text/plain.ts";
import { resultText, workflowList, workflowSummary } from "../ui/workflow.ts";
import { findWorkflowRun, workflowRunOf } from "../workflows/start.ts";
import type { Commands } from "./commands.ts";
import { EXIT, print, printJson, warn } from "./output.ts";
import { askPi, workflowInPi } from "./pi-process.ts";
import { APPROVE, type Subcommands } from "./subcommands.ts";

const ID = ["<id>", 'its id, a prefix of it, the workflow\'s name, or "last"'] as const;

function report(workflow: WorkflowRun, json: boolean): void {
  if (json) return void printJson(workflow);
  print(inert(resultText(workflow)));
  warn(workflowSummary(workflow, `belay workflow resume ${workflow.id}`));
}

async function start({ packageRoot, json }: Commands, request: Parameters<typeof workflowInPi>[1]): Promise<number> {
  checkDepth();
  const workflow = await workflowInPi(packageRoot, request);
  report(workflow, json);
  return workflow.status === "completed" ? EXIT.done : workflow.status === "paused" ? EXIT.paused : EXIT.failed;
}

export function addWorkflowCommands(group: Command, { add }: Subcommands): void {
  add(group, "ls", "list the workflows, and this project's runs of them", async ({ packageRoot, json }) => {
    const index = await askPi(packageRoot, { inspect: "workflows" });
    if (json) printJson(index);
    else print(workflowList(index));
    return EXIT.done;
  });
  add(group, "run", "run a workflow, and wait for it", (commands, [name, input = ""], { approve, remote }) =>
    start(commands, {
      workflow: {
        name,
        input: optionalMessage(input, "input") || undefined,
        approve: Boolean(approve),
        remote: Boolean(remote),
      },
    }),
  )
    .argument("<name>", "a workflow's name or file")
    .argument("[input]", "text or JSON for the workflow")
    .option("--remote", "run its steps on workers, except those that say remote: false")
    .option(...APPROVE);
  add(
    group,
    "resume",
    "go on with a run of a workflow, replaying its finished steps",
    (commands, [resume], { approve, keep }) =>
      start(commands, { workflow: { resume, approve: Boolean(approve), keep: Boolean(keep) } }),
  )
    .argument(...ID)
    .option("--keep", "replay finished readers even if the tree has changed")
    .option(...APPROVE);
  add(group, "show", "show a run of a workflow and its result", ({ store, json }, [id = ""]) => {
    report(workflowRunOf(store, findWorkflowRun(store, process.cwd(), id)), json);
    return EXIT.done;
  }).argument(...ID);
}
