import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { attempt } from "../../src/text/plain.ts";
import type { Folder } from "./folder.ts";

/** A zombie counts as gone: it has ended, and a container may have no one to reap it. */
export function isRunning(pid: number) {
  // Tests poll this, and reading a file costs far less than starting `ps`.
  if (process.platform === "linux")
    return /\) [^ZX] [^)]*$/.test(attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "");
  const { stdout, error } = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
  if (error) throw error;
  return /^[^Z]/.test(stdout.trim());
}

/** A point in a shell command at which it waits for the test. It gives up when the folder is removed. */
export function holdPoint(folder: Folder) {
  const [pidFile, goFile] = [folder.path("pid"), folder.path("go")];
  return {
    command: `echo $$ > '${pidFile}'; while [ -e '${pidFile}' ] && [ ! -e '${goFile}' ]; do sleep 0.05; done`,
    /** Resolves to the shell's process id. */
    async reached() {
      await expect.poll(() => folder.read("pid") ?? "").toMatch(/\n/);
      return Number(folder.read("pid"));
    },
    release: () => folder.write("go", ""),
  };
}
