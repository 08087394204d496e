import { expect } from "vitest";
import { test } from "../support/fake/embedded.ts";
import { echo, notesServer } from "../support/rights.ts";
import { sample } from "../support/sample.ts";

test.for(sample(["codemode", "direct"]))(
  "a launch waits for a slow MCP server with %s tools",
  async (exposure, { world }) => {
    notesServer(world, exposure);
    const config = JSON.parse(world.agent.read("mcp.json"));
    const { command, args } = config.mcpServers.notes;
    Object.assign(config.mcpServers.notes, {
      command: "sh",
      args: ["-c", 'sleep 2; exec "$@"', "sh", command, ...args],
    });
    world.agent.write("mcp.json", JSON.stringify(config));
    if (exposure === "codemode") world.settings({ tools: ["+mcp__notes__search"] });

    const { task, requests } = world.script(echo);
    await world.belay("run", task);
    expect(requests[0].tools).toContain("mcp__notes__search");
  },
);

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
