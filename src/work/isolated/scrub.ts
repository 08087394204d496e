import { execFile } from "node:child_process";
import { chmodSync, readdirSync, rmSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath } from "../../git/paths.ts";
import { attempt, hasCode } from "../../text/plain.ts";

function unlockFolders(path: Buffer): void {
  if (!statOf(path)?.isDirectory()) return;
  chmodSync(path, 0o700);
  for (const name of readdirSync(path, "buffer")) unlockFolders(Buffer.concat([path, Buffer.from("/"), name]));
}

/** Removes a tree without following links, even if a command has made its folders read-only. */
export function removeTree(path: string | Buffer): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    if (!hasCode(error, "EACCES", "EPERM", "ENOTEMPTY")) throw error;
    unlockFolders(Buffer.from(path));
    rmSync(path, { recursive: true, force: true });
  }
}

/** Removes what it can of a tree, and lets other work run after each folder. `signal` ends it there. */
export async function removeFolderByFolder(folder: Buffer, signal?: AbortSignal): Promise<void> {
  await setImmediate(undefined, { signal });
  for (const entry of attempt(() => readdirSync(folder, { withFileTypes: true, encoding: "buffer" })) ?? [])
    if (entry.isDirectory()) await removeFolderByFolder(Buffer.concat([folder, Buffer.from("/"), entry.name]), signal);
  attempt(() => removeTree(folder));
}

/** `removeTree` for what may be large enough to hold up the process. */
export async function removeTreeInSteps(path: string | Buffer): Promise<void> {
  if (statOf(path)?.isDirectory()) await removeFolderByFolder(Buffer.from(path));
  removeTree(path);
}

const usualModes = (): number[] => [0o666, 0o777].map((bits) => bits & ~process.umask());

/** True if nothing in a folder is of the kinds that only `scrub` would see. `find` looks in a third of the time. */
export function hasOnlyUsualFiles(root: string): Promise<boolean> {
  if (process.platform === "win32") return Promise.resolve(false);
  const [file, folder] = usualModes().map((bits) => bits.toString(8));
  const usual = `-type f ( -perm ${file} -o -perm ${folder} ) -o -type d -perm ${folder} -o -type l`;
  const args = `. -path ./.git -prune -o ( -name .git -o ! ( ${usual} ) ) -print`.split(" ");
  return new Promise((resolve) => execFile("find", args, { cwd: root }, (error, odd) => resolve(!error && !odd)));
}

/**
 * Removes all but the `keep` files from a folder. `git clean` would leave nested repositories, sockets and modes.
 * A file whose mode is not the usual one goes too, so that git writes it anew. Each is looked at, because git does not
 * notice a chmod made in the second that it wrote the file.
 */
export function scrub(root: string, keep: readonly RawPath[]): void {
  const files = new Set(keep);
  const folders = new Set(
    [...new Set(keep.map((path) => path.slice(0, path.lastIndexOf("/") + 1)))].flatMap(parentsOf),
  );
  const usual = usualModes();
  const isUsual = (path: RawPath): boolean => usual.includes((statOf(onDisk(root, path))?.mode ?? 0) & 0o7777);
  const visit = (folder: RawPath): void => {
    chmodSync(onDisk(root, folder), usual[1] ?? 0o700);
    for (const entry of readdirSync(onDisk(root, folder), { withFileTypes: true, encoding: "latin1" })) {
      const path = folder + entry.name;
      if (entry.isDirectory() && folders.has(path)) visit(`${path}/`);
      else if (entry.isDirectory() || !files.has(path) || !(entry.isSymbolicLink() || isUsual(path)))
        removeTree(onDisk(root, path));
    }
  };
  visit("");
}
