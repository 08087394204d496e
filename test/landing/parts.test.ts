import { expect } from "vitest";
import { delegateSteps, write } from "../support/child-run.ts";
import { edit, LINES, linesWith, resumeWith, shown, succeeds } from "../support/edits.ts";
import { manage, test } from "../support/fake/world.ts";

test("apply with paths verifies and lands those alone, and holds the rest", async ({ world, repo }) => {
  const task = { mode: "worktree", apply: false, verify: "test -f src/a" };
  const { id } = (await delegateSteps(world, [write("src/a"), write("b"), write("c")], task)).run;
  const files = () => ["src/a", "b", "c"].filter((path) => repo.has(path));

  expect(await world.belay("apply", id, "--", "d")).toMatchObject({ code: 2, stderr: expect.stringContaining("b, c") });
  expect(await world.belay("apply", id, "--", "b")).toMatchObject({ code: 1 });
  expect(files()).toEqual([]);
  await succeeds(world, "apply", id, "--", "src");
  expect([files(), (await shown(world, id)).changes.state]).toEqual([["src/a"], "held"]);
  expect(await succeeds(world, "show", id)).toContain("landed earlier");
  await succeeds(world, "apply", id);
  expect(files()).toEqual(["src/a", "b", "c"]);
  await succeeds(world, "undo", id, "--last");
  expect(files()).toEqual(["src/a"]);
  await succeeds(world, "undo", id);
  expect(files()).toEqual([]);
});

test("undo --last takes back only the newest landing, and holds it", async ({ world, repo }) => {
  repo.commit({ f: LINES });
  const { id } = (await delegateSteps(world, [edit("f", "1", "first")], { mode: "worktree" })).run;
  await resumeWith(world, id, edit("f", "9", "second"));
  repo.write("f", linesWith({ 1: "first", 5: "user", 9: "second" }));
  await resumeWith(world, id);

  await succeeds(world, "undo", id, "--last");
  expect(repo.read("f")).toBe(linesWith({ 1: "first", 5: "user" }));
  expect(await world.belay("undo", id, "--last")).toMatchObject({ code: 2 });
  await succeeds(world, "apply", id);
  expect(repo.read("f")).toBe(linesWith({ 1: "first", 5: "user", 9: "second" }));
});

test("a direct run has no last landing", async ({ world, repo }) => {
  const { id } = (await delegateSteps(world, [write("a")], { mode: "direct" })).run;
  expect(await world.belay("undo", id, "--last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no landings"),
  });
  expect(repo.has("a")).toBe(true);
});

test("the model sees the end of a failed verify, and is offered only what its tool has", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const { run, text } = await delegateSteps(world, [write("a")], { mode: "worktree", verify: "seq 900; test -f go" });
  expect(text).toMatch(/once the cause has gone, "apply".*899 900/s);
  const failed = (await world.pi([manage("apply", run.id)])).results[0].text;
  repo.write("a", "user\n");
  const { results } = await world.pi([manage("apply", run.id), manage("apply", run.id, { markers: true, all: false })]);
  expect(failed).toMatch(/"apply" tries again.*899\n900/s);
  expect(results[0].text).toContain('"apply" with "markers"');
  expect(failed + results[0].text).not.toMatch(/belay | --\w/);
  expect(repo.read("a")).toContain("<<<<<<<");
});
