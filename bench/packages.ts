import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";

/** Not below this project: from there, a package would import a second copy of Pi. */
const CACHE = join(tmpdir(), `belay-bench-packages-${userInfo().uid}`);

/** The folder of an npm package, which is installed on first use and kept for later runs. */
export function installed(name: string, version: string): string {
  const folder = join(CACHE, `${name.replace("/", "+")}-${version}`);
  const root = join(folder, "node_modules", name);
  const isThere = (): boolean => existsSync(join(root, "package.json"));
  if (isThere()) return root;
  console.error(`Installing ${name} ${version} in ${folder}…`);
  mkdirSync(CACHE, { recursive: true, mode: 0o700 });
  const draft = mkdtempSync(`${folder}-`);
  try {
    writeFileSync(join(draft, "package.json"), "{}");
    const flags = ["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund"];
    execFileSync("npm", ["install", ...flags, `${name}@${version}`], { cwd: draft, stdio: "pipe", timeout: 120_000 });
    // Another run may have finished first.
    if (!isThere()) {
      rmSync(folder, { recursive: true, force: true });
      renameSync(draft, folder);
    }
    return root;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
