// Belay in a mount namespace or as another user, which takes a process of its own.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { expect } from "vitest";
import { LANDED, runChild, write } from "../../support/child-run.ts";
import { sample } from "../../support/sample.ts";
import { describeViews, VIEWS } from "../../support/views.ts";
import { test, type World } from "../../support/world.ts";

const worktree = (verify: string) => ({ mode: "worktree", verify });
const isRoot = process.platform === "linux" && process.getuid?.() === 0;

/** Root is stopped by no permission, so it runs Belay as a user with a second group, who may still read this package. */
function asUser(world: World) {
  execFileSync("chown", ["-R", "4321:4321", world.root]);
  return { prefix: ["setpriv", "--reuid=4321", "--regid=4321", "--groups=4322"] };
}

function usersCanRunBelay() {
  try {
    execFileSync("setpriv", ["--reuid=4321", "--regid=4321", "--clear-groups", "test", "-x", process.execPath]);
    return true;
  } catch {
    return false;
  }
}

describeViews((view) => {
  const settle = (world: World, more = {}) => world.settings({ workspaceView: view(), repairs: 0, ...more });

  test.runIf(VIEWS.includes("mount"))(
    "a checkout at a path of one name changes no other path",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\n", "packages/mnt/x": "" });
      repo.write("node_modules/dep/route", '"/mnt/page"');
      repo.write("node_modules/.bin/tool", "cat /mnt/f");
      const prefix = ["unshare", "-Urm", "sh", "-c", `mount --bind ${repo.root} /mnt && cd /mnt && exec "$@"`, "sh"];
      const verify = `sh node_modules/.bin/tool && cat packages/mnt/x && grep '^".mnt' node_modules/dep/route`;

      expect((await runChild(world, [write("f")], worktree(verify), { prefix })).run).toMatchObject(LANDED);
    },
  );

  test.runIf(isRoot && usersCanRunBelay()).for(sample(["a closed folder", "a second group"]))(
    "%s, and a read-only output, do not get in the way",
    async (kind, { world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\ndata\nout\n" });
      repo.write("node_modules/dep/x", "");
      const options = asUser(world);
      if (kind === "a closed folder") mkdirSync(repo.path("data"), { mode: 0o700 });
      else execFileSync("chgrp", ["-R", "4322", repo.path("node_modules")]);
      const verify = "cat f && mkdir node_modules/.cache out && touch out/x && chmod -R a-w out";

      expect((await runChild(world, [write("f")], worktree(verify), options)).run).toMatchObject(LANDED);
    },
  );
});
