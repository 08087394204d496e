import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test } from "../support/world.ts";

test("the real Pi lends its QuickJS to a script, and quits after one that failed", async ({ world }) => {
  const { task } = world.script(say("Here."));
  const script = `log(await agent("${task}", { mode: "fork" }) + typeof process);\nnull.length;`;
  const { results, code } = await world.pi([call("belay_workflow", { script })]);
  expect(results[0].text).toMatch(/<script>, line 2: .*Here\.undefined/s);
  expect(code).toBe(0);
});
