import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test } from "../support/world.ts";

test("a workflow runs its steps, and a resume replays them without a model call", async ({ world, repo }) => {
  const look = world.script(say("Looked."));
  const write = world.script(call("write", { path: "a.txt", content: "a\n" }), say("Wrote."));
  world.agent.write(
    "workflows/two.workflow.mjs",
    `export default async ({ agent }) => [await agent("${look.task}", { mode: "scout" }), await agent("${write.task}", { agent: "worker" })];`,
  );

  const [result] = (await world.pi([call("belay_workflow", { name: "two" })])).results;
  expect(result.runs).toMatchObject([{ status: "completed" }, { changes: { state: "applied", files: ["a.txt"] } }]);
  expect(repo.read("a.txt")).toBe("a\n");

  const again = await world.belay("workflow", "resume", "last", "--json");
  expect(again.json).toMatchObject({ status: "completed", replayed: 2, result: ["Looked.", "Wrote."] });
  expect([look.requests.length, write.requests.length]).toEqual([1, 2]);
});
