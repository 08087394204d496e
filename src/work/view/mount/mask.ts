// The mount view has the whole checkout as its lowest layer. The mask is the layer above it, and hides all but the
// ignored files that the view shows. It is made of whiteouts: an overlay takes a device numbered 0, 0 to mean "absent".

import { execFileSync } from "node:child_process";
import { existsSync, linkSync, mkdirSync, rmSync } from "node:fs";
import { sha256 } from "../../../base/hash.ts";
import { fields, number, text } from "../../../base/shape.ts";
import { type Kind, readStored, writeStored } from "../../../base/stored.ts";
import { statOf } from "../../../git/entry.ts";
import { onDisk, type RawPath } from "../../../git/paths.ts";
import { codeOf } from "../../../text/plain.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { childOf, entriesIn } from "../folders.ts";
import type { UsersFiles } from "../users-files.ts";

const LAST_REFRESH: Kind<{ fingerprint: string; at: number }> = {
  name: "mask state",
  format: 1,
  shape: fields({ fingerprint: text, at: number }),
};

/** More than the step of a file system's clock. */
const SETTLED_MS = 50;

export function makeWhiteout(file: string): void {
  rmSync(file, { force: true });
  execFileSync("mknod", [file, "c", "0", "0"], { stdio: "pipe" });
}

export class Mask {
  readonly #folder: string;
  readonly #checkout: string;
  readonly #files: UsersFiles;
  /** Node cannot make a device, so every whiteout is a hard link to this one. */
  readonly #whiteout: string;
  /** Where the last refresh is noted, for the next run that takes the workspace and shows the same files. */
  readonly #stateFile: string;
  readonly #fingerprint: string;

  constructor(folder: string, checkout: string, files: UsersFiles) {
    this.#folder = folder;
    this.#checkout = checkout;
    this.#files = files;
    this.#whiteout = `${folder}-whiteout`;
    this.#stateFile = `${folder}.json`;
    this.#fingerprint = sha256(JSON.stringify([files.shown.outermost(), files.hidden.outermost()]));
  }

  /** Hides what the user has added since the last time. True if there was any. */
  refresh(): boolean {
    const { shown, hidden } = this.#files;
    const now = Date.now();
    const last = readStored(LAST_REFRESH, this.#stateFile);
    const refreshedAt = last?.fingerprint === this.#fingerprint ? last.at : 0;
    if (!refreshedAt) rmSync(this.#stateFile, { force: true });
    mkdirSync(this.#folder, { recursive: true });
    if (!existsSync(this.#whiteout)) makeWhiteout(this.#whiteout);
    let hasGrown = false;
    for (const folder of ["", ...shown.above, ...hidden.above]) {
      const changedAt = statOf(onDisk(this.#checkout, folder))?.ctimeMs ?? now;
      if (changedAt > refreshedAt - SETTLED_MS && this.#fill(folder)) hasGrown = true;
    }
    writeStored(LAST_REFRESH, this.#stateFile, { fingerprint: this.#fingerprint, at: now });
    return hasGrown;
  }

  #fill(folder: RawPath): boolean {
    const { shown, hidden } = this.#files;
    const isShown = folder !== "" && shown.covers(folder);
    const isFolder = (path: RawPath): boolean => shown.above.has(path) || hidden.above.has(path);
    const hides = (path: RawPath): boolean => !isFolder(path) && (isShown ? hidden.has(path) : !shown.has(path));
    const missing = new Set(
      entriesIn(this.#checkout, folder)
        .map(({ name }) => childOf(folder, name))
        .filter(hides),
    );
    mkdirSync(onDisk(this.#folder, folder), { recursive: true });
    for (const entry of entriesIn(this.#folder, folder)) {
      const path = childOf(folder, entry.name);
      if (!(entry.isDirectory() ? isFolder(path) : missing.delete(path))) removeTree(onDisk(this.#folder, path));
    }
    for (const path of missing) this.#hide(onDisk(this.#folder, path));
    return missing.size > 0;
  }

  #hide(path: Buffer): void {
    try {
      linkSync(this.#whiteout, path);
    } catch (error) {
      if (codeOf(error) !== "EMLINK") throw error;
      makeWhiteout(this.#whiteout);
      linkSync(this.#whiteout, path);
    }
  }
}
