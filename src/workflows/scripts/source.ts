// Checks a script's text, and makes it say which line it is at. QuickJS gives no line for code that is ended from
// outside, or that throws a plain value.

import { type AnyNode, parse } from "acorn";
import { Refusal } from "../../contract/refusal.ts";
import { isObject } from "../../contract/values.ts";
import { SCRIPT_FILE } from "../../contract/workflow.ts";
import { messageOf } from "../../text/plain.ts";
import { AT_LINE } from "./guest.ts";
import { MOST_SOURCE_CHARACTERS } from "./limits.ts";

const LOOP = /^(While|DoWhile|For|ForIn|ForOf)Statement$/;

const isNode = (value: unknown): value is AnyNode => isObject(value) && typeof value.type === "string";
const lineOf = (node: AnyNode): number => node.loc?.start.line ?? 1;
const refusal = (line: number | undefined, cause: string): Refusal =>
  new Refusal(`${SCRIPT_FILE}${line ? `, line ${line}` : ""}: ${cause}`);

function treeOf(text: string): AnyNode {
  try {
    return parse(text, {
      ecmaVersion: "latest",
      sourceType: "module",
      allowReturnOutsideFunction: true,
      locations: true,
    });
  } catch (error) {
    const cause = messageOf(error).replace(/ \(\d+:\d+\)$/, "");
    throw refusal((error as { loc?: { line: number } }).loc?.line, `${cause}. A script is plain JavaScript.`);
  }
}

function check(node: AnyNode): void {
  if (node.type.startsWith("Import") || (node.type === "MetaProperty" && node.meta.name === "import"))
    throw refusal(lineOf(node), "A script cannot import. Have a child read files and run commands.");
  if (node.type.startsWith("Export") && !(node.type === "ExportNamedDeclaration" && node.declaration))
    throw refusal(lineOf(node), 'A script exports nothing. Write its steps at the top level, and end with "return".');
}

/** The script as the body of a function, with a marker before each statement and each turn of a loop. No line moves. */
export function markedSource(written: string): string {
  if (written.length > MOST_SOURCE_CHARACTERS)
    throw refusal(undefined, `It is over the limit of ${MOST_SOURCE_CHARACTERS} characters. Shorten it.`);
  const text = written
    .replace(/\r\n?/g, "\n")
    .replace(/^(\s*)```\w*(\n.*)```\s*$/s, "$1$2")
    .replace(/^\uFEFF?#!.*/, "");
  const parts: string[] = [];
  let copied = 0;
  const insert = (offset: number, code: string): void => {
    parts.push(text.slice(copied, offset), code);
    copied = offset;
  };
  const visit = (node: AnyNode): void => {
    check(node);
    if (node.type === "ExportNamedDeclaration") copied = node.start + "export".length;
    const isBlock = node.type === "Program" || node.type === "BlockStatement";
    const children = Object.values(node).flat().filter(isNode);
    for (const child of children.sort((a, b) => a.start - b.start)) {
      const isLoopBody = LOOP.test(node.type) && "body" in node && child === node.body;
      const needsBraces = !isBlock && (isLoopBody || child.type === "ThrowStatement");
      const marker = `${AT_LINE}(${lineOf(isLoopBody ? node : child)});`;
      if (needsBraces) insert(child.start, `{${marker}`);
      else if (isBlock && !("directive" in child)) insert(child.start, marker);
      visit(child);
      if (needsBraces) insert(child.end, "}");
    }
  };
  visit(treeOf(text));
  return parts.join("") + text.slice(copied);
}
