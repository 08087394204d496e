import { chmodSync, existsSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { sandboxTest as test } from "../../support/fake/embedded.ts";
import { listing } from "../../support/listing.ts";
import { describeViews } from "../../support/views.ts";

const notLanded = (run) => run.warnings.find(({ code }) => code === "not-landed")?.text;

describeViews((view) => {
  test("git shows the user's history and work, hides their token, and a child's config runs nothing", async ({
    world,
    repo,
  }) => {
    world.settings({ workspaceView: view() });
    repo.git("tag", "-a", "-m", "First", "v1");
    repo.git("checkout", "--quiet", "-b", "feature");
    repo.commit({ "feature.txt": "feature\n" });
    repo.git("remote", "add", "origin", "https://me:hush@example.invalid/x");
    repo.write("README.md", "hello\nuncommitted\n");
    const questions = ["log --format=%H%d", "blame -s README.md", "diff", "diff main", "describe", "status --short"];
    const expected = questions.map((question) => repo.git(...question.split(" "))).join("");
    const ask = questions.map((question) => `git ${question}`).join(" && ");
    const monitor = world.folder("bin").write("monitor", `#!/bin/sh\ntouch ${world.root}/ran\n`);
    chmodSync(monitor, 0o755);
    const before = listing(repo.path(".git"));

    const { task, requests } = world.script(
      bash(ask),
      bash(`git remote -v; cat .git/config ${repo.path(".git/config")}`),
      bash(`git worktree add -q .worktrees/base main && echo mine > mine.txt && git config core.fsmonitor ${monitor}`),
      call("belay_git", { args: ["status", "--short", "mine.txt"] }),
      say("Done."),
    );
    const verify = "git describe && cat mine.txt && test ! -e .worktrees/base/README.md";
    const { run } = await world.delegate({ agent: "builder", tools: ["bash", "belay_git"], task, verify });

    const [answers, config, , status] = requests.slice(1).map(({ messages }) => messages.at(-1)?.text);
    expect([answers?.trim(), status]).toEqual([expected.trim(), "?? mine.txt"]);
    expect(config).toContain("belay@localhost");
    expect(config).not.toContain("hush");
    expect(run).toMatchObject({ status: "completed", changes: { state: "applied", files: ["mine.txt"] } });
    expect(notLanded(run)).toContain("the worktree .worktrees/base");
    expect([repo.has(".worktrees"), existsSync(`${world.root}/ran`)]).toEqual([false, false]);
    expect(listing(repo.path(".git"))).toEqual(before);
  });
});
