import { appendFileSync } from "node:fs";
import { expect, inject } from "vitest";
import { say, silence } from "../../src/testing/index.ts";
import { test } from "../support/fake/world.ts";
import { held, once } from "../support/held.ts";
import { callFlow, fanOut, flow, resumeFlow } from "../support/workflow-files.ts";

const idsOf = ({ runs }) => runs.map(({ id }) => id);

const STEPS = inject("exhaustive") ? 200 : 40;
const HALF = STEPS / 2;

test("many steps killed halfway resume past a torn journal, and no finished step calls the model again", async ({
  world,
}) => {
  world.settings({ concurrency: 4, maxSubagents: 16 });
  flow(world, fanOut(STEPS));
  const answered: string[] = [];
  const stuck = Promise.withResolvers<void>();
  let isKilled = false;
  const requests = world.model.on(/^Step \d+/, ({ messages }) => {
    // A step starts only when another has ended, so with four stuck all of the first half have.
    if (requests.length === HALF + 4) stuck.resolve();
    if (requests.length > HALF && !isKilled) return silence();
    const [step] = /Step \d+/.exec(messages[0].text);
    answered.push(step);
    return say(`Did ${step}`);
  });
  const pi = world.real.startPi([callFlow()]);
  await stuck.promise;
  await pi.kill("SIGKILL");
  isKilled = true;

  const crashed = (await world.belay("workflow", "show", "last", "--json")).json;
  expect(crashed).toMatchObject({ status: "paused", reason: "crash" });
  appendFileSync(world.agent.path("belay/workflows", crashed.id, "journal.jsonl"), '\n{"format":1,"key":"ab');

  const { code, json } = await resumeFlow(world);
  const steps = Array.from({ length: STEPS }, (_, n) => `Step ${n}`);
  expect({ code, ...json }).toMatchObject({ code: 0, replayed: HALF, result: steps.map((step) => `Did ${step}`) });
  expect(answered.toSorted()).toEqual(steps.toSorted());
  expect(idsOf(json).slice(0, HALF + 4)).toEqual(idsOf(crashed));
  expect(json.runs.map(({ status }) => status)).toEqual(steps.map(() => "completed"));
});

test("Ctrl-C pauses a workflow, and no later step starts", async ({ world }) => {
  world.settings({ concurrency: 1 });
  const slow = held(silence());
  const requests = world.model.on(/^Step/, once(say("Did."), once(slow.step, say("Did."))));
  flow(world, fanOut(3));
  const started = world.real.startBelay(["workflow", "run", "flow"]);
  await slow.asked;
  expect(await world.belay("workflow", "resume", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is still running"),
  });

  expect(await started.kill("SIGINT")).toMatchObject({ code: 3 });
  const paused = (await world.belay("workflow", "show", "last", "--json")).json;
  expect(paused).toMatchObject({ status: "paused", runs: [{ status: "completed" }, { status: "paused" }] });

  const { json } = await resumeFlow(world);
  expect(json).toMatchObject({ status: "completed", replayed: 1 });
  expect([idsOf(json).slice(0, 2), requests.length]).toEqual([idsOf(paused), 4]);
});
