import { expect } from "vitest";
import { call } from "../../../src/testing/index.ts";
import { delegateSteps } from "../../support/child-run.ts";
import { test } from "../../support/fake/world.ts";

// The real Pi knows only the granted tools, and so refuses first. The fake child always has `read` and `ls`.
test("a tool that was not granted is refused at the call, although the child's session has it", async ({ world }) => {
  const steps = [call("read", { path: "README.md" }), call("ls", {})];

  const { answers } = await delegateSteps(world, steps, { mode: "scout", tools: ["ls"] });

  expect(answers).toEqual(['"read" was not granted to you.', "README.md"].map((text) => expect.stringContaining(text)));
  expect(answers[0]).not.toContain("hello");
});
