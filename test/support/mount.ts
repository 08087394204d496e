import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";

/** Whether this user may mount file systems. The trial is made in a namespace of its own. */
export const canMount = spawnSync("unshare", ["--mount", "mount", "-t", "tmpfs", "trial", tmpdir()]).status === 0;

/** Runs `work` with something mounted at `folder`. `source` is the arguments of `mount` that come before the folder. */
export async function withMount(folder: string, source: string[], work: () => Promise<void>) {
  mkdirSync(folder, { recursive: true });
  execFileSync("mount", [...source, folder]);
  try {
    await work();
  } finally {
    execFileSync("umount", ["--lazy", folder]);
  }
}

export const tmpfs = (size: string) => ["-t", "tmpfs", "-o", `size=${size},mode=755`, "belay-test"];
