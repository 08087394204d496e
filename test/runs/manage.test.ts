import { expect } from "vitest";
import { call, type Step, say, silence } from "../../src/testing/index.ts";
import { delegate, inBackground, manage, test } from "../support/fake/world.ts";
import { after, held, textIn, timesIn } from "../support/held.ts";

const read = call("read", { path: "README.md" });
const write = (path: string) => call("write", { path, content: "new\n" });
const ask = call("belay_ask", { question: "Which colour?" });
const echo: Step = ({ messages }) => say(`Heard: ${messages.at(-1).text}`);
const DECIDE = /^Heard: .*Decide for yourself/;

test("list, status and a wait that runs out show a run without affecting it", async ({ world }) => {
  const child = held(say("Finished."));
  const { task } = world.script({ ...read, text: "Halfway." }, child.step);
  const { results } = await world.pi([
    manage("list"),
    inBackground({ task, name: "job" }),
    after(() => child.asked, manage("wait", "job", { timeoutMs: 1 })),
    manage("wait", undefined, { timeoutMs: 1 }),
    manage("list"),
    manage("status", "job"),
    after(child.release, manage("wait", "job")),
  ]);
  const [empty, { run }, one, all, list, status, end] = results;
  expect(empty).toEqual({ text: "This session has no runs.", runs: [], isError: false });
  for (const look of [one, all, list, status])
    expect(look).toMatchObject({ isError: false, runs: [{ id: run.id, status: "running" }] });
  expect(list.text).toBe(`${run.id} job: running`);
  expect(status.text).toMatch(/Halfway\.[\s\S]*read: README\.md/);
  expect(end.run).toMatchObject({ status: "completed", answer: "Finished." });
});

test("a run is found by id, prefix, name or last, and a wrong name gets the nearest", async ({ world }) => {
  const { task } = world.script(say("Ok."));
  const pi = world.startPi([
    delegate({ task, name: "alpha" }, { task, name: "omega" }),
    ...[10, 6].map(
      (length): Step =>
        ({ messages }) =>
          manage("status", /<run id="(\w+)"/.exec(messages[2].text)[1].slice(0, length)),
    ),
    ...["Alpha", "last", "alpah"].map((id) => manage("status", id)),
  ]);
  await pi.exited;
  expect(pi.results.slice(1, 5).map(({ run }) => run.name)).toEqual(["alpha", "alpha", "alpha", "omega"]);
  expect(pi.results[5]).toMatchObject({ isError: true, text: expect.stringMatching(/"alpah".*alpha/) });
});

test("ask answers with observing tools only, and the run's status and answer stand", async ({ world, repo }) => {
  const { task } = world.script(write("a.txt"), say("Wrote a."));
  const side = world.script(write("b.txt"), ask, say("Because."));
  const { results } = await world.pi([
    delegate({ task }),
    manage("ask", "last", { message: side.task }),
    manage("list"),
  ]);
  expect(results[1]).toMatchObject({ isError: false, text: expect.stringContaining("Because.") });
  expect(textIn(side.requests[0])).toContain("Wrote a.");
  expect(side.requests[0].tools).toContain("read");
  expect(side.requests[0].tools.filter((tool) => !["read", "grep", "find", "ls"].includes(tool))).toEqual([]);
  expect(repo.has("b.txt")).toBe(false);
  expect(results[2].runs).toEqual(results[0].runs);
});

test("stop retires a running or an idle run: no more resume or ask", async ({ world }) => {
  const turn = held(silence());
  const { results } = await world.pi([
    delegate({ task: world.script(say("Ok.")).task, name: "idle" }),
    inBackground({ task: world.script(write("a.txt"), turn.step).task, name: "busy" }),
    after(() => turn.asked, manage("stop", "busy")),
    manage("stop", "idle"),
    ...["busy", "idle"].flatMap((id) => [manage("resume", id), manage("ask", id, { message: "Why?" })]),
  ]);
  expect(results[2].run).toMatchObject({ status: "stopped", changes: { files: ["a.txt"] } });
  expect(results[3].run).toMatchObject({ status: "stopped", answer: "Ok." });
  expect(results.slice(4)).toMatchObject(Array(4).fill({ isError: true, text: expect.stringContaining("is stopped") }));
});

test("diff shows a writer's changes, undo takes them back and apply redoes them", async ({ world, repo }) => {
  let undone: string;
  const { results } = await world.pi([
    delegate({ task: world.script(write("README.md"), say("Ok.")).task }),
    manage("diff", "last"),
    manage("undo", "last"),
    after(() => (undone = repo.read("README.md")), manage("apply", "last")),
  ]);
  expect(results[1].text).toContain("-hello\n+new\n");
  expect(results.slice(2).map(({ run }) => run.changes.state)).toEqual(["undone", "applied"]);
  expect([undone, repo.read("README.md")]).toEqual(["hello\n", "new\n"]);
});

test("a question ends a foreground wait, steer answers it, and the time in between is not counted", async ({
  world,
  clock,
}) => {
  const timeoutMs = 60_000;
  const { results } = await world.pi([
    delegate({ task: world.script(ask, echo).task, mode: "scout", timeoutMs }),
    after(() => clock.advance(2 * timeoutMs), manage("steer", "last", { message: "Blue." })),
    manage("wait", "last"),
  ]);
  expect(results[0].run.status).toBe("running");
  expect(results[0].text).toContain("<child-question>Which colour?</child-question>");
  expect(results[2].run).toMatchObject({ status: "completed", answer: "Heard: Blue." });
});

test("a wait for a queued run ends when every place is held by a child with a question", async ({ world }) => {
  world.settings({ concurrency: 1 });
  const pi = world.startPi([
    inBackground({ task: world.script(ask, echo).task, name: "asker" }),
    delegate({ task: world.script(say("Ok.")).task }),
    manage("steer", "asker", { message: "Blue." }),
    manage("wait"),
  ]);
  await expect.poll(() => pi.results.length).toBe(4);
  expect(pi.results[1].runs).toMatchObject([{ status: "queued" }]);
  expect(pi.results[1].text).toContain("Which colour?");
  expect(pi.results[3].runs.map(({ answer }) => answer)).toEqual(["Heard: Blue.", "Ok."]);
});

test.for([
  ["foreground", delegate],
  ["background", inBackground],
] as const)(
  "a %s child is told to decide when a print-mode parent leaves its question",
  async ([, start], { world }) => {
    const child = world.script(ask, echo);
    const { requests } = await world.pi([start({ task: child.task })]);
    expect(timesIn(requests.at(-1), "Which colour?")).toBe(1);
    expect(requests.at(-1).messages.at(-1).text).toMatch(new RegExp(DECIDE, "m"));
  },
);

test("under the CLI a child with a question is told to decide", async ({ world }) => {
  const { code, json } = await world.belay("run", world.script(ask, echo).task, "--json");
  expect({ code, answer: json.answer }).toEqual({ code: 0, answer: expect.stringMatching(DECIDE) });
});

test("at maxSubagents the oldest idle run is retired, and with too few idle the launch is refused", async ({
  world,
}) => {
  world.settings({ maxSubagents: 3 });
  const { task } = world.script(say("Ok."));
  const busy = held(say("Ok."));
  const refused = world.script(say("Ok."));
  const { results } = await world.pi([
    inBackground({ task: world.script(busy.step).task, name: "busy" }),
    delegate({ task, name: "old" }, { task, name: "young" }),
    delegate({ task, name: "new" }),
    delegate(...Array(3).fill({ task: refused.task })),
    manage("list"),
    after(busy.release, manage("wait")),
  ]);
  expect(results[3]).toMatchObject({ isError: true, text: expect.stringMatching(/"maxSubagents" is 3.*2 more runs/) });
  expect(refused.requests).toEqual([]);
  expect(results[4].runs.map(({ status }) => status)).toEqual(["running", "stopped", "completed", "completed"]);
});
