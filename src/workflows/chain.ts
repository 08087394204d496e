import { Refusal } from "../contract/refusal.ts";
import type { AgentOptions, Workflow } from "./types.ts";

interface ChainStep {
  task: string;
  options: AgentOptions;
}

function readSteps(file: string, text: string): ChainStep[] {
  const [, ...sections] = text.split(/^## +(?=\S)/m);
  if (!sections.length) throw new Refusal(`${file}, line 1: a chain needs a "## agent" section for each step.`);
  return sections.map((section, index) => {
    const [agent = "", ...lines] = section.split("\n");
    return { task: lines.join("\n").trim() || (index ? "{previous}" : "{task}"), options: { agent: agent.trim() } };
  });
}

/** A `.chain.md` file: each step gets the input as `{task}`, and the answer before it as `{previous}`. */
export function chainWorkflow(file: string, text: string): Workflow {
  const steps = readSteps(file, text);
  return async ({ agent }, input) => {
    let previous = "";
    for (const { task, options } of steps) {
      // In one pass, so that an answer which contains "{task}" stays as it is.
      previous = await agent(
        task.replace(/\{(task|previous)\}/g, (_, name) => (name === "task" ? input : previous)),
        options,
      );
    }
    return previous;
  };
}
