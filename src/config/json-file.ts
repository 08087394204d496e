import type { Node, ParseError } from "jsonc-parser";
import { readTextFile } from "../base/text-file.ts";
import { about, Refusal } from "../contract/refusal.ts";
import { type Readers, readFields } from "../contract/values.ts";
import { quoted } from "../text/plain.ts";

const MAX_DEPTH = 32;

/** Reads a JSON object that a person wrote. Comments and trailing commas are fine, and an error names its line. */
export async function readJsonFile<T>(file: string, readers: Readers<T>): Promise<Partial<T>> {
  const text = readTextFile(file);
  if (!text?.trim()) return {};
  const { getNodeValue, parseTree, printParseErrorCode } = await import("jsonc-parser");
  const at = (offset: number): string => `${file}, line ${text.slice(0, offset).split("\n").length}`;

  const errors: ParseError[] = [];
  let root: Node | undefined;
  try {
    root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  } catch {
    throw new Refusal(`${file} is nested too deeply to be a settings file. Mend it or remove it.`);
  }
  if (errors[0]) {
    const cause = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    throw new Refusal(`${at(errors[0].offset)}: not valid JSON (${cause.toLowerCase()}). Mend it or remove the file.`);
  }
  if (!root) return {};
  if (root.type !== "object") throw new Refusal(`${at(root.offset)}: the file must hold one object, in { }.`);

  // JSON lets the last of two equal keys win, which would drop a limit or a denial unseen.
  const checkKeys = (node: Node, depth: number): void => {
    if (depth > MAX_DEPTH) throw new Refusal(`${at(node.offset)}: nested too deeply to be a setting.`);
    const seen = new Set<unknown>();
    for (const child of node.children ?? []) {
      const key: unknown = node.type === "object" ? child.children?.[0]?.value : child;
      if (seen.has(key)) throw new Refusal(`${at(child.offset)}: ${quoted(key)} is given twice. Keep one.`);
      seen.add(key);
      checkKeys(child, depth + 1);
    }
  };
  checkKeys(root, 0);

  const result: Partial<T> = {};
  for (const { offset, children: [key, value] = [] } of root.children ?? []) {
    if (!key || !value || key.value === "$schema") continue;
    about(at(offset), () => {
      const field = readFields({ [key.value]: getNodeValue(value) }, readers);
      const twice = Object.keys(field).find((name) => name in result);
      if (twice) throw new Refusal(`"${twice}" is given twice. Keep one.`);
      Object.assign(result, field);
    });
  }
  return result;
}
