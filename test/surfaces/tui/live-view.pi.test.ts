import { expect } from "vitest";
import { bash, say, silence } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { type Terminal, test } from "../../support/terminal.ts";
import { inBackground } from "../../support/world.ts";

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
  expect(await openView(pi)).toMatch(/❯ ● 書き手 +bash: echo.*% ctx/);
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
  pi.keys("Escape");
  await pi.shows(/❯ ✓ 書き手.*━/);
});
