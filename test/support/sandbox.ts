import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { test } from "./world.ts";

/** Asked of the machine, not of Belay, so that a fault in Belay's own check cannot skip its tests. */
function whyNoSandbox(): string | undefined {
  if (process.platform === "darwin" && existsSync("/usr/bin/sandbox-exec")) return undefined;
  const args = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "/bin/sh", "-c", ":"];
  const { error, status, stderr } = spawnSync("bwrap", args, { encoding: "utf8" });
  if (error) return 'bubblewrap is missing. Install it with "sudo apt-get install bubblewrap".';
  return status === 0 ? undefined : `bubblewrap cannot start (${stderr.trim()}).`;
}

const problem = whyNoSandbox();

/** A test that needs the OS sandbox. Without one it is skipped aloud, and in CI it fails. */
export const sandboxTest = test.extend<{ needsSandbox: undefined }>({
  needsSandbox: [
    async ({ task, skip }, use) => {
      if (problem && process.env.CI === "true") throw new Error(`CI must test the sandbox, but ${problem}`);
      if (problem) {
        // Vitest's default reporter only counts skipped tests.
        process.stderr.write(`Skipped "${task.name}": ${problem}\n`);
        skip(problem);
      }
      await use(undefined);
    },
    { auto: true },
  ],
});
