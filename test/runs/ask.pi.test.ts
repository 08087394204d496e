import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { runChild, write } from "../support/child-run.ts";
import { test } from "../support/fake/embedded.ts";

test("a side question reads an undone run's files after gc has removed its workspace", async ({ world, model }) => {
  await runChild(world, [write("README.md")], { mode: "worktree" });
  await world.belay("undo", "last");
  await world.belay("gc");
  const requests = model.on(/What is there/, call("read", { path: "README.md" }), say("That."));
  expect((await world.belay("ask", "last", "What is there?", "--json")).json).toMatchObject({ mode: "scout" });
  expect(requests.at(-1).messages.at(-1).text).toBe("child\n");
});
