import {
  accessSync,
  chmodSync,
  chownSync,
  closeSync,
  constants,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { statOf } from "./entry.ts";

export const draftIn = (folder: string, run: string): string => join(folder, `.belay-${run}.tmp`);

/** Replaces a file in one step, keeping its mode and owner. `file` must have its links resolved already. */
export function replaceFile(file: string, bytes: Buffer, run: string): void {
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
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
