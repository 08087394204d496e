import { expect } from "vitest";
import { httpError, say, silence } from "../../../src/testing/index.ts";
import { test } from "../../support/fake/world.ts";
import { after } from "../../support/held.ts";

test("a failed run exits with 1 and a paused one with 3, and a pipe gets a resumed run's answer alone", async ({
  world,
  clock,
}) => {
  const failing = world.script(httpError(400));
  const silent = world.script(after(() => clock.advance(200_000), silence()));
  world.model.on(/Go on\./, say("Finished."));

  expect(await world.belay("run", failing.task, "--mode", "scout", "--json")).toMatchObject({
    code: 1,
    json: { status: "failed", reason: "provider", mode: "scout" },
  });
  expect(await world.belay("run", silent.task, "--agent", "scout", "--timeout", "200s", "--json")).toMatchObject({
    code: 3,
    json: { status: "paused", reason: "timeout" },
  });
  expect(await world.belay("resume", "last", "Go on.", "--timeout", "1h")).toMatchObject({
    code: 0,
    stdout: "Finished.\n",
    stderr: expect.stringContaining("completed"),
  });
});

test("a bad command is refused with 2 and its cause, and asks no model", async ({ world, model }) => {
  const cases = [
    [["run", " "], '"task" is missing or empty'],
    [["run", "x", "--timeout", "soon"], "--timeout must be a time"],
    [["run", "x", "--agent", "scuot"], "scout"],
    [["run", "x", "--turbo"], "--turbo"],
    [["run", "two", "words"], "too many arguments"],
    [["show", "nothing"], 'No run here is called "nothing"'],
  ] as const;

  for (const [args, cause] of cases) {
    const error = expect.stringContaining(cause);
    expect(await world.belay(...args, "--json")).toMatchObject({ code: 2, stderr: error, json: { error } });
  }
  expect(model.requests).toEqual([]);
});
