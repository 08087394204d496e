import type { ResumeFields } from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Caller, RunHandle, Runs } from "../runs/service.ts";
import { messageOf } from "../text/plain.ts";
import type { Execution } from "./execution.ts";
import { startWorkflow, workflowRunsIn } from "./start.ts";

export interface Resumed {
  started: RunHandle[];
  workflows: Execution[];
  /** One that cannot go on costs only itself. */
  refusals: string[];
}

/** Resumes the project's paused runs and workflows, and the runs that failed at a usage limit. The other fields than `model` are for the runs. */
export async function resumeAll(runs: Runs, fields: ResumeFields, caller: Caller): Promise<Resumed> {
  await runs.recover();
  const paused = runs
    .ofProject()
    .filter(({ status, retryAt, workflow }) => !workflow && (status === "paused" || (status === "failed" && retryAt)));
  const workflows = workflowRunsIn(runs.store, runs.cwd).filter(({ status }) => status === "paused");
  if (!paused.length && !workflows.length) throw new Refusal("Nothing in this project is paused.");
  const resumed: Resumed = { started: [], workflows: [], refusals: [] };
  const refused = (error: unknown): undefined => void resumed.refusals.push(messageOf(error));
  // Oldest first, so that a run's dependencies are under way before it looks at them.
  for (const { id, question } of paused) {
    if (question) {
      resumed.refusals.push(
        `Run ${id} stays paused until you resume it by its id, with an answer as the message. It asks: ${question}`,
      );
      continue;
    }
    const begun = await runs.begin(id, { action: "resume", ...fields }, caller).catch(refused);
    if (begun?.run) resumed.started.push(begun.run);
  }
  const { approved: approve, quotaWaitMs } = caller;
  for (const { id } of workflows) {
    const execution = await startWorkflow(runs, { resume: id, model: fields.model, approve, quotaWaitMs }).catch(
      refused,
    );
    if (execution) resumed.workflows.push(execution);
  }
  if (!resumed.started.length && !resumed.workflows.length) throw new Refusal(resumed.refusals.join("\n"));
  return resumed;
}
