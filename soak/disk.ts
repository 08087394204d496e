// A disk that can really fill up: a small tmpfs, in a mount namespace that only the soak sees.
import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const UNSHARE = ["--user", "--map-root-user", "--mount"];
const INSIDE = "SOAK_HAS_OWN_MOUNTS";

export const canMount = process.env[INSIDE] === "1";

/** Runs this program again in a namespace of its own, and gives its exit code. Undefined if there can be none. */
export function rerunWithOwnMounts(): number | undefined {
  if (canMount || spawnSync("unshare", [...UNSHARE, "mount", "-t", "tmpfs", "probe", "/tmp"]).status !== 0) return;
  const env = { ...process.env, [INSIDE]: "1" };
  return spawnSync("unshare", [...UNSHARE, ...process.argv], { env, stdio: "inherit" }).status ?? 1;
}

export function mount(folder: string): void {
  if (canMount) execFileSync("mount", ["-t", "tmpfs", "-o", "size=12m", "soak", folder]);
}

export function unmount(folder: string): void {
  if (canMount) execFileSync("umount", ["--lazy", folder]);
}

/** Takes all but `spareBlocks` of the free space, and returns the way to give it back. */
export function fill(folder: string, name: string, spareBlocks: number): () => void {
  const file = join(folder, name);
  const { bavail, bsize } = statfsSync(folder);
  try {
    writeFileSync(file, Buffer.alloc(Math.max(0, bavail - spareBlocks) * bsize));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
  }
  return () => rmSync(file, { force: true });
}
