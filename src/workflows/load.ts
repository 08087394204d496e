import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { pathToFileURL } from "node:url";
import { constants, Script } from "node:vm";
import { realTarget } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { unwrapJson } from "../contract/values.ts";
import { messageOf } from "../text/plain.ts";
import { chainWorkflow, type IsAgent } from "./chain.ts";
import { StepFailed } from "./dsl.ts";
import type { AgentOptions, Dsl, Workflow } from "./types.ts";

/** `args` is the value that another workflow passed, which a script gets as it is. */
export type LoadedWorkflow = (dsl: Dsl, input: string, args?: unknown) => unknown;

/** The error's message, after the file and the line in it that the error passed through. */
export function locate(file: string, error: unknown, stack = error instanceof Error ? error.stack : ""): string {
  const real = realTarget(file);
  const frames = (stack ?? "")
    .split("\n")
    .filter((line) => [file, real, pathToFileURL(real).href].some((name) => line.includes(name)));
  const line = frames.map((frame) => /:(\d+)(:\d+)?\)?$/.exec(frame)?.[1]).find(Boolean);
  return `${file}${line ? `, line ${line}` : ""}: ${messageOf(error)}`;
}

async function moduleWorkflow(file: string, text: string): Promise<Workflow> {
  let exported: unknown;
  try {
    // Node keeps a module for good, so each content gets an address of its own.
    const version = hash("sha256", text).slice(0, 16);
    exported = (await import(`${pathToFileURL(file).href}?${version}`)).default;
  } catch (error) {
    // A failed import does not say where the syntax is wrong. Node's own check does.
    const checked =
      error instanceof SyntaxError
        ? spawnSync(process.execPath, ["--check", file], { encoding: "utf8", timeout: 5000 }).stderr
        : "";
    throw new Refusal(locate(file, error, checked || undefined));
  }
  if (typeof exported !== "function")
    throw new Refusal(`${file}: its default export must be a function, async (dsl, input).`);
  return (dsl, input) => (exported as Workflow)(dsl, input);
}

function compile(file: string, text: string): Script {
  const body = text.replace(/^#!.*/, "").replace(/^(\s*)export(?=\s+const\s+meta\b)/m, "$1      ");
  // On the first line, so that line numbers stay those of the file.
  const source = `(async ({ agent, parallel, pipeline, phase, log, budget, workflow }, args) => {{${body}\n}})`;
  return new Script(source, { filename: file, importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER });
}

/** In the script form, a failed child gives `null`. */
export const nullIfFailed = (answer: Promise<unknown>): Promise<unknown> =>
  answer.catch((error: unknown) => (error instanceof StepFailed ? null : Promise.reject(error)));

/** The form of Claude Code: globals, and top-level `await` and `return`. */
function scriptWorkflow(script: Script): LoadedWorkflow {
  return (dsl, input, args = input ? unwrapJson(input) : undefined) => {
    const agent = (task: string, options?: AgentOptions): Promise<unknown> => nullIfFailed(dsl.agent(task, options));
    // These scripts take `total` as a target, and loop until it is spent. A cap is no target.
    const budget = { total: null, spent: dsl.budget.spent, remaining: () => Infinity };
    return script.runInThisContext()({ ...dsl, agent, budget }, args);
  };
}

/** Loading a module runs its top level, so the file must have been approved. */
export async function loadWorkflow(file: string, text: string, isAgent: IsAgent): Promise<LoadedWorkflow> {
  if (/\.chain\.md$/i.test(file)) return chainWorkflow(file, text, isAgent);
  try {
    // The parser decides, since a script's prompt may well hold the words "export default".
    return scriptWorkflow(compile(file, text));
  } catch (error) {
    if (/\b(export|as)\s+default\b/.test(text)) return moduleWorkflow(file, text);
    throw new Refusal(locate(file, error));
  }
}
