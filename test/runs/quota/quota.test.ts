import { utimesSync } from "node:fs";
import { describe, expect } from "vitest";
import { call, httpError, say } from "../../../src/testing/index.ts";
import { test as base, delegate, inBackground, manage, type World } from "../../support/fake/world.ts";
import { twoProviders, UsageLimit } from "../../support/usage-limit.ts";

const HOUR = 3_600_000;
const read = call("read", { path: "README.md" });
const write = call("write", { path: "f", content: "a" });

const test = base.extend<{ limit: UsageLimit }>({
  limit: ({ world, clock }, use) => {
    world.agent.write("models.json", twoProviders(world.model));
    const limit = new UsageLimit(() => clock.wallTime());
    limit.begin(HOUR);
    return use(limit);
  },
});

const runsOf = async (world: World) => (await world.belay("ls", "--json")).json;
const reasons = async (world: World) => (await runsOf(world)).map(({ status, reason }) => reason ?? status);
const tick = (world: World) => world.belay("schedule", "tick", "--json");

/** Leaves runs waiting in a Pi that has quit. */
async function leaveWaiting(world: World, tasks: object[], args: string[] = []) {
  const pi = world.startRpc({ args });
  await pi.prompt(world.script(delegate(...tasks), say("Done.")).task);
  await pi.quit();
  return pi.results[0];
}

describe("with no wait and no fallback", () => {
  test("one child finds the limit for sixty, each fails with its end, and nothing wakes", async ({
    world,
    limit,
    clock,
  }) => {
    world.settings({ concurrency: 2 });
    const { task, requests } = world.script(limit.or(say("Fine.")));

    const { runs, text } = await world.delegate(...Array.from({ length: 60 }, () => ({ task, mode: "scout" })));

    expect(requests.length).toBeLessThanOrEqual(2);
    for (const run of runs) {
      expect(run).toMatchObject({
        status: "failed",
        reason: "provider",
        error: expect.stringContaining("usage limit"),
      });
      expect(Math.abs(Date.parse(run.retryAt) - limit.endsAt)).toBeLessThan(2000);
    }
    expect(text).toContain("expected to end");
    clock.advance(2 * HOUR);
    expect((await tick(world)).json).toEqual([]);
  });

  test("a resume by hand asks again, and can change the model", async ({ world, limit }) => {
    const { task, requests } = world.script((request) =>
      request.model === "spare" ? say("Spare.") : limit.or(say("Fine."))(),
    );
    await world.delegate({ task, mode: "scout" });

    expect((await world.belay("resume", "last")).code).toBe(1);
    expect(await world.belay("resume", "last", "--model", "nonesuch")).toMatchObject({ code: 2 });
    const { json } = await world.belay("resume", "last", "--model", "spare", "--json");

    expect(json).toMatchObject({ status: "completed", model: "other/spare", warnings: [] });
    expect(json.retryAt).toBeUndefined();
    expect(requests.map(({ model }) => model)).toEqual(["scripted", "scripted", "spare"]);
  });

  test("a project can turn on neither", async ({ world, repo, limit }) => {
    const { task } = world.script(limit.or(say("Fine.")));
    repo.write(".pi/belay.json", JSON.stringify({ quotaWaitMs: 2 * HOUR }));
    repo.write(".pi/agents/a.md", "---\ntools: read\nfallbackModels: spare\n---\nRead.");

    const { run, text } = await world.delegate({ task, agent: "a" });
    repo.write(".pi/belay.json", JSON.stringify({ fallbackModels: ["spare"] }));

    expect(run).toMatchObject({ status: "failed", model: "scripted/scripted" });
    expect(text).toContain('cannot turn on "fallbackModels"');
    expect((await world.delegate({ task })).text).toContain('"fallbackModels" is not for a project to set');
  });
});

describe("a fallback", () => {
  test.for([
    ["a limit", httpError(429, "Daily limit reached."), "cheap"],
    ["an outage", httpError(503), "cheap"],
    ["an empty balance", httpError(402), "cheap"],
    ["a bad request", httpError(400), "scripted"],
  ] as const)("after %s", async ([, error, last], { world, repo, limit: _ }) => {
    world.settings({ fallbackModels: ["cheap", "spare"] });
    const { task } = world.script(write, ({ model }) => (model === "scripted" ? error : say("Done.")));

    const { run } = await world.delegate({ task, mode: "worktree" });

    const tookOver = last === "cheap";
    expect(run).toMatchObject({ model: `scripted/${last}`, status: tookOver ? "completed" : "failed" });
    expect(run.warnings.map(({ code }) => code)).toEqual(tookOver ? ["model-fallback"] : []);
    expect(repo.has("f")).toBe(tookOver);
  });

  test("that names no model refuses the launch", async ({ world }) => {
    world.settings({ fallbackModels: ["nonesuch"] });

    expect(await world.delegate({ task: "a" })).toMatchObject({
      isError: true,
      text: expect.stringMatching(/fallbackModels.*belay.json.*nonesuch/),
    });
  });
});

describe("a run that may wait", () => {
  test("goes on in `belay run` when the limit ends, with a probe at most once a minute", async ({
    world,
    repo,
    limit,
    clock,
  }) => {
    limit.begin(10 * 60_000, { givesEnd: false });
    const { task } = world.script(write, limit.or(say("Fine.")));

    const belay = world.startBelay(["run", task, "--mode", "worktree", "--wait-for-quota", "1h", "--json"]);
    for (const minutes of [1, 2, 4, 8]) {
      const refused = limit.refusals.length;
      await expect
        .poll(async () => (await runsOf(world))[0]?.retryAt)
        .toSatisfy((at) => Date.parse(at) > clock.wallTime());
      clock.advance(minutes * 60_000 - 5000);
      expect(await reasons(world)).toEqual(["quota"]);
      expect(limit.refusals.length).toBeLessThanOrEqual(refused + 1);
      clock.advance(5000);
    }

    expect(await belay.exited).toMatchObject({ code: 0 });
    expect(JSON.parse(belay.stdout)).toMatchObject({ status: "completed", changes: { state: "applied" } });
    expect(repo.read("f")).toBe("a");
    expect(limit.refusals.slice(1).map((at, index) => Math.floor((at - limit.refusals[index]) / 60_000))).toEqual([
      1, 2, 4,
    ]);
  });

  test("fails at once if the limit ends later than it may wait", async ({ world, limit }) => {
    const { json, code } = await world.belay(
      "run",
      world.script(limit.or(say("Fine."))).task,
      "--wait-for-quota",
      "10m",
      "--json",
    );

    expect([code, json.reason, json.error]).toEqual([
      1,
      "provider",
      expect.stringContaining('longer than "quotaWaitMs"'),
    ]);
  });

  test("is woken in its Pi, whose parent hears only the result", async ({ world, limit, clock }) => {
    world.settings({ quotaWaitMs: 2 * HOUR });
    const { task } = world.script(limit.or(say("Fine.")));
    const results = world.model.on("Report from Belay", say("Noted."));
    const pi = world.startRpc();

    await pi.prompt(world.script(inBackground({ task, mode: "scout" }, { task, mode: "scout" }), say("Done.")).task);
    await expect.poll(() => reasons(world)).toEqual(["quota", "quota"]);
    expect((await world.belay("status")).stdout).toMatch(/^Running \(2\)[\s\S]*goes on by itself at \d\d:\d\d/);
    clock.advance(HOUR - 60_000);
    expect((await tick(world)).json).toEqual([]);
    expect(results).toEqual([]);
    clock.advance(61_000);

    await expect.poll(() => JSON.stringify(results.at(-1)?.messages ?? "").match(/Fine\./g)?.length).toBe(2);
    expect(JSON.stringify(results.at(-1).messages)).not.toContain("(quota)");
  });

  test("is woken by a tick with no more rights than it had, and what comes after it follows", async ({
    world,
    limit,
    clock,
  }) => {
    world.settings({ quotaWaitMs: 2 * HOUR });
    const child = world.script(limit.or(say("Fine.")));
    const next = world.script(say("Next."));
    await leaveWaiting(
      world,
      [
        { task: child.task, name: "a" },
        { task: next.task, after: ["a"] },
      ],
      ["--tools", "read,write,belay_delegate"],
    );
    expect(await reasons(world)).toEqual(["quota", "blocked"]);

    expect((await tick(world)).json).toEqual([]);
    clock.advance(HOUR + 1000);
    const ticks = await Promise.all([tick(world), tick(world)]);

    expect(ticks.flatMap(({ json }) => json)).toMatchObject([{ status: "completed" }]);
    expect(await reasons(world)).toEqual(["completed", "completed"]);
    expect(child.requests.map(({ tools }) => tools.includes("bash"))).toEqual([false, false]);
    expect((await tick(world)).json).toEqual([]);
  });

  test.for([
    ["its session's", { maxCost: 0.0003 }, {}],
    ["its own", {}, { maxCost: 0.00015 }],
  ] as const)("keeps %s spend cap through a wake", async ([, settings, fields], { world, limit, clock }) => {
    world.settings({ quotaWaitMs: 2 * HOUR, ...settings });
    const child = world.script(read, limit.or(read), say("Fine."));
    await world.delegate({ task: world.script(say("Other.")).task, mode: "scout" });
    limit.endsAt = 0;
    const first = world.script(() => {
      limit.begin(HOUR);
      return say("First.");
    });
    await leaveWaiting(world, [
      { task: first.task, mode: "scout", name: "a" },
      { task: child.task, mode: "scout", after: ["a"], ...fields },
    ]);

    clock.advance(HOUR + 1000);
    await tick(world);

    expect(await reasons(world)).toEqual(["completed", "completed", "budget"]);
    expect(child.requests).toHaveLength(3);
  });

  test("stays paused while it is direct and the branch has changed, and a tick says so once", async ({
    world,
    repo,
    limit,
    clock,
  }) => {
    world.settings({ quotaWaitMs: 2 * HOUR });
    await leaveWaiting(world, [{ task: world.script(limit.or(write), say("Fine.")).task }]);
    repo.git("switch", "--quiet", "--create", "other");
    clock.advance(HOUR + 1000);

    expect((await tick(world)).json).toMatchObject([{ refusal: expect.stringContaining("left the branch main") }]);
    expect((await tick(world)).json).toEqual([]);
    expect((await world.belay("status")).stdout).toMatch(/^Needs you[\s\S]*left the branch main/);
    expect(repo.has("f")).toBe(false);
    repo.git("switch", "--quiet", "main");

    expect((await tick(world)).json).toMatchObject([{ status: "completed" }]);
  });

  test.for(["pause", "stop"])("is not woken after %s", async (verb, { world, limit, clock }) => {
    world.settings({ quotaWaitMs: 2 * HOUR });
    const child = world.script(limit.or(say("Fine.")));
    await leaveWaiting(world, [{ task: child.task }]);

    expect((await world.belay(verb, "last")).code).toBe(0);
    clock.advance(HOUR + 1000);

    expect((await tick(world)).json).toEqual([]);
    expect(child.requests).toHaveLength(1);
  });

  test("is waited for through its pause, and a schedule's run waits too", async ({ world, limit, clock }) => {
    const child = world.script(limit.or(say("Fine.")));
    await world.belay("schedule", "add", child.task, "--in", "0", "--wait-for-quota", "2h");
    expect((await tick(world)).json).toMatchObject([{ status: "paused" }]);
    clock.advance(HOUR + 1000);
    expect((await tick(world)).json).toMatchObject([{ status: "completed" }]);

    world.settings({ quotaWaitMs: 2 * HOUR });
    limit.begin(HOUR);
    const pi = world.startPi([inBackground({ task: child.task }), manage("wait", "last")]);
    await expect.poll(() => reasons(world)).toEqual(["completed", "quota"]);
    clock.advance(HOUR + 1000);
    await pi.exited;

    expect(pi.results[1].run).toMatchObject({ status: "completed", answer: "Fine." });
  });
});

describe("a workflow that may wait", () => {
  const flow = (world: World, body: string) =>
    world.agent.write("workflows/w.workflow.mjs", `export default async ({ agent, parallel }) => { ${body} };`);

  test("repeats no step that has a result, and holds back those that have not begun", async ({
    world,
    repo,
    limit,
    clock,
  }) => {
    world.settings({ concurrency: 2 });
    const [done, failing] = [world.script(say("Done.")), world.script(httpError(400))];
    const limited = world.script(limit.or(say("Fine.")));
    flow(
      world,
      `const ask = (task) => () => agent(task, { mode: "scout" });
      await parallel([${JSON.stringify(done.task)}, ${JSON.stringify(failing.task)}].map(ask));
      return parallel(Array(8).fill(${JSON.stringify(limited.task)}).map(ask));`,
    );

    const belay = world.startBelay(["workflow", "run", "w", "--wait-for-quota", "2h", "--json"]);
    await expect.poll(async () => (await world.belay("workflow", "ls", "--json")).json.runs[0]?.reason).toBe("quota");
    expect(await runsOf(world)).toHaveLength(4);
    repo.write("edited", "by the user");
    clock.advance(HOUR + 1000);

    expect(await belay.exited).toMatchObject({ code: 0 });
    expect(JSON.parse(belay.stdout).result).toEqual(Array(8).fill("Fine."));
    expect([done.requests.length, failing.requests.length]).toEqual([1, 1]);
  });

  test("takes a step up at the end of its limit, while another is still at work", async ({ world, limit, clock }) => {
    world.settings({ stallMs: 10 * HOUR });
    const limited = world.script(limit.or(say("Fine.")));
    const finish = Promise.withResolvers();
    const slow = world.script(() => finish.promise);
    flow(
      world,
      `return parallel([() => agent("${limited.task}", { mode: "scout" }), () => agent("${slow.task}", { mode: "scout", model: "spare" })]);`,
    );

    const belay = world.startBelay(["workflow", "run", "w", "--wait-for-quota", "2h", "--json"]);
    await expect.poll(() => reasons(world)).toEqual(["quota", "running"]);
    clock.advance(HOUR + 1000);
    await expect.poll(() => reasons(world)).toEqual(["completed", "running"]);
    finish.resolve(say("Slow."));

    await belay.exited;
    expect(JSON.parse(belay.stdout)).toMatchObject({ result: ["Fine.", "Slow."], attempt: 1 });
  });
});

test("a Pi that starts just after a crash has left a wake's claim empty still wakes the run", async ({
  world,
  limit,
  clock,
}) => {
  world.settings({ quotaWaitMs: 2 * HOUR });
  const { run } = await leaveWaiting(world, [{ task: world.script(limit.or(say("Fine."))).task, mode: "scout" }]);
  world.model.on("Report from Belay", say("Noted."));
  const claim = `belay/wakes/${run.id}.claim`;
  world.agent.write(claim, "");
  clock.advance(1.5 * HOUR);

  await world.startRpc({ args: ["-c"] }).prompt(world.script(say("Hello.")).task);
  expect(await reasons(world)).toEqual(["quota"]);
  utimesSync(world.agent.path(claim), 0, 0);

  await expect.poll(() => reasons(world)).toEqual(["completed"]);
});
