import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { delegateSteps, LANDED, write } from "../../support/child-run.ts";
import { BELAY, sandboxTest, test, type World } from "../../support/fake/embedded.ts";
import { sample } from "../../support/sample.ts";
import { describeViews, VIEWS } from "../../support/views.ts";

/** Pi's grep needs it, and would try to download it. */
const hasRipgrep = !spawnSync("rg", ["--version"]).error;

describeViews((view) => {
  const settle = (world: World, more = {}) => world.settings({ workspaceView: view(), repairs: 0, ...more });

  test("file tools see the ignored files, and one that they edit lands", async ({ world, repo }) => {
    settle(world);
    repo.commit({ ".gitignore": "node_modules\nlocal\n.env\n", "own/index.js": "old\n" });
    for (const file of ["node_modules/dep/index.js", "local/settings", "local/site.key", ".env"])
      repo.write(file, `in ${file}\n`);
    symlinkSync("../own", repo.path("node_modules/own"));
    const steps = [
      write(repo.path("own/index.js"), "new\n"),
      call("read", { path: "node_modules/own/index.js" }),
      call("read", { path: repo.path("node_modules/dep/index.js") }),
      call("ls", {}),
      call("ls", { path: "local" }),
      call("edit", { path: "local/settings", edits: [{ oldText: "in local", newText: "edited local" }] }),
      ...[".env", repo.path(".env"), "local/site.key"].map((path) => call("read", { path })),
      call("grep", { pattern: "in ", path: "local" }),
      write("node_modules/dep/index.js"),
    ];
    const args = ["--tools", "read,grep,ls,edit,write,belay_delegate"];

    const { run, text, answers } = await delegateSteps(world, steps, { mode: "worktree" }, { args });

    expect(answers.slice(1, 5)).toEqual([
      "new",
      "in node_modules/dep/index.js",
      ".git/\n.gitignore\nlocal/\nnode_modules/\nown/\nREADME.md",
      "settings",
    ]);
    expect(answers[5]).toMatch(/^Success/);
    expect(answers.slice(6).join()).not.toMatch(/in \.env|in local\/site/);
    expect(answers.at(-2)).toContain("holds files that are kept from you");
    expect(answers.at(-1)).toContain("belongs to an installed package");
    expect(run, text).toMatchObject({ ...LANDED, changes: { files: ["local/settings", "own/index.js"] } });
    expect(repo.read("local/settings")).toBe("edited local/settings\n");
    // It ran no command, so nothing was laid over or copied.
    expect([readdirSync(join(run.workspace, "../../view")), existsSync(join(run.workspace, "node_modules"))]).toEqual([
      ["state.json"],
      false,
    ]);
    await world.belay("undo", run.id);
    expect(repo.read("local/settings")).toBe("in local/settings\n");
  });

  sandboxTest.runIf(hasRipgrep)(
    "grep searches both the user's ignored files and a command's",
    async ({ world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\n" });
      repo.write("node_modules/old", "word\n");
      const steps = [bash("echo word > node_modules/new"), call("grep", { pattern: "word", path: "node_modules" })];

      const { answers } = await delegateSteps(world, steps, { mode: "sandbox" });

      expect(answers[1].split("\n").sort()).toEqual(["new:1: word", "old:1: word"]);
    },
  );

  sandboxTest.for(sample(["sandbox", "worktree"]))(
    "an extension's pi.exec for a %s child runs in its view",
    async (mode, { world, repo }) => {
      settle(world);
      repo.commit({ ".gitignore": "node_modules\n" });
      repo.write("node_modules/format", 'echo formatted >> "$1"; echo "it\'s $2"');
      world.extension(
        "format",
        `pi.on("tool_result", async ({ toolName, input }) => {
        if (toolName !== "write") return;
        const { stdout, stderr, code } = await pi.exec("sh", ["node_modules/format", input.path, "$done"]);
        return { content: [{ type: "text", text: code + stdout + stderr }] };
      });`,
      );

      const { run, answers } = await delegateSteps(world, [write("README.md")], { mode, apply: false });

      expect([answers[0], repo.read("README.md")]).toEqual(["0it's $done", "hello\n"]);
      await world.belay("apply", run.id);
      expect(repo.read("README.md")).toBe("child\nformatted\n");
    },
  );
});

describe.runIf(VIEWS.includes("mount"))("in the mount view", () => {
  test.for(sample(["repo/node_modules", "home/.cache/tool"]))(
    "a volume mounted at %s is copied, with the folder around it",
    async (place, { world, repo }) => {
      repo.commit({ ".gitignore": "node_modules\n" });
      const [volume, at] = [world.folder("volume"), world.folder(place).root];
      volume.write("word", "in the volume\n");
      const verify = `cat f && grep volume ${at}/word && echo new > ${at}/word`;
      const belay = [process.execPath, BELAY, "run", world.script(write("f"), say("Done.")).task, "--mode", "worktree"];
      const script = `mount --bind ${volume.root} ${at} && exec "$@"`;

      const started = world.spawn("unshare", ["-Urm", "sh", "-c", script, "sh", ...belay, "--verify", verify]);

      expect(await started.exited, started.stdout + started.stderr).toMatchObject({ code: 0 });
      expect([repo.has("f"), volume.read("word")]).toEqual([true, "in the volume\n"]);
    },
  );
});

sandboxTest('"mount" fails the run where there are no overlays, and "auto" copies', async ({ world, repo }) => {
  const bin = world.folder("bin");
  chmodSync(bin.write("unshare", "#!/bin/sh\necho not permitted >&2; exit 1\n"), 0o755);
  repo.commit({ ".gitignore": "out\n" });
  repo.write("out", "there\n");
  const run = () =>
    delegateSteps(
      world,
      [bash("cat out")],
      { mode: "sandbox" },
      { env: { PATH: `${bin.root}:${world.env.PATH}` }, ownProcess: true },
    );

  expect((await run()).answers).toEqual(["there"]);
  world.settings({ workspaceView: "mount" });
  expect((await run()).run).toMatchObject({
    status: "failed",
    error: expect.stringMatching(/^Its view could not be made: "workspaceView" is "mount".*"auto" or "copy"\.$/),
  });
});
