import { expect } from "vitest";
import { httpError, say } from "../../src/testing/index.ts";
import { test } from "../support/fake/world.ts";
import { once } from "../support/held.ts";
import { callFlow, flow, resumeFlow, runFlow, scriptForm } from "../support/workflow-files.ts";

test.for([
  'parallel(["A", "B"].map((n) => () => scout("Step " + n)))',
  'pipeline(["A", "B"], (n) => scout("Step " + n))',
])("a workflow whose every step fails has failed, and can be resumed: %s", async (fanOut, { world, model }) => {
  for (const name of ["A", "B"]) model.on(`Step ${name}`, httpError(400));
  flow(world, `return ${fanOut};`, scriptForm);
  const { code, json } = await runFlow(world);
  expect({ code, ...json }).toMatchObject({ code: 1, status: "failed", error: expect.stringMatching(/Every step/) });

  model.on(/Go on with your task/, say("Mended."));
  const resumed = await resumeFlow(world);
  expect(resumed).toMatchObject({ code: 0, json: { status: "completed", result: ["Mended.", "Mended."] } });
  expect(resumed.json.failed).toBeUndefined();
});

test("the first line of a workflow's report says that some steps failed", async ({ world, model }) => {
  model.on("Step", once(httpError(400), say("Fine.")));
  flow(world, 'return parallel(["A", "B", "C"].map((n) => () => scout("Step " + n)));');
  const [{ text, isError }] = (await world.pi([callFlow()])).results;
  expect(text.split("\n")[1]).toMatch(/: completed; 3 steps, 1 failed$/);
  expect(isError).toBe(false);
});

test("a workflow that catches the failure of its only step has completed", async ({ world, model }) => {
  model.on("Step", httpError(400));
  flow(world, 'return scout("Step").catch(() => "Fallback.");');
  expect((await runFlow(world)).json).toMatchObject({ status: "completed", result: "Fallback.", failed: 1 });
});
