import { expect } from "vitest";
import { call, say } from "../../../src/testing/index.ts";
import { write } from "../../support/child-run.ts";
import { delegate, test } from "../../support/fake/embedded.ts";
import { after, timesIn } from "../../support/held.ts";

test("the parent hears of a verb in the middle of its turn, and after Pi was closed", async ({ world }) => {
  const notices = ({ requests }) => requests.map((request) => timesIn(request, "changes by hand"));
  const look = call("read", { path: "README.md" });
  const { task } = world.script(write("a.txt"), say("Done."));
  const first = await world.pi([delegate({ task }), after(() => world.belay("undo", "last"), look), look]);
  expect(notices(first)).toEqual([0, 0, 1, 1]);

  await world.belay("apply", "last");
  expect(notices(await world.pi([look], { args: ["--continue"] }))).toEqual([2, 2]);
});
