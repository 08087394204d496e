import { expect } from "vitest";
import { call, httpError, say, silence } from "../../src/testing/index.ts";
import { delegate, inBackground, manage, test } from "../support/fake/world.ts";

const write = (path: string) => call("write", { path, content: "a" });
const names = (runs) => runs.map(({ name }) => name);
const notices = (pi) => pi.events.filter(({ method }) => method === "notify").map(({ message }) => message);

test("status puts whole questions first, then what waits, what has landed, what runs, and the cost", async ({
  world,
  clock,
}) => {
  await world.delegate(
    { task: world.script(say("Old.")).task, name: "old", mode: "scout" },
    { task: world.script(write("h"), say("Held.")).task, name: "held", mode: "worktree", apply: false },
  );
  clock.advance(30 * 3_600_000);
  const question = `Which of ${"these many words ".repeat(30)}is it?`;
  await world.delegate(
    { task: world.script(write("f"), say("Done.")).task, name: "landed", mode: "worktree" },
    { task: world.script(httpError(400)).task, name: "failed" },
  );
  const pi = world.startRpc();
  const tasks = [
    { task: world.script(write("b"), silence()).task, name: "busy", mode: "worktree" },
    { task: world.script(call("belay_ask", { question })).task, name: "asks" },
  ];
  world.model.on("Report from Belay", say("Noted."));
  await pi.prompt(world.script(inBackground(...tasks), say("Done.")).task);
  await expect.poll(async () => (await world.belay("status", "--json")).json.needsYou.length).toBe(3);
  await expect.poll(async () => (await world.belay("status")).stdout).toMatch(/busy +running, so far: b\b/);

  const { json } = await world.belay("status", "--json");
  const { stdout } = await world.belay("status");
  await pi.request({ type: "prompt", message: "/belay status --since 2d" });

  expect([json.needsYou, json.finished, json.running].map(names)).toEqual([
    ["asks", "failed", "held"],
    ["landed"],
    ["busy"],
  ]);
  expect(json.needsYou[0]).toMatchObject({
    question,
    task: tasks[1].task,
    startedAt: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(Date.parse(json.finished[0].endedAt)).toBeGreaterThanOrEqual(Date.parse(json.finished[0].startedAt));
  expect(json.usage).toEqual({ tokens: 440, cost: expect.closeTo(0.00044, 8) });
  expect(stdout).toMatch(
    new RegExp(`^Needs you \\(3\\)\n.*asks.*\n +Asks: ${question.replace("?", "\\?")}\n +belay steer \\w+ ANSWER\n`),
  );
  expect(stdout).toMatch(/Finished \(1\)\n.*landed.*applied: f[\s\S]*Running \(1\)[\s\S]*\$0\.0004/);
  expect(notices(pi).at(-1)).toMatch(/\/belay apply[\s\S]*Finished \(2\)/);
  expect(names((await pi.api().status({ since: "2d" })).finished)).toEqual(["old", "landed"]);
  expect((await world.belay("status", "landed", "--json")).json.name).toBe("landed");
  expect(await world.belay("status", "--since", "lately")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--since must be"),
  });
});

test("ls has dates, cost, a limit and filters, and its JSON is whole without them", async ({ world }) => {
  const { task } = world.script(say("Done."));
  await world.delegate({ task: world.script(httpError(400)).task, agent: "planner", name: "first" });
  for (const _ of [1, 2]) await world.delegate(...Array(33).fill({ task, agent: "scout" }));
  const listed = async (...args: string[]) => (await world.belay("ls", "--json", ...args)).json;

  const { stdout, stderr } = await world.belay("ls");

  expect(stdout.trim().split("\n")).toHaveLength(65);
  expect(stdout).toMatch(/NAME +STARTED +COST[\s\S]*\d{4}-\d\d-\d\d \d\d:\d\d +\$0\.0001/);
  expect(stderr).toContain("3 older runs");
  expect(await listed()).toHaveLength(67);
  expect(await listed("--limit", "2")).toHaveLength(2);
  expect(names(await listed("--status", "Failed,paused"))).toEqual(["first"]);
  expect(names(await listed("--agent", "planner", "--since", "1h"))).toEqual(["first"]);
  expect(await listed("--since", "0")).toEqual([]);
  expect((await world.belay("ls", "--status", "done")).code).toBe(2);
});

test.for(["cli", "slash", "tool"])(
  "a quit says what it paused, the next start shows it, and one resume from the %s takes it all up",
  async (surface, { world }) => {
    let isBack = false;
    const child = world.script(() => (isBack ? say("Done.") : silence()));
    world.agent.write(
      "workflows/w.workflow.mjs",
      `export default ({ agent }) => agent("${child.task}", { mode: "scout" });`,
    );
    world.model.on(/^(Report from Belay|<workflow)/, say("Noted."));
    const first = world.startRpc();
    const tasks = ["one", "two"].map((name) => ({ task: child.task, name, mode: "scout" }));
    await first.prompt(
      world.script(inBackground(...tasks), call("belay_workflow", { name: "w", background: true }), say("Done.")).task,
    );
    await expect.poll(() => child.requests.length).toBe(3);
    await first.quit();
    isBack = true;

    const second = world.startRpc();
    await expect.poll(() => notices(second)).toHaveLength(1);
    if (surface === "cli") expect((await world.belay("resume", "--all")).code).toBe(0);
    else if (surface === "slash") await second.request({ type: "prompt", message: "/belay resume --all" });
    else
      await second.prompt(
        world.script(manage("resume", undefined, { all: true, background: true }), say("Done.")).task,
      );

    expect(first.stderr).toMatch(/Belay paused 3 runs[\s\S]*one[\s\S]*two[\s\S]* w\n.*belay resume --all/);
    expect(notices(second)[0]).toMatch(/Needs you \(3\)[\s\S]*\/belay workflow resume[\s\S]*\/belay resume --all/);
    await expect.poll(async () => (await world.belay("status", "--json")).json.finished.length).toBe(3);
    expect(await world.belay("resume", "--all")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Nothing in this project is paused"),
    });
  },
);

async function questionAndLimit(world) {
  const limited = world.script(() =>
    limited.requests.length > 1 ? say("Done.") : httpError(429, "Try again in 2 hours."),
  );
  const pi = world.startRpc();
  await pi.prompt(
    world.script(delegate({ task: world.script(call("belay_ask", { question: "Which?" })).task }), say("Done.")).task,
  );
  await pi.quit();
  await world.belay("run", limited.task);
  return pi;
}

test("/belay resume --all names a run that it leaves in a notice that Pi does not replace", async ({ world }) => {
  await questionAndLimit(world);
  const pi = world.startRpc();

  await pi.request({ type: "prompt", message: "/belay resume --all" });

  await expect.poll(() => notices(pi).join()).toContain("Resumed ");
  expect(pi.events.filter(({ notifyType }) => notifyType === "error")).toMatchObject([
    { message: expect.stringContaining("It asks: Which?") },
  ]);
});

test("resume --all takes a run that failed at a usage limit, and leaves one that has a question", async ({ world }) => {
  const pi = await questionAndLimit(world);

  const { code, json, stderr } = await world.belay("resume", "--all", "--json");

  expect(pi.stderr).toMatch(/\(waits for your answer\)\n.*belay resume ID ANSWER/);
  expect([code, json, stderr]).toMatchObject([
    2,
    [{ status: "completed" }],
    expect.stringContaining("It asks: Which?"),
  ]);
});
