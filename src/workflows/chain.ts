import { readChain } from "./chain-file.ts";
import type { Workflow } from "./types.ts";

/** A `.chain.md` file: each step gets the input as `{task}`, and the answer before it as `{previous}`. */
export function chainWorkflow(file: string, text: string): Workflow {
  const steps = readChain(file, text);
  return async ({ agent, log }, input) => {
    if (!input.trim() && steps.some(({ task }) => task.includes("{task}")))
      throw new Error("This chain uses {task}. Give that as the input.");
    const variables = new Map([["task", input]]);
    const outputs = new Map<string, string>();
    let previous = "";
    for (const [index, { task, options, as, output, reads, progress }] of steps.entries()) {
      variables.set("previous", previous);
      const parts = [
        // In one pass, so that an answer which contains "{task}" stays as it is.
        task.replace(/\{([\w.]+)\}/g, (written, name) => variables.get(name) ?? written),
        ...reads.map((name) => `${name}, from an earlier step:\n${outputs.get(name)}`),
      ];
      const before = steps[index - 1];
      const isNamed =
        task.includes("{previous}") || task.includes(`{outputs.${before?.as}}`) || reads.includes(before?.output ?? "");
      if (previous && !isNamed) parts.push(`The previous step's answer:\n${previous}`);
      if (output) parts.push(`Give the content of ${output} as your answer. Do not write that file.`);
      const answer: unknown = await agent(parts.join("\n\n"), options);
      previous = options.schema ? JSON.stringify(answer) : String(answer);
      if (as) variables.set(`outputs.${as}`, previous);
      if (output) outputs.set(output, previous);
      if (progress) log(`Step ${index + 1} of ${steps.length} (${options.label ?? options.agent}) is done.`);
    }
    return previous;
  };
}
