import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { delegate, test, type World } from "../support/fake/world.ts";

/** Launches a scout after each change, in one Pi, and returns each launch's status or refusal. */
async function launchAfter(world: World, changes: (() => unknown)[], args: string[] = []) {
  const { task } = world.script(say("Here."));
  const steps = changes.map((change) => () => {
    change();
    return delegate({ task, agent: "scout" });
  });
  const { results } = await world.pi(steps, { args });
  return results.map(({ text, run }) => run?.status ?? text);
}

test("a project's limits override the user's, whose other limits stand", async ({ world, repo }) => {
  world.settings({ maxTurns: 1, graceTurns: 1 });
  repo.write(".pi/belay.json", '{ "maxTurns": 3 }');
  const { task } = world.script(call("read", { path: "README.md" }));

  const { results } = await world.pi([delegate({ task, agent: "scout" }, { task, agent: "scout", maxTurns: 2 })], {
    args: ["--approve"],
  });

  expect(results[0].runs).toMatchObject([4, 3].map((turns) => ({ reason: "turns", usage: { turns } })));
});

test("a project can lower a spend cap but not raise it, and settings are read at every launch", async ({
  world,
  repo,
}) => {
  const set = (user: object, project: object) => () => {
    world.settings(user);
    repo.write(".pi/belay.json", JSON.stringify(project));
  };
  const caps = [
    ["maxTokens", 100, 1e9],
    ["maxCost", 0.0001, 1000],
  ] as const;
  const changes = caps.flatMap(([key, low, high]) => [
    set({ [key]: high }, { [key]: low }),
    set({}, { [key]: low }),
    set({ [key]: low }, { [key]: high }),
    set({ [key]: low }, { [key]: null }),
  ]);

  const seen = await launchAfter(
    world,
    [set({ maxCost: 0 }, {}), set({}, {}), ...changes, set({ maxTokens: 1e9 }, {})],
    ["--approve"],
  );

  const refused = expect.stringContaining("Raise it");
  expect(seen).toEqual([refused, "completed", ...changes.map(() => refused), "completed"]);
});

test("a malformed file refuses the launch with its name, line and cause", async ({ world }) => {
  const cases = [
    ['{\r\n"maxTurns": 3\r\n"graceMs": 1\r\n}', ", line 3: not valid JSON (comma expected)"],
    ['{\n\n"maxTurn": 3 }', ', line 3: "maxTurn" is not a known field'],
    ['{\n"maxCost": "1,5" }', ', line 2: "maxCost" must be a number'],
    ['{ "concurrency": 0 }', ', line 1: "concurrency" must be a whole number from 1'],
    ['{ "maxCost": 1,\n"maxCost": 9 }', ', line 2: "maxCost" is given twice'],
    ['{ "maxCost": 1,\n"max_cost": 9 }', ', line 2: "maxCost" is given twice'],
    ["[]", ", line 1: the file must hold one object"],
    ["[".repeat(200_000), " is nested too deeply"],
    [`{}${" ".repeat(1024 * 1024)}`, " cannot be read: it is over the limit of 1 MB"],
  ];

  const seen = await launchAfter(
    world,
    cases.map(
      ([content]) =>
        () =>
          world.agent.write("belay.json", content),
    ),
  );

  expect(seen).toEqual(cases.map(([, message]) => expect.stringContaining(world.agent.path("belay.json") + message)));
});

test("a file is read as meant, however an editor saved it or a person typed it", async ({ world }) => {
  const files = [
    '\uFEFF{\r\n  "maxSubagents": 1\r\n}\r\n',
    Buffer.from('\uFEFF{ "maxSubagents": 1 }', "utf16le"),
    Buffer.from('// café\n{ "maxSubagents": 1, }', "latin1"),
    '{ "$schema": "x", "MAXSUBAGENTS": "1", "maxCost": null }',
    '{ "max_subagents": 1.0 }',
  ];
  const { task } = world.script(say("Here."));

  const { results } = await world.pi(
    files.map((content) => () => {
      world.agent.write("belay.json", content);
      return delegate({ task }, { task });
    }),
  );

  expect(results.map(({ text }) => text)).toEqual(files.map(() => expect.stringContaining('"maxSubagents" is 1,')));
});

test("no settings file is ever created", async ({ world, repo }) => {
  expect(await launchAfter(world, [() => {}], ["--approve"])).toEqual(["completed"]);

  expect([world.agent.has("belay.json"), repo.has(".pi")]).toEqual([false, false]);
});
