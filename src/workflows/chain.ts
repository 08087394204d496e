import { type ChainStep, readChain } from "./chain-file.ts";
import type { Workflow } from "./types.ts";

export type IsAgent = (name: string) => Promise<boolean>;

/** Some chains open with prose under a heading such as "How to use this". Any later heading must name an agent. */
async function isIntroduction({ options: { agent = "" }, mayBeProse }: ChainStep, isAgent: IsAgent): Promise<boolean> {
  return mayBeProse === true && agent.includes(" ") && !(await isAgent(agent));
}

/** A `.chain.md` file: each step gets the input as `{task}`, and the answer before it as `{previous}`. */
export async function chainWorkflow(file: string, text: string, isAgent: IsAgent): Promise<Workflow> {
  const steps = readChain(file, text);
  const [first, second] = steps;
  const introduction = first && second && (await isIntroduction(first, isAgent)) ? steps.shift() : undefined;
  if (introduction && second?.task === "{previous}") second.task = "{task}";
  return async ({ agent, log, publishArtifact }, input) => {
    if (introduction) log(`"${introduction.options.agent}" names no agent, so that section is not run.`);
    if (!input.trim() && steps.some(({ task }) => task.includes("{task}")))
      throw new Error("This chain uses {task}. Give that as the input.");
    const variables = new Map([["task", input]]);
    const outputs = new Map<string, string>();
    const saved: string[] = [];
    let previous = "";
    for (const [index, { task, options, as, output, reads, progress, isFileOnly }] of steps.entries()) {
      variables.set("previous", previous);
      const parts = [
        // In one pass, so that an answer which contains "{task}" stays as it is.
        task.replace(/\{([\w.]+)\}/g, (written, name) => variables.get(name) ?? written),
        ...reads.map((name) => `${name}, from an earlier step:\n${outputs.get(name)}`),
      ];
      const before = steps[index - 1];
      const isNamed =
        task.includes("{previous}") || task.includes(`{outputs.${before?.as}}`) || reads.includes(before?.output ?? "");
      if (previous && !isNamed)
        parts.push(`The previous step's answer:\n${before?.isFileOnly ? saved.at(-1) : previous}`);
      if (output) parts.push(`Give the content of ${output} as your answer. Do not write that file.`);
      const answer: unknown = await agent(parts.join("\n\n"), options);
      previous = options.schema ? JSON.stringify(answer) : String(answer);
      if (as) variables.set(`outputs.${as}`, previous);
      if (output) outputs.set(output, previous);
      if (output && isFileOnly) saved.push(`${output} is saved in ${publishArtifact(output, previous).path}`);
      if (progress) log(`Step ${index + 1} of ${steps.length} (${options.label ?? options.agent}) is done.`);
    }
    return steps.at(-1)?.isFileOnly ? saved.join("\n") : previous;
  };
}
