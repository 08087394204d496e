import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** A folder that a test reads and writes, and runs git in. */
export class Folder {
  constructor(
    readonly root: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    mkdirSync(root, { recursive: true });
  }

  path(...parts: string[]) {
    return join(this.root, ...parts);
  }

  has(path: string) {
    return existsSync(this.path(path));
  }

  read(path: string) {
    return this.has(path) ? readFileSync(this.path(path), "utf8") : undefined;
  }

  write(path: string, content: string | Buffer) {
    mkdirSync(dirname(this.path(path)), { recursive: true });
    writeFileSync(this.path(path), content);
    return this.path(path);
  }

  git(...args: string[]) {
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"];
    return execFileSync("git", [...identity, ...args], {
      cwd: this.root,
      env: this.env,
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  commit(files: Record<string, string | Buffer> = {}) {
    for (const [path, content] of Object.entries(files)) this.write(path, content);
    this.git("add", "--all");
    this.git("commit", "--quiet", "--allow-empty", "-m", "Commit");
  }
}
