import { expect } from "vitest";
import { bash, call, httpError, say } from "../../src/testing/index.ts";
import { delegate, manage, test } from "../support/fake/embedded.ts";

const early = call("read", { path: "README.md" }, { text: "Early words." });

test("a run without a clean, non-empty last reply fails with the cause, and no earlier text is its answer", async ({
  world,
}) => {
  const cases = [
    [httpError(400, "Bad shape"), { reason: "provider", error: expect.stringContaining("Bad shape"), answer: "" }],
    [
      say("  \n "),
      { reason: "empty", error: expect.stringContaining("empty"), answer: expect.stringMatching(/^\s*$/) },
    ],
    [say("Half a", { cutOff: true }), { reason: "provider", error: expect.stringContaining("length limit") }],
  ] as const;

  const { runs, text, isError } = await world.delegate(
    ...cases.map(([last]) => ({ task: world.script(early, last).task, agent: "scout" })),
  );

  expect(runs).toMatchObject(cases.map(([, expected]) => ({ status: "failed", ...expected })));
  expect(JSON.stringify(runs) + text).not.toContain("Early words.");
  expect(isError).toBe(true);
});

test("a good answer completes a run, with no tool call or after a failed one, whatever its neighbours do", async ({
  world,
}) => {
  const { runs, isError } = await world.delegate(
    { task: world.script(say("Plain.")).task },
    { task: world.script(bash("exit 7"), call("read", { path: "missing" }), say("Error: none found.")).task },
    { task: world.script(httpError(400)).task },
  );

  expect(runs).toMatchObject([
    { status: "completed", answer: "Plain." },
    { status: "completed", answer: "Error: none found." },
    { status: "failed" },
  ]);
  expect(isError).toBe(false);
});

test("children use a provider that an extension registered", async ({ world, model }) => {
  const provider = { ...model.provider(["house"]), apiKey: "house-key" };
  world.extension("provider", `pi.registerProvider("own", ${JSON.stringify(provider)});`);
  const child = world.script(say("Here."));

  const pi = await world.pi([delegate({ task: child.task, agent: "scout" }, { task: child.task })], {
    args: ["--model", "own/house"],
  });

  expect(pi.results[0].runs).toMatchObject(Array(2).fill({ status: "completed", model: "own/house" }));
  expect(child.requests).toMatchObject(
    Array(2).fill({ model: "house", headers: { authorization: "Bearer house-key" } }),
  );
});

test("children use the key of --api-key, and it is not stored", async ({ world }) => {
  const child = world.script(say("Here."));

  await world.pi([delegate({ task: child.task, agent: "scout" }, { task: child.task })], {
    args: ["--model", "scripted/scripted", "--api-key", "one-off-key"],
  });

  expect(child.requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill("Bearer one-off-key"));
  const grep = world.spawn("grep", ["-r", "one-off-key", world.agent.path("belay")]);
  expect(await grep.exited).toMatchObject({ code: 1 });
});

test("a model without credentials is refused at launch, and no other is used instead", async ({ world, model }) => {
  const providers = { scripted: model.provider(), locked: { ...model.provider(["vault"]), apiKey: "$UNSET_KEY" } };
  world.agent.write("models.json", JSON.stringify({ providers }));
  const child = world.script(say("Here."));

  const { text, isError, runs } = await world.delegate({ task: child.task, model: "locked/vault" });

  expect(text).toMatch(/Task 1: "model" locked\/vault has no credentials.*\/login/);
  expect({ isError, runs, requests: child.requests }).toEqual({ isError: true, runs: [], requests: [] });
});

test("a rate limit is retried with back-off, then fails the run, which resumes with its earlier turns", async ({
  world,
}) => {
  let limited = true;
  const child = world.script(early, () => (limited ? httpError(429) : say("Through.")));
  const resumed = world.model.on("Go on.", say("Through."));
  let tries = 0;

  const pi = await world.pi([
    delegate({ task: child.task, agent: "scout" }),
    () => {
      limited = false;
      tries = child.requests.length - 1;
      return manage("resume", "last", { message: "Go on." });
    },
  ]);

  expect(pi.results.map(({ run }) => run)).toMatchObject([
    { status: "failed", reason: "provider", error: expect.stringContaining("429") },
    { status: "completed", answer: "Through." },
  ]);
  expect(pi.results[1].run).not.toHaveProperty("error");
  expect(tries).toBe(3);
  expect(child.requests[3].at - child.requests[1].at).toBeGreaterThan(50);
  expect([...child.requests, ...resumed].at(-1).messages.map(({ text }) => text)).toContain("hello\n");
});
