// A disk such as exFAT has no executable bit, and shows one mode for every file. Each file of a project there is
// stored with that mode, whoever made it. Otherwise a file would differ from its own checkpoint as soon as it landed.

import { randomUUID } from "node:crypto";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { textIfReadable } from "../../base/files.ts";
import { attempt } from "../../text/plain.ts";
import { EXECUTABLE, modeOf, REGULAR, statOf } from "../entry.ts";

/** By device and folder. */
const known = new Map<string, string | undefined>();

function tryModes(folder: string): string | undefined {
  const file = join(folder, `.belay-${randomUUID()}.tmp`);
  writeFileSync(file, "", { flag: "wx", mode: 0o600 });
  try {
    const plain = modeOf(statOf(file));
    attempt(() => chmodSync(file, 0o700));
    return modeOf(statOf(file)) === plain ? plain : undefined;
  } finally {
    rmSync(file, { force: true });
  }
}

/** Git leaves executable samples of hooks beside its plain files. Where both kinds show, nothing need be written to find out. */
function showsBothModes(folder: string): boolean {
  const modeAt = (...path: string[]): string | undefined =>
    attempt(() => modeOf(statOf(join(folder, ".git", ...path))));
  return modeAt("HEAD") === REGULAR && modeAt("hooks", "pre-commit.sample") === EXECUTABLE;
}

/** The mode of every file in `folder`, or undefined if its disk keeps modes. `repository` is Belay's own. */
export function onlyModeIn(folder: string, repository: string): string | undefined {
  const device = statOf(folder)?.dev;
  const key = `${device} ${folder}`;
  if (device === undefined || known.has(key)) return known.get(key);
  // Git tried its own disk when it made the repository, so most projects need no trial file.
  const isTried = device === statOf(repository)?.dev;
  if ((isTried && textIfReadable(join(repository, "config"))?.includes("filemode = true")) || showsBothModes(folder))
    known.set(key, undefined);
  else {
    // No snapshot or file watcher looks in `.git`.
    const git = statOf(join(folder, ".git"));
    attempt(() => known.set(key, tryModes(git?.isDirectory() && git.dev === device ? join(folder, ".git") : folder)));
  }
  return known.get(key);
}
