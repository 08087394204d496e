// A workspace can hold more output than a checkpoint takes. Without this, it could never be saved, and so never freed.
import { rmSync } from "node:fs";
import { statOf } from "../../git/entry.ts";
import { onDisk, type RawPath, toText } from "../../git/paths.ts";
import { listed } from "../../text/plain.ts";
import type { IsolatedWork } from "./isolated-work.ts";

/** Bulk is the new files above the first size, when together they are above the second. */
const BULK = { fileBytes: 1024 ** 2, totalBytes: 1024 ** 3 };

/** Saves the workspace. If that fails and it holds bulk, the bulk is removed and the rest is saved. */
export async function saveWithoutBulk(work: IsolatedWork): Promise<void> {
  const { workspace, lease, record } = work;
  try {
    await work.save();
  } catch (error) {
    const sizeOf = (path: RawPath): number => statOf(onDisk(workspace.root, path))?.size ?? 0;
    const isBulk = (path: RawPath): boolean =>
      sizeOf(path) > BULK.fileBytes && !record.changes.files.includes(toText(path));
    const bulk = (await workspace.newFiles()).filter(isBulk);
    if (bulk.reduce((sum, path) => sum + sizeOf(path), 0) <= BULK.totalBytes) throw error;
    for (const path of bulk) rmSync(onDisk(workspace.root, path));
    lease.note(`"gc" removed output that was too large to checkpoint: ${listed(bulk.map(toText), 5)}.`);
    await work.save();
  }
}
