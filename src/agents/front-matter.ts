// Front matter as people write it, which is often not strict YAML.
import type * as Yaml from "yaml";
import { Refusal } from "../contract/refusal.ts";
import { isObject } from "../contract/values.ts";
import { plainKey } from "../text/nearest.ts";

/** Keys as written, in order. One key may come twice. */
export type Fields = [key: string, value: unknown][];

/** A value as a keyword. Unlike `String`, this cannot fail on a map that has the key "toString". */
export const keywordOf = (value: unknown): string =>
  [value]
    .flat()
    .map((item) => (item && typeof item === "object" ? "{}" : String(item)))
    .join()
    .trim()
    .toLowerCase();

/** A table whose keys are lists of spellings with spaces between them, as a map from each spelling. */
export const bySpelling = <T>(table: Record<string, T>): Map<string, T> =>
  new Map(Object.entries(table).flatMap(([keys, value]) => keys.split(" ").map((key) => [key, value] as const)));

/** The time that YAML takes can grow with the square of its length. */
const MOST_CHARACTERS = 32_000;
const KEY = /^["']?([a-z_][\w-]*)["']?[ \t]*:(.*)$/i;
/** Colour codes and zero-width spaces come along with pasted text, and would hide a key. */
const INVISIBLE = /(?![\n\t])\p{Cc}\[[\d;]*m|[\u200b\u2060\ufeff]/gu;
const PROSE = ["name", "description"];
const RESTRICTION =
  /^[ \t]*["']?((\w+[ _-]?)?tools|permission(s|[_-]?mode)?|read[_-]?only|isolation|(sandbox[_-]?)?mode|enabled|disabled?|hooks|runner|launcher|<<)["']?[ \t]*[:=：]/im;

export function splitFile(text: string): { front: string; body: string } {
  const opening = /^\s*---+[ \t]*\n/.exec(text);
  if (!opening) throw new Refusal('It does not start with front matter. Put its fields between two "---" lines.');
  const rest = text.slice(opening[0].length);
  const closing = /^---+[ \t]*$/m.exec(rest);
  if (!closing) throw new Refusal('Its front matter never ends. Add a "---" line after it.');
  if (closing.index > MOST_CHARACTERS)
    throw new Refusal("Its front matter is over the limit of 32,000 characters. Move long text to the body.");
  const front = rest.slice(0, closing.index).replace(INVISIBLE, "");
  return { front, body: rest.slice(closing.index + closing[0].length).trim() };
}

/** Each top-level key with the text that follows it. Text before the first key has the key "". */
function blocksOf(front: string): [key: string, text: string][] {
  const indent = /^[ \t]*(?=[^\s#])/m.exec(front)?.[0] ?? "";
  const blocks: [string, string][] = [];
  let block: [string, string] = ["", ""];
  for (const written of front.split("\n")) {
    const line = written.startsWith(indent) ? written.slice(indent.length) : written;
    const [, key, value = ""] = KEY.exec(line) ?? [];
    if (key) {
      blocks.push(block);
      block = [key, value.trim()];
    } else if (!/^\s*#/.test(line)) block[1] += `\n${line}`;
  }
  return [...blocks, block];
}

function prose(text: string): string {
  const plain = text.replace(/^[|>][+-]?\n/, "").trim();
  return /^(["'])(.*)\1(\s+#.*)?$/s.exec(plain)?.[2] ?? plain.replace(/\s#.*$/, "").trim();
}

/** The text of each top-level key, by `plainKey`, without the cost of a YAML parser. Never used for rights. */
export function topLevelTexts(front: string): Map<string, string> {
  return new Map(blocksOf(front).map(([key, text]) => [plainKey(key), prose(text)]));
}

function parseStrictly(yaml: typeof Yaml, text: string): Record<string, unknown> | undefined {
  // The parser is slowest of all on a long run of blanks.
  if (/[ \t]{1000}/.test(text)) return undefined;
  try {
    const document = yaml.parseDocument(text, {
      merge: true,
      resolveKnownTags: false,
      logLevel: "error",
      prettyErrors: false,
    });
    const value: unknown = document.errors.length || document.warnings.length ? undefined : document.toJS();
    // Throws for a value that holds itself, through an alias.
    JSON.stringify(value);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Stands for a value that could not be read, which matters only if its key does. */
export const UNREADABLE = Symbol("unreadable");

/** Whether a value that YAML refuses can only mean its own words: it is one line, with no structure, tag or alias. */
function isPlainText(text: string, front: string): boolean {
  const alias = /^\*([^\s,]+)/.exec(text)?.[1];
  return !/^([[{"'&]|!!)|\n/.test(text.trimEnd()) && !(alias && front.includes(`&${alias}`));
}

/** Strict YAML, or else key by key, so that one broken line never costs the tool list. */
export function readFrontMatter(yaml: typeof Yaml, front: string): Fields {
  const whole = parseStrictly(yaml, front);
  if (whole) return Object.entries(whole);
  return blocksOf(front).flatMap(([key, text]): Fields => {
    const mended = text
      .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
      .replace(/^( +(?:- )?)\*(?=:|$)/gm, '$1"*"');
    const parsed = key ? parseStrictly(yaml, `value: ${mended}`) : undefined;
    if (parsed && Object.keys(parsed).length === 1) return [[key, parsed.value]];
    const buried = RESTRICTION.exec(key ? text.replace(/^.*/, "") : text)?.[1];
    if (buried) throw new Refusal(`Its "${buried}" line is not valid YAML. Start the line with "${buried}: ".`);
    if (!key && /^\s*- +[\w-]+ *:/.test(text))
      throw new Refusal('Its front matter is a list. Write one agent, with each "key: value" at the start of a line.');
    if (!key) return [];
    if (PROSE.includes(plainKey(key))) return [[key, prose(text)]];
    return [[key, isPlainText(text, front) ? prose(text) : UNREADABLE]];
  });
}
