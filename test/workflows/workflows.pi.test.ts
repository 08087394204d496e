import { readdirSync } from "node:fs";
import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { test } from "../support/fake/embedded.ts";
import { held, timesIn } from "../support/held.ts";
import { callFlow, flow } from "../support/workflow-files.ts";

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

const RESULT = "The sum is 42.";
const STEP_ANSWER = "A part of the sum.";
const seenIn = ({ requests }, text = RESULT) => requests.map((request) => timesIn(request, text));

test("a background result that a killed Pi never reported arrives once after `pi -c`", async ({ world }) => {
  flow(world, `await scout("${world.script(say(STEP_ANSWER)).task}"); return "${RESULT}";`);
  const parent = held(silence());
  const pi = world.startPi([callFlow({ background: true }), parent.step], { ownProcess: true });
  await parent.asked;
  const [id] = readdirSync(world.agent.path("belay/workflows"));
  await expect.poll(() => world.agent.read(`belay/workflows/${id}/workflow.json`)).toContain('"completed"');
  await pi.kill("SIGKILL");

  for (const _ of ["first", "second"]) {
    const later = await world.pi([], { args: ["-c"] });
    expect([seenIn(later), seenIn(later, STEP_ANSWER)]).toEqual([[1], [0]]);
  }
});
