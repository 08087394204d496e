import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../text/plain.ts";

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
