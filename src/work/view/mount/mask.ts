// The mount view has the whole checkout as its lowest layer. The mask is the layer above it, and hides all but the
// ignored files that the view shows. It is made of whiteouts: an overlay takes a device numbered 0, 0 to mean "absent".

import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, linkSync, mkdirSync, rmSync } from "node:fs";
import { fields, number, text } from "../../../base/shape.ts";
import { type Kind, readCache, writeStored } from "../../../base/stored.ts";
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

/** Node cannot make a device, so every whiteout is a hard link to `whiteout`, until that has too many. */
function hide(path: Buffer, whiteout: string): void {
  try {
    linkSync(whiteout, path);
  } catch (error) {
    if (codeOf(error) !== "EMLINK") throw error;
    makeWhiteout(whiteout);
    linkSync(whiteout, path);
  }
}

/** Brings one folder of the mask up to date, and gives the paths in it that still need a whiteout. */
function missingIn(mask: string, checkout: string, { shown, hidden }: UsersFiles, folder: RawPath): RawPath[] {
  const isShown = folder !== "" && shown.covers(folder);
  const isFolder = (path: RawPath): boolean => shown.above.has(path) || hidden.above.has(path);
  const hides = (path: RawPath): boolean => !isFolder(path) && (isShown ? hidden.has(path) : !shown.has(path));
  const paths = entriesIn(checkout, folder).map(({ name }) => childOf(folder, name));
  const missing = new Set(paths.filter(hides));
  mkdirSync(onDisk(mask, folder), { recursive: true });
  for (const entry of entriesIn(mask, folder)) {
    const path = childOf(folder, entry.name);
    if (!(entry.isDirectory() ? isFolder(path) : missing.delete(path))) removeTree(onDisk(mask, path));
  }
  return [...missing];
}

/** Hides what the user has added since the last time. True if there was any. */
export function refreshMask(mask: string, checkout: string, files: UsersFiles): boolean {
  const { shown, hidden } = files;
  const whiteout = `${mask}-whiteout`;
  // The last refresh is noted on disk, for the next run that takes the workspace and shows the same files.
  const stateFile = `${mask}.json`;
  const fingerprint = hash("sha256", JSON.stringify([shown.outermost(), hidden.outermost()]));
  const now = Date.now();
  const last = readCache(LAST_REFRESH, stateFile);
  const refreshedAt = last?.fingerprint === fingerprint ? last.at : 0;
  if (!refreshedAt) rmSync(stateFile, { force: true });
  mkdirSync(mask, { recursive: true });
  if (!existsSync(whiteout)) makeWhiteout(whiteout);
  let hasGrown = false;
  for (const folder of ["", ...shown.above, ...hidden.above]) {
    const changedAt = statOf(onDisk(checkout, folder))?.ctimeMs ?? now;
    const missing = changedAt > refreshedAt - SETTLED_MS ? missingIn(mask, checkout, files, folder) : [];
    for (const path of missing) hide(onDisk(mask, path), whiteout);
    hasGrown ||= missing.length > 0;
  }
  writeStored(LAST_REFRESH, stateFile, { fingerprint, at: now });
  return hasGrown;
}
