import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { LANDED, write } from "../support/child-run.ts";
import { delegate, inBackground, manage, test } from "../support/fake/embedded.ts";
import { held, once, reaches, storedRuns, timesIn } from "../support/held.ts";
import { sample } from "../support/sample.ts";

test("a writer starts from the work of two others", async ({ world, repo }) => {
  const writer = (name: string) => ({ name, task: world.script(write(name, name), say(`Made ${name}.`)).task });
  const c = world.script(call("read", { path: "a" }), write("c"), say("Done."));
  const tasks = [writer("a"), writer("b"), { task: c.task, after: ["a", "b"], verify: "test -f b" }];
  const { runs } = (await world.pi([delegate(...tasks.map((task) => ({ ...task, mode: "worktree" })))])).results[0];
  expect(runs).toMatchObject([LANDED, LANDED, LANDED]);
  expect([c.requests[1].messages.at(-1).text, timesIn(c.requests[0], "Made b."), repo.has("c")]).toEqual([
    "a",
    1,
    true,
  ]);
});

test.for(sample(["SIGKILL", "SIGTERM"] as const))(
  "after %s, resuming a dependency is enough",
  async (signal, { world }) => {
    const args = ["--session", `${world.root}/session.jsonl`];
    const slow = held(say("Never."));
    const a = { name: "a", mode: "scout", task: world.script(once(slow.step, say("Found it."))).task };
    const b = world.script(say("Done."));
    const first = world.startPi([inBackground(a, { name: "b", mode: "scout", task: b.task, after: ["a"] })], {
      args,
      ownProcess: true,
    });
    await slow.asked;
    await first.kill(signal);
    await world.belay("ls");
    expect(storedRuns(world).find(({ name }) => name === "b")).toMatchObject({ status: "paused", reason: "blocked" });

    await world.pi([manage("resume", "a")], { args });
    await reaches(world, "b", "completed");
    expect(b.requests.map((request) => timesIn(request, "Found it."))).toEqual([1]);
  },
);
