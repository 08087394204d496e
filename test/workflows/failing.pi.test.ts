import { expect } from "vitest";
import { httpError } from "../../src/testing/index.ts";
import { test } from "../support/fake/embedded.ts";
import { callFlow, fanOut, flow } from "../support/workflow-files.ts";

test("a workflow whose every step fails is an error to the parent", async ({ world, model }) => {
  model.on("Step", httpError(400));
  flow(world, fanOut(2));
  const [{ text, isError }] = (await world.pi([callFlow()])).results;
  expect(text).toContain(": failed; 2 steps, 2 failed");
  expect(isError).toBe(true);
});
