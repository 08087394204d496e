// The user's objects, kept for views. A view cannot borrow from the user's repository itself: a rewrite and a prune
// there would take away commits that the view's refs name. So each project has sets of hard links to the objects.
//
// A set only grows, and each file in it appears whole or not at all, so processes share it with no lock. When the
// user repacks everything, a new set begins, and the old one goes once the runs that borrow from it have gone.

import { hash, randomUUID } from "node:crypto";
import { constants, existsSync, linkSync, mkdirSync, renameSync, rmSync, statSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ifExists, makePrivateFolder, namesIn, textIfExists } from "../../../base/files.ts";
import { realTarget } from "../../../base/paths.ts";
import { fields, text } from "../../../base/shape.ts";
import { type Kind, readCache, writeStored } from "../../../base/stored.ts";
import { codeOf } from "../../../text/plain.ts";

/** Git takes a pack for present once its index is, so that comes last. */
const PACK_PARTS = [".pack", ".rev", ".idx"];
const MAX_PASSES = 5;

export const objectSetsOf = (projectFolder: string): string => join(projectFolder, "history");
const usesOf = (projectFolder: string): string => join(projectFolder, "history-loans");

/** Says that a run borrows from the set of this name, for as long as the file `while` exists. */
const SET_USE: Kind<{ set: string; while: string }> = {
  name: "record of borrowed git objects",
  format: 1,
  shape: fields({ set: text, while: text }),
};

/** An object folder, and all that it borrows from in turn. */
function withAlternates(objects: string): string[] {
  const folders = new Set([realTarget(objects)]);
  for (const folder of folders) {
    const lines = textIfExists(join(folder, "info", "alternates"))?.split(/\r?\n/) ?? [];
    for (const line of lines) if (line && !line.startsWith("#")) folders.add(realTarget(resolve(folder, line)));
  }
  return [...folders];
}

function packsIn(objects: string): string[] {
  const names = namesIn(join(objects, "pack")).filter((name) => !name.startsWith(".") && !name.startsWith("tmp_"));
  return PACK_PARTS.flatMap((part) => names.filter((name) => name.endsWith(part)));
}

/** Named after the largest pack, which stays until the user repacks everything. */
function setNameOf(sources: readonly string[]): string {
  const packs = sources.flatMap((objects) =>
    packsIn(objects).map((name) => ({ name, size: ifExists(() => statSync(join(objects, "pack", name)).size) ?? 0 })),
  );
  const [largest] = packs.filter(({ name }) => name.endsWith(".pack")).sort((a, b) => b.size - a.size);
  return hash("sha256", largest?.name ?? "").slice(0, 12);
}

async function copyWhole(from: string, to: string): Promise<void> {
  const draft = `${to}.${randomUUID()}.tmp`;
  try {
    await copyFile(from, draft, constants.COPYFILE_FICLONE);
    renameSync(draft, to);
  } catch (error) {
    if (codeOf(error) !== "ENOSPC") throw error;
    throw new Error(`There is no room to copy ${from} to ${to}. Free some space on that disk.`);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** Adds what `to` lacks. False if a file went meanwhile, as it does when git moves objects into a new pack. */
async function addMissing(from: string, to: string, names: readonly string[]): Promise<boolean> {
  const present = new Set(namesIn(to));
  const missing = names.filter((name) => !present.has(name));
  if (missing.length) mkdirSync(to, { recursive: true });
  let isWhole = true;
  for (const name of missing) {
    try {
      linkSync(join(from, name), join(to, name));
    } catch (error) {
      if (codeOf(error) === "EEXIST") continue;
      // Another device, or a file system with no hard links.
      await copyWhole(join(from, name), join(to, name)).catch((failure: unknown) => {
        if (codeOf(failure) !== "ENOENT") throw failure;
        isWhole = false;
      });
    }
  }
  return isWhole;
}

async function addObjects(objects: string, set: string): Promise<boolean> {
  let isWhole = true;
  // Loose objects first: one that is packed meanwhile is then found in its pack.
  for (const folder of namesIn(objects).filter((name) => /^[0-9a-f]{2}$/.test(name))) {
    const names = namesIn(join(objects, folder)).filter((name) => /^[0-9a-f]+$/.test(name));
    if (!(await addMissing(join(objects, folder), join(set, folder), names))) isWhole = false;
  }
  return (await addMissing(join(objects, "pack"), join(set, "pack"), packsIn(objects))) && isWhole;
}

/** Gives a folder with all that is in `objects` now. `gc` leaves it while the project is in use or `neededWhile` exists. */
export async function keepObjects(projectFolder: string, objects: string, neededWhile?: string): Promise<string> {
  const sources = withAlternates(objects);
  const name = setNameOf(sources);
  const set = join(objectSetsOf(projectFolder), name);
  makePrivateFolder(set);
  if (neededWhile) {
    const use = { set: name, while: neededWhile };
    writeStored(SET_USE, join(usesOf(projectFolder), `${hash("sha256", neededWhile).slice(0, 16)}.json`), use);
  }
  for (const source of sources) {
    for (let pass = 1; !(await addObjects(source, set)); pass++) {
      if (pass === MAX_PASSES)
        throw new Error(`The objects in ${source} keep moving. Try again once git gc has ended.`);
    }
  }
  return set;
}

/** Removes the sets that no stored run borrows from. No run of the project may be in use. */
export function freeObjects(projectFolder: string, hasRuns: boolean): void {
  const needed = new Set<string>();
  for (const name of namesIn(usesOf(projectFolder))) {
    const file = join(usesOf(projectFolder), name);
    const use = name.endsWith(".json") ? readCache(SET_USE, file) : undefined;
    // A damaged record could be any run's, and name any set.
    if (!use && name.endsWith(".json") && hasRuns) return;
    if (use && existsSync(use.while)) needed.add(use.set);
    else rmSync(file, { force: true });
  }
  const sets = objectSetsOf(projectFolder);
  for (const name of namesIn(sets)) if (!needed.has(name)) rmSync(join(sets, name), { recursive: true, force: true });
}
