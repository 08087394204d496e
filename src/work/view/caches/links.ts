import { existsSync, mkdirSync, mkdtempSync, renameSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { onDisk, type RawPath } from "../../../git/paths.ts";
import { removeTree } from "../../isolated/scrub.ts";
import { childOf, cloneFile, copyIfReadable, entriesIn, pacer } from "../folders.ts";

/** What becomes of the entries of a user's cache, by their paths in it. Any other file is linked to. */
export interface LinkRules {
  /** Locks and the like, which the tool makes anew. */
  skip: RegExp;
  /** Folders that never change, for which one link will do. */
  whole?: RegExp;
  /** Files that the tool writes in place. */
  copy?: RegExp;
}

export interface LinkOptions {
  /** A folder on the same file system that no command can write. */
  scratch: string;
  signal?: AbortSignal;
  progress(text: string | undefined): void;
}

/**
 * Makes `to` a cache that takes new entries and links to those of `from`, unless it exists. It is only for a sandbox,
 * where a write through a link fails. It is built apart and then moved, since a command may put links where it will be.
 */
export async function linkCache(from: string, to: string, rules: LinkRules, linking: LinkOptions): Promise<void> {
  if (existsSync(to)) return;
  mkdirSync(linking.scratch, { recursive: true });
  const draft = mkdtempSync(join(linking.scratch, `${basename(to)}-`));
  const pace = pacer(linking.signal);
  const fill = async (folder: RawPath): Promise<void> => {
    for (const entry of entriesIn(from, folder)) {
      const path = childOf(folder, entry.name);
      if (rules.skip.test(path)) continue;
      if (entry.isDirectory() && !rules.whole?.test(path)) {
        mkdirSync(onDisk(draft, path));
        await fill(path);
      } else if (entry.isFile() && rules.copy?.test(path))
        await copyIfReadable(cloneFile(onDisk(from, path), onDisk(draft, path)));
      else symlinkSync(onDisk(from, path), onDisk(draft, path));
      await pace(() => linking.progress(`Linking to the cache in ${from}`));
    }
  };
  try {
    await fill("");
    removeTree(to);
    renameSync(draft, to);
  } finally {
    removeTree(draft);
    linking.progress(undefined);
  }
}
