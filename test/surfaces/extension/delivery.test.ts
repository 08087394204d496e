import { expect } from "vitest";
import { call, say, silence } from "../../../src/testing/index.ts";
import { inBackground, manage, test } from "../../support/fake/world.ts";
import { after, held, reaches, timesIn } from "../../support/held.ts";

const ANSWER = "The answer is 42.";
const PAUSED = "paused (shutdown)";

test.for([
  ["during", "job"],
  ["during", "all"],
  ["before", "job"],
  ["before", "all"],
])("a run that ends %s a wait for %s is reported by that wait alone", async ([when, which], { world }) => {
  const id = which === "all" ? undefined : which;
  const child = held(say(ANSWER));
  const end = () => {
    child.release();
    return reaches(world, "job", "completed");
  };
  const pi = world.startPi([
    inBackground({ task: world.script(child.step).task, name: "job" }),
    after(() => when === "before" && end(), manage("wait", id)),
    manage("wait", id),
  ]);
  await pi.event(({ type, toolName }) => type === "tool_execution_start" && toolName === "belay_manage");
  child.release();
  expect(await pi.exited).toMatchObject({ code: 0 });
  expect(pi.results[1].run).toMatchObject({ status: "completed", answer: ANSWER });
  expect(pi.requests.map((request) => timesIn(request, ANSWER))).toEqual([0, 0, 1, 1]);
});

test("a run that a reload pauses is reported once, and so is its result after a resume", async ({ world }) => {
  const child = held(silence());
  const pi = world.startRpc();
  const next = async () => {
    const { task, requests } = world.script(say("Noted."));
    await pi.prompt(task);
    return requests.at(-1);
  };
  await pi.prompt(world.script(inBackground({ task: world.script(child.step).task }), say("Later.")).task);
  await child.asked;
  await pi.reload();
  expect(timesIn(await next(), PAUSED)).toBe(1);

  await pi.reload();
  const message = "Finish now.";
  world.model.on(/Finish now/, say(ANSWER));
  await pi.prompt(world.script(manage("resume", "last", { message }), say("Good.")).task);
  await pi.reload();
  const last = await next();
  expect([timesIn(last, PAUSED), timesIn(last, ANSWER)]).toEqual([1, 1]);
});

test("resuming a run does not lose a result that the parent has not had", async ({ world }) => {
  const more = world.script(say("Second answer."));
  const pi = await world.pi([
    inBackground({ task: world.script(say(ANSWER)).task, name: "job" }),
    after(() => reaches(world, "job", "completed"), manage("resume", "job", { message: more.task })),
  ]);
  expect(pi.results[1].runs).toMatchObject([{ answer: "Second answer." }]);
  expect([ANSWER, "Second answer."].map((text) => timesIn(pi.requests.at(-1), text))).toEqual([1, 1]);
});

test("a result that arrives after an undo says that the changes are undone", async ({ world }) => {
  const child = world.script(call("write", { path: "a.txt", content: "a\n" }), say(ANSWER));
  const pi = await world.pi([
    inBackground({ task: child.task, name: "job" }),
    after(() => reaches(world, "job", "completed"), manage("undo", "job")),
  ]);
  expect(timesIn(pi.requests.at(-1), ANSWER)).toBe(1);
  expect(pi.requests.at(-1).messages.at(-1).text).toContain("Changes undone");
});
