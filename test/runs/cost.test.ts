import { describe, expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { delegate, manage, test } from "../support/fake/world.ts";
import { twoProviders } from "../support/usage-limit.ts";

const read = call("read", { path: "README.md" });

test("a task wins over the setting for its agent, that over the agent's file, and that over the setting for all", async ({
  world,
}) => {
  world.agent.write("models.json", twoProviders(world.model));
  for (const name of ["a", "b"])
    world.agent.write(
      `agents/${name}.md`,
      "---\ntools: read\nmodel: scripted\nthinking: high\nmaxTurns: 9\n---\nRead.",
    );
  world.settings({
    model: "cheap",
    thinking: "low",
    graceTurns: 0,
    agents: { " B": { model: "spare", thinking: "minimal", maxTurns: 1 } },
  });
  const tasks = [
    { agent: "scout" },
    { agent: "a" },
    { agent: "b" },
    { agent: "b", model: "cheap", thinking: "off", maxTurns: 5 },
  ];
  const scripts = tasks.map(() => world.script(read, say("Read.")));

  const { runs } = await world.delegate(...tasks.map((task, at) => ({ ...task, task: scripts[at].task })));

  expect(
    scripts.map(({ requests: [first] }, at) => [first.model, first.body.reasoning_effort, runs[at].status]),
  ).toEqual([
    ["cheap", "low", "completed"],
    ["scripted", "high", "completed"],
    ["spare", "minimal", "paused"],
    ["cheap", "off", "completed"],
  ]);
});

test.for([
  [{ model: "nonesuch" }, /setting "model".*nonesuch/],
  [{ agents: { scout: { modle: "a" } } }, /belay.json, line \d+: In "agents", "scout": "modle" is not a known field/],
  [{ agents: { scout: "cheap" } }, /"agents.scout" must be an object/],
] as const)("the settings %j are refused", async ([settings, refusal], { world }) => {
  world.settings(settings);

  expect((await world.delegate({ task: "a", agent: "scout" })).text).toMatch(refusal);
});

test("a run's own cap pauses it alone, and a resume gives it that much again", async ({ world }) => {
  const paths = ["a", "b", "c", "d", "e"].map((path) => call("read", { path }));
  const [capped, free] = [world.script(...paths, say("Read.")), world.script(...paths, say("Read."))];

  const { results } = await world.pi([
    delegate(
      { task: capped.task, mode: "scout", maxCost: "$0.0002", name: "capped" },
      { task: free.task, mode: "scout", maxCost: 0 },
    ),
    manage("resume", "capped"),
  ]);

  expect(results[0].runs).toMatchObject([{ reason: "budget", usage: { turns: 2 } }, { status: "completed" }]);
  expect(results[0].text).toContain("its own cap of $0.0002");
  expect((await world.belay("resume", "capped", "--max-cost", "0")).code).toBe(2);
  expect(results[1].run).toMatchObject({ reason: "budget", usage: { turns: 4 } });
  expect(JSON.parse(world.agent.read(`belay/runs/${results[1].run.id}/run.json`)).format).toBe(3);
  expect((await world.belay("resume", "capped", "--max-cost", "1", "--json")).json.status).toBe("completed");
});

describe("a loop", () => {
  test.for([
    ["one call", read],
    ["a refused call", bash("true")],
    ["a pair of calls", { calls: [...read.calls, { name: "ls", args: {} }] }],
  ] as const)("of %s is warned at 6 and paused at 12", async ([, step], { world }) => {
    const { task, requests } = world.script(step);

    const { run } = await world.delegate({ task, mode: "scout" });

    expect(run).toMatchObject({ status: "paused", reason: "loop" });
    expect(requests).toHaveLength(12);
    expect(requests.findIndex(({ messages }) => messages.at(-1).text.includes("the same call 6 times"))).toBe(6);
  });

  test.for([
    ["whose result changes", { repeatLimit: 3 }, "echo x >> log; wc -l log"],
    ["with the limit off", { repeatLimit: 0 }, "true"],
    ["that polls slowly", { repeatLimit: 2 }, "sleep 1"],
  ] as const)("%s is left alone", async ([, settings, command], { world }) => {
    world.settings(settings);
    const { task } = world.script(
      ...Array(settings.repeatLimit || 13).fill(command === "true" ? read : bash(command)),
      say("Done."),
    );

    expect((await world.delegate({ task })).run.status).toBe("completed");
  });
});
