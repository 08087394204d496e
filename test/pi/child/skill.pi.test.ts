import { expect } from "vitest";
import { say } from "../../../src/testing/index.ts";
import { delegate, test } from "../../support/fake/embedded.ts";

test("the parent is offered the skill on delegating, and a child is not", async ({ world }) => {
  const child = world.script(say("Seen."));
  const parent = await world.pi([delegate({ task: child.task })]);
  expect(parent.requests[0].system).toContain("belay-delegating");
  expect(child.requests[0].system).not.toContain("belay-delegating");
});
