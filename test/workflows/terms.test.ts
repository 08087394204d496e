import { globSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/world.ts";
import { held, once } from "../support/held.ts";
import { UsageLimit } from "../support/usage-limit.ts";
import { callFlow, fanOut, flow, resumeFlow, runFlow } from "../support/workflow-files.ts";

const stored = (world: World) =>
  JSON.parse(readFileSync(globSync(world.agent.path("belay/workflows/*/workflow.json"))[0], "utf8"));
const verifies = ({ evidence }) => evidence.filter(({ check }) => check === "verify").map(({ ok }) => ok);
const HOUR = 3_600_000;

test("verify checks the writers and no reader, also those that start after a resume", async ({ world, repo }) => {
  world.model.on(/^Look/, say("Seen."));
  world.model.on(/^Make/, call("write", { path: "bad", content: "a" }), say("Made."));
  world.model.on(/test ! -f bad/, say("I cannot mend it."));
  flow(world, 'await scout("Look"); throw new Error("Not yet.");');
  const { results } = await world.pi([callFlow({ verify: "test ! -f bad" })]);
  expect(results[0].runs.map(verifies)).toEqual([[]]);
  expect(stored(world).format).toBe(3);

  const other = await world.pi([callFlow({ resume: "last", verify: "true" })]);
  expect(other.results[0].text).toContain('keeps the "verify" that it began with');

  flow(world, 'await scout("Look"); await agent("Make", { agent: "worker" });');
  const { json } = await resumeFlow(world);
  expect(json).toMatchObject({ status: "failed", replayed: 1 });
  expect([json.runs.map(verifies), repo.has("bad")]).toEqual([[[], [false]], false]);

  expect((await world.belay("workflow", "show", "last")).stderr).toMatch(/"verify" command .* start a new run/);
  expect(await resumeFlow(world, "--verify", "true")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("start a new run"),
  });
});

test("an option that would do nothing is refused, or reported", async ({ world, model }) => {
  const requests = model.on(/^Step/, say("Did."));
  flow(world, fanOut(1));
  for (const args of [["--verify", " "], ["--max-cost", "0"], ["--timeout", "soon"], ["--fail-on-findings"]])
    expect(await world.belay("workflow", "run", "flow", ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(args[0]),
    });
  expect(requests).toHaveLength(0);
  expect((await runFlow(world, "--verify", "true")).json.log).toEqual([expect.stringContaining("has checked nothing")]);
});

test("--max-cost caps the steps together, and a resume allows that much again", async ({ world, model }) => {
  world.settings({ concurrency: 1 });
  const requests = model.on(/^Step/, say("Did."));
  flow(world, fanOut(1));
  const { cost } = (await runFlow(world)).json.usage;
  expect(stored(world).format).toBe(1);

  flow(world, fanOut(5));
  const { code, json } = await resumeFlow(world, "--max-cost", (cost * 1.5).toFixed(8));
  expect({ code, ...json }).toMatchObject({ code: 3, reason: "budget", log: [expect.stringContaining("its cap")] });
  expect([requests.length, stored(world).format]).toEqual([3, 3]);
  expect(json.usage.cost).toBeCloseTo(cost * 3, 8);

  expect((await resumeFlow(world)).json).toMatchObject({ status: "completed", replayed: 3 });
  flow(world, fanOut(9));
  expect([(await resumeFlow(world)).json.reason, requests.length]).toEqual(["budget", 7]);
});

test("--max-cost pauses a step in the middle", async ({ world, model }) => {
  const read = call("read", { path: "README.md" });
  const requests = model.on(/^Step/, read, read, say("Did."));
  flow(world, fanOut(1));
  const { json } = await runFlow(world, "--max-cost", "0.000001");
  expect([json.reason, json.runs[0].reason, requests.length]).toEqual(["budget", "budget", 1]);
});

test("a wake has only what is left of the cap", async ({ world, model, clock }) => {
  world.settings({ concurrency: 1 });
  const limit = new UsageLimit(() => clock.wallTime());
  model.on(/^Step/, say("Did."));
  flow(world, fanOut(1));
  const { cost } = (await runFlow(world)).json.usage;

  model.on(/^Step [1-9]/, limit.or(say("Did.")));
  limit.begin(HOUR);
  flow(world, fanOut(5));
  const cap = ["--max-cost", (cost * 1.5).toFixed(8)];
  const belay = world.startBelay(["workflow", "run", "flow", "--wait-for-quota", "2h", "--json", ...cap]);
  await expect.poll(async () => (await world.belay("workflow", "ls", "--json")).json.runs[1]?.reason).toBe("quota");
  clock.advance(HOUR + 1000);

  expect(await belay.exited).toMatchObject({ code: 3 });
  expect(JSON.parse(belay.stdout)).toMatchObject({ reason: "budget", attempt: 2, runs: [{}, {}] });
});

test("--timeout pauses the whole workflow, and holds again after a resume", async ({ world, model, clock }) => {
  const [first, second] = [held(silence()), held(silence())];
  model.on(/^Step/, once(first.step, once(second.step, say("Did."))));
  model.on(/\[Belay\]/, once(second.step, say("Did.")));
  flow(world, fanOut(1));
  for (const [slow, args] of [
    [first, ["run", "flow", "--timeout", "10s"]],
    [second, ["resume", "last"]],
  ] as const) {
    const belay = world.startBelay(["workflow", ...args, "--json"]);
    await slow.asked;
    clock.advance(10_000);
    expect(await belay.exited).toMatchObject({ code: 3 });
    expect(JSON.parse(belay.stdout)).toMatchObject({ reason: "timeout", runs: [{ reason: "timeout" }] });
  }
  expect(stored(world)).toMatchObject({ format: 3, timeoutMs: 10_000 });
  const { stderr } = await world.belay("workflow", "show", "last");
  expect.soft(stderr).toContain("its time limit of 10");
  expect(stderr.split("\n").filter((line) => /paused/.test(line) && line.includes("Step 0"))).toHaveLength(1);
});
