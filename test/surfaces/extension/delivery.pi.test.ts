import { rmSync } from "node:fs";
import { expect } from "vitest";
import { say, silence } from "../../../src/testing/index.ts";
import { inBackground, manage, test, type World } from "../../support/fake/embedded.ts";
import { beforeWrites } from "../../support/full-disk.ts";
import { held, reaches, timesIn } from "../../support/held.ts";

const ANSWER = "The answer is 42.";
const settled = ({ type }) => type === "agent_settled";

function withReload(world: World) {
  world.extension("again", `pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });`);
  const pi = world.startRpc();
  const next = async () => {
    const { task, requests } = world.script(say("Noted."));
    await pi.prompt(task);
    return requests.at(-1);
  };
  return { pi, next, reload: () => pi.request({ type: "prompt", message: "/again" }) };
}

test("print mode stays until a background result has reached the parent, once, and `pi -c` does not repeat it", async ({
  world,
}) => {
  const child = held(say(ANSWER));
  const pi = world.startPi([inBackground({ task: world.script(child.step).task })]);
  await pi.event(({ type }) => type === "agent_end");
  child.release();
  expect(await pi.exited).toMatchObject({ code: 0 });
  expect(pi.requests.map((request) => timesIn(request, ANSWER))).toEqual([0, 0, 1]);

  const later = await world.pi([manage("wait")], { args: ["-c"] });
  expect(later.requests.map((request) => timesIn(request, ANSWER))).toEqual([1, 1]);
});

test("a result wakes an idle parent once, and a reload does not repeat it", async ({ world }) => {
  const child = held(say(ANSWER));
  const parent = world.script(inBackground({ task: world.script(child.step).task }), say("Later."));
  const { pi, next, reload } = withReload(world);
  await pi.prompt(parent.task);
  child.release();
  await pi.event(settled, 2);
  expect(parent.requests.map((request) => timesIn(request, ANSWER))).toEqual([0, 0, 1]);
  await reload();
  expect(timesIn(await next(), ANSWER)).toBe(1);
});

test("a result that a killed Pi never reported arrives once after `pi -c`, and in no other session", async ({
  world,
}) => {
  const child = held(say(ANSWER));
  const parent = held(silence());
  const pi = world.startPi([inBackground({ task: world.script(child.step).task, name: "job" }), parent.step], {
    ownProcess: true,
  });
  await parent.asked;
  child.release();
  await reaches(world, "job", "completed");
  await pi.kill("SIGKILL");

  const seen = async (...args: string[]) =>
    (await world.pi([], { args })).requests.map((request) => timesIn(request, ANSWER));
  expect([await seen("--no-session"), await seen("-c"), await seen("-c")]).toEqual([[0], [1], [1]]);
});

test("a run that was stored just before a crash is reported to the session that launched it", async ({ world }) => {
  beforeWrites(world, /run\.json/, `if (data.includes("Second.")) process.kill(process.pid, "SIGKILL");`);
  const crashing = world.startPi([inBackground({ task: "First." }, { task: "Second." })], { ownProcess: true });
  expect(await crashing.exited).toMatchObject({ signal: "SIGKILL" });
  rmSync(world.agent.path("extensions"), { recursive: true });

  const later = await world.pi([], { args: ["-c"] });
  expect((await world.belay("ls", "--json")).json).toMatchObject([{ name: "First.", reason: "crash" }]);
  expect(timesIn(later.requests[0], "paused (crash)")).toBe(1);
});
