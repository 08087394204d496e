import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test } from "../support/world.ts";

test("the real Pi lends its QuickJS to a script, whose step can fork the conversation", async ({ world }) => {
  const { task } = world.script(say("Here."));
  const script = `log(await agent("${task}", { mode: "fork" }) + typeof process);\nnull.length;`;
  const { results } = await world.pi([call("belay_workflow", { script })]);
  expect(results[0].text).toMatch(/<script>, line 2: .*Here\.undefined/s);
});
