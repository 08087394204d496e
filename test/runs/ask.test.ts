import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { call, type Step, say } from "../../src/testing/index.ts";
import { runChild, write } from "../support/child-run.ts";
import { test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";

const read = (path: string) => call("read", { path });
const writer = async (world: World, text: string) =>
  (await runChild(world, [write("README.md", text)], { mode: "worktree" })).run;

/** What the side question's one call answered. */
async function seenBy(world: World, id: string, step: Step) {
  const requests = world.model.on(/What is there/, step, say("That."));
  expect(await world.belay("ask", id, "What is there?")).toMatchObject({ code: 0, stdout: "That.\n" });
  return requests.at(-1).messages.at(-1).text;
}

test.for(["recycled", "collected", "recycled meanwhile"])(
  "a side question reads the run's files when its workspace is %s",
  async (how, { world, repo }) => {
    const { id } = await writer(world, "first\n");
    repo.write("README.md", "the user's\n");
    if (how === "recycled") await writer(world, "second\n");
    if (how === "collected") await world.belay("gc");
    const step = after(() => how === "recycled meanwhile" && writer(world, "second\n"), read("README.md"));
    expect(await seenBy(world, id, step)).toBe("first\n");
    expect((await world.belay("show", id, "--json")).json.changes).toMatchObject({ state: "applied" });
  },
);

test("a side question sees an edit made by hand in the workspace, even by the checkout's path", async ({ world }) => {
  const { task } = world.script(write("README.md"), say("Done."));
  const { id, workspace } = (await world.delegate({ task, mode: "worktree", apply: false })).run;
  writeFileSync(join(workspace, "README.md"), "by hand\n");
  expect(await seenBy(world, id, read(world.repo.path("README.md")))).toBe("by hand\n");
  expect((await world.belay("gc", "--json")).json.problems).toEqual([]);
});
