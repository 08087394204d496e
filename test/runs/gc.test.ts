import { existsSync, mkdirSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";

const write = (path: string, content = path) => call("write", { path, content });
const writer = (world: World, path: string, more = {}, last = say("Done.") as Parameters<World["script"]>[0]) => ({
  task: world.script(write(path), last).task,
  mode: "worktree",
  ...more,
});
function age(world: World, days: number, ...files: string[]) {
  const then = new Date(Date.now() - days * 86_400_000);
  for (const file of files) utimesSync(world.agent.path("belay", file), then, then);
}
const recordOf = ({ id }) => `runs/${id}/run.json`;
const gitIn = (world: World, { checkpoint }, ...args: string[]) =>
  world.repo.git(`--git-dir=${checkpoint.repo}`, ...args);

test("gc removes spare workspaces and old finished runs, and no other work", async ({ world, repo }) => {
  world.settings({ maxWorktrees: 8, repairs: 0, graceTurns: 0 });
  const [old] = (await world.delegate(writer(world, "old"))).runs;
  const { runs } = await world.delegate(
    writer(world, "recent"),
    writer(world, "held", { apply: false }),
    writer(
      world,
      "clash",
      {},
      after(() => repo.write("clash", "user"), say("Done.")),
    ),
    { task: world.script(call("read", { path: "README.md" })).task, mode: "worktree", maxTurns: 1 },
    { task: world.script(say("Nothing to do.")).task, mode: "worktree" },
  );
  const [recent, held, conflict, paused, edited] = runs;
  expect([conflict.changes.state, paused.status]).toEqual(["conflict", "paused"]);
  writeFileSync(join(edited.workspace, "by-hand"), "mine");
  age(world, 15, ...[old, held, conflict, paused, edited].map(recordOf));
  age(world, 13, recordOf(recent));
  // No checkpoint of a kept run holds this file: only the project's index does.
  repo.write("late", "only in the index");
  await world.belay("undo", recent.id);
  age(world, 13, recordOf(recent));

  const { json, code } = await world.belay("gc", "--json");

  expect({ code, ...json }).toEqual({ code: 0, runs: [old.id], workspaces: [recent.id], problems: [] });
  expect(runs.map(({ workspace }) => existsSync(workspace))).toEqual([false, true, true, true, true]);
  expect(readdirSync(world.agent.path("belay/sessions"))).toHaveLength(1);
  expect(() => gitIn(world, old, "cat-file", "-e", old.checkpoint.commit)).toThrow();
  expect(gitIn(world, old, "cat-file", "-p", repo.git("hash-object", "late").trim())).toBe("only in the index");
  gitIn(world, old, "fsck", "--connectivity-only");
  for (const { id } of [recent, held, edited]) expect((await world.belay("apply", id)).code).toBe(0);
  expect(["recent", "held", "by-hand"].map((file) => repo.read(file))).toEqual(["recent", "held", "mine"]);
});

test("gc runs by itself once a day, spares the session's runs, and never disturbs Pi", async ({ world }) => {
  world.settings({ retainDays: 0 });
  const read = async () => (await world.delegate({ task: world.script(say("Read.")).task, mode: "scout" })).run;
  const left = () => readdirSync(world.agent.path("belay/runs"));
  await read();
  const stamp = world.agent.path("belay/gc.json");
  expect(JSON.parse(world.agent.read("belay/gc.json"))).toEqual({ format: 1 });
  rmSync(stamp);
  await read();
  age(world, 0.9, "gc.json");
  await read();
  expect(left()).toHaveLength(3);

  age(world, 1.1, "gc.json");
  const { id } = await read();
  expect(left()).toEqual([id]);

  rmSync(stamp);
  mkdirSync(join(dirname(stamp), "gc.json", "in-the-way"), { recursive: true });
  age(world, 2, "gc.json");
  expect(await read()).toMatchObject({ status: "completed" });
});
