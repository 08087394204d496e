// The files that Belay writes and reads back. Each holds one JSON object, or one on each line, that starts with the
// number of its format. Every function here asks for the file's `Kind`, so nothing is read back unchecked.
import { appendFileSync } from "node:fs";
import { Refusal } from "../contract/refusal.ts";
import { isObject } from "../contract/values.ts";
import { messageOf } from "../text/plain.ts";
import { inFolderOf, textIfExists, writeAtomically } from "./files.ts";
import type { ShapeOf } from "./shape.ts";

type Fields = Record<string, unknown>;

export interface Kind<T extends object> {
  /** What an error calls a file of this kind, such as "workspace state". */
  name: string;
  /** Raise it when an older Belay would misread the file. A new optional field needs no new format. */
  format: number;
  /** The format to write a value in, if an earlier one says all of it. An older Belay can then still read it. */
  formatFor?(value: T): number;
  /** What a value of the current format looks like. */
  shape: ShapeOf<T>;
  /** For each earlier format, by its number, the function that turns a value into one of the next format. */
  migrations?: Record<number, (old: Fields) => Fields>;
}

/** For a file that is named after its value's id. A copy under another name counts as damaged. */
export function withId<T extends { id: string }>(kind: Kind<T>, id: string): Kind<T> {
  return { ...kind, shape: (value): value is T => kind.shape(value) && value.id === id };
}

/** The one place where old formats are migrated. It happens in memory: the file changes at its next write. */
function migrate({ format, migrations }: Kind<object>, stored: unknown): unknown {
  let value = stored;
  while (isObject(value) && value.format !== format) {
    const from = value.format;
    const step = typeof from === "number" && migrations?.[from];
    if (!step) return undefined;
    value = { ...step(value), format: from + 1 };
  }
  return value;
}

/** Undefined if the text is damaged. A newer format throws, since skipping it would pass its data off as missing. */
function decode<T extends object>(kind: Kind<T>, source: string, text: string): T | undefined {
  let format: unknown;
  try {
    const stored = JSON.parse(text);
    format = stored.format;
    const value = migrate(kind, stored);
    if (kind.shape(value)) return value;
  } catch {
    // It is not JSON, or not what the migration expects.
  }
  if (typeof format !== "number" || format <= kind.format) return undefined;
  throw new Refusal(
    `The ${kind.name} ${source} has format ${format}, from a newer pi-belay. Update pi-belay to open it.`,
  );
}

/** `source` says where the text is from. */
export function parseStored<T extends object>(kind: Kind<T>, source: string, text: string): T {
  const value = decode(kind, source, text);
  if (!value) throw new Refusal(`The ${kind.name} ${source} is damaged. Restore it from a backup, or move it away.`);
  return value;
}

export function storedText<T extends object>(kind: Kind<T>, value: NoInfer<T>): string {
  const format = kind.formatFor?.(value) ?? kind.format;
  // The number comes first in the text, and wins over one that the value was read with.
  return `${JSON.stringify(Object.assign({ format }, value, { format }))}\n`;
}

export function readStored<T extends object>(kind: Kind<T>, file: string): T | undefined {
  const text = textIfExists(file);
  return text === undefined ? undefined : parseStored(kind, file, text);
}

/** For a file that only saves work or adds precision. A damaged one, as a power cut leaves it, counts as absent. */
export function readCache<T extends object>(kind: Kind<T>, file: string): T | undefined {
  const text = textIfExists(file);
  return text === undefined ? undefined : decode(kind, file, text);
}

export function writeStored<T extends object>(kind: Kind<T>, file: string, value: NoInfer<T>, durable = false): void {
  writeAtomically(file, storedText(kind, value), durable);
}

/** Writes a file whose content is never read: only its presence or its time counts. */
export function writeStamp(file: string): void {
  writeStored({ name: "stamp", format: 1, shape: isObject }, file, {});
}

/** Each line starts with its newline, so one that a crash cut short never swallows the next. */
export function storedLine<T extends object>(kind: Kind<T>, value: NoInfer<T>): string {
  return `\n${storedText(kind, value).trimEnd()}`;
}

export function appendStored<T extends object>(kind: Kind<T>, file: string, value: NoInfer<T>): void {
  inFolderOf(file, () => appendFileSync(file, storedLine(kind, value), { mode: 0o600 }));
}

/** A line that is cut short or damaged is skipped. */
export function readStoredLines<T extends object>(kind: Kind<T>, file: string): T[] {
  const lines = textIfExists(file)?.split("\n") ?? [];
  return lines.filter(Boolean).flatMap((line) => decode(kind, file, line) ?? []);
}

/** Oldest first. One that cannot be read is reported and skipped. */
export function readEach<T extends { createdAt: number }>(
  ids: readonly string[],
  read: (id: string) => T | undefined,
  onProblem?: (message: string) => void,
): T[] {
  const found: T[] = [];
  for (const id of ids) {
    try {
      const value = read(id);
      if (value) found.push(value);
    } catch (error) {
      onProblem?.(messageOf(error));
    }
  }
  return found.sort((a, b) => a.createdAt - b.createdAt);
}
