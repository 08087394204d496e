import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { delimiter } from "node:path";
import { holdPoint } from "./commands.ts";
import type { World } from "./world.ts";

/** A process with this `env` finds a git that waits for the test before it runs `command`. */
export function slowGit(world: World, command: string) {
  const hold = holdPoint(world.folder("slow-git"));
  const real = execFileSync("sh", ["-c", "command -v git"], { env: world.env, encoding: "utf8" }).trim();
  const bin = world.folder("slow-git/bin");
  const script = `#!/bin/sh\ncase " $* " in *" ${command} "*) ${hold.command};; esac\nexec '${real}' "$@"\n`;
  chmodSync(bin.write("git", script), 0o755);
  return { ...hold, env: { PATH: `${bin.root}${delimiter}${world.env.PATH}` } };
}
