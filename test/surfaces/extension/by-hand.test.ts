import { describe, expect } from "vitest";
import { say } from "../../../src/testing/index.ts";
import { runChild, write } from "../../support/child-run.ts";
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
