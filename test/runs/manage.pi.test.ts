import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { delegate, inBackground, manage, test } from "../support/fake/embedded.ts";
import { after, held, textIn, timesIn } from "../support/held.ts";

const read = call("read", { path: "README.md" });
const write = (path: string) => call("write", { path, content: "new\n" });

test("steer reaches a running and a queued child once, and is refused for a finished one", async ({ world }) => {
  world.settings({ concurrency: 1 });
  const turn = held(read);
  const running = world.script(turn.step, say("Ok."));
  const queued = world.script(say("Ok."));
  const { results } = await world.pi([
    inBackground({ task: running.task, name: "one" }, { task: queued.task, name: "two" }),
    after(() => turn.asked, manage("steer", "one", { message: "Go left." })),
    manage("steer", "two", { message: "Go right." }),
    after(turn.release, manage("wait")),
    manage("steer", "one", { message: "Too late." }),
  ]);
  expect(results.slice(1, 3).map(({ run }) => run.status)).toEqual(["running", "queued"]);
  expect(running.requests.map((request) => timesIn(request, "Go left."))).toEqual([0, 1]);
  expect(queued.requests.map((request) => timesIn(request, "Go right."))).toEqual([1]);
  expect(results[4]).toMatchObject({ isError: true, text: expect.stringMatching(/is completed.*"resume"/) });
});

test("pause keeps the work, and resume goes on with a message and the earlier turns", async ({ world }) => {
  const turn = held(silence());
  const { task } = world.script(write("a.txt"), turn.step);
  const resumed = world.model.on(/Now b\./, write("b.txt"), say("Both."));
  const { results } = await world.pi([
    inBackground({ task }),
    after(() => turn.asked, manage("resume", "last")),
    manage("pause", "last"),
    manage("resume", "last", { message: "Now b." }),
  ]);
  expect(results[1]).toMatchObject({ isError: true, text: expect.stringContaining("pause it first") });
  expect(results[2].run).toMatchObject({ status: "paused", reason: "user", changes: { files: ["a.txt"] } });
  expect(results[3].run).toMatchObject({
    status: "completed",
    answer: "Both.",
    changes: { files: ["a.txt", "b.txt"] },
  });
  expect(resumed[0].messages.flatMap(({ calls }) => calls)).toEqual(write("a.txt").calls);
});

test.for([
  [50, "start start stop start "],
  [600_000, "start start "],
] as const)(
  "with hibernateMs %i, a resumed writer's extension has seen: %s",
  async ([hibernateMs, seen], { world }) => {
    world.settings({ hibernateMs });
    const log = (word: string) => `() => fs.appendFileSync(${JSON.stringify(world.agent.path("log"))}, "${word} ")`;
    world.extension("log", `pi.on("session_start", ${log("start")}); pi.on("session_shutdown", ${log("stop")});`);
    const more = world.script(() => say(world.agent.read("log")));
    const hibernated = () => expect.poll(() => world.agent.read("log")).toContain("stop");
    const { results } = await world.pi([
      delegate({ task: world.script(say("First.")).task }),
      after(() => hibernateMs === 50 && hibernated(), manage("resume", "last", { message: more.task })),
    ]);
    expect(results[1].run.answer.trim()).toBe(seen.trim());
    expect(textIn(more.requests[0])).toContain("First.");
  },
);
