import type * as Toml from "smol-toml";
import { Refusal } from "../../contract/refusal.ts";
import { isObject } from "../../contract/values.ts";
import { plainKey } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";
import type { Fields } from "../front-matter.ts";

function parse(toml: typeof Toml, text: string): Fields {
  try {
    return Object.entries(toml.parse(text, { maxDepth: 32 }));
  } catch (error) {
    if (!(error instanceof toml.TomlError)) throw error;
    const cause = error.message.split("\n")[0]?.replace("Invalid TOML document: ", "");
    throw new Refusal(`Line ${error.line} is not valid TOML (${cause}). Mend it.`);
  }
}

const hasSandboxMode = (value: unknown): boolean =>
  Array.isArray(value)
    ? value.some(hasSandboxMode)
    : isObject(value) &&
      Object.entries(value).some(([key, inner]) => plainKey(key) === "sandboxmode" || hasSandboxMode(inner));

/** A Codex agent has no body: its prompt is one of its keys. */
export function readToml(toml: typeof Toml, text: string): { fields: Fields; body: string } {
  const fields = parse(toml, text);
  // TOML gives every line after a table's heading to that table, where this restriction would be lost.
  const [table] = fields.find(([, value]) => hasSandboxMode(value)) ?? [];
  if (table) throw new Refusal(`Its "sandbox_mode" is in the table ${quoted(table)}. Move it above the first table.`);
  const prompt = fields.find(([key]) => plainKey(key) === "developerinstructions");
  if (typeof prompt?.[1] !== "string")
    throw new Refusal('It has no "developer_instructions". Add its prompt as text, above the first table.');
  return { fields: fields.filter((field) => field !== prompt), body: prompt[1].trim() };
}
