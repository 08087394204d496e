import { isObject } from "../../contract/values.ts";
import { messageOf, oneLine, quoted } from "../../text/plain.ts";

/** The part of `typebox/value` that is used. */
export interface Validator {
  Check(schema: object, value: unknown): boolean;
  Errors(schema: object, value: unknown): { keyword: string; instancePath: string; message: string; params: object }[];
}

/** The last fenced block of JSON, or else the whole answer. No line of JSON can start with a fence. */
function jsonIn(answer: string): string {
  let last = answer.replace(/^\s*```(?:json)?([^\n]*)```\s*$/i, "$1");
  let open: { isJson: boolean; lines: string[] } | undefined;
  for (const line of answer.split("\n")) {
    const language = /^(?:`{3,}|~{3,}) ?([\w+-]*)$/.exec(line.trim())?.[1];
    if (language === undefined) open?.lines.push(line);
    else {
      if (open?.isJson) last = open.lines.join("\n");
      open = open ? undefined : { isJson: /^(json)?$/i.test(language), lines: [] };
    }
  }
  return last.trim();
}

/** Without a prototype, or every object would seem to have the property "toString". */
function bare(_key: string, value: unknown): unknown {
  if (value === Infinity || value === -Infinity) throw new Error("a number is too large");
  return isObject(value) ? Object.assign(Object.create(null), value) : value;
}

/** The value in an answer, or why there is none that fits the schema. */
export function outputOf(answer: string, schema: string, validator: Validator): { value: unknown } | { miss: string } {
  const json = jsonIn(answer);
  let value: unknown;
  try {
    value = JSON.parse(json, bare);
  } catch (error) {
    return { miss: `The answer is not JSON: ${oneLine(messageOf(error), 200)}.` };
  }
  const rules = JSON.parse(schema, bare);
  if (validator.Check(rules, value)) return { value: JSON.parse(json) };
  const errors = validator.Errors(rules, value).map(({ keyword, instancePath, message, params }) => {
    const values = keyword === "enum" || keyword === "const" ? ` ${quoted(Object.values(params)[0])}` : "";
    return oneLine(
      `${instancePath || "the value"} ${keyword === "boolean" ? "is not allowed" : message}${values}`,
      240,
    );
  });
  return { miss: `The answer does not fit the schema: ${errors.slice(0, 8).join("; ")}.` };
}
