import { chmodSync, type Stats } from "node:fs";
import { ifExists } from "../base/files.ts";
import { fields, number, recordOf } from "../base/shape.ts";
import { type Kind, readCache, writeStored } from "../base/stored.ts";
import { type Entry, EXECUTABLE, FOLDER, isBehindLink, modeOf, readEntry, statOf } from "./entry.ts";
import { onDisk, parentsOf, type RawPath } from "./paths.ts";

const PERMISSIONS: Kind<{ unusual: Record<string, number> }> = {
  name: "list of permissions",
  format: 1,
  shape: fields({ unusual: recordOf(number) }),
};

/** Git keeps only a file's executable bit. This keeps the rest, so that a private file comes back private. */
export function permissionsOf(file: string, root: string) {
  const umask = process.umask();
  const read = (): Record<string, number> => readCache(PERMISSIONS, file)?.unusual ?? {};
  const usual = (mode: string): number => (mode === EXECUTABLE || mode === FOLDER ? 0o777 : 0o666) & ~umask;

  function remember(files: ReadonlyMap<RawPath, Stats>): void {
    const unusual = read();
    let changed = false;
    const keep = (key: string, mode: string, bits: number): void => {
      if (bits === (unusual[key] ?? usual(mode))) return;
      unusual[key] = bits;
      changed = true;
    };
    for (const [path, stats] of files) {
      if (!stats.isFile()) continue;
      const mode = modeOf(stats) ?? "";
      const bits = stats.mode & 0o777;
      keep(`${mode} ${path}`, mode, bits);
      // By content too, since a command may put a public file in a private one's place.
      if (bits & 0o077 || bits === usual(mode)) continue;
      const blob = ifExists(() => readEntry(onDisk(root, path)))?.entry.blob;
      if (blob) keep(`${mode}:${blob} ${path}`, mode, bits);
    }
    for (const folder of new Set([...files.keys()].flatMap(parentsOf))) {
      const stats = statOf(onDisk(root, folder));
      if (stats?.isDirectory()) keep(`${FOLDER} ${folder}`, FOLDER, stats.mode & 0o777);
    }
    // Durably, since a file that does not change is not looked at again.
    if (changed) writeStored(PERMISSIONS, file, { unusual }, true);
  }

  /** Chooses the bits for a version of a file, given the file that it replaces. */
  function chooser(): (path: RawPath, entry: Entry, replaced: Stats | undefined) => number {
    const unusual = read();
    return (path, { mode, blob }, replaced) => {
      const bits = replaced?.isFile() ? replaced.mode & 0o777 : undefined;
      const asPrivate = unusual[`${mode}:${blob} ${path}`];
      if (asPrivate !== undefined && (bits === undefined || bits & 0o077)) return asPrivate;
      if (bits !== undefined && modeOf(replaced) === mode) return bits;
      const flipped = bits && (mode === EXECUTABLE ? bits | ((bits & 0o444) >> 2) : bits & 0o666);
      return unusual[`${mode} ${path}`] ?? flipped ?? usual(mode);
    };
  }

  /** Chooses the bits for a folder that a write makes. Its owner must be able to fill it. */
  function folderChooser(): (folder: RawPath) => number {
    const unusual = read();
    return (folder) => (unusual[`${FOLDER} ${folder}`] ?? usual(FOLDER)) | 0o700;
  }

  /** Git writes every file with the usual bits. This makes those under `copy` private whose originals are. */
  function copyPrivateTo(copy: string): void {
    for (const key of Object.keys(read())) {
      const path = key.slice(key.indexOf(" ") + 1);
      const [original, copied] = [root, copy].map((tree) => statOf(onDisk(tree, path)));
      if (!original?.isFile() || original.mode & 0o077 || !(original.mode & 0o400)) continue;
      if (modeOf(copied) === modeOf(original) && copied?.mode !== original.mode && !isBehindLink(copy, path))
        chmodSync(onDisk(copy, path), original.mode & 0o700);
    }
  }

  return { remember, copyPrivateTo, chooser, folderChooser };
}

export type Permissions = ReturnType<typeof permissionsOf>;
