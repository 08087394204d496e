import { accessSync, chmodSync, chownSync, constants, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { replaceWithDraft } from "../base/files.ts";
import { attempt } from "../text/plain.ts";
import { statOf } from "./entry.ts";

/** Node takes a number for a file's flags wherever it takes a string, though its types do not say so. */
const WITHOUT_WAITING = (constants.O_WRONLY | constants.O_NONBLOCK) as unknown as string;

export const draftIn = (folder: string, run: string): string => join(folder, `.belay-${run}.tmp`);

/**
 * Replaces a file in one step, keeping its mode and owner. `file` must have its links resolved already. `basis` is the
 * content that the file must still have, or null if there must be none: anything else is someone's edit, and is left.
 */
export function replaceFile(file: string, bytes: Buffer, run: string, basis?: Buffer | null): void {
  const old = statOf(file);
  // A device takes a plain write, and a folder gives the usual error.
  if (old && !old.isFile()) {
    writeFileSync(file, bytes, { flag: WITHOUT_WAITING });
    return;
  }
  if (old) accessSync(file, constants.W_OK);
  else mkdirSync(dirname(file), { recursive: true });

  const draft = draftIn(dirname(file), run);
  replaceWithDraft(file, draft, () => {
    rmSync(draft, { force: true });
    writeFileSync(draft, bytes, { flag: "wx", mode: old ? 0o600 : 0o666 });
    if (old) {
      // Only root can give a file away.
      attempt(() => chownSync(draft, old.uid, old.gid));
      chmodSync(draft, old.mode & 0o7777);
    }
    if (basis ? !readFileSync(file).equals(basis) : basis === null && statOf(file))
      throw new Error(`${file} changed while it was being edited, so nothing was written. Make the edit again.`);
  });
}
