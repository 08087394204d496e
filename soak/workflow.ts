// A parent's children as the steps of a workflow.
import { join } from "node:path";
import { taskOf } from "./actor.ts";
import type { Parent } from "./plan.ts";
import { put, type Stage } from "./stage.ts";
import { verifyCommand } from "./verify.ts";

export const tasksOf = ({ children }: Parent, stage: Stage): object[] =>
  children.map((child) => ({
    task: taskOf(child),
    name: child.name,
    mode: child.mode,
    ...child.options,
    verify: verifyCommand(child, stage.root),
  }));

/** All steps but the last run at once. That one starts after them, so a resume has some to replay and some to begin. */
const bodyOf = (tasks: object[]): string => `
const steps = ${JSON.stringify(tasks)}.map(({ task, ...options }) => () => run(task, options));
const last = steps.pop();
const runs = [...(await parallel(steps)), await last()];
return runs.map((one) => one?.answer).join(" ");
`;

/** The arguments of `belay_workflow` that start it. Saves the file, if it has one. */
export function prepareWorkflow(parent: Parent, stage: Stage): object {
  const body = bodyOf(tasksOf(parent, stage));
  if (parent.workflow === "script") return { script: body };
  const text = `export const meta = { name: "soak", description: "Soaks" };\nexport default async function ({ run, parallel }) {${body}}\n`;
  put(join(stage.agentDir, "workflows", "soak.workflow.mjs"), text);
  return { name: "soak" };
}
