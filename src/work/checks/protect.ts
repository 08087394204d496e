import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { joinNul, type RawPath, splitNul, toText } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";

/** Those of `paths` that the patterns cover. Git does the matching, in an empty folder where no other rule applies. */
export async function protectedAmong(
  repo: Repository,
  patterns: readonly string[],
  paths: readonly RawPath[],
): Promise<string[]> {
  if (!paths.length) return [];
  const folder = mkdtempSync(join(tmpdir(), "belay-protect-"));
  try {
    const file = join(folder, "patterns");
    writeFileSync(file, `${patterns.join("\n")}\n`);
    const output = await repo.git(["-c", `core.excludesFile=${file}`, "check-ignore", "--no-index", "-z", "--stdin"], {
      cwd: folder,
      env: { GIT_WORK_TREE: folder },
      // Git would read a leading colon as an option of the path.
      input: joinNul(paths.map((path) => `./${path}`)),
      alsoOk: 1,
    });
    return splitNul(output).map((path) => toText(path.slice(2)));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
