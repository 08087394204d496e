import { accessSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { attempt, codeOf, hasCode, succeeds } from "../text/plain.ts";

/** The result of `work`, or undefined if it fails with one of these error codes. */
export function ignoring<T>(codes: readonly string[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}

/** The result of `read`, or undefined when there is nothing at its path. */
export const ifExists = <T>(read: () => T): T | undefined => ignoring(["ENOENT", "ENOTDIR"], read);

export const textIfExists = (file: string): string | undefined => ifExists(() => readFileSync(file, "utf8"));

export function namesIn(folder: string): string[] {
  return ifExists(() => readdirSync(folder)) ?? [];
}

/** Follows links. False for a path that this user cannot look at. */
export const isFolder = (path: string): boolean => attempt(() => statSync(path).isDirectory()) ?? false;

/** Whether this user may do `what` with the file, as one of `constants.R_OK`, `W_OK` and `X_OK` says it. */
export function canAccess(file: string | Buffer, what: number): boolean {
  return succeeds(() => accessSync(file, what));
}

/** Undefined for a file that is missing or closed to this user. */
export const textIfReadable = (file: string): string | undefined => attempt(() => readFileSync(file, "utf8"));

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

/** Has `write` make `draft`, which then takes the place of `file` in one step. A failure leaves no draft behind. */
export function replaceWithDraft(file: string, draft: string, write: () => void): void {
  try {
    write();
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** A reader sees the old text or the new, never a part. `durable` also outlasts a power cut. */
export function writeAtomically(file: string, text: string | Buffer, durable = false): void {
  const draft = `${file}.${process.pid}.tmp`;
  const write = (): void => writeFileSync(draft, text, { mode: 0o600, flush: durable });
  replaceWithDraft(file, draft, () => inFolderOf(file, write));
}
