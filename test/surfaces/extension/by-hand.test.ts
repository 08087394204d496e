import { describe, expect } from "vitest";
import { diffBlocks } from "../../../src/surfaces/tui/pages/diff.ts";
import { bash, say } from "../../../src/testing/index.ts";
import { runChild, write } from "../../support/child-run.ts";
import { holdPoint } from "../../support/commands.ts";
import { SURFACES } from "../../support/fake/surfaces.ts";
import { delegate, inBackground, manage, test, type World } from "../../support/fake/world.ts";
import { after, held, reaches, textIn, timesIn } from "../../support/held.ts";
import { callFlow } from "../../support/workflow-files.ts";

const NOTICE = "changes by hand";
const writer = (world: World, more = {}) => ({
  task: world.script(write("a.txt"), say("Done.")).task,
  mode: "worktree",
  name: "job",
  ...more,
});

/** Prompts the parent, and returns the last request that it made. */
async function prompt(world: World, pi, ...steps) {
  const { task, requests } = world.script(...steps, say("Noted."));
  await pi.prompt(task);
  return requests.at(-1);
}

describe.for(Object.keys(SURFACES))("through the %s", (name) => {
  test("the parent hears once of each verb that it did not do itself", async ({ world }) => {
    const pi = world.startTui();
    const surface = SURFACES[name](world, pi);
    await prompt(world, pi, delegate(writer(world, { apply: false })));
    const { id } = pi.results[0].run;
    const verbs = Object.entries({ discard: "discarded", apply: "applied", undo: "undone" });
    for (const [index, [verb, state]] of verbs.entries()) {
      await surface.act(verb, id, new RegExp(state, "i"));
      const request = await prompt(world, pi);
      expect(timesIn(request, NOTICE)).toBe(name === "tool" ? 0 : index + 1);
      expect(timesIn(request, `${id} job: its changes are now ${state} (a.txt)`)).toBe(name === "tool" ? 0 : 1);
    }
    await pi.reload();
    expect(timesIn(await prompt(world, pi), NOTICE)).toBe(name === "tool" ? 0 : 3);
  });
});

test("an undo and an apply while Pi was closed are told, though the state is the same", async ({ world }) => {
  await world.delegate(writer(world));
  await world.belay("undo", "job");
  await world.belay("apply", "job");
  const { requests } = await world.pi([], { args: ["--continue"] });
  expect(requests.map((request) => timesIn(request, NOTICE))).toEqual([1]);
});

test("a workflow's own apply is no news, and the user's undo of its step is", async ({ world }) => {
  const { task, ...options } = writer(world, { apply: false });
  world.agent.write(
    "workflows/flow.mjs",
    `export default async ({ run, apply }) => void (await apply(await run(...${JSON.stringify([task, options])})));`,
  );
  const pi = world.startRpc();
  await prompt(world, pi, callFlow());
  expect(timesIn(await prompt(world, pi), NOTICE)).toBe(0);
  await world.belay("undo", "job");
  expect(textIn(await prompt(world, pi))).toMatch(/job, a step of workflow run \w+: its changes are now undone/);
});

test("a turn that a result starts has the notice too", async ({ world }) => {
  const scout = held(say("Seen."));
  const pi = world.startRpc();
  await prompt(world, pi, delegate(writer(world)), inBackground({ task: world.script(scout.step).task }));
  await world.belay("undo", "job");
  const requests = world.model.on(/Report from Belay/, say("Good."));
  scout.release();
  await expect.poll(() => requests.length).toBe(1);
  expect(timesIn(requests[0], NOTICE)).toBe(1);
});

test("a result that is delivered after the CLI's undo says that it is undone", async ({ world }) => {
  const undo = () => reaches(world, "job", "completed").then(() => world.belay("undo", "job"));
  const pi = await world.pi([inBackground(writer(world)), after(undo, say("Later."))]);
  expect(pi.requests.at(-1).messages.at(-1).text).toContain("Changes undone");
  expect(timesIn(pi.requests.at(-1), NOTICE)).toBe(1);
});

test("what was done to a run before it joined the session, or to an extension's run, is no news", async ({ world }) => {
  const { run } = await runChild(world, [write("b.txt")], { mode: "worktree" });
  await world.belay("undo", run.id);
  const pi = world.startRpc();
  await prompt(world, pi, manage("resume", run.id, { message: world.script(say("Again.")).task }));
  await pi.api().wait((await pi.api().launch(writer(world))).id);
  expect(await world.belay("undo", "job")).toMatchObject({ code: 0 });
  expect(timesIn(await prompt(world, pi), NOTICE)).toBe(0);
});

test("a conflict outlasts the landing of a part, which reports and the notice tell from the rest", async ({
  world,
  repo,
}) => {
  const { task } = world.script(write("README.md"), write("k1"), write("k2"), say("Done."));
  const { id } = (await world.delegate(writer(world, { task, apply: false }))).run;
  repo.write("README.md", "user\n");
  await world.belay("apply", id);
  const told = async () => textIn((await world.pi([], { args: ["--continue"] })).requests[0]);
  const shown = async () => (await world.belay("show", id)).stdout;
  await world.belay("apply", id, "--", "k1");
  expect(await shown()).toContain("conflict: README.md, k2; landed: k1");
  expect((await world.belay("status")).stdout).toContain("conflict: README.md, k2 (1 landed)");
  const blocks = diffBlocks(Buffer.from((await world.belay("diff", id)).stdout), id, ["k1"]);
  expect(blocks.filter(({ text }) => text.endsWith(" · landed")).map(({ file }) => file)).toEqual(["k1"]);
  await world.belay("apply", id, "--", "k2");
  await world.belay("undo", id, "--last");
  expect(await told()).toContain("now in conflict (README.md, k2), and an earlier landing is in the tree (k1)");
  await world.belay("undo", id);
  expect(await shown()).toContain("conflict: README.md, k1, k2\n");
  repo.write("README.md", "hello\n");
  await world.belay("apply", id, "--", "k1");
  expect(await shown()).toContain("held: README.md, k2; landed: k1");
});

test("the notice of an undo tells the files that it left from those that it took back", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const { task } = world.script(bash(`echo x > slow.txt\n${hold.command}`), say("Done."));
  const result = world.delegate(writer(world, { task, mode: "direct" }));
  await hold.reached();
  repo.write("notes.txt", "user\n");
  hold.release();
  const { run } = await result;
  expect(run.changes.shared).toEqual(["notes.txt"]);
  await world.belay("undo", run.id);
  expect(repo.has("notes.txt")).toBe(true);
  const { requests } = await world.pi([], { args: ["--continue"] });
  expect(textIn(requests[0])).toContain(
    "undone (slow.txt), except in these shared files, which are left as they were: notes.txt",
  );
});
