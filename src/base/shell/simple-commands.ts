// Finds every simple command of a command line, for a scoped shell. It fails closed: only the syntax that is listed here
// passes, and so does nothing on which bash and the parser might disagree.

import type { Command, HereDoc, Redirect, SyntaxNode, Word, WordPart } from "unbash";
import type { ShellReading, SimpleCommand } from "../../rules/shell/command.ts";
import { shallowStart, shellParser } from "./parser.ts";

const MOST_CHARACTERS = 100_000;

const UNREADABLE = "text that cannot be parsed with certainty";
const ASSIGNMENT = "a variable assignment";
const TO_FILE = "a redirection to a file";

/** Syntax that runs nothing but the commands inside it. */
const HARMLESS = new Set<SyntaxNode["type"]>([
  ...(["Statement", "AndOr", "Pipeline", "Negation", "CompoundList", "Subshell", "BraceGroup", "Redirected"] as const),
  ...(["If", "Elif", "While", "HereString", "HereDocDelimiter", "HereDocBody", "FileDescriptor"] as const),
  ...(["SingleQuoted", "DoubleQuoted"] as const),
]);

/** Whether text that the parser calls plain holds something that bash would run or evaluate. */
const hidesExpansion = (text: string): boolean => /`|\$[({[]/.test(text.replace(/\\./gs, "_"));

/** The text that a word is sure to start with, and whether that is all of it. */
function knownStart(word: Word): { start: string; isWhole: boolean } {
  const isPlain = (part: WordPart): boolean => {
    if (part.type === "DoubleQuoted") return part.parts.every(({ type }) => type === "Literal");
    return part.type === "SingleQuoted" || (part.type === "Literal" && !mayExpand(part.text));
  };
  if (word.parts ? word.parts.every(isPlain) : !mayExpand(word.text)) return { start: word.value, isWhole: true };
  return { start: /^[\w./:@%+-]*/.exec(word.text)?.[0] ?? "", isWhole: false };

  function mayExpand(text: string): boolean {
    const unescaped = text.replace(/\\./gs, "_");
    const mayBeBraces = unescaped.includes("{") && /,|\.\./.test(word.text);
    return mayBeBraces || (word.text !== "[" && /[*?[$]|(^|[=:])~/.test(unescaped));
  }
}

function simpleCommand({ name, args }: Command): SimpleCommand {
  const all = [...(name ? [name] : []), ...args];
  const text = all.map((word) => word.text).join(" ");
  const words: string[] = [];
  for (const word of all) {
    const { start, isWhole } = word.type === "Word" ? knownStart(word) : { start: "", isWhole: false };
    if (!isWhole) return { text, words, openEnd: start };
    words.push(start);
  }
  return { text, words };
}

function obstacleInRedirect({ operator, target }: Redirect): string | undefined {
  const { start, isWhole } = target ? knownStart(target) : { start: "", isWhole: false };
  if (!isWhole) return TO_FILE;
  if (operator === ">&" || operator === "<&") return /^(\d|-)$/.test(target?.text ?? "") ? undefined : TO_FILE;
  // Bash opens a connection for `/dev/tcp/…`.
  return start === "/dev/null" || (operator === "<" && !start.startsWith("/dev/")) ? undefined : TO_FILE;
}

function isPlainDocument({ delimiter, body, closing }: HereDoc): boolean {
  if (!delimiter || !closing || !/^(\w+|'\w+'|"\w+"|\\\w+)$/.test(delimiter.text)) return false;
  // Inside a substitution, bash also ends a document at a line that only starts with the delimiter.
  const lines = body.text.split("\n").map((line) => line.trimStart());
  if (lines.some((line) => line.startsWith(delimiter.value) && line.includes(")"))) return false;
  return delimiter.quoted || (!body.text.includes("\\\n") && (body.parts !== undefined || !hidesExpansion(body.text)));
}

function obstacleIn(node: SyntaxNode): string | undefined {
  const unless = (isPlain: boolean): string | undefined => (isPlain ? undefined : UNREADABLE);
  switch (node.type) {
    case "Script":
      return unless(!node.errors?.length);
    case "Command":
      if (node.name) return undefined;
      return node.prefix.some(({ type }) => type === "Assignment") ? ASSIGNMENT : TO_FILE;
    case "Word":
      return unless(node.parts !== undefined || !hidesExpansion(node.text));
    case "Literal":
      return unless(!hidesExpansion(node.text));
    case "Glob":
    case "BraceExpansion":
      return unless(!/[`$()<>;&|\s]/.test(node.text));
    case "SimpleExpansion":
    case "ParameterExpansion":
      return /^\$(\w+|[?$!#@*-]|\{\w+\})$/.test(node.text) ? undefined : "an expansion that is more than a name";
    case "CommandExpansion":
      // Bash finds the end of a backtick before it reads what is inside. `$((` may be arithmetic.
      return unless(node.script !== undefined && /^(\$\((?!\().*\)|`[^`\\]*`)$/s.test(node.text));
    case "ProcessSubstitution":
      return unless(node.script !== undefined && /^[<>]\((?!\().*\)$/s.test(node.text));
    case "Redirect":
      return obstacleInRedirect(node);
    case "HereDoc":
      return unless(isPlainDocument(node));
    case "Assignment":
    case "FileDescriptorVariable":
      return ASSIGNMENT;
    case "For":
    case "Select":
      return `${ASSIGNMENT}, by a loop`;
    default:
      return HARMLESS.has(node.type) ? undefined : `syntax that cannot be checked (${node.type})`;
  }
}

export function simpleCommandsOf(line: string): ShellReading {
  if (line.length > MOST_CHARACTERS) return { obstacle: `more than ${MOST_CHARACTERS} characters` };
  // Bash joins continued lines before it reads them, so one may split only between words.
  if (/[^\P{Cc}\n\t]|[^ \t]\\\n/u.test(line) || shallowStart(line) !== line) return { obstacle: UNREADABLE };
  const { parse, forEachChild } = shellParser();
  const commands: SimpleCommand[] = [];
  let obstacle: string | undefined;
  const visit = (node: SyntaxNode): void => {
    obstacle ??= obstacleIn(node);
    if (obstacle) return;
    if (node.type === "Command") commands.push(simpleCommand(node));
    forEachChild(node, visit);
  };
  visit(parse(line));
  return obstacle ? { obstacle } : { commands };
}
