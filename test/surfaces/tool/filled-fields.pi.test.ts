import { expect } from "vitest";
import { readManageCall } from "../../../src/contract/manage.ts";
import { readBatch, readDelegateCall } from "../../../src/contract/task.ts";
import { say } from "../../../src/testing/index.ts";
import { delegate, manage, test } from "../../support/fake/embedded.ts";
import { skill } from "../../support/rights.ts";

const FILLED = {
  name: "",
  tools: [],
  skills: [],
  model: "",
  cwd: "",
  timeoutMs: 0,
  verify: "",
  after: [],
  protect: [],
};

test("a model that fills every field gets a child with tools, and loses no turn", async ({ world }) => {
  world.agent.write("skills/tidy/SKILL.md", skill("tidy"));
  const [filled, none, subtracted] = [1, 2, 3].map(() => world.script(say("Over.")));
  const { results } = await world.pi([
    delegate(
      { ...FILLED, task: filled.task, agent: "scout" },
      { task: none.task, tools: [], skills: [] },
      { ...FILLED, task: subtracted.task, tools: ["-*"] },
    ),
    manage("status", "last", { message: "How is it?", timeoutMs: 1000, model: "", paths: [], all: false }),
  ]);
  expect(filled.requests[0]).toMatchObject({
    tools: expect.arrayContaining(["read"]),
    system: expect.stringContaining("tidy!"),
  });
  expect(none.requests[0]).toMatchObject({ tools: [], system: expect.not.stringContaining("tidy!") });
  expect(subtracted.requests[0].tools).toEqual([]);
  expect(results[1]).toMatchObject({
    isError: false,
    text: expect.stringContaining('Not used by "status": message, timeoutMs.'),
  });
});

test("an empty list means none beside nulls or one empty field, and always from a program", () => {
  for (const more of [{ model: null, cwd: null, after: null }, { cwd: "" }])
    expect(readDelegateCall({ tasks: [{ task: "x", tools: [], ...more }] }).tasks[0].tools).toEqual([]);
  expect(readBatch({ tasks: [{ task: "x", ...FILLED }] }).tasks[0].tools).toEqual([]);
});

test("paths are never left out where that would widen a change to the whole run", () => {
  for (const action of ["undo", "discard", "commit"])
    expect(() => readManageCall({ action, id: "last", paths: ["a"] })).toThrow('does not take "paths"');
});
