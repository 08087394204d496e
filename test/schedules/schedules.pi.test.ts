import { expect } from "vitest";
import type { Schedule } from "../../src/contract/schedule.ts";
import { ScheduleStore } from "../../src/store/schedules.ts";
import { call, say } from "../../src/testing/index.ts";
import { test, type World } from "../support/world.ts";

const YEARLY = "0 0 1 1 *";
const storeOf = (world: World) => new ScheduleStore(world.agent.root);

/** As if its time had come three years ago. */
function makeDue(world: World, more: Partial<Schedule> = {}) {
  const store = storeOf(world);
  for (const schedule of store.all()) store.write({ ...schedule, dueAt: Date.now() - 1e11, ...more });
}

async function tick(world: World) {
  const belay = world.startBelay(["schedule", "tick", "--json"], { cwd: world.root });
  return { ...(await belay.exited), fired: JSON.parse(belay.stdout) };
}

test("racing ticks fire missed occurrences once, in the schedule's folder, and none before its time", async ({
  world,
  repo,
}) => {
  const child = world.script(call("write", { path: "a.txt", content: "a\n" }), say("Wrote."));
  const { json } = await world.belay("schedule", "add", "--cron", YEARLY, "--max-turns", "9", child.task, "--json");
  expect(json.what).toEqual({ task: { task: child.task, maxTurns: 9 } });
  expect(await tick(world)).toMatchObject({ code: 0, fired: [] });

  makeDue(world);
  const ticks = await Promise.all([1, 2, 3].map(() => tick(world)));
  expect(ticks.flatMap(({ fired }) => fired)).toMatchObject([{ schedule: json.id, status: "completed" }]);
  expect([repo.read("a.txt"), child.requests.length]).toEqual(["a\n", 2]);
  expect(storeOf(world).all()).toMatchObject([{ dueAt: json.dueAt, last: { outcome: { status: "completed" } } }]);
});
