import { expect } from "vitest";
import { echo, notesServer } from "../support/rights.ts";
import { test } from "../support/world.ts";

test.for(["codemode", "direct"])("a launch waits for a slow MCP server with %s tools", async (exposure, { world }) => {
  notesServer(world, exposure);
  const config = JSON.parse(world.agent.read("mcp.json"));
  const { command, args } = config.mcpServers.notes;
  Object.assign(config.mcpServers.notes, { command: "sh", args: ["-c", 'sleep 2; exec "$@"', "sh", command, ...args] });
  world.agent.write("mcp.json", JSON.stringify(config));
  if (exposure === "codemode") world.settings({ tools: ["+mcp__notes__search"] });

  const { task, requests } = world.script(echo);
  await world.belay("run", task);
  expect(requests[0].tools).toContain("mcp__notes__search");
});

test("a subfolder does not make the agents of an untrusted project trusted", async ({ world, repo }) => {
  repo.write(".pi/agents/local.md", "---\ndescription: Local\n---\nHello.");
  repo.write(".pi/settings.json", "{}");
  repo.write("sub/file", "");
  const names = async () => {
    const belay = world.startBelay(["agents", "--json"], { cwd: repo.path("sub") });
    await belay.exited;
    return JSON.parse(belay.stdout).agents.map(({ name }) => name);
  };
  expect(await names()).not.toContain("local");
  world.agent.write("trust.json", JSON.stringify({ [repo.root]: true }));
  expect(await names()).toContain("local");
  repo.write("sub/.pi/settings.json", "{}");
  world.agent.write("trust.json", JSON.stringify({ [repo.root]: false, [repo.path("sub")]: true }));
  expect(await names()).not.toContain("local");
});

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
