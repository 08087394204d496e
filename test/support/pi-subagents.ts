import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** Not below this project: from there, the package would import a second copy of Pi. */
const CACHE = join(tmpdir(), `belay-test-packages-${userInfo().uid}`);

async function install(name: string, version: string) {
  const folder = join(CACHE, `${name.replace("/", "-")}-${version}`);
  const installed = join(folder, "node_modules", name);
  if (existsSync(join(installed, "package.json"))) return installed;
  mkdirSync(CACHE, { recursive: true, mode: 0o700 });
  const draft = mkdtempSync(`${folder}-`);
  try {
    writeFileSync(join(draft, "package.json"), "{}");
    const flags = ["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund"];
    await promisify(execFile)("npm", ["install", ...flags, `${name}@${version}`], { cwd: draft, timeout: 60_000 });
    // Another run may have finished first.
    if (!existsSync(join(installed, "package.json"))) {
      rmSync(folder, { recursive: true, force: true });
      renameSync(draft, folder);
    }
    return installed;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** The folder of the real package. If it cannot be installed the test is skipped aloud, and in CI it fails. */
export async function peerPackage(name: string, version: string, skip: (why: string) => never) {
  try {
    return await install(name, version);
  } catch (error) {
    const why = `${name} ${version} could not be installed: ${error}`;
    if (process.env.CI === "true") throw new Error(why);
    process.stderr.write(`Skipped: ${why}\n`);
    return skip(why);
  }
}

export const piSubagents = (version: string, skip: (why: string) => never) =>
  peerPackage("pi-subagents", version, skip);

/** A temp folder keeps pi-subagents' state to one test, but Pi should not compile the package again for each. */
export function withSharedCache(tempFolder: string) {
  mkdirSync(join(CACHE, "jiti"), { recursive: true });
  symlinkSync(join(CACHE, "jiti"), join(tempFolder, "jiti"));
  return tempFolder;
}
