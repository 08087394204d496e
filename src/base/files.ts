import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Refusal } from "../contract/refusal.ts";
import { isObject } from "../contract/values.ts";
import { codeOf, messageOf } from "../text/plain.ts";
import { anything, type Shape } from "./shape.ts";

/** The version of every file that Belay stores. */
export const FORMAT = 1;

/** The result of `read`, or undefined when there is nothing at its path. */
export function ifExists<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export function namesIn(folder: string): string[] {
  return ifExists(() => readdirSync(folder)) ?? [];
}

export function makePrivateFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** Runs `write`, making the file's folder first only if it turns out to be missing. */
export function inFolderOf(file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    makePrivateFolder(dirname(file));
    write();
  }
}

/** A reader sees the old text or the new, never a part. `durable` also outlasts a power cut. */
export function writeAtomically(file: string, text: string | Buffer, durable = false): void {
  const draft = `${file}.${process.pid}.tmp`;
  try {
    inFolderOf(file, () => writeFileSync(draft, text, { mode: 0o600, flush: durable }));
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

function isWhole(file: string, value: unknown, shape: Shape): boolean {
  const format = isObject(value) ? value.format : undefined;
  if (typeof format === "number" && format > FORMAT) {
    throw new Refusal(`${file} has format ${format}, from a newer pi-belay. Update pi-belay to open it.`);
  }
  return format === FORMAT && shape(value);
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const storedText = (value: object): string => `${JSON.stringify({ format: FORMAT, ...value })}\n`;

/** `name` says where the text is from. */
export function parseStored<T>(name: string, text: string, shape = anything): T {
  const value = parse(text);
  if (!isWhole(name, value, shape)) throw new Refusal(`${name} is damaged. Restore it from a backup, or move it away.`);
  return value as T;
}

export function writeStored(file: string, value: object, durable = false): void {
  writeAtomically(file, storedText(value), durable);
}

export function readStored<T>(file: string, shape?: Shape): T | undefined {
  const text = ifExists(() => readFileSync(file, "utf8"));
  return text === undefined ? undefined : parseStored(file, text, shape);
}

/** Oldest first. One that cannot be read costs only itself. */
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

/** Each line starts with its newline, so one that a crash tore never swallows the next. */
export const storedLine = (value: object): string => `\n${storedText(value).trimEnd()}`;

export function appendStored(file: string, value: object): void {
  inFolderOf(file, () => appendFileSync(file, storedLine(value), { mode: 0o600 }));
}

/** A line that is torn or damaged costs only itself. */
export function readStoredLines<T>(file: string, shape = anything): T[] {
  const lines = ifExists(() => readFileSync(file, "utf8"))?.split("\n") ?? [];
  const values = lines.filter(Boolean).map(parse);
  return values.filter((value) => isWhole(file, value, shape)) as T[];
}
