import { spawnSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { test, type World } from "./world.ts";

/** Asked of the machine, not of Belay, so that a fault in Belay's own check cannot skip its tests. */
function whyNoSandbox(): string | undefined {
  if (process.platform === "darwin" && existsSync("/usr/bin/sandbox-exec")) return undefined;
  const args = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "/bin/sh", "-c", ":"];
  const { error, status, stderr } = spawnSync("bwrap", args, { encoding: "utf8" });
  if (error) return 'bubblewrap is missing. Install it with "sudo apt-get install bubblewrap".';
  return status === 0 ? undefined : `bubblewrap cannot start (${stderr.trim()}).`;
}

const problem = whyNoSandbox();
export const hasSandbox = !problem;

/** Makes the world a Linux machine whose bubblewrap cannot start. */
export function withoutSandbox(world: World) {
  const bwrap = world.folder("no-sandbox").write("bwrap", "#!/bin/sh\necho No permissions >&2\nexit 1\n");
  chmodSync(bwrap, 0o755);
  world.env.PATH = dirname(bwrap) + delimiter + world.env.PATH;
}

/** The fixture of a test that needs the OS sandbox. Without one it is skipped aloud, and in CI it fails. */
export const needsSandbox = {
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
};

export const sandboxTest = test.extend(needsSandbox);
