import { describe, expect } from "vitest";
import { bash, call, type ModelRequest, say } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { BELAY, delegate, inProcessTest, manage, PACKAGE, PI, test } from "../support/fake/embedded.ts";
import { timeLimit } from "../support/fake/time-limit.ts";

const read = (more = {}) => call("read", { path: "README.md" }, more);
const textOf = ({ messages }: ModelRequest) => messages.map(({ text }) => text).join("\n");
const wrapUps = (request: ModelRequest) => textOf(request).match(/\[Belay\][^.]*(?=\. Wrap up now)/g) ?? [];

describe("time", () => {
  inProcessTest(
    "a deadline in the real Pi lets the command finish, starts nothing new, and can be resumed",
    async ({ world, repo }) => {
      const limit = timeLimit();
      const hold = holdPoint(world.folder("hold"));
      const calls = [`echo a > f; ${hold.command}; echo b >> f`, "touch next"].map((command) => ({
        name: "bash",
        args: { command },
      }));
      const child = world.script({ calls }, say("Finished."));

      const result = world.delegate({ task: child.task, timeoutMs: limit.ms });
      await hold.reached();
      limit.reach();
      hold.release();

      const { run } = await result;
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
    },
  );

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
});

test("a stream that breaks off is a stall", async ({ world }) => {
  world.settings({ stallMs: 2000 });
  const child = world.script(say("I was about to", { silent: true }));
  const { run } = await world.delegate({ task: child.task });
  expect(run).toMatchObject({ status: "paused", reason: "stalled" });
  expect(child.requests).toHaveLength(1);
});
