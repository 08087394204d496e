// The workflows in the parent's prompt. This is on Pi's start-up path, so it imports little and runs no file.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promptLine, promptSize } from "../../agents/catalog.ts";
import { oneLine } from "../../text/plain.ts";

export const WORKFLOW_ENDING = /(\.workflow)?\.m?js$|\.chain\.md$/i;

/** The folders that hold nothing but workflows, in the user's agent folder and in a project. A later one wins. */
export const USER_FOLDERS = ["chains", "workflows"];
export const PROJECT_FOLDERS = [".claude/workflows", ".agents/workflows", ".pi/chains", ".pi/workflows"];

export interface Summary {
  description: string;
  /** What it takes, in words. */
  input?: string;
}

export type ListedWorkflow = Summary & { name: string };

const QUOTED = /(["'`])((?:\\.|(?!\1)[^\\])*)\1/.source;
const UNTIL_OBJECT_ENDS = new RegExp(`^(?:${QUOTED}|(?!\\}\\s*;|\\n\\})[^])*`);
/** The first few are described before any room goes to bare names. */
const DESCRIBED_FIRST = 4;

/** Read from the text, since an unapproved file must not be run. */
export function summaryIn(text: string): Summary {
  const head = text.slice(0, 8000);
  const start = head.search(/\bmeta\s*=\s*\{/);
  const meta = start < 0 ? "" : (UNTIL_OBJECT_ENDS.exec(head.slice(start))?.[0] ?? "");
  const plain = (written: string): string => oneLine(written.replace(/\\(["'`\\])/g, "$1"), 200);
  const description = new RegExp(`\\bdescription["']?\\s*:\\s*(?:${QUOTED}|(.*))`);
  const [, , inQuotes, bare] = description.exec(meta) ?? description.exec(head) ?? [];
  // Only in `meta`, since code has many an "input".
  const input = new RegExp(`[{,]\\s*["']?input["']?\\s*:\\s*${QUOTED}`).exec(meta)?.[2];
  return { description: plain(inQuotes ?? bare ?? ""), input: input && plain(input) };
}

export function bundledWorkflows(packageRoot: string): ListedWorkflow[] {
  const folder = join(packageRoot, "workflows");
  return readdirSync(folder)
    .filter((name) => WORKFLOW_ENDING.test(name))
    .sort()
    .map((name) => ({
      name: name.replace(WORKFLOW_ENDING, ""),
      ...summaryIn(readFileSync(join(folder, name), "utf8")),
    }));
}

export const describe = ({ description, input }: Summary): string =>
  input ? `${description.replace(/\.$/, "")}. Input: ${input}` : description;

/** As many as fit in `room` are described, in order. Others are only named, and the rest are counted. */
export function workflowsForPrompt(workflows: readonly ListedWorkflow[], room: number): string {
  const textOf = (described: number, named: number): string => {
    const lines = workflows.slice(0, described).map((one) => `${one.name}: ${describe(one)}`);
    const names = workflows.slice(described, named).map(({ name }) => name);
    if (named < workflows.length) names.push(`${workflows.length - named} more`);
    if (names.length) lines.push(`Also: ${names.join(", ")}`);
    return ["Workflows for belay_workflow:", ...lines.map((line) => promptLine(line))].join("\n");
  };
  let [described, named] = [0, 0];
  const describeUpTo = (count: number): void => {
    while (described < count && promptSize(textOf(described + 1, Math.max(named, described + 1))) <= room)
      named = Math.max(named, ++described);
  };
  const nameWithin = (size: number): void => {
    while (named < workflows.length && promptSize(textOf(described, named + 1)) <= size) named++;
  };
  describeUpTo(Math.min(DESCRIBED_FIRST, workflows.length));
  nameWithin(Math.min(room, (promptSize(textOf(described, named)) + room) / 2));
  describeUpTo(workflows.length);
  nameWithin(room);
  return textOf(described, named);
}
