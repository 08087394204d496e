import { expect } from "vitest";
import { bash, call, say, silence } from "../../../src/testing/index.ts";
import { holdPoint, isRunning } from "../../support/commands.ts";
import { held, reaches, textIn } from "../../support/held.ts";
import { type Terminal, test } from "../../support/terminal.ts";
import { delegate, inBackground, PACKAGE, PI } from "../../support/world.ts";

async function openView(pi: Terminal) {
  await pi.shows("Launched.");
  pi.type("/belay");
  pi.keys("Enter");
  return pi.shows("esc close");
}

test("keys steer, pause and resume a child, show its transcript and diff, and undo its work", async ({
  world,
  model,
  repo,
  openPi,
}) => {
  const hold = holdPoint(world.folder("hold"));
  const child = world.script(bash(`echo 世界 > README.md; echo $((6 * 7))nd; ${hold.command}`), say("Unsteered."));
  const steered = model.on("Use tabs", silence());
  model.on(/^Report from Belay/, say("Noted."));
  const pi = openPi([world.script(inBackground({ task: child.task, name: "書き手" }), say("Launched.")).task], {
    columns: 60,
  });
  await hold.reached();
  expect(await openView(pi)).toMatch(/❯ ● 書き手 +bash: echo.*━/);
  pi.keys("Enter");
  await pi.shows("▸ bash: echo 世界 > README.md");
  await pi.shows("    42nd");
  pi.keys("s");
  pi.type("Use tabs");
  pi.keys("Enter");
  await pi.shows("goes into its next turn");
  hold.release();
  await pi.shows("› Use tabs");
  await expect.poll(() => steered.length).toBe(1);
  pi.keys("u");
  await pi.shows("is in use");
  pi.keys("p");
  await pi.shows("It is paused.");
  model.on(/resum|paused/i, say("Finished \x1b[2J."));
  model.on(/^Report from Belay/, say("Noted."));
  pi.keys("r");
  await pi.shows(/Belay transcript ─+\n✓ 書き手.*Finished \\u001b\[2J\./s);
  pi.keys("d");
  await pi.shows(/-hello\s+\+世界/);
  const colourOf = (text: string) => pi.screen({ colours: true }).split(text)[0].split("\x1b[").at(-1);
  expect(colourOf("-hello")).not.toBe(colourOf("+世界"));
  pi.keys("u");
  await expect.poll(() => repo.read("README.md")).toBe("hello\n");
  pi.resize(120, 40);
  await pi.shows(/completed, undone.*1 file.*tok/);
});

test("keys steer and pause a run of another process", async ({ world, model, openPi }) => {
  const hold = holdPoint(world.folder("hold"));
  const steered = model.on("Use tabs", silence());
  const owner = world.startBelay(["run", world.script(bash(hold.command), say("Unsteered.")).task]);
  await hold.reached();
  const pi = openPi([world.script(say("Launched.")).task]);
  expect(await openView(pi)).toMatch(/From other sessions\s+❯ ●/);
  pi.keys("s");
  pi.type("Use tabs");
  pi.keys("Enter");
  await pi.shows("goes into its next turn");
  hold.release();
  await expect.poll(() => steered.length).toBe(1);
  pi.keys("p");
  await pi.shows("It is paused.");
  expect(await owner.exited).toMatchObject({ code: 3 });
});

test("held work of an earlier session is applied, or discarded after a yes, and print mode lists it", async ({
  world,
  repo,
  openPi,
}) => {
  const writer = (name: string) => ({
    name,
    mode: "worktree",
    apply: false,
    task: world.script(call("write", { path: name, content: "new\n" }), say("Written.")).task,
  });
  await world.pi([delegate(writer("kept"), writer("dropped"))]);
  const print = world.spawn(process.execPath, [PI, "-e", PACKAGE, "-p", "/belay"]);
  const pi = openPi([world.script(say("Launched.")).task]);
  await print.exited;
  expect(print.stderr).toMatch(/completed +worktree +held, 1 file +kept/);
  expect(await openView(pi)).toMatch(/From other sessions\s+❯ ✓ kept/);
  pi.keys("a");
  await expect.poll(() => repo.read("kept")).toBe("new\n");
  pi.keys("Down", "x");
  await pi.shows("Discard the changes of dropped to 1 file?");
  pi.keys("n");
  expect(await pi.shows("Nothing was changed.")).toMatch(/dropped +completed, held/);
  pi.keys("x", "y");
  await pi.shows(/dropped +completed, discarded/);
  expect(repo.has("dropped")).toBe(false);
});

test("a workflow's 64 steps are grouped by phase, and scroll at 60 columns", async ({ world, model, openPi }) => {
  model.on("Look", say("Seen."));
  world.agent.write(
    "workflows/wide.js",
    `export default async ({ agent, phase, parallel }) => {
      phase("Survey");
      await parallel(Array.from({ length: 63 }, (_, n) => () => agent("Look " + n, { name: "s" + n, tools: ["read"] })));
      await agent("Look again", { name: "final", tools: ["read"], phase: "Judge" });
    };`,
  );
  const pi = openPi([world.script(call("belay_workflow", { name: "wide" }), say("Launched.")).task], {
    columns: 60,
    rows: 30,
  });
  expect(await openView(pi)).toMatch(/◆ wide completed · 64 of 64 steps\s+│ Survey\s+├ ✓ s\d/);
  pi.keys("End");
  expect(await pi.shows(/│ Judge\s+❯ └ ✓ final/)).toContain("–67 of 67");
});

test("a detached run finishes after Pi is closed", async ({ world, model, openPi }) => {
  const child = world.script(silence());
  const rest = held(say("Finished alone."));
  const resumed = model.on(/resum|paused/i, rest.step);
  const pi = openPi([world.script(inBackground({ task: child.task, name: "far" }), say("Launched.")).task]);
  await openView(pi);
  await expect.poll(() => child.requests.length).toBe(1);
  pi.keys("b");
  await pi.shows("Detached.");
  await rest.asked;
  pi.keys("q");
  await expect.poll(() => pi.screen()).not.toContain("esc close");
  pi.keys("C-d");
  await expect.poll(() => isRunning(pi.pid)).toBe(false);
  rest.release();
  await reaches(world, "far", "completed");
  expect(textIn(resumed[0])).toContain(child.task);
});
