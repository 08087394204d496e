import { expect } from "vitest";
import { bash, call, say, silence } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { openLiveView } from "../../support/fake/live-view.ts";
import { delegate, test } from "../../support/fake/world.ts";

test("keys steer and pause a run of another process", async ({ world, model }) => {
  const hold = holdPoint(world.folder("hold"));
  const steered = model.on("Use tabs", silence());
  const owner = world.startBelay(["run", world.script(bash(hold.command), say("Unsteered.")).task]);
  await hold.reached();
  const view = await openLiveView(world.startTui());
  await view.shows(/From other sessions\s+❯ ●/);
  view.keys("s", ..."Use tabs", "Enter");
  await view.shows("goes into its next turn");
  hold.release();
  await expect.poll(() => steered.length).toBe(1);
  view.keys("p");
  await view.shows("It is paused.");
  expect(await owner.exited).toMatchObject({ code: 3 });
});

test("held work of an earlier session is applied, or discarded after a yes, and print mode lists it", async ({
  world,
  repo,
}) => {
  const writer = (name: string) => ({
    name,
    mode: "worktree",
    apply: false,
    task: world.script(call("write", { path: name, content: "new\n" }), say("Written.")).task,
  });
  await world.pi([delegate(writer("kept"), writer("dropped"))]);
  const print = world.startPrompt("/belay");
  await print.exited;
  expect(print.stderr).toMatch(/completed +worktree +held, 1 file +kept/);

  const view = await openLiveView(world.startTui());
  await view.shows(/Needs you\s+❯ ◐ kept.*from another session/s);
  view.keys("a");
  await view.shows("The changes are applied.");
  expect(repo.read("kept")).toBe("new\n");
  view.keys("k", "x");
  await view.shows("Discard the changes of dropped to 1 file?");
  view.keys("n");
  expect(await view.shows("Nothing was changed.")).toMatch(/dropped +completed, held/);
  view.keys("x");
  await view.shows("Discard the changes of dropped to 1 file?");
  view.keys("y");
  await view.shows(/dropped +completed, discarded/);
  expect(repo.has("dropped")).toBe(false);
});

test("a workflow's 64 steps are grouped by phase, and scroll at 60 columns", async ({ world, model }) => {
  model.on("Look", say("Seen."));
  world.agent.write(
    "workflows/wide.js",
    `export default async ({ agent, phase, parallel }) => {
      phase("Survey");
      await parallel(Array.from({ length: 63 }, (_, n) => () => agent("Look " + n, { name: "s" + n, tools: ["read"] })));
      await agent("Look again", { name: "final", tools: ["read"], phase: "Judge" });
    };`,
  );
  const pi = world.startTui();
  await pi.prompt(world.script(call("belay_workflow", { name: "wide" }), say("Launched.")).task);
  const view = await openLiveView(pi, 60);
  await view.shows(/◆ wide completed · 64 of 64 steps\s+│ Survey\s+├ ✓ s\d/);
  view.keys("End");
  expect(await view.shows(/│ Judge\s+❯ └ ✓ final/)).toContain("–68 of 68");
});

test("a key commits a run's work, to the branch and with the message that are typed", async ({ world, repo }) => {
  repo.git("config", "user.name", "Tester");
  repo.git("config", "user.email", "tester@localhost");
  const { task } = world.script(call("write", { path: "a.txt", content: "new\n" }), say("Written."));
  await world.pi([delegate({ name: "draft", mode: "worktree", apply: false, task })]);
  const view = await openLiveView(world.startTui());
  await view.shows("c commit");
  view.keys("c", ..."Add a", "\t", ..."topic", "Enter");
  await view.shows(/draft: .*topic/);
  expect(repo.git("log", "-1", "--format=%s", "topic").trim()).toBe("Add a");
  expect(repo.git("show", "topic:a.txt").trim()).toBe("new");
});
