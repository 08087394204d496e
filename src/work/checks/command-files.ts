import { posix } from "node:path";
import { textOf } from "../../git/edits.ts";
import type { Entry } from "../../git/entry.ts";
import type { RawPath } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import { isSingleTest, programsOf, scriptsOf } from "../../rules/evidence/test-files.ts";

const RECIPES = { make: ["Makefile", "makefile", "GNUmakefile"], just: ["justfile", "Justfile"] };
const SHELL_SCRIPT = /\.(ba)?sh$|(^|\/)[^./]+$/;

/** The paths that `command` runs or loads from the folder `cwd`: directly, or through the scripts among `files`. */
export async function commandFiles(
  repo: Repository,
  files: ReadonlyMap<RawPath, Entry>,
  cwd: RawPath,
  command: string,
): Promise<Set<RawPath>> {
  const read = async (name: string): Promise<string> =>
    (await textOf(repo, files.get(posix.join(cwd, name))?.blob)) ?? "";
  const manifests = await Promise.all(["package.json", "composer.json"].map(read));
  const found = new Set<RawPath>();
  const scripts = new Set([command]);
  for (const script of scripts) {
    for (const line of manifests.flatMap((manifest) => scriptsOf(manifest, script))) scripts.add(line);
    for (const [tool, names] of Object.entries(RECIPES))
      if (new RegExp(`\\b${tool}\\b`).test(script)) for (const name of names) scripts.add(await read(name));
    for (const name of programsOf(script)) {
      const path = posix.join(cwd, name);
      if (!found.has(path) && SHELL_SCRIPT.test(name) && !isSingleTest(path)) scripts.add(await read(name));
      found.add(path);
    }
  }
  return found;
}
