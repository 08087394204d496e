import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { removeTree } from "../../src/work/isolated/scrub.ts";
import { Folder } from "./folder.ts";

/** A temporary folder that goes with the test. */
export function scratch(parent = tmpdir()): string {
  const folder = realpathSync(mkdtempSync(join(parent, "belay-git-")));
  onTestFinished(() => removeTree(folder));
  return folder;
}

/** Gives this process a home of its own, and makes folders and repositories beside it. */
export function repositories() {
  const top = scratch();
  const folder = (name: string) => new Folder(join(top, name), process.env);
  const home = folder("home");
  vi.stubEnv("HOME", home.root);
  vi.stubEnv("XDG_CONFIG_HOME", undefined);
  vi.stubEnv("GIT_CONFIG_GLOBAL", undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  const repository = (name: string, ...options: string[]) => {
    const made = folder(name);
    made.git("init", "--quiet", "--initial-branch=main", ...options);
    return made;
  };
  /** Two commits on main, a tag, a branch, and work that is staged, unstaged, untracked and ignored. */
  const busy = (name = "checkout", ...options: string[]) => {
    const made = repository(name, ...options);
    made.commit({ "a.txt": "one\n", "src/b.txt": "b\n", ".gitignore": ".env\n" });
    made.git("tag", "-a", "-m", "First", "v1");
    made.git("branch", "old");
    made.commit({ "a.txt": "one\ntwo\n" });
    made.write("src/b.txt", "staged\n");
    made.git("add", "src/b.txt");
    made.write("a.txt", "one\ntwo\nthree\n");
    made.write("new.txt", "untracked\n");
    made.write(".env", "SECRET=hush\n");
    return made;
  };
  return { home, folder, repository, busy };
}
