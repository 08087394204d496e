// What the projects take from the machine that runs them: a folder, its registries' settings and, for root, a second user.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ask, registryEnv } from "../support/registry-env.ts";
import { PACKAGE } from "../support/world.ts";

export const IS_ROOT = process.getuid?.() === 0;
/** No account has this id, so the tests can touch nobody's files. */
export const OTHER_UID = 54321;

/** Hard links where the two lie on one file system, else copies. */
function mirror(sources: string[], folder: string) {
  mkdirSync(folder, { recursive: true });
  if (spawnSync("cp", ["-al", ...sources, folder]).status !== 0) execFileSync("cp", ["-af", ...sources, folder]);
}

export class Machine {
  /** Outside the temp folder, which a sandbox hides, and outside root's home, which no other user can enter. */
  readonly root = realpathSync(mkdtempSync(join(IS_ROOT ? "/home" : homedir(), "belay-projects-")));
  readonly env = registryEnv();
  #shared?: { belay: string; node: string; path: string[] };

  constructor() {
    chmodSync(this.root, 0o755);
  }

  /** Belay, Pi, Node and Rust where the second user can read them. Root often keeps them in its home. */
  get shared() {
    if (this.#shared) return this.#shared;
    const [belay, bin, rust] = ["belay", "bin", "rust"].map((name) => join(this.root, name));
    const parts = ["package.json", "index.ts", "bin", "dist", "skills", "workflows", "node_modules"];
    mirror(
      parts.map((part) => realpathSync(join(PACKAGE, part))),
      belay,
    );
    mirror([process.execPath], bin);
    const sysroot = ask("rustc --print sysroot");
    if (sysroot?.startsWith(homedir())) mirror([join(sysroot, "bin"), join(sysroot, "lib")], rust);
    this.#shared = { belay, node: join(bin, "node"), path: [bin, join(rust, "bin")].filter(existsSync) };
    return this.#shared;
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
