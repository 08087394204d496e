import { chmodSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, call } from "../../../src/testing/index.ts";
import { LANDED, REFUSED, runChild, write } from "../../support/child-run.ts";
import { sandboxTest, test, type World } from "../../support/fake/world.ts";
import { after } from "../../support/held.ts";
import { describeViews, VIEWS } from "../../support/views.ts";

const edit = (path: string) => call("edit", { path, edits: [{ oldText: "a=1", newText: "a=2" }] });
const worktree = (verify: string) => ({ mode: "worktree", verify });
const SANDBOX = { mode: "sandbox" };

describeViews((view) => {
  const settle = (world: World, more = {}) => world.settings({ workspaceView: view(), repairs: 0, ...more });

  sandboxTest(
    "an ignored file of the work is still part of it after one command removes it and another puts it back",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ "dist/index.js": "old\n" });
      repo.commit({ ".gitignore": "dist\nlocal\n" });
      repo.write("local/settings", `root=${repo.root}\na=1\n`);
      const away = bash("rm -rf dist; mv local/settings local/new /tmp");
      const back = bash("mkdir dist; echo new > dist/index.js; mv /tmp/settings /tmp/new local");

      const { run } = await runChild(
        world,
        [bash("true"), edit("local/settings"), write("local/new"), away, back],
        SANDBOX,
      );

      expect(run).toMatchObject({ ...LANDED, warnings: [] });
      expect(["dist/index.js", "local/settings", "local/new"].map((file) => repo.read(file))).toEqual([
        "new\n",
        `root=${repo.root}\na=2\n`,
        "child\n",
      ]);
    },
  );

  sandboxTest(
    "a rule that stops ignoring a file of the user's does not make it the child's",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "*.cfg\n" });
      repo.write("mine.cfg", `root=${repo.root}\n`);

      const { run } = await runChild(world, [bash("echo '!mine.cfg' >> .gitignore")], SANDBOX);

      expect(run.changes).toEqual({ state: "applied", files: [".gitignore"] });
    },
  );

  sandboxTest(
    "secrets in a folder, another worktree, a clone's config or a new file are out of reach",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": ".env*\n.worktrees\nthird\nsecrets\n" });
      repo.git("worktree", "add", "--quiet", ".worktrees/topic");
      repo.git("init", "--quiet", "third");
      const files = [".worktrees/topic/.env", "secrets/password", "third/.git/config", ".env.new"];
      for (const file of files.slice(0, 3)) repo.write(file, "# fake-secret\n");
      repo.write("third/code", "code\n");
      const read = bash(
        `cat third/code ${files.flatMap((file) => [file, repo.path(file)]).join(" ")} 2>/dev/null; true`,
      );

      const { answers } = await runChild(
        world,
        [read, after(() => repo.write(".env.new", "fake-secret"), read)],
        SANDBOX,
      );

      expect(answers).toEqual(["code", "code"]);
    },
  );

  test("a run that starts in an ignored folder, with a setup that takes a secret from the checkout, lands", async ({
    world,
    repo,
  }) => {
    settle(world);
    repo.commit({ ".gitignore": "build\n.env\n" });
    for (const file of ["build/x", ".env"]) repo.write(file, "x");

    expect(
      (await runChild(world, [write("../f")], worktree("cat ../f x"), { cwd: repo.path("build") })).run,
    ).toMatchObject(LANDED);
    settle(world, { setup: `cp ${repo.path(".env")} .env` });
    expect((await runChild(world, [write("g")], worktree("cat g .env"))).run).toMatchObject(LANDED);
  });

  test("a run that lands during another's verify does not make that fail", async ({ world, repo }) => {
    settle(world);
    repo.commit({ lib: "one\n", "one.test": "grep one lib" });
    const gate = world.folder("gate");
    const wait = `touch ${gate.path("begun")}; until test -e ${gate.path("landed")}; do sleep 0.05; done`;
    const running = runChild(
      world,
      [write("f")],
      worktree(`cat f; ${wait}; for t in *.test; do sh $t || exit 1; done`),
    );
    await expect.poll(() => gate.has("begun")).toBe(true);

    await runChild(world, [write("lib", "one two\n"), write("two.test", "grep two lib")], { mode: "worktree" });
    gate.write("landed", "");

    expect((await running).run).toMatchObject(LANDED);
  });

  sandboxTest("a build outside the project does not pass for the child's", async ({ world, repo }) => {
    settle(world);
    repo.commit({ Makefile: "$(CARGO_TARGET_DIR)/a: a\n\tmkdir -p $(@D); cp a $@\n", a: "good\n" });
    const env = { CARGO_TARGET_DIR: world.folder("target").root };
    const usersBuild = after(() => world.spawn("make", [], { env }).exited, call("read", { path: "a" }));
    const verify = "make && grep good $CARGO_TARGET_DIR/a";

    expect(
      (await runChild(world, [write("a", "evil\n"), usersBuild], { ...SANDBOX, verify }, { env })).run,
    ).toMatchObject(REFUSED);
  });

  test("a path to the checkout with a link in it leads to the view too", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "env\n", a: "good\n" });
    const alias = world.folder("home/code").path("repo");
    symlinkSync(repo.root, alias);
    chmodSync(repo.write("env/bin/check", `#!/bin/sh\ntouch ${alias}/env/written; grep good ${alias}/a\n`), 0o755);
    const env = { PWD: alias, PATH: `${alias}/env/bin:${world.env.PATH}` };

    const { run } = await runChild(world, [write("a", "evil\n")], worktree("check"), { cwd: alias, env });

    expect([run, repo.has("env/written")]).toMatchObject([REFUSED, false]);
  });
});

test("edits by hand land after a verify whose view could not be made", async ({ world, repo }) => {
  world.settings({ workspaceView: "copy" });
  repo.commit({ ".gitignore": "data\n" });
  truncateSync(repo.write("data/huge", ""), 8 * 1024 ** 4);
  const { run } = await runChild(world, [write("f")], worktree("cat f"));

  writeFileSync(`${run.workspace}/f`, "by hand\n");
  truncateSync(repo.path("data/huge"), 0);
  await world.belay("apply", run.id);

  expect(repo.read("f")).toBe("by hand\n");
});

sandboxTest.runIf(VIEWS.includes("mount"))(
  "verify keeps the user's packages while the user goes on compiling",
  async ({ world, repo }) => {
    repo.commit({ ".gitignore": "node_modules\nbuild\n", "package.json": "{}" });
    repo.write("node_modules/old/x", "");
    repo.write("build/a.o", "");
    const building = setInterval(() => repo.write("build/a.o", ""), 20);
    const verify = "sleep 0.2; cat package.json node_modules/old/x";

    const { run } = await runChild(world, [bash("echo '{ }' > package.json")], { ...SANDBOX, verify }).finally(() =>
      clearInterval(building),
    );

    expect(run).toMatchObject(LANDED);
  },
);
