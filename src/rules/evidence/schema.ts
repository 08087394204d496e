// A validator skips what it does not understand, so a schema is first held to what is really enforced.

import { Refusal } from "../../contract/refusal.ts";
import { isObject } from "../../contract/values.ts";
import { nearest } from "../../text/nearest.ts";
import { attempt, messageOf, quoted } from "../../text/plain.ts";

const TYPES = "object array string number integer boolean null".split(" ");
const FORMATS = (
  "date-time date time duration email idn-email hostname idn-hostname ipv4 ipv6 uri uri-reference uri-template " +
  "iri iri-reference url uuid json-pointer relative-json-pointer regex"
).split(" ");
const MOST_DEPTH = 64;

const isText = (value: unknown): value is string => typeof value === "string";
const isTexts = (value: unknown): boolean => Array.isArray(value) && value.every(isText);
const isFilled = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

const isPattern = (value: unknown): boolean => isText(value) && attempt(() => new RegExp(value, "u")) !== undefined;

/** `holds` says where a keyword's value has schemas of its own. */
type Keyword = [expected: string, fits: (value: unknown) => boolean, holds?: "one" | "each"];

const GROUPS: Record<string, Keyword> = {
  "const default examples deprecated readOnly writeOnly": ["a value", () => true],
  "title description $comment $schema $id": ["text", isText],
  $ref: ['a pointer such as "#/$defs/name"', isText],
  type: [
    `one or more of ${TYPES.join(", ")}`,
    (value) => isFilled([value].flat()) && [value].flat().every((type) => isText(type) && TYPES.includes(type)),
  ],
  enum: ["a list with a value in it", isFilled],
  format: [`one of ${FORMATS.join(", ")}`, (value) => isText(value) && FORMATS.includes(value)],
  pattern: ["a regular expression", isPattern],
  required: ["a list of names", isTexts],
  dependentRequired: ["lists of names, by name", (value) => isObject(value) && Object.values(value).every(isTexts)],
  uniqueItems: ["true or false", (value) => typeof value === "boolean"],
  "minimum maximum exclusiveMinimum exclusiveMaximum": ["a number", Number.isFinite],
  multipleOf: ["a number above 0", (value) => Number.isFinite(value) && Number(value) > 0],
  "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties": [
    "a whole number, 0 or more",
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ],
  "items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties not if then else": [
    "a schema",
    (value) => isObject(value) || typeof value === "boolean",
    "one",
  ],
  "allOf anyOf oneOf prefixItems": ["a list with a schema in it", isFilled, "each"],
  "properties dependentSchemas $defs definitions": ["schemas by name", isObject, "each"],
  patternProperties: [
    "schemas by regular expression",
    (value) => isObject(value) && Object.keys(value).every(isPattern),
    "each",
  ],
};
const KEYWORDS = new Map(Object.entries(GROUPS).flatMap(([keys, rule]) => keys.split(" ").map((key) => [key, rule])));

/** Keywords that do nothing without one of some others. */
const NEEDS = new Map([
  ["if", ["then", "else"]],
  ["then", ["if"]],
  ["else", ["if"]],
  ["minContains", ["contains"]],
  ["maxContains", ["contains"]],
]);
/** Their schemas apply to the same value, so a circle of them never ends. */
const IN_PLACE = "allOf anyOf oneOf not if then else dependentSchemas".split(" ");

const invalid = (at: string, why: string): Refusal => new Refusal(`"schema" is not valid at ${quoted(at)}: ${why}`);

/** Notes in `places` where each schema is, with those that it applies to the same value. */
function walk(schema: unknown, at: string, places: Map<string, string[]>, depth: number): void {
  const next: string[] = [];
  places.set(at, next);
  if (typeof schema === "boolean" && depth) return;
  if (!isObject(schema)) throw invalid(at, `it must be an object such as {"type": "string"}, not ${quoted(schema)}.`);
  if (depth > MOST_DEPTH) throw invalid(at, `it is nested more than ${MOST_DEPTH} deep. Flatten it.`);
  for (const [key, value] of Object.entries(schema)) {
    const rule = KEYWORDS.get(key);
    if (!rule)
      throw invalid(at, `${quoted(key)} is not a keyword that Belay checks. ${nearest(key, [...KEYWORDS.keys()])}`);
    const [expected, fits, holds] = rule;
    if (!fits(value)) throw invalid(at, `"${key}" must be ${expected}, not ${quoted(value)}.`);
    if (key === "$id" && depth) throw invalid(at, '"$id" is taken only at the top. Remove it.');
    const needs = NEEDS.get(key);
    if (needs && !needs.some((other) => other in schema))
      throw invalid(at, `"${key}" does nothing without "${needs[0]}". Add that, or remove it.`);
    if (key === "$ref") next.push(String(value));
    if (!holds) continue;
    for (const [name, inner] of holds === "one" ? [[undefined, value] as const] : Object.entries(value as object)) {
      const place = `${at}/${key}${name === undefined ? "" : `/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`}`;
      if (IN_PLACE.includes(key)) next.push(place);
      walk(inner, place, places, depth + 1);
    }
  }
}

/** Refuses anything but a JSON Schema of which every keyword will be enforced. */
export function checkSchema(text: string): void {
  let schema: unknown;
  try {
    schema = JSON.parse(text);
  } catch (error) {
    throw new Refusal(`"schema" is not JSON: ${messageOf(error)}. Pass a JSON Schema such as {"type": "object"}.`);
  }
  const places = new Map<string, string[]>();
  walk(schema, "#", places, 0);
  const ends = new Map<string, boolean>();
  const follow = (at: string): void => {
    if (ends.get(at)) return;
    if (ends.has(at)) throw invalid(at, '"$ref" leads back here without end. Refer to it from a property or an item.');
    ends.set(at, false);
    for (const to of places.get(at) ?? []) {
      if (!places.has(to)) throw invalid(at, `"$ref" ${quoted(to)} names nothing in it. Use "#/$defs/name".`);
      follow(to);
    }
    ends.set(at, true);
  };
  for (const at of places.keys()) follow(at);
}
