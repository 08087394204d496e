import type { Step } from "../contract/manage.ts";
import { listed, oneLine } from "../text/plain.ts";

const MOST_FILES = 8;

/** Each step's calls, one to a line, and under them the files that it changed. */
export function stepsText(id: string, steps: readonly Step[]): string {
  if (!steps.length) return `Run ${id} has no steps, since its model has not replied.`;
  const width = `${steps.length}`.length;
  const linesOf = ({ step, calls, files }: Step): string[] =>
    [
      ...(calls.length ? calls : ["(an answer)"]),
      ...(files.length ? [`  changed ${listed(files, MOST_FILES)}`] : []),
    ].map((line, at) => `${(at ? "" : `${step}`).padStart(width)}  ${/^ */.exec(line)?.[0]}${oneLine(line, 200)}`);
  return steps.flatMap(linesOf).join("\n");
}

export const unchangedText = (id: string, step?: number): string =>
  step === undefined ? `Run ${id} has changed no file.` : `Step ${step} of run ${id} changed no file.`;
