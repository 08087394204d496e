// The `.chain.md` files of pi-subagents. Every line of config is honoured, or refused before any step starts.
import { dirname, isAbsolute, resolve } from "node:path";
import { splitFile, topLevelTexts } from "../agents/front-matter.ts";
import { readTextFile } from "../base/text-file.ts";
import { about, Refusal } from "../contract/refusal.ts";
import { flag, oneOf, words, wrong } from "../contract/values.ts";
import { plainKey, spelledAs } from "../text/nearest.ts";
import { messageOf, oneLine, quoted } from "../text/plain.ts";
import type { AgentOptions } from "./types.ts";

export interface ChainStep {
  task: string;
  options: AgentOptions;
  /** The names by which later steps ask for its answer: in `{outputs.NAME}`, and in `reads`. */
  as?: string;
  output?: string;
  reads: string[];
  progress?: boolean;
  /** Its answer is saved, and is passed on whole only to a step that asks for it. */
  isFileOnly?: boolean;
  /** It has no options and no variables, so it may be prose for people under a heading of its own. */
  mayBeProse?: true;
}

interface Line {
  number: number;
  text: string;
}

/** The names that the steps so far have given to their answers. */
type Earlier = Record<"as" | "output", Set<string | undefined>>;

const LONGEST_PATH = 500;
const CONFIG = /^\s*([\w-]+)\s*:(.*)$/;
const KEYS = ["model", "skills", "label", "phase", "as", "output", "reads", "outputSchema", "outputMode", "progress"];
const isKey = (key: string): boolean => spelledAs(key, [...KEYS, "toolBudget"]) !== undefined;
const isEmpty = ({ text }: Line): boolean => !text.trim();
const frontOf = (text: string): string => (/^\s*---/.test(text) ? splitFile(text).front : "");

/** The name that the front matter gives, if any. */
export function chainName(text: string): string | undefined {
  const fields = topLevelTexts(frontOf(text));
  return fields.get("name") ? [fields.get("package"), fields.get("name")].filter(Boolean).join(".") : undefined;
}

function sectionsOf(file: string, text: string): { heading: Line; lines: Line[] }[] {
  const front = about(file, () => frontOf(text));
  const unknown = [...topLevelTexts(front).keys()].find((key) => !["", "name", "description", "package"].includes(key));
  if (unknown)
    throw new Refusal(`${file}: ${quoted(unknown)} means nothing in front matter. Put it under a step, or remove it.`);
  const all = text.split("\n");
  const start = front ? all.findIndex((line) => line.trim()) + front.split("\n").length + 1 : 0;
  const sections: { heading: Line; lines: Line[] }[] = [];
  let fence: Line | undefined;
  for (const [index, line] of all.slice(start).entries()) {
    const number = start + index + 1;
    const [, marks, rest = ""] = /^\s*(`{3,}(?=[^`]*$)|~{3,})(.*)$/.exec(line) ?? [];
    if (marks && !fence) fence = { number, text: marks };
    else if (fence && marks?.startsWith(fence.text) && !rest.trim()) fence = undefined;
    const agent = fence ? undefined : /^##\s+(\S.*)$/.exec(line)?.[1];
    if (agent) sections.push({ heading: { number, text: agent.trim() }, lines: [] });
    else sections.at(-1)?.lines.push({ number, text: line });
  }
  if (fence) throw new Refusal(`${file}, line ${fence.number}: this code fence never ends. Close it.`);
  if (!sections.length) throw new Refusal(`${file}, line 1: a chain needs a "## agent" section for each step.`);
  return sections;
}

function schemaIn(folder: string, path: string): object {
  if (path.length > LONGEST_PATH) throw wrong("outputSchema", "the path of a file", path);
  const file = resolve(folder, path);
  const text = readTextFile(file);
  if (text === undefined) throw new Refusal(`"outputSchema" takes the path of a file, and ${file} does not exist.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal(`"outputSchema" ${file} is not JSON: ${messageOf(error)}`);
  }
}

function configure(step: ChainStep, key: string, value: string, earlier: Earlier, file: string): void {
  const name = plainKey(key);
  const list = (): string[] => (value === "false" ? [] : words(value, key));
  if (name === "model" || name === "label" || name === "phase") step.options[name] = value;
  else if (name === "skills") step.options.skills = list();
  else if (name === "outputschema") step.options.schema = schemaIn(dirname(file), value);
  else if (name === "progress") step.progress = flag(value, key);
  else if (name === "as") {
    if (!/^[a-z_]\w*$/i.test(value) || earlier.as.has(value))
      throw new Refusal('"as" needs a name of letters, digits and "_" that no other step has.');
    step.as = value;
  } else if (name === "output") {
    if (isAbsolute(value) || /^(~|\.\.)/.test(value))
      throw new Refusal('"output" names an answer for later steps, and writes no file. Ask for the file in the task.');
    step.output = value === "false" ? undefined : value;
  } else if (name === "reads") {
    // pi-subagents' command line joins names with "+", and people write that here too.
    step.reads = list().flatMap((read) => (earlier.output.has(read) ? read : read.split(/\s*\+\s*/)));
    const missing = step.reads.find((read) => !earlier.output.has(read));
    if (missing)
      throw new Refusal(`"reads" ${quoted(missing)} is no earlier step's "output". Name other files in the task.`);
  } else if (name === "outputmode") {
    step.isFileOnly = oneOf(["inline", "file-only"])(value, key) === "file-only";
  } else
    throw new Refusal(
      `${quoted(key)} is not supported. A step takes ${KEYS.join(", ")}. Task text goes after a blank line.`,
    );
}

function checkVariables(text: string, earlier: Earlier): void {
  if (text.includes("{chain_dir}"))
    throw new Refusal('{chain_dir} is not supported. Pass answers on with "as" and {outputs.NAME}.');
  for (const [variable, name] of text.matchAll(/\{outputs\.([^{}]*)\}/g))
    if (!earlier.as.has(name)) throw new Refusal(`${oneLine(variable, 120)} is no earlier step's "as".`);
}

export function readChain(file: string, text: string): ChainStep[] {
  const steps: ChainStep[] = [];
  const earlier: Earlier = { as: new Set(), output: new Set() };
  for (const { heading, lines } of sectionsOf(file, text)) {
    const step: ChainStep = { task: "", options: { agent: heading.text }, reads: [] };
    const task: string[] = [];
    const seen = new Set<string>();
    let inConfig = true;
    for (const line of lines) {
      about(`${file}, line ${line.number}`, () => {
        const [, key, value = ""] = CONFIG.exec(line.text) ?? [];
        inConfig &&= !isEmpty(line);
        // A Markdown formatter puts a blank line after each heading. A sentence starts with a capital, and a key does not.
        if (key && !task.length && isKey(key) && /^[a-z]/.test(key)) inConfig = true;
        if (key && inConfig && (!task.length || isKey(key))) {
          if (seen.has(plainKey(key))) throw new Refusal(`${quoted(key)} is given twice. Keep one.`);
          seen.add(plainKey(key));
          if (value.trim() || !isKey(key)) configure(step, key, value.trim(), earlier, file);
        } else if (task.length || !isEmpty(line)) {
          checkVariables(line.text, earlier);
          inConfig &&= !/^\s*(```|~~~)/.test(line.text);
          task.push(line.text);
        }
      });
    }
    if (step.isFileOnly && !step.output)
      throw new Refusal(`${file}, line ${heading.number}: "outputMode: file-only" needs an "output". Name one.`);
    if (!seen.size && task.length && !task.some((text) => /\{(task|previous|outputs\.)/.test(text)))
      step.mayBeProse = true;
    earlier.as.add(step.as);
    earlier.output.add(step.output);
    steps.push({ ...step, task: task.join("\n").trim() || (steps.length ? "{previous}" : "{task}") });
  }
  return steps;
}
