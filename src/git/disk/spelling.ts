// On a disk that ignores case, as is usual on macOS and Windows, `button.tsx` is still found after a rename to
// `Button.tsx`. Only a folder's listing tells which name a file has.

import { readdirSync } from "node:fs";
import { attempt } from "../../text/plain.ts";
import { statOf } from "../entry.ts";
import { onDisk, type RawPath, toText } from "../paths.ts";

const namesAt = (root: string, folder: RawPath): string[] =>
  attempt(() => readdirSync(onDisk(root, folder), "latin1")) ?? [];

/** Whether the disk finds a name in `root` in another case. An empty folder has no names to confuse. */
export function ignoresCase(root: string): boolean {
  const names = namesAt(root, "");
  const name = names.find((one) => /^[ -~]*[a-z][ -~]*$/i.test(one));
  if (!name) return false;
  const other = name === name.toUpperCase() ? name.toLowerCase() : name.toUpperCase();
  return !names.includes(other) && attempt(() => statOf(onDisk(root, other))) !== undefined;
}

/** Git on macOS joins an accent to its letter, where a listing may not. That is no other spelling. */
const composed = (name: RawPath): string => toText(name).normalize();
const folded = (name: RawPath): string => composed(name).toLowerCase();

/** Gives a path with each name that exists in the case that the disk has. It lists a folder once, so use it briefly. */
export function spellerOf(root: string, isNeeded = ignoresCase(root)): (path: RawPath) => RawPath {
  if (!isNeeded) return (path) => path;
  const listings = new Map<RawPath, { exact: Set<string>; byFolded?: Map<string, string> }>();
  const spell = (folder: RawPath, name: string): string => {
    const listing = listings.get(folder) ?? { exact: new Set(namesAt(root, folder)) };
    listings.set(folder, listing);
    if (listing.exact.has(name)) return name;
    listing.byFolded ??= new Map([...listing.exact].map((one) => [folded(one), one]));
    const found = listing.byFolded.get(folded(name));
    return found && composed(found) !== composed(name) ? found : name;
  };
  return (path) => path.split("/").reduce((folder, name) => `${folder && `${folder}/`}${spell(folder, name)}`, "");
}

/** Whether its folder lists `path`, in any case. Linux may still find a name for a second after the file has gone. */
export function isListed(root: string, path: RawPath): boolean {
  const at = path.lastIndexOf("/") + 1;
  return namesAt(root, path.slice(0, at)).some((name) => folded(name) === folded(path.slice(at)));
}

/** Refuses new paths that the disk cannot tell from one that is there, or from each other. */
export function checkSpellings(root: string, paths: readonly RawPath[]): void {
  if (!paths.length || !ignoresCase(root)) return;
  const spell = spellerOf(root, true);
  const earlier = new Map<string, RawPath>();
  for (const path of paths) {
    const twin = earlier.get(folded(path)) ?? spell(path);
    if (twin !== path) {
      const cause = `${toText(twin)} is in its place, as this disk ignores case`;
      throw new Error(`${toText(path)} could not be written (${cause}). Rename one of them`);
    }
    earlier.set(folded(path), path);
  }
}
