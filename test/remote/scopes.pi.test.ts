import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { remote, test, write } from "../support/cluster.ts";

test("a worker keeps the run's scopes, and adds those of its own policy", async ({ world, cluster }) => {
  await cluster.worker({ tools: ["-Edit(*.key)"] });
  world.agent.write("agents/a.md", agentFile("tools: Write(a.*)"));
  const child = world.script(write("b.txt"), write("a.key"), write("a.txt"), say("Done."));

  const { run } = await world.delegate(remote(child.task, { agent: "a" }));

  expect(run).toMatchObject({ status: "completed", changes: { state: "applied", files: ["a.txt"] } });
});
