import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/world.ts";
import { attempt, write } from "./worktree-child.ts";

test("the checkout's dependencies can be read but not written", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "node_modules\n" });
  const path = "node_modules/pkg/index.js";
  repo.write(path, "old\n");

  const { answers } = await attempt(world, [call("read", { path }), write(path)]);

  expect(answers).toEqual([expect.stringMatching(/^old/), expect.stringContaining("is blocked")]);
  expect(repo.read(path)).toBe("old\n");
});

test("a worktree child has no shell, even if it calls one", async ({ world, repo }) => {
  const { tools, answers, run } = await attempt(world, [bash(`touch here ${repo.path("there")}`)]);

  expect(tools.toSorted()).toEqual(["belay_ask", "edit", "find", "grep", "ls", "read", "write"]);
  expect(answers[0]).toMatch(/not found|not granted/);
  expect([run.changes.state, repo.git("status", "--short")]).toEqual(["none", ""]);
});

const OBSTACLES: Record<string, (world: World) => Promise<RegExp>> = {
  "git is missing": async (world) => {
    world.env.PATH = world.folder("empty").root;
    return /git/i;
  },
  "setup fails": async (world) => {
    world.settings({ setup: "echo no compiler; exit 3" });
    return /no compiler/;
  },
  "a file is in the way": async (world) => {
    let folder = (await attempt(world, [call("ls", {})])).run.workspace;
    while (!folder.endsWith("/workspaces") && folder.startsWith(world.root)) folder = dirname(folder);
    expect(folder).toMatch(/workspaces$/);
    rmSync(folder, { recursive: true, force: true });
    writeFileSync(folder, "");
    return /workspaces/;
  },
};

test.for(Object.keys(OBSTACLES))("no child runs in the checkout instead when %s", async (obstacle, { world, repo }) => {
  const cause = await OBSTACLES[obstacle](world);
  const child = world.script(write("x"), say("Wrote."));

  const { text, isError, run } = await world.delegate({ task: child.task, mode: "worktree" });

  expect(isError || run.status === "failed", text).toBe(true);
  expect(text).toMatch(cause);
  expect(existsSync(repo.path("x"))).toBe(false);
});
