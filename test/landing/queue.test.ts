import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { holdPoint } from "../support/commands.ts";
import { edit, LINES, linesWith, resumeWith, succeeds, warningOf } from "../support/edits.ts";
import { test } from "../support/fake/world.ts";
import { after } from "../support/held.ts";
import { queueOf } from "../support/queue.ts";

const states = (runs) => runs.map(({ status, changes }) => `${status} ${changes.state}`);
const LANDED = "completed applied";
const REFUSED = "failed held";

test("writers that wait together are verified once, hold no place, and can each be undone", async ({ world, repo }) => {
  world.settings({ maxWorktrees: 2, concurrency: 2 });
  const queue = await queueOf(world, ["a", "b", "c", "d"], "cat a b c; true");
  const runs = await queue.release();

  expect(queue.trees()).toEqual(["first", "a b c d first"]);
  expect(states(runs)).toEqual(Array(4).fill(LANDED));
  expect(runs.map(({ changes }) => changes.files)).toEqual([["a"], ["b"], ["c"], ["d"]]);
  expect(new Set(runs.map(({ evidence }) => `${evidence[0].ok} ${evidence[0].tree}`)).size).toBe(1);
  expect(runs.slice(0, 3).map((run) => warningOf(run, "verify-blind"))).toEqual([undefined, undefined, undefined]);
  await succeeds(world, "undo", runs[1].id);
  expect(["a", "b", "c"].map((file) => repo.has(file))).toEqual([true, false, true]);
});

test.for([0, 2, 6])("of seven, only the bad one at %i is sent back", async (bad, { world, repo }) => {
  world.settings({ repairs: 1 });
  const repairs = world.model.on(/not accepted yet/, say("It is fine."));
  const files = [..."abcdefg"].with(bad, "bad");
  const queue = await queueOf(world, files, "! ls bad");
  const runs = await queue.release();

  expect(states(runs)).toEqual(files.map((file) => (file === "bad" ? REFUSED : LANDED)));
  expect([repo.has("bad"), repairs.length]).toEqual([false, 1]);
  // The first writer, the whole batch, three halvings, the rest, and the repair.
  expect(queue.trees().length).toBeLessThanOrEqual(7);
});

test("two that pass alone and fail together do not both land", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const queue = await queueOf(world, ["a", "b"], "! test -e a -a -e b");
  expect(states(await queue.release())).toEqual([LANDED, REFUSED]);
  expect([repo.has("b"), queue.trees()]).toEqual([false, ["first", "a b first", "a first"]]);
});

test("one that changes dependencies, or conflicts with another, is not in their batch", async ({ world }) => {
  world.settings({ repairs: 0 });
  const queue = await queueOf(world, ["a", "package.json", "b", "a"], "true");
  expect(states(await queue.release())).toEqual([LANDED, LANDED, LANDED, "completed conflict"]);
  expect(queue.trees()).toEqual(["first", "a b first", "a b first package.json"]);
});

test("a member that is stopped during its batch's verify does not land, and the rest are verified without it", async ({
  world,
  repo,
}) => {
  const hold = holdPoint(world.folder("second"));
  const queue = await queueOf(world, ["a", "b", "c"], `! test -e b || { ${hold.command}; }`);
  const result = queue.release();
  await hold.reached();
  await succeeds(world, "stop", "writer-1");
  hold.release();
  expect(states(await result)).toEqual([LANDED, "stopped held", LANDED]);
  expect([repo.has("b"), queue.trees().at(-1)]).toEqual([false, "a c first"]);
});

test("a writer lands although the user keeps editing its file", async ({ world, repo }) => {
  repo.commit({ f: LINES });
  world.settings({ workspaceView: "copy" });
  const types = `cat f; echo typed >> "$(cat ${world.folder("notes").write("path", repo.path("f"))})"`;
  const { run } = await world.delegate({
    task: world.script(edit("f", "1", "child"), say("Done.")).task,
    mode: "worktree",
    verify: types,
  });
  expect(states([run])).toEqual([LANDED]);
  expect(repo.read("f")).toBe(`${linesWith({ 1: "child" })}typed\ntyped\ntyped\n`);
  expect(await succeeds(world, "show", run.id)).toContain("did not see your last edits");
});

test("a run that is resumed in conflict gets the markers first, with who wrote each side", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  repo.commit({ f: LINES, g: LINES });
  const other = world.script(edit("f", "5", "other"), say("Done."));
  const meanwhile = () =>
    world.belay("run", other.task, "--name", "rival").then(() => repo.write("g", linesWith({ 5: "user" })));
  const child = world.script(edit("f", "5", "child"), after(meanwhile, edit("g", "5", "child")), say("Done."));
  const { run } = await world.delegate({ task: child.task, mode: "worktree" });
  let told = "";
  const settle = ({ messages }) => {
    told = messages.at(-1).text;
    return write("f", linesWith({ 5: "both" }));
  };

  const resumed = await resumeWith(world, run.id, settle, write("g", linesWith({ 5: "both" })));

  expect(told).toMatch(/f:\n<{7} written by run \w+ \(rival\)\nother\n={7}\nchild\n>{7} written by you/);
  expect(told).toMatch(/g:\n<{7} written by the user\nuser\n/);
  expect([states([resumed.run]), repo.read("f")]).toEqual([[LANDED], linesWith({ 5: "both" })]);
});
