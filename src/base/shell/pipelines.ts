// Reads a shell command well enough to report on it. It expands nothing and accepts any text, so it must never decide
// what may run: `simple-commands.ts` is for that.

import type { Assignment, Redirection, SyntaxNode, Word, WordPart } from "unbash";
import { shallowStart, shellParser } from "./parser.ts";

export interface ShellCommand {
  words: string[];
  redirects: { operator: string; target: string }[];
  /** Its here-documents and here-strings. */
  input: string[];
}

export interface Pipeline {
  commands: ShellCommand[];
  /** The command that takes its output, through `$(…)`, `<(…)` or backticks. */
  within?: ShellCommand;
}

/** The call waits for the report. A here-document or a plain quoted text is one node, however long. */
const MOST_NODES = 40_000;

/** Stands for a command that could not be read. */
const UNREAD = "…";

function textOf(part: Word | WordPart | Assignment): string {
  switch (part.type) {
    case "Word":
      return part.parts?.map(textOf).join("") ?? part.value;
    case "DoubleQuoted":
    case "LocaleString":
      return part.parts.map(textOf).join("");
    case "Assignment":
      return `${part.name}=${part.value.type === "Word" ? textOf(part.value) : "(…)"}`;
    case "CommandExpansion":
    case "ProcessSubstitution":
      return "$(…)";
    default:
      return "value" in part ? part.value : part.text;
  }
}

function commandOf(words: string[], redirections: readonly Redirection[] = []): ShellCommand {
  const command: ShellCommand = { words, redirects: [], input: [] };
  for (const one of redirections) {
    if (one.type === "HereDoc") command.input.push(one.body.text);
    else if (one.type === "HereString") command.input.push(one.target ? textOf(one.target) : "");
    else if (one.target) command.redirects.push({ operator: one.operator, target: textOf(one.target) });
  }
  return command;
}

/** What a node says by itself, without the commands inside it. */
function ownCommand(node: SyntaxNode): ShellCommand | undefined {
  switch (node.type) {
    case "Command": {
      const assignments = node.prefix.filter((part) => part.type === "Assignment");
      // Whole words only: half a word could be half a secret, which no pattern would know.
      const words = [...assignments, ...(node.name ? [node.name] : []), ...node.args].slice(0, MOST_NODES);
      return commandOf(words.map(textOf), node.redirects.slice(0, MOST_NODES));
    }
    case "Redirected":
      return commandOf([], node.redirects);
    case "For":
      return commandOf(["for", node.name.value, "in", ...(node.wordlist ?? []).slice(0, MOST_NODES).map(textOf)]);
    case "TestUnary":
      return commandOf(["test", node.operator, textOf(node.operand)]);
    case "Script":
      return node.errors?.length ? commandOf([UNREAD]) : undefined;
    default:
      return undefined;
  }
}

/** In the order in which they would start. */
export function pipelinesOf(text: string): Pipeline[] {
  if (!text) return [];
  const { parse, forEachChild } = shellParser();
  const pipelines: Pipeline[] = [];
  let nodes = 0;

  /** `piped` is the pipeline that the node is a stage of, or lies in a stage of. */
  const visit = (node: SyntaxNode, within?: ShellCommand, piped?: Pipeline): void => {
    if (++nodes > MOST_NODES) return;
    const command = ownCommand(node);
    const pipeline = piped ?? (command || node.type === "Pipeline" ? { commands: [], within } : undefined);
    if (command) pipeline?.commands.push(command);
    if (node.type === "Command") forEachChild(node, (child) => visit(child, command));
    else forEachChild(node, (child) => visit(child, within, node.type === "Pipeline" ? pipeline : piped));
    if (pipeline && !piped) pipelines.push(pipeline);
  };
  const start = shallowStart(text);
  visit(parse(start));
  return nodes > MOST_NODES || start !== text ? [...pipelines, { commands: [commandOf([UNREAD])] }] : pipelines;
}
