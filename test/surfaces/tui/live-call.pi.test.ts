import { readdirSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, httpError, say, silence } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { held, timesIn } from "../../support/held.ts";
import { sample } from "../../support/sample.ts";
import { type Terminal, test } from "../../support/terminal.ts";
import { callFlow, flow } from "../../support/workflow-files.ts";
import { delegate } from "../../support/world.ts";

const ANSWER = "The answer is 42.";
const write = (path: string) => call("write", { path, content: "new\n" });

async function prompt(pi: Terminal, text: string) {
  await pi.shows("scripted");
  pi.type(text);
  await pi.shows(text.trim());
  pi.keys("Enter");
}

test.for(sample([60, 120]))(
  "at %i columns a call shows a live line a child, expands, and is drawn again when restored",
  async (columns, { world, openPi }) => {
    const hold = holdPoint(world.folder("hold"));
    const writer = world.script(
      write("a.txt"),
      bash(`: held; ${hold.command}`),
      say("# Result\n\n**Bold** \x1b[2J &#27;[2J end"),
    );
    const tasks = [
      { task: writer.task, name: "writer", timeoutMs: 300_000, verify: "true" },
      { task: world.script(say("見ました")).task, name: "調査する子供の長い長い名前です", mode: "scout" },
      { task: world.script(httpError(400, "No such model")).task, name: "bad\x1b[2J", mode: "scout" },
    ];
    const pi = openPi([], { columns, rows: 60 });
    await prompt(pi, world.script(delegate(...tasks), say("All done.")).task);
    await pi.shows(
      /● writer +bash: : held.*\ds\/5m +1% ctx.*\n ✓ 調査する.*completed.*\n ✗ bad\\u001b.*failed.*\n ctrl\+b to background/,
    );
    expect(pi.screen()).not.toContain("Background:");
    hold.release();
    expect(await pi.shows("All done.")).toMatch(/✓ writer +completed.*No such model.*ctrl\+o to expand/s);
    pi.keys("C-o");
    const expanded = /applied: a\.txt\n +✓ verify.*\n +Result\n\n +Bold \\u001b\[2J &#27;\[2J end\n.*見ました/s;
    expect(await pi.shows(expanded)).not.toMatch(/<run|child-answer/);

    const again = openPi(["-c"], { columns, rows: 60 });
    await again.shows(/✓ writer +completed/);
    again.keys("C-o");
    await again.shows(expanded);
  },
);

test("64 children take eight lines, and the widget that takes them over is small", async ({ world, openPi }) => {
  const { task } = world.script(silence());
  const pi = openPi([], { columns: 60 });
  await prompt(pi, world.script(delegate(...Array(64).fill({ task, mode: "scout" })), say("Later.")).task);
  await pi.shows(/Delegate 64 tasks\n( ● .*\n){7} … 57 more: 9 running, 48 queued/);
  pi.keys("C-b");
  await pi.shows(/Background: 16 running, 48 queued.*\n( ● .*\n){3} … 61 more/);
});

test.for(sample(["workflow", "run"]))(
  "one key sends a %s to the background, and its result arrives once",
  async (kind, { world, openPi }) => {
    const child = held(say(ANSWER));
    const { task } = world.script(child.step);
    flow(world, `return scout("${task}", { name: "job" });`);
    const parent = world.script(kind === "run" ? delegate({ task, name: "job" }) : callFlow(), say("Going on."));
    const woken = world.model.on(/^Report from Belay|^<workflow/, say("Noted."));
    const pi = openPi([], { columns: kind === "run" ? 60 : 120 });
    await prompt(pi, parent.task);
    await pi.shows(/● job.*\n ctrl\+b to background/);
    // In the editor's text, the key still moves the cursor.
    pi.type("xz");
    pi.keys("C-b");
    pi.type("y");
    await pi.shows("xyz");
    pi.keys("C-e", "C-u", "C-b");
    await pi.shows(/Going on\..*Background: 1 running.*● job/s);
    child.release();
    expect(await pi.shows("Noted.")).toMatch(/Background result\n.*✓ job +completed.*The answer is 42/s);
    await expect.poll(() => pi.screen()).not.toContain("Background:");
    const next = world.script(say("Still here."));
    await prompt(pi, next.task);
    await pi.shows("Still here.");
    expect([...parent.requests, ...woken, ...next.requests].map((request) => timesIn(request, ANSWER))).toEqual([
      0, 0, 1, 1,
    ]);
  },
);

test("a new session names the work that waits in its project, and subcommands, agents and ids complete", async ({
  world,
  openPi,
}) => {
  const { task } = world.script(write("a.txt"), say("Wrote."));
  const { id } = (await world.delegate({ task, name: "draft", mode: "worktree", apply: false })).run;
  const noticesIn = async (cwd: string) => {
    const rpc = world.startRpc({ cwd });
    await rpc.request({ type: "get_state" });
    return rpc.events.filter(({ method }) => method === "notify");
  };
  expect(await noticesIn(world.folder("other").root)).toEqual([]);

  const pi = openPi([], { columns: 60 });
  await pi.shows(new RegExp(`draft +completed, held: a.txt(?:.|\\n)*/belay diff ${id}`));
  for (const [typed, offered] of [
    ["dis", /discard +ID/],
    ["run sc", /→ scout/],
    ["apply dr", /draft: completed/],
  ] as const) {
    pi.keys("C-u");
    pi.type(`/belay ${typed}`);
    await pi.shows(offered);
  }
  pi.keys("Tab");
  await pi.shows(`/belay apply ${id}`);
  pi.keys("Enter");
  await expect.poll(() => readdirSync(world.repo.root)).toContain("a.txt");
  await pi.shows("The changes are applied.");
  expect(await noticesIn(world.repo.root)).toEqual([]);
  expect(readdirSync(world.agent.path("belay/waiting"))).toEqual([]);
});
