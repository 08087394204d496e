import { describe, expect } from "vitest";
import { bash, call, type ModelRequest, say, silence } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { delegate, manage, test, type World } from "../support/fake/world.ts";
import { after } from "../support/held.ts";

const LIMIT_MS = 60_000;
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
      clock,
    }) => {
      const hold = holdPoint(world.folder("hold"));
      const calls = [`echo a > f; ${hold.command}; echo b >> f`, "touch next"].map((command) => ({
        name: "bash",
        args: { command },
      }));
      const child = world.script({ calls }, say("Finished."));

      const result = launch(world, child.task);
      await hold.reached();
      clock.advance(LIMIT_MS);
      hold.release();

      const run = await result;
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

  test("time in the queue does not count", async ({ world, clock }) => {
    world.settings({ concurrency: 1 });
    const first = world.script(after(() => clock.advance(2 * LIMIT_MS), say("First.")));
    const second = world.script(say("Second."));
    const { runs } = await world.delegate(
      { task: first.task, mode: "scout" },
      { task: second.task, mode: "scout", timeoutMs: LIMIT_MS },
    );
    expect(runs.map(({ status }) => status)).toEqual(["completed", "completed"]);
    expect(runs.map(({ usage }) => usage.ms > LIMIT_MS)).toEqual([true, false]);
  });

  test("a child is asked to wrap up when four fifths of its time are gone", async ({ world, clock }) => {
    const timeoutMs = 500_000;
    const passing = (share: number) => after(() => clock.advance(share * timeoutMs), read());
    const child = world.script(passing(0.7), passing(0.1), say("Wrapped up."));
    const { run } = await world.delegate({ task: child.task, mode: "scout", timeoutMs });
    expect(run).toMatchObject({ status: "completed", answer: "Wrapped up." });
    expect(child.requests.map(wrapUps)).toEqual([[], [], ["[Belay] Your time is nearly up"]]);
    expect(run.usage.ms).toBeGreaterThan(0.8 * timeoutMs);
  });

  test("a command that outlives its grace is ended and named, and what it wrote is in the checkpoint", async ({
    world,
    repo,
    clock,
  }) => {
    world.settings({ graceMs: 30_000 });
    const hold = holdPoint(world.folder("hold"));
    const child = world.script(bash(`trap '' TERM; echo half > f; ${hold.command}; touch late`), say("Finished."));
    const result = world.delegate({ task: child.task, timeoutMs: LIMIT_MS });
    await hold.reached();
    clock.advance(LIMIT_MS + 30_000);
    const { run } = await result;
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

describe("spend", () => {
  test("a child is warned at four fifths of the cost cap, and a writer paused at the cap", async ({ world }) => {
    world.settings({ maxCost: 0.001 });
    const child = world.script(bash("echo turn >> f", { tokens: { input: 400, output: 20 } }));
    const { run } = await world.delegate({ task: child.task });
    expect(run).toMatchObject({ status: "paused", reason: "budget", changes: { files: ["f"] } });
    expect(child.requests.map(wrapUps)).toEqual([[], [], ["[Belay] The spending limit is nearly reached"]]);
  });
});

describe("hangs", () => {
  test("a silent model pauses the run, and the jobs that its commands left behind end with it", async ({
    world,
    clock,
  }) => {
    world.settings({ stallMs: LIMIT_MS });
    const pids = world.folder("pids");
    // Only on Linux is a process found that has left its group.
    const jobs = ["sleep 999", "env -i sleep 999", ...(process.platform === "linux" ? ["setsid sleep 999"] : [])];
    const left = () => pids.read("all").trim().split("\n").map(Number).filter(isRunning);
    const seen = [];
    const child = world.script(bash(jobs.map((job) => `${job} & echo $! >> '${pids.path("all")}'`).join("; ")), () => {
      seen.push(left().length);
      clock.advance(LIMIT_MS);
      return silence();
    });
    const parent = await world.pi([
      delegate({ task: child.task }),
      async () => {
        await expect.poll(left).toEqual([]);
        seen.push(left().length);
        return say("Done.");
      },
    ]);
    expect(parent.results[0].run).toMatchObject({ status: "paused", reason: "stalled" });
    expect(seen).toEqual([jobs.length, 0]);
  });

  test("a long command is not a stall", async ({ world, repo, clock }) => {
    world.settings({ stallMs: LIMIT_MS });
    const hold = holdPoint(world.folder("hold"));
    const result = world.delegate({ task: world.script(bash(`${hold.command}; touch f`), say("Finished.")).task });
    await hold.reached();
    clock.advance(10 * LIMIT_MS);
    hold.release();
    expect((await result).run).toMatchObject({ status: "completed" });
    expect(repo.has("f")).toBe(true);
  });
});
