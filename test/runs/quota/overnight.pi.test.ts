import { readdirSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject } from "vitest";
import { call, say } from "../../../src/testing/index.ts";
import { delegate, inBackground } from "../../support/fake/embedded.ts";
import { test } from "../../support/terminal.ts";
import { UsageLimit } from "../../support/usage-limit.ts";

test.runIf(inject("exhaustive")).for(["Pi", "belay"])(
  "50 steps meet three limits and a kill -9 of %s, and end with only a timer",
  async (victim, { world, repo }) => {
    const limit = new UsageLimit(Date.now);
    const answered: string[] = [];
    const lateness: number[] = [];
    const begun = new Set<number>();
    let killed: Promise<unknown>;
    world.model.on(
      /^Step \d+/,
      (request) => {
        const step = Number(/\d+/.exec(request.messages[0].text)[0]);
        if ([10, 30, 40].includes(step) && !begun.has(step)) limit.begin(3000);
        if (step === 20 && !begun.has(step)) {
          const { pid } = JSON.parse(world.agent.read(`belay/workflows/${workflowId()}/claim`));
          killed =
            victim === "Pi"
              ? Promise.resolve(process.kill(pid, "SIGKILL")).then(() => belay.exited)
              : belay.kill("SIGKILL");
        }
        const isFirst = !begun.has(step);
        begun.add(step);
        if (step === 20 && isFirst) return { silent: true };
        const reply = limit.or(step % 10 === 5 ? call("write", { path: `f${step}`, content: "a" }) : say(`${step}`))();
        if (!reply.error) answered.push(`${step}`);
        if (!reply.error && !isFirst && step !== 20) lateness.push(Date.now() - limit.endsAt);
        return reply;
      },
      say("Written."),
    );
    const workflowId = () => readdirSync(`${world.agent.root}/belay/workflows`)[0];
    world.agent.write(
      "workflows/long.workflow.mjs",
      `export default async ({ agent }) => {
    for (let step = 1; step <= 50; step++) await agent("Step " + step, { mode: step % 10 === 5 ? "worktree" : "scout" });
    return "all"; };`,
    );

    const belay = world.startBelay(["workflow", "run", "long", "--wait-for-quota", "1h"]);
    await expect.poll(() => killed !== undefined, { timeout: 60_000 }).toBe(true);
    await killed;
    const show = async () => (await world.belay("workflow", "show", "last", "--json")).json;
    for (let ticks = 0; ticks < 30 && (await show()).status !== "completed"; ticks++)
      await Promise.all([world.belay("schedule", "tick"), sleep(500)]);

    expect(await show()).toMatchObject({ status: "completed", result: "all" });
    expect(answered).toEqual(Array.from({ length: 50 }, (_, index) => `${index + 1}`));
    expect(limit.refusals).toHaveLength(3);
    expect(lateness).toHaveLength(3);
    expect(Math.max(...lateness)).toBeLessThan(60_000);
    expect(repo.has("f45")).toBe(true);
  },
);

test("a run stays paused while a hook that it was launched under is missing", async ({ world }) => {
  world.settings({ quotaWaitMs: 60_000 });
  const guard = () => world.extension("guard", 'pi.on("tool_call", () => {});');
  const file = guard();
  const limit = new UsageLimit(Date.now);
  const child = world.script(() => {
    if (child.requests.length === 1) limit.begin(1500);
    return limit.or(say("Fine."))();
  });
  const pi = world.startRpc();
  await pi.prompt(world.script(delegate({ task: child.task }), say("Done.")).task);
  await pi.quit();
  rmSync(file);
  await sleep(limit.endsAt - Date.now() + 100);

  expect((await world.belay("schedule", "tick")).stdout).toMatch(/does not load .*guard.js/);
  expect(child.requests).toHaveLength(1);
  guard();
  expect((await world.belay("schedule", "tick")).stdout).toContain("completed");
});

test("quitting offers to keep the children going, and the next start says what became of them", async ({
  world,
  repo,
  openPi,
}) => {
  let hasQuit = false;
  const child = world.script(
    () => (hasQuit ? call("write", { path: "f", content: "a" }) : { silent: true }),
    say("Written."),
  );
  const first = openPi(
    [world.script(inBackground({ task: child.task, name: "writer", mode: "worktree" }), say("Started them.")).task],
    { columns: 80, rows: 24 },
  );
  await first.shows("Started them.");
  await expect.poll(() => child.requests.length).toBe(1);

  first.keys("C-d");
  await first.shows(/Belay paused 1 run[\s\S]*Keep 1 run going in the background\?/);
  hasQuit = true;
  first.type("y");
  await first.shows("Belay keeps 1 run going");
  await expect.poll(() => repo.has("f")).toBe(true);
  await world.belay("wait", "writer");

  await openPi([], { columns: 80, rows: 24 }).shows(/Finished \(1\)[\s\S]*writer +completed, applied: f/);
});
