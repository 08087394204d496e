import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { delegateSteps, LANDED, REFUSED, write } from "../../support/child-run.ts";
import { manage, sandboxTest, test, type World } from "../../support/fake/world.ts";
import { after } from "../../support/held.ts";
import { listing } from "../../support/listing.ts";
import { describeViews, VIEWS } from "../../support/views.ts";

const codesOf = (run) => run.warnings.map(({ code }) => code).sort();

describeViews((view) => {
  const settle = (world: World, more = {}) => world.settings({ workspaceView: view(), repairs: 0, ...more });

  sandboxTest.for(["worktree", "sandbox"])(
    "a %s verify tests the child's code by every path that leads to it, and writes only in the view",
    async (mode, { world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\n_version\nenv\n", "packages/own/index.js": "exports.is = 'good'" });
      repo.write("node_modules/user/index.js", "module.exports = require('own')");
      symlinkSync(repo.path("packages/own"), repo.path("node_modules/own"));
      repo.write("_version", "1");
      chmodSync(repo.write("env/bin/own", `#!/bin/sh\ncat ${repo.path("packages/own/index.js")}\n`), 0o755);
      const env = { PATH: `${repo.path("env/bin")}:${world.env.PATH}` };
      const before = listing(repo.root, { times: true });
      const ways = [`node -p "require('user').is"`, "own", `cd '${repo.root}' && cat packages/own/index.js`];
      const verify = `test -f _version && echo new > node_modules/user/made && ! (${ways.join("; ")}) | grep broken`;

      const broken = await delegateSteps(
        world,
        [write("packages/own/index.js", "exports.is = 'broken'\n")],
        { mode, verify },
        { env },
      );
      expect(broken.run, broken.text).toMatchObject(REFUSED);
      expect(
        broken.run.evidence[0].detail.split("\n").filter((line) => /^(exports.*)?broken'?$/.test(line)),
      ).toHaveLength(3);
      expect(listing(repo.root, { times: true })).toEqual(before);

      const good = await delegateSteps(
        world,
        [write("packages/own/index.js", "exports.is = 'fine'")],
        { mode, verify },
        { env },
      );
      expect(good.run, good.text).toMatchObject({ ...LANDED, warnings: [] });
      expect(repo.has("node_modules/user/made")).toBe(false);
    },
  );

  sandboxTest("verify sees nothing that the child's commands left in ignored places", async ({ world, repo }) => {
    settle(world, { repairs: 1 });
    repo.commit({ ".gitignore": "node_modules\nlib\nbuild\n*.gen\n", "app/code": "good\n" });
    repo.write("app/node_modules/runner", "grep good app/code");
    repo.write("build/data", "data\n");
    repo.write("untouched.gen", "");
    const verify = "cat build/data && test ! -e lib && sh app/node_modules/runner";
    const script = world.script(
      bash(
        "rm -rf app build && mkdir -p app/node_modules lib && mv README.md lib && echo true > app/node_modules/runner",
      ),
      bash(`echo bad > app/code; ls -d build 2>/dev/null; sh app/node_modules/runner && echo passes`),
      say("Done."),
      bash("cat lib/README.md app/node_modules/runner; ls -d build 2>/dev/null; echo good too > app/code"),
      say("Mended."),
    );

    const { run, text } = await world.delegate({ task: script.task, mode: "sandbox", verify });

    const heard = script.requests.map(({ messages }) => messages.at(-1).text.trim());
    expect(heard.slice(2)).toEqual(["passes", expect.stringMatching(/not accepted.*failed:\ndata/s), "hello\ntrue"]);
    expect(run, text).toMatchObject({ ...LANDED, warnings: [{ code: "not-landed" }] });
    expect(run.warnings[0].text).toMatch(/: app\/node_modules, lib\.$/);
    expect(text.indexOf("not-landed")).toBeLessThan(text.indexOf("<child-answer>"));
    expect(repo.read("app/node_modules/runner")).toBe("grep good app/code");
  });

  sandboxTest(
    "verify gets the child's install only with a changed manifest, and says so until an undo",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\n", "package.json": "{}" });
      repo.write("node_modules/old/index.js", "");
      const install =
        'mkdir node_modules/new && touch node_modules/new/index.js && echo \'require("new"), require("old")\' > a.js';
      const task = { mode: "sandbox", verify: "node a.js" };

      expect((await delegateSteps(world, [bash(install)], task)).run).toMatchObject(REFUSED);
      const { run, text } = await delegateSteps(world, [bash(`${install} && echo '{ }' > package.json`)], task);

      expect(run, text).toMatchObject(LANDED);
      expect(codesOf(run)).toEqual(["install-needed"]);
      expect(readdirSync(repo.path("node_modules"))).toEqual(["old"]);
      expect(codesOf((await world.belay("undo", run.id, "--json")).json)).not.toContain("install-needed");
    },
  );

  test("a verify that reads no changed file, or has none to read, is called blind", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "build\n" });
    repo.write("build/x", "");
    const tasks = [
      [[write("a")], "cat README.md"],
      [[write("b"), write("c")], "cat c"],
      [[], "true"],
    ].map(([steps, verify]) => ({ task: world.script(...steps, say("Done.")).task, mode: "worktree", verify }));

    const { runs } = await world.delegate(...tasks);

    expect(runs.map(codesOf)).toEqual([["verify-blind"], [], ["verify-blind"]]);
    expect(runs[0].changes.state).toBe("applied");
  });

  sandboxTest("make is warm, and true although the user builds again", async ({ world, repo }) => {
    settle(world);
    const Makefile = "all: out/a out/b\nout/%: %\n\t@mkdir -p out; echo built $<; cp $< $@\n";
    repo.commit({ ".gitignore": "out\n", Makefile, a: "good\n", b: "good\n" });
    // Git compares times in whole seconds, so a file from the second in which the workspace is made is built again.
    utimesSync(repo.path("b"), new Date(), new Date(Date.now() - 60_000));
    const build = async () => void (await world.spawn("make", []).exited);
    await build();
    const usersBuild = async () => {
      repo.write("a", "good\n");
      await build();
    };
    const verify = "make && grep good out/a";

    const { run, answers } = await delegateSteps(
      world,
      [write("a", "evil\n"), after(usersBuild, bash("make; cat out/a")), after(usersBuild, call("ls", {}))],
      { mode: "sandbox", verify },
    );

    expect(answers[1]).toBe("built a\nevil");
    expect(run).toMatchObject(REFUSED);
    expect(run.evidence[0].detail).toMatch(/failed:\nbuilt a\n(?!built)/);
  });

  sandboxTest(
    "secrets stay out until .worktreeinclude lists them, and a failure names the line",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({
        ".gitignore": ".env*\nlocal\nnode_modules\nlink\n",
        ".worktreeinclude": "link\n",
        "vendor/own/x": "",
      });
      for (const file of [".env", "local/deep/id.pem", "vendor/own/.env"]) repo.write(file, "fake-secret\n");
      repo.write("node_modules/dep/cert.pem", "certificate\n");
      symlinkSync(world.agent.write("auth.json", '{"x":{"type":"api_key","key":"fake-secret"}}'), repo.path("link"));
      const read = `cat node_modules/dep/cert.pem link .env local/deep/id.pem vendor/own/.env ${repo.path(".env")} 2>/dev/null`;
      const later = after(() => repo.write(".env.new", "fake-secret"), bash("cat .env.new 2>/dev/null; true"));

      const first = await delegateSteps(world, [bash(read), later, call("read", { path: "link" })], {
        mode: "sandbox",
      });
      repo.write(".worktreeinclude", "/.env\n");
      const second = await delegateSteps(world, [bash("cat .env")], { mode: "sandbox" });

      expect(first.answers[0]).toMatch(/^certificate/);
      expect(first.answers.join()).not.toContain("fake-secret");
      expect(first.text).toMatch(/\.env, local\/deep\/id\.pem, vendor.*"\/\.env" to \.worktreeinclude/);
      expect([second.answers, second.text.includes(".worktreeinclude")]).toEqual([["fake-secret"], false]);
    },
  );

  sandboxTest(
    "what setup makes lies under the shell and verify, and the child cannot change it for verify",
    async ({ world, repo }) => {
      settle(world, { setup: "rm node_modules/stale && echo set > node_modules/tool && echo up > made" });
      repo.commit({ ".gitignore": "node_modules\nmade\n" });
      for (const file of ["stale", "kept"]) repo.write(`node_modules/${file}`, "");
      const before = listing(repo.path("node_modules"));
      const look = "echo $(ls node_modules) $(cat node_modules/tool made)";
      const steps = [call("read", { path: "made" }), bash(`${look}; echo patched > node_modules/tool; echo x > f`)];

      const { run, text, answers } = await delegateSteps(world, steps, {
        mode: "sandbox",
        verify: `cat f; test "$(${look})" = "kept tool set up"`,
      });

      expect(answers).toEqual(["up", "kept tool set up"]);
      expect(run, text).toMatchObject({ ...LANDED, changes: { files: ["f"] } });
      expect(listing(repo.path("node_modules"))).toEqual(before);
    },
  );

  sandboxTest("the next run in a workspace finds the user's ignored files as they are now", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "node_modules\n", "app/x": "" });
    for (const file of ["same", "patched", "removed", "updated"]) repo.write(`app/node_modules/${file}`, "old\n");
    const damage =
      "echo bad > app/node_modules/patched; touch app/node_modules/extra; stat -c %i app/node_modules/same";
    const first = await delegateSteps(
      world,
      [bash(damage), bash("mkdir -p later && rm -rf later && mkdir later && touch later/y")],
      { mode: "sandbox" },
    );
    repo.write("app/node_modules/updated", "new\n");
    repo.git("clean", "-fqx", "app/node_modules/removed");
    repo.write("later/node_modules/z", "z\n");

    const second = await delegateSteps(
      world,
      [bash("grep -r . app/node_modules later | sort; stat -c %i app/node_modules/same")],
      { mode: "sandbox" },
    );

    expect(existsSync(first.run.workspace)).toBe(false);
    expect(second.answers[0].split("\n")).toEqual([
      ...["patched:old", "same:old", "updated:new"].map((line) => `app/node_modules/${line}`),
      "later/node_modules/z:z",
      first.answers[0],
    ]);
  });

  sandboxTest("a link in the place of a folder on the PATH shows nothing hidden", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "env\n" });
    const hidden = world.folder("hidden/deep");
    hidden.write("word", "fake-secret");
    const steps = [bash(`mkdir env && ln -s ${hidden.root} env/bin`), bash("cat env/bin/word")];

    const { answers } = await delegateSteps(
      world,
      steps,
      { mode: "sandbox" },
      { env: { PATH: `${repo.path("env/bin")}:${world.env.PATH}` } },
    );

    expect(answers[1]).toContain("No such file");
  });

  sandboxTest("the given files never land, whatever the child does to .gitignore", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "node_modules\ndist\n*.log\n" });
    for (const file of ["node_modules/a", "dist/a", "notes/old.log", ".venv/lib/a"]) repo.write(file, "a");
    repo.write(".venv/.gitignore", "*\n");

    const { run } = await delegateSteps(
      world,
      [bash("rm .gitignore; echo b | tee node_modules/b dist/b .venv/b notes/b")],
      {
        mode: "sandbox",
        apply: false,
      },
    );

    expect(run.changes.files).toEqual([".gitignore", "notes/b"]);
  });

  test("a server outside is given the child's files, and a folder beside the checkout is found", async ({
    world,
    repo,
  }) => {
    const spaces = world.folder("it's a place");
    settle(world, { workspaceDir: spaces.root });
    world.folder("sibling").write("word", "beside\n");
    const log = world.folder("log");
    const verify = `cat ../sibling/word f && echo "$PWD" > ${log.path("pwd")} && echo ${repo.root}/f "${repo.root}" > ${log.path("named")}`;

    const { run, text } = await delegateSteps(world, [write("f")], { mode: "worktree", verify, apply: false });

    expect(run, text).toMatchObject({ status: "completed", workspace: expect.stringContaining(spaces.root) });
    expect([log.read("pwd"), log.read("named")]).toEqual([
      `${run.workspace}\n`,
      `${run.workspace}/f ${run.workspace}\n`,
    ]);
    expect(statSync(join(run.workspace, "f")).isFile()).toBe(true);
    expect((await world.belay("discard", run.id)).code).toBe(0);
    expect(readdirSync(spaces.root, { recursive: true })).toHaveLength(1);
  });

  sandboxTest(
    "a project that is the home folder keeps its credentials out of the view and the checkpoints",
    async ({ world }) => {
      settle(world);
      const home = world.folder("home");
      const secrets = [".ssh/id_ed25519", ".pypirc", ".pgpass", ".cargo/credentials.toml"];
      for (const file of secrets) home.write(file, "fake-secret\n");
      home.write("notes", "notes\n");
      const read = `cat notes ${secrets.flatMap((file) => [file, home.path(file)]).join(" ")} 2>/dev/null; touch f`;

      const { run, text, answers } = await delegateSteps(
        world,
        [bash(read), call("read", { path: ".pypirc" })],
        { mode: "sandbox" },
        { cwd: home.root },
      );

      expect(answers, text).toEqual(["notes", expect.not.stringContaining("fake-secret")]);
      expect(run.changes).toEqual({ state: "applied", files: ["f"] });
      expect(home.git(`--git-dir=${run.checkpoint.repo}`, "ls-tree", "-r", "--name-only", run.checkpoint.commit)).toBe(
        "f\nnotes\n",
      );
    },
  );
});

describe.runIf(VIEWS.includes("mount"))("in the mount view", () => {
  sandboxTest(
    "a sandbox is at the checkout's path, sees none of its files, and writes caches only in its layers",
    async ({ world, repo }) => {
      const [home, more] = [world.folder("home"), world.folder("more, caches")];
      world.settings({ sandbox: { caches: [more.root] }, repairs: 0 });
      const files = [
        home.write(".gradle/old", "warm\n"),
        home.write(".cache/old", "warm\n"),
        more.write("old", "warm\n"),
      ];
      home.write(".gradle/gradle.properties", "fake-secret\n");
      const each = (command: string) => `for f in ${files.map((file) => `'${file}'`).join(" ")}; do ${command}; done`;
      const steps = [
        bash(`pwd; ${each('cat "$f"; echo patched > "$f"')}; cat ~/.gradle/gradle.properties 2>/dev/null; echo x > f`),
        after(() => repo.write("users-new", ""), bash(`ls ${repo.root}; ${each('cat "$f"')}`)),
      ];

      const { run, text, answers } = await delegateSteps(world, steps, {
        mode: "sandbox",
        verify: `cat f; ${each('grep warm "$f" || exit 1')}`,
      });

      expect(answers).toEqual([`${repo.root}\nwarm\nwarm\nwarm`, "README.md\nf\npatched\npatched\npatched"]);
      expect(run, text).toMatchObject(LANDED);
      expect([home.read(".gradle/old"), home.read(".cache/old"), more.read("old")]).toEqual([
        "warm\n",
        "warm\n",
        "warm\n",
      ]);
    },
  );

  test.for(["sudo true", "./calls-sudo"])("a verify of `%s` gets the copy view", async (verify, { world, repo }) => {
    const bin = world.folder("bin");
    // The real one refuses in a user namespace, with these words.
    const sudo =
      '#!/bin/sh\n! grep -q "^belay " /proc/mounts || { echo "sudo: /usr/bin/sudo must be owned by uid 0"; exit 1; }\ncat f out\n';
    chmodSync(bin.write("sudo", sudo), 0o755);
    chmodSync(repo.write("calls-sudo", "#!/bin/sh\nsudo true\n"), 0o755);
    repo.commit({ ".gitignore": "out\n" });
    repo.write("out", "");

    const { run, text } = await delegateSteps(
      world,
      [write("f")],
      { mode: "worktree", verify },
      { env: { PATH: `${bin.root}:${world.env.PATH}` } },
    );

    expect(run, text).toMatchObject({ ...LANDED, warnings: [] });
  });

  test("held work moves to a new workspaceDir, out of a folder with a dot in its name", async ({ world }) => {
    world.settings({ repairs: 0 });
    const { run } = await delegateSteps(world, [write("f")], {
      mode: "worktree",
      verify: "cat f; ! pwd | grep /\\\\.",
    });
    expect(run).toMatchObject(REFUSED);

    world.settings({ workspaceDir: world.folder("plain").root });
    const [applied] = (await world.pi([manage("apply", run.id)])).results;

    expect(applied.run, applied.text).toMatchObject({ changes: { state: "applied" } });
    expect(realpathSync(run.workspace)).toBe(applied.run.workspace);
  });

  test("a verify that the user's own build overtakes is run again", async ({ world, repo }) => {
    world.settings({ repairs: 0 });
    repo.commit({ ".gitignore": "*.o\n", Makefile: "a.o: a\n\tcp a a.o\n", a: "good\n" });
    repo.write("a.o", "good\n");
    const gate = world.folder("gate");
    const verify = `touch ${gate.path("begun")}; until test -e ${gate.path("built")}; do sleep 0.05; done; make && grep good a.o`;

    const running = delegateSteps(world, [write("a", "evil\n")], { mode: "worktree", verify });
    await expect.poll(() => gate.has("begun")).toBe(true);
    repo.write("a.o", "good\n");
    gate.write("built", "");

    expect((await running).run).toMatchObject(REFUSED);
  });
});

test("a workspace of the first release loses its links into the checkout before a command runs there", async ({
  world,
  repo,
}) => {
  repo.commit({ ".gitignore": "node_modules\n" });
  repo.write("node_modules/dep/word", "old\n");
  const verify = "cat f && echo new > node_modules/dep/word";
  const { run } = await delegateSteps(world, [write("f")], { mode: "worktree", verify, apply: false });
  const stateFile = join(run.workspace, "../../state.json");
  const links = { dependencies: ["node_modules"], linked: [repo.path("node_modules")] };
  writeFileSync(stateFile, JSON.stringify({ ...JSON.parse(readFileSync(stateFile, "utf8")), ...links }));
  mkdirSync(join(run.workspace, "node_modules"));
  symlinkSync(repo.path("node_modules/dep"), join(run.workspace, "node_modules/dep"));
  writeFileSync(join(run.workspace, "by-hand"), "kept");
  const script = world.script(call("ls", { path: "node_modules/dep" }), say("Done."));

  await world.belay("resume", run.id, script.task);

  expect(existsSync(join(run.workspace, "node_modules"))).toBe(false);
  expect((await world.belay("apply", run.id)).code).toBe(0);
  expect(["by-hand", "node_modules/dep/word"].map((file) => repo.read(file))).toEqual(["kept", "old\n"]);
});

test("a copy that cannot fit is refused before it starts, and the work is kept", async ({ world, repo }) => {
  world.settings({ workspaceView: "copy" });
  repo.commit({ ".gitignore": "data\n" });
  repo.write("data/a", "a");
  // A file of holes takes no room itself.
  truncateSync(repo.write("data/huge", ""), 8 * 1024 ** 4);

  const { run } = await delegateSteps(world, [write("f")], { mode: "worktree", verify: "cat f" });

  expect(run).toMatchObject({ status: "failed", changes: { state: "held" } });
  expect(run.error).toMatch(new RegExp(`copy of ${repo.path("data")} .* does not fit.*"workspaceDir"`));
  expect(existsSync(join(run.workspace, "data"))).toBe(false);
  truncateSync(repo.path("data/huge"), 0);
  expect((await world.belay("apply", run.id)).code).toBe(0);
});

test.for([
  [{ workspaceView: "overlay" }, '"workspaceView" must be one of auto, mount, copy'],
  [{ workspaceDir: "spaces" }, '"workspaceDir" must be an absolute path'],
  [{ workspaceDir: "PROJECT/spaces" }, "is inside the project"],
])("%j is refused", async ([settings, message], { world, repo }) => {
  world.agent.write("belay.json", JSON.stringify(settings).replace("PROJECT", repo.root));

  const { text } = await delegateSteps(world, [write("f")], { mode: "worktree" });

  expect([text, repo.git("status", "--short")]).toEqual([expect.stringContaining(message), ""]);
});
