import {
  accessSync,
  chmodSync,
  chownSync,
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { statOf } from "./entry.ts";

export const draftIn = (folder: string, run: string): string => join(folder, `.belay-${run}.tmp`);

/**
 * Replaces a file in one step, keeping its mode and owner. `file` must have its links resolved already. `basis` is the
 * content that `bytes` were made from: a file that no longer has it holds someone else's edit, and is left.
 */
export function replaceFile(file: string, bytes: Buffer, run: string, basis?: Buffer): void {
  const old = statOf(file);
  // A device takes a plain write, and a folder gives the usual error.
  if (old && !old.isFile()) {
    const descriptor = openSync(file, constants.O_WRONLY | constants.O_NONBLOCK);
    try {
      writeFileSync(descriptor, bytes);
    } finally {
      closeSync(descriptor);
    }
    return;
  }
  if (old) accessSync(file, constants.W_OK);
  else mkdirSync(dirname(file), { recursive: true });

  const draft = draftIn(dirname(file), run);
  try {
    rmSync(draft, { force: true });
    writeFileSync(draft, bytes, { flag: "wx", mode: old ? 0o600 : 0o666 });
    if (old) {
      try {
        chownSync(draft, old.uid, old.gid);
      } catch {
        // Only root can give a file away.
      }
      chmodSync(draft, old.mode & 0o7777);
    }
    if (basis && !readFileSync(file).equals(basis))
      throw new Error(`${file} changed while it was being edited, so nothing was written. Make the edit again.`);
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
