// Readers for values that models and people write loosely. Each takes what is unambiguous and refuses the rest.

import { nearest, spelledAs } from "../text/nearest.ts";
import { attempt, quoted } from "../text/plain.ts";
import { Refusal } from "./refusal.ts";

export type Reader<T> = (value: unknown, field: string) => T;
export type Readers<T> = { [Field in keyof T]-?: Reader<T[Field]> };

/** A timer set for longer than this fires at once. */
const LARGEST = 2 ** 31 - 1;
const MAX_MESSAGE_BYTES = 2 * 1024 * 1024;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "string" && !value.trim());
}

export function wrong(field: string, expected: string, value: unknown): Refusal {
  return new Refusal(`"${field}" must be ${expected}, not ${quoted(value)}.`);
}

/** An array or object that arrived as JSON text, or else the value itself. */
export function unwrapJson(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  return attempt(() => JSON.parse(value)) ?? value;
}

export const text: Reader<string> = (value, field) => {
  if (typeof value === "string") return value;
  if (typeof value === "number") return String(value);
  throw wrong(field, "text", value);
};

/** Models fill the optional fields that they do not want with 0. */
function unlessZero<T>(read: Reader<T>): Reader<T | undefined> {
  return (value, field) => (value === 0 ? undefined : read(value, field));
}

export const word = unlessZero((value, field) => text(value, field).trim());

/** A list of names, or one text with commas between them. A comma in parentheses is part of its name. */
export const words: Reader<string[]> = (value, field) => {
  const given = unwrapJson(value);
  const list = typeof given === "string" ? given.split(/,(?![^()]{0,200}\))/) : given;
  if (!Array.isArray(list) || !list.every((item) => typeof item === "string" || item === null))
    throw wrong(field, "a list of names", value);
  return list.flatMap((item: string | null) => item?.trim() || []);
};

export const flag: Reader<boolean> = (value, field) => {
  const spelled = typeof value === "object" ? "" : String(value).trim().toLowerCase();
  if (["true", "yes", "1"].includes(spelled)) return true;
  if (["false", "no", "0"].includes(spelled)) return false;
  throw wrong(field, "true or false", value);
};

export const amount: Reader<number> = (value, field) => {
  const number = typeof value === "string" && /^\s*\d+(\.\d+)?(e\d+)?\s*$/i.test(value) ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number) && number >= 0) return number;
  throw wrong(field, "a number, 0 or more, without a unit or separators", value);
};

export function wholeNumber(least: number, most = LARGEST): Reader<number> {
  return (value, field) => {
    const number = typeof value === "string" && /^\s*\d+(\.0)?\s*$/.test(value) ? Number(value) : value;
    if (typeof number === "number" && Number.isInteger(number) && number >= least && number <= most) return number;
    throw wrong(field, `a whole number from ${least} to ${most}, without a unit or separators`, value);
  };
}

/** Models fill the optional numbers that they do not want with 0. */
export const optionalLimit: Reader<number | undefined> = (value, field) => wholeNumber(0)(value, field) || undefined;

const optionalAmount: Reader<number | undefined> = (value, field) =>
  amount(typeof value === "string" ? value.replace(/^\s*\$/, "") : value, field) || undefined;

/** A person who types 0 may mean "nothing", where a model means "no cap". */
export function readMaxCost(value: unknown): number | undefined {
  const dollars = value === undefined ? undefined : optionalAmount(value, "--max-cost");
  if (value === undefined || dollars) return dollars;
  throw new Refusal("--max-cost must be more than 0. Leave it out for no cap.");
}

export const DAY_MS = 86_400_000;

/** A time such as "90s", or NaN. A bare number is milliseconds, as everywhere in Belay. */
export function millisecondsIn(text: string): number {
  const units: Record<string, number> = { ms: 1, s: 1000, sec: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: DAY_MS };
  const [, amount, unit = "ms"] = /^(\d+(?:\.\d+)?)\s*([a-z]+)?$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.ceil(Number(amount) * Number(units[unit]));
}

/** The time that an option such as `--since` gives. */
export function readTime(value: unknown, option: string): number {
  const ms = millisecondsIn(`${value}`);
  if (ms <= 3650 * DAY_MS) return ms;
  throw new Refusal(`${option} must be a time such as 90s, 10m, 2h or 3d, up to ten years, not ${quoted(value)}.`);
}

export const optionalTime = (value: unknown, option: string): number | undefined =>
  value === undefined ? undefined : readTime(value, option);

export function oneOf<Name extends string>(names: readonly Name[]): Reader<Name | undefined> {
  return unlessZero((value, field) => {
    const name = typeof value === "string" ? spelledAs(value, names) : undefined;
    if (!name) throw wrong(field, `one of ${names.join(", ")}`, value);
    return name;
  });
}

/** Text for a child, which reaches it unchanged. */
export const message: Reader<string> = (value, field) => {
  const read = text(value, field);
  if (read.length > MAX_MESSAGE_BYTES || new TextEncoder().encode(read).length > MAX_MESSAGE_BYTES) {
    throw new Refusal(`"${field}" is over the limit of 2 MB. Put the long part in a file, and name the file.`);
  }
  return read;
};

export const optionalMessage = unlessZero(message);

const schema: Reader<string | undefined> = (value, field) => {
  if (typeof value === "string" || value === 0) return optionalMessage(value, field);
  if (!isObject(value)) throw wrong(field, 'a JSON Schema such as {"type": "object"}', value);
  return message(JSON.stringify(value), field);
};

/** `message` is long text that reaches the child unchanged, `word` is trimmed, and a `limit` or `amount` of 0 means none. */
export type ValueType = "message" | "word" | "flag" | "list" | "limit" | "amount" | "schema";

/** The reader of a type of value, or of one of these names. */
export function readerOf(type: ValueType | readonly string[]): Reader<unknown> {
  const readers = {
    message: optionalMessage,
    word,
    flag: unlessZero(flag),
    list: unlessZero(words),
    limit: optionalLimit,
    amount: optionalAmount,
    schema,
  };
  return typeof type === "string" ? readers[type] : oneOf(type);
}

/** Reads an object field by field. Blank means unset, and an unknown field is refused, never ignored. */
export function readFields<T>(
  source: Record<string, unknown>,
  readers: Readers<T>,
  aliases: Record<string, keyof T & string> = {},
): Partial<T> {
  const fields = Object.keys(readers) as (keyof T & string)[];
  const result: Partial<T> = {};
  for (const [written, value] of Object.entries(source)) {
    if (isBlank(value)) continue;
    const field = spelledAs(written, fields) ?? aliases[spelledAs(written, Object.keys(aliases)) ?? ""];
    if (!field) throw new Refusal(`${quoted(written)} is not a known field. ${nearest(written, fields)}`);
    const read = readers[field](value, field);
    if (read === undefined) continue;
    if (field in result) throw new Refusal(`"${field}" is given twice. Keep one.`);
    result[field] = read;
  }
  return result;
}

/** A reader of an object whose fields all have defaults. `example` is for the error. */
export function section<T>(defaults: T, readers: Readers<T>, example: string): Reader<T> {
  return (value, field) => {
    if (!isObject(value)) throw wrong(field, `an object such as ${example}`, value);
    return { ...defaults, ...readFields(value, readers) };
  };
}
