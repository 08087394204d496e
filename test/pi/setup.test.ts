import { expect } from "vitest";
import { test } from "../support/fake/world.ts";
import { echo } from "../support/rights.ts";

test("a task cannot widen a scoped grant, a slip in a denial is named, and an unusable agent shows no tools", async ({
  world,
}) => {
  world.agent.write("agents/scoped.md", "---\ntools: Read, Bash(git diff:*)\n---\n");
  world.agent.write("agents/far.md", "---\nmodel: nowhere/none\n---\n");
  world.settings({ tools: ["-bsh"] });
  const { task } = world.script(echo);
  expect(await world.belay("run", task, "--agent", "scoped", "--tools", "bash")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("only within a scope"),
  });
  expect((await world.belay("run", task)).stderr).toContain('matches no tool, so it holds "bash"');
  expect((await world.belay("agents", "far", "--json")).json.agents).toMatchObject([
    { tools: [], refusal: expect.stringContaining("nowhere/none") },
  ]);
});
