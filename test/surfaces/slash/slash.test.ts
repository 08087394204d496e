import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { call, say, silence } from "../../../src/testing/index.ts";
import { delegate, test } from "../../support/fake/world.ts";
import { held } from "../../support/held.ts";

const ANSWER = "The answer is 42.";
const write = (path: string) => call("write", { path, content: "new\n" });

test("over RPC, /belay manages a run in plain text, and updates and the widget are plain too", async ({
  world,
  repo,
}) => {
  const first = held(write("a.txt"));
  const child = world.script(first.step, silence());
  const steered = world.model.on(/Go left/, silence());
  world.model.on(/Finish up/, say(ANSWER));
  const pi = world.startRpc();
  const says = async (words: string, expected: RegExp) => {
    const from = pi.events.length;
    await pi.request({ type: "prompt", message: `/belay ${words}` });
    const notices = () => pi.events.slice(from).filter(({ method }) => method === "notify");
    await expect
      .poll(() =>
        notices()
          .map(({ message }) => message)
          .join("\n"),
      )
      .toMatch(expected);
  };
  const widgets = () => pi.events.filter(({ method }) => method === "setWidget").map(({ widgetLines }) => widgetLines);
  await says("ls", /no runs/);
  await says("agents scout", /scout/);
  await says(`run general ${child.task}`, /^Started/);
  await expect.poll(widgets).toEqual([[expect.stringMatching(/^\w+ .*: running$/)]]);
  await first.asked;
  const printed = async (words: string) => {
    const other = world.startPrompt(`/belay ${words}`);
    await other.exited;
    return other.stderr;
  };
  await says("steer last Go left", /next turn/);
  expect(await printed("steer last Go left again")).toMatch(/next turn/);
  first.release();
  await expect.poll(() => steered.length).toBe(1);
  await says("pause last", /paused \(user\)/);
  expect(widgets().slice(1)).toEqual([undefined]);
  for (const [words, expected] of [
    ["pause last", /is paused, and "pause" works on/],
    ["steer last", /^Usage: \/belay steer ID MESSAGE/],
    ["undo last --al", /^Usage/],
    ["show nothing", /No run here is called/],
    ["resume last Finish up", /completed/],
    ["ls", /completed +direct +applied, 1 file/],
    ["show last", /general, direct mode.*The answer is 42\.$/s],
    ["diff last", /^\+new$/m],
    ["undo last", /./],
    ["ls", /undone/],
    ["apply last", /./],
    ["stop last", /is stopped/],
  ] as const)
    await says(words, expected);
  expect(readFileSync(repo.path("a.txt"), "utf8")).toBe("new\n");

  const draft = {
    task: world.script(write("b.txt"), say("Wrote.")).task,
    name: "draft",
    mode: "worktree",
    apply: false,
  };
  await pi.prompt(world.script(delegate(draft), say("Done.")).task);
  const updates = pi.events.filter(({ type }) => type === "tool_execution_update");
  expect(updates[0].partialResult).toEqual({
    content: [{ type: "text", text: expect.stringMatching(/^\w+ draft: running$/) }],
    details: {},
  });
  expect(updates.length).toBeLessThan(3);
  expect(Object.keys(pi.events.find(({ type }) => type === "tool_execution_end").result.details)).toEqual([
    "runs",
    "delivered",
  ]);
  for (const [index, confirmed] of [false, true].entries()) {
    const told = says("discard draft", /discarded/i);
    const { id } = await pi.event(({ method }) => method === "confirm", index + 1);
    pi.send({ type: "extension_ui_response", id, confirmed });
    await told;
    await says("ls", confirmed ? /discarded.*draft/ : /held.*draft/);
  }

  expect(await printed("ls")).toMatch(/^ID +STATUS.*stopped.*draft/s);
});

test("/belay alone opens the live view in a terminal, and q closes it", async ({ world }) => {
  const pi = world.startTui();
  await pi.prompt(world.script(delegate({ task: world.script(say(ANSWER)).task, name: "job" }), say("Done.")).task);

  const closed = pi.request({ type: "prompt", message: "/belay" });

  await expect.poll(() => pi.view()?.render(100).join("\n")).toMatch(/job +completed/);
  pi.view().handleInput("q");
  await closed;
  expect(pi.view()).toBeUndefined();
});
