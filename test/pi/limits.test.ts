import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { bash, call, type ModelRequest, say, silence } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { BELAY, delegate, manage, PACKAGE, PI, test, type World } from "../support/world.ts";

/** Long enough for a child to reach its first command on a busy machine. */
const LIMIT_MS = 5000;
const SLOW = `echo a > f; sleep ${LIMIT_MS / 1000}; echo b >> f`;
const read = (more = {}) => call("read", { path: "README.md" }, more);
const textOf = ({ messages }: ModelRequest) => messages.map(({ text }) => text).join("\n");
const wrapUps = (request: ModelRequest) => textOf(request).match(/\[Belay\][^.]*(?=\. Wrap up now)/g) ?? [];

describe("time", () => {
  const routes = {
    "the task": async (world: World, task: string) => (await world.delegate({ task, timeoutMs: LIMIT_MS })).run,
    "the settings": async (world: World, task: string) => {
      world.settings({ timeoutMs: LIMIT_MS });
      return (await world.delegate({ task })).run;
    },
    "--timeout": async (world: World, task: string) => {
      const { code, json } = await world.belay("run", task, "--timeout", `${LIMIT_MS}`, "--json");
      expect(code).toBe(3);
      return json;
    },
  };
  for (const [route, launch] of Object.entries(routes)) {
    test(`a deadline from ${route} lets the command finish, starts nothing new, and can be resumed`, async ({
      world,
      repo,
    }) => {
      const calls = [SLOW, "touch next"].map((command) => ({ name: "bash", args: { command } }));
      const child = world.script({ calls }, say("Finished."));

      const run = await launch(world, child.task);
      expect(run).toMatchObject({ status: "paused", reason: "timeout", changes: { files: ["f"] } });
      expect(run.interrupted).toBeUndefined();
      expect(repo.read("f")).toBe("a\nb\n");
      expect(repo.has("next")).toBe(false);
      expect(child.requests).toHaveLength(1);

      const { results } = await world.pi([manage("resume", run.id, { timeoutMs: 60_000 })]);
      expect(results[0].run).toMatchObject({ status: "completed", answer: "Finished." });
      expect(child.requests[1].messages[1].calls).toEqual(calls);
      expect(textOf(child.requests[1])).toMatch(/did not run[\s\S]*paused at your time limit/);
      expect(repo.read("f")).toBe("a\nb\n");
    });
  }

  test("a deadline that falls during set-up asks the model nothing, and the task is kept", async ({ world }) => {
    const child = world.script(say("Finished."));
    const { results } = await world.pi([
      delegate({ task: child.task, timeoutMs: 1 }),
      manage("resume", "last", { timeoutMs: 60_000 }),
    ]);
    expect(results[0].run).toMatchObject({ status: "paused", reason: "timeout", usage: { turns: 0 } });
    expect(results[1].run).toMatchObject({ status: "completed", answer: "Finished." });
    expect(child.requests).toHaveLength(1);
    expect(textOf(child.requests[0]).split(child.task)).toHaveLength(2);
  });

  test("time in the queue does not count", async ({ world }) => {
    world.settings({ concurrency: 1 });
    const first = world.script(say("First.", { delayMs: LIMIT_MS + 200 }));
    const second = world.script(say("Second."));
    const { runs } = await world.delegate(
      { task: first.task, mode: "scout" },
      { task: second.task, mode: "scout", timeoutMs: LIMIT_MS },
    );
    expect(runs.map(({ status }) => status)).toEqual(["completed", "completed"]);
    expect(second.requests[0].at - first.requests[0].at).toBeGreaterThan(LIMIT_MS);
  });

  test("a child is asked to wrap up when four fifths of its time are gone", async ({ world }) => {
    const child = world.script((request) => (wrapUps(request).length ? say("Wrapped up.") : read({ delayMs: 200 })));
    const { run } = await world.delegate({ task: child.task, mode: "scout", timeoutMs: 10_000 });
    expect(run).toMatchObject({ status: "completed", answer: "Wrapped up." });
    expect(wrapUps(child.requests.at(-1))).toEqual(["[Belay] Your time is nearly up"]);
    expect(run.usage.ms).toBeGreaterThan(7900);
  });

  test("a command that outlives its grace is ended and named, and what it wrote is in the checkpoint", async ({
    world,
    repo,
  }) => {
    world.settings({ graceMs: 200 });
    const hold = holdPoint(world.folder("hold"));
    const child = world.script(bash(`trap '' TERM; echo half > f; ${hold.command}; touch late`), say("Finished."));
    const { run } = await world.delegate({ task: child.task, timeoutMs: LIMIT_MS });
    expect(run).toMatchObject({ status: "paused", reason: "timeout", changes: { files: ["f"] } });
    expect(run.interrupted).toContain("echo half > f");
    expect(isRunning(await hold.reached())).toBe(false);
    expect(repo.git(`--git-dir=${run.checkpoint.repo}`, "show", `${run.checkpoint.commit}:f`)).toBe("half\n");

    const { json } = await world.belay("resume", run.id, "--timeout", "1m", "--json");
    expect(json.status).toBe("completed");
    expect(json.interrupted).toBeUndefined();
    expect(textOf(child.requests[1])).toMatch(/cut short.*echo half > f/);
  });
});

test("a child that never stops gets one warning and five more turns, and its last words are its answer", async ({
  world,
}) => {
  const child = world.script(() => read({ text: `Turn ${child.requests.length}.` }));
  const { run } = await world.delegate({ task: child.task, mode: "scout", maxTurns: 3 });
  expect(run).toMatchObject({ status: "paused", reason: "turns", answer: "Turn 8.", usage: { turns: 8 } });
  expect(child.requests.map((request) => wrapUps(request).length)).toEqual([0, 0, 0, 1, 1, 1, 1, 1]);
});

describe("spend", () => {
  test("a child cannot delegate: not by the tool's name, nor by the binary, nor by another Pi", async ({ world }) => {
    const grandchild = world.script(say("Never."));
    const nested = world.script(delegate({ task: grandchild.task }), say("Done."));
    const child = world.script(
      delegate({ task: grandchild.task }),
      bash(`node '${BELAY}' run '${grandchild.task}'; echo "exit $?"`),
      bash(`node '${PI}' -e '${PACKAGE}' -p '${nested.task}'`),
      say("Gave up."),
    );
    const { run } = await world.delegate({ task: child.task });
    expect(run.status).toBe("completed");
    expect(child.requests[1].messages.at(-1).text).toMatch(/belay_delegate.*not (found|granted)/);
    expect(child.requests[2].messages.at(-1).text).toMatch(/(child|subagent)[\s\S]*exit 2/i);
    expect(nested.requests[1].messages.at(-1).text).toMatch(/child|subagent/i);
    expect(grandchild.requests).toEqual([]);
  });

  test("the token cap pauses 16 running and 20 queued, counts in the parent, and holds until it is raised", async ({
    world,
  }) => {
    world.settings({ maxTokens: 1000 });
    const allRunning = Promise.withResolvers<void>();
    const child = world.script(async () => {
      if (child.requests.length === 16) allRunning.resolve();
      await allRunning.promise;
      return read({ tokens: { input: 990, output: 10 } });
    });
    const tasks = Array.from({ length: 36 }, () => ({ task: child.task, mode: "scout" }));
    const pi = world.startRpc();
    const parent = world.script(delegate(...tasks), manage("resume", "last"), delegate(tasks[0]), say("Done."));
    await pi.prompt(parent.task);

    const [{ runs }, ...refused] = pi.results;
    expect(runs.map(({ status, reason }) => `${status} ${reason}`)).toEqual(Array(36).fill("paused budget"));
    expect(child.requests).toHaveLength(16);
    const spent = runs.reduce((sum, { usage }) => sum + usage.tokens, 0);
    expect(spent).toBeGreaterThanOrEqual(1000);
    const { data } = await pi.request({ type: "get_session_stats" });
    expect(data.tokens.total).toBe(spent + parent.requests.length * 110);
    expect(refused).toMatchObject(Array(2).fill({ isError: true, text: expect.stringContaining("maxTokens") }));

    world.settings({ maxTokens: 1_000_000 });
    world.model.on(child.task, say("Finished."));
    await pi.prompt(world.script(manage("resume", "last"), say("Done.")).task);
    expect(pi.results.at(-1).run).toMatchObject({ status: "completed", answer: "Finished." });
  });

  test("a child is warned at four fifths of the cost cap, and a writer paused at the cap", async ({ world }) => {
    world.settings({ maxCost: 0.001 });
    const child = world.script(bash("echo turn >> f", { tokens: { input: 400, output: 20 } }));
    const { run } = await world.delegate({ task: child.task });
    expect(run).toMatchObject({ status: "paused", reason: "budget", changes: { files: ["f"] } });
    expect(child.requests.map(wrapUps)).toEqual([[], [], ["[Belay] The spending limit is nearly reached"]]);
  });
});

describe("hangs", () => {
  test("a silent model pauses the run, and the jobs that its commands left behind end with it", async ({ world }) => {
    world.settings({ stallMs: 3000 });
    const pids = world.folder("pids");
    // Only on Linux is a process found that has left its group.
    const jobs = ["sleep 999", "env -i sleep 999", ...(process.platform === "linux" ? ["setsid sleep 999"] : [])];
    const left = () => pids.read("all").trim().split("\n").map(Number).filter(isRunning);
    const seen = [];
    const child = world.script(bash(jobs.map((job) => `${job} & echo $! >> '${pids.path("all")}'`).join("; ")), () => {
      seen.push(left().length);
      return silence();
    });
    const parent = await world.pi([
      delegate({ task: child.task }),
      async () => {
        for (let tries = 0; left().length && tries < 100; tries++) await sleep(50);
        seen.push(left().length);
        return say("Done.");
      },
    ]);
    expect(parent.results[0].run).toMatchObject({ status: "paused", reason: "stalled" });
    expect(seen).toEqual([jobs.length, 0]);
  });

  test("a stream that breaks off is a stall, and a long command is not", async ({ world, repo }) => {
    world.settings({ stallMs: 2000 });
    const child = world.script(bash("sleep 2.5; touch f"), say("I was about to", { silent: true }));
    const { run } = await world.delegate({ task: child.task });
    expect(run).toMatchObject({ status: "paused", reason: "stalled" });
    expect(repo.has("f")).toBe(true);
    expect(child.requests).toHaveLength(2);
  });
});
