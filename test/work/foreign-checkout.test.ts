import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { Project } from "../../src/work/project.ts";
import { repositories } from "../support/repositories.ts";

test.runIf(process.getuid?.() === 0).for(["--global", "--local"])(
  "ignore rules hold in a checkout that git refuses as another user's, with a %s file of them",
  async (scope) => {
    const { home, folder, busy } = repositories();
    const repo = busy();
    repo.git("config", scope, "core.excludesFile", home.write("rules", "*.key\n"));
    repo.git("config", "core.fsmonitor", `touch ${home.path("ran")}`);
    repo.write(".git/info/exclude", "private/\n");
    for (const secret of ["private/notes", "server.key"]) repo.write(secret, "hush");
    execFileSync("chown", ["-R", "4321", repo.root]);
    expect(() => repo.git("status")).toThrow("safe.directory");

    const project = new Project(new Store(folder("agent").root), repo.root);
    const { tree } = await project.exclusively(() => project.snapshot());

    expect([...(await project.repo.files(tree)).keys()]).toEqual([".gitignore", "a.txt", "new.txt", "src/b.txt"]);
    expect(home.has("ran")).toBe(false);
  },
);
