import { rmSync } from "node:fs";
import { expect } from "vitest";
import type { Schedule } from "../../src/contract/schedule.ts";
import { ScheduleStore } from "../../src/store/schedules.ts";
import { bash, call, httpError, say } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { delegate, test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";
import type { Process } from "../support/process.ts";

const YEARLY = "0 0 1 1 *";
/** Longer than an open Pi waits between two looks for a schedule that is due. */
const LOOK_MS = 10_000;
const storeOf = (world: World) => new ScheduleStore(world.agent.root);

/** As if its time had come three years ago. */
function makeDue(world: World, more: Partial<Schedule> = {}) {
  const store = storeOf(world);
  for (const schedule of store.all()) store.write({ ...schedule, dueAt: Date.now() - 1e11, ...more });
}

async function slash(pi: Process, text: string): Promise<string> {
  const notices = () => pi.events.filter(({ method }) => method === "notify");
  const before = notices().length;
  await pi.request({ type: "prompt", message: `/belay schedule ${text}` });
  return notices()[before].message;
}

async function tick(world: World) {
  const belay = world.startBelay(["schedule", "tick", "--json"], { cwd: world.root });
  return { ...(await belay.exited), fired: JSON.parse(belay.stdout) };
}

test("what could not fire is refused at add, and nothing is stored", async ({ world }) => {
  world.agent.write("workflows/broken.workflow.mjs", "export default (");
  const pi = world.startRpc();
  const refusals = {
    'add --cron "61 * * * *" Look.': /not a cron expression/,
    'add --cron "2030-01-01T09:00" Look.': /not a cron expression/,
    'add --cron "0 0 30 2 *" Look.': /never comes round/,
    "add Look.": /Say when/,
    "add --in 1h --cron @daily Look.": /Say when/,
    "add --in soon Look.": /--in must be a time/,
    "add --in 1h": /"task" is missing/,
    "add --in 1h --agent nobody Look.": /nobody/,
    "add --in 1h --colour red Look.": /not a known field/,
    "add --in 1h --mode fork Look.": /no conversation to fork/,
    "add --in 1h --workflow nothing": /not a known workflow/,
    "add --in 1h --workflow broken": /broken\.workflow\.mjs/,
    "add --in 1h --workflow review --mode scout": /option of a task/,
    "rm s1": /not one schedule/,
  };
  for (const [text, refusal] of Object.entries(refusals)) expect(await slash(pi, text), text).toMatch(refusal);
  expect(await world.belay("schedule", "add", "--cron", "often", "Look.")).toMatchObject({ code: 2 });
  expect(await slash(pi, "ls")).toBe("No schedules.");
});

test("a print-mode Pi fires nothing", async ({ world, clock }) => {
  const child = world.script(say("Fired."));
  await world.belay("schedule", "add", "--in", "0s", child.task);
  const busy = world.script(after(() => clock.advance(LOOK_MS), say("Looked.")));

  await world.pi([after(() => clock.advance(LOOK_MS), delegate({ task: busy.task, mode: "scout" }))]);

  expect(child.requests).toEqual([]);
  expect((await tick(world)).fired).toMatchObject([{ status: "completed" }]);
});

test("open Pis fire another process's schedule once, answer no question and start no turn", async ({
  world,
  model,
  clock,
}) => {
  const child = world.script(call("belay_ask", { question: "Which?" }), say("Decided."));
  const pis = [world.startRpc(), world.startRpc()];
  await Promise.all(pis.map((pi) => pi.request({ type: "get_state" })));
  expect(await world.belay("schedule", "add", "--in", "0s", child.task)).toMatchObject({ code: 0 });
  clock.advance(LOOK_MS);

  await expect.poll(() => storeOf(world).ids()).toEqual([]);
  await Promise.all(pis.map((pi) => pi.request({ type: "get_state" })));
  const events = pis.flatMap((pi) => pi.events);
  const results = events.filter(({ type, message }) => type === "message_end" && message.customType === "belay-result");
  expect(results).toMatchObject([{ message: { content: expect.stringContaining("Decided.") } }]);
  expect(events.filter(({ type }) => type === "agent_start")).toEqual([]);
  expect(model.requests).toHaveLength(2);
  expect(child.requests[1].messages.at(-1).text).toMatch(/No one can answer/);
});

test("a task, a workflow's step and its resume get no more tools or trust than the creator had", async ({
  world,
  repo,
  clock,
}) => {
  const agent = (words: string) => `---\nname: helper\ndescription: Helps\ntools: read, write, bash\n---\n${words}`;
  world.agent.write("agents/helper.md", agent("Of the user."));
  repo.commit({ ".pi/agents/helper.md": agent("Of the project."), ".pi/belay.json": '{"tools": ["-write"]}' });
  const task = world.script(say("Done."));
  const first = world.script(say("First."));
  const second = world.script(say("Second."));
  const go = world.folder("go");
  world.agent.write(
    "workflows/two.workflow.mjs",
    `import fs from "node:fs";
export default async ({ agent }, input) => {
  await agent(input, { agent: "helper" });
  fs.statSync("${go.path("go")}");
  await agent("${second.task}", { agent: "helper" });
};`,
  );
  const creator = world.startRpc({ args: ["--no-approve", "--tools", "read,write"] });
  expect(await slash(creator, `add --in 3d --agent helper ${task.task}`)).toMatch(/^Schedule s/);
  expect(await slash(creator, `add --in 3d --workflow two ${first.task}`)).toMatch(/^Schedule s/);
  await creator.quit();

  makeDue(world);
  const pi = world.startRpc({ args: ["--approve"] });
  await pi.request({ type: "get_state" });
  clock.advance(LOOK_MS);
  await expect.poll(() => storeOf(world).ids()).toEqual([]);
  go.write("go", "");
  await pi.request({ type: "prompt", message: "/belay workflow resume last" });
  await expect.poll(() => second.requests.length).toBe(1);
  for (const { requests } of [task, first, second]) {
    expect(requests[0].tools.filter((tool) => tool !== "belay_ask")).toEqual(["read"]);
    expect(requests[0].system).toContain("Of the user.");
  }
});

test("tick holds to the ceiling, ls shows a refusal at firing, and a damaged file costs only itself", async ({
  world,
}) => {
  const child = world.script(httpError(400));
  const agent = world.agent.write("agents/helper.md", "---\nname: helper\ndescription: Helps\n---\nHelp.");
  const creator = world.startRpc({ args: ["--tools", "read,write"] });
  await slash(creator, "add --in 3d --agent helper Look.");
  await slash(creator, `add --in 3d ${child.task}`);
  await creator.quit();
  rmSync(agent);
  world.agent.write("belay/schedules/sbad.json", "{");
  makeDue(world);

  const { code, fired } = await tick(world);
  expect([code, ...fired]).toMatchObject([1, { refusal: expect.stringContaining("helper") }, { status: "failed" }]);
  expect(child.requests[0].tools).toContain("write");
  expect(child.requests[0].tools).not.toContain("bash");
  const { stdout, stderr } = await world.belay("schedule", "ls");
  expect(stdout).toMatch(/Next +never\n +Last .*refused: .*helper/);
  expect(stderr).toMatch(/sbad\.json is damaged/);
});

test("a schedule does not overlap itself, and one removed while it runs stays removed", async ({ world }) => {
  const hold = holdPoint(world.folder("hold"));
  const child = world.script(bash(hold.command), say("Done."));
  const { json } = await world.belay("schedule", "add", "--cron", YEARLY, child.task, "--json");
  makeDue(world);
  const first = tick(world);
  await hold.reached();
  makeDue(world);
  expect((await tick(world)).fired).toEqual([]);
  expect(await world.belay("schedule", "rm", json.id.slice(0, 4))).toMatchObject({ code: 0 });
  hold.release();
  expect((await first).fired).toMatchObject([{ status: "completed" }]);
  expect(storeOf(world).ids()).toEqual([]);
});
