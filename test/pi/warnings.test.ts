import { globSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { hasSandbox, sandboxTest } from "../support/sandbox.ts";
import { test } from "../support/terminal.ts";
import { callFlow, flow } from "../support/workflow-files.ts";
import { BELAY, delegate, type World } from "../support/world.ts";

const WARNING_FIRST = /not-landed.*The answer\./s;

/** A child whose edit is thrown away, in a file whose name is also HTML. */
const warned = (world: World) => ({
  task: world.script(bash("echo x > '<i>.txt'"), say("The answer.")).task,
  mode: "inspect",
});

sandboxTest("a warning comes before the answer in each report, and in the exported page", async ({ world }) => {
  const task = warned(world);
  flow(world, `return agent("${task.task}", { mode: "inspect" });`);
  const merged = async (...args: string[]) => {
    const belay = world.spawn("sh", ["-c", '"$@" 2>&1', "sh", process.execPath, BELAY, ...args]);
    await belay.exited;
    return belay.stdout;
  };

  const [{ results }, run, workflow] = await Promise.all([
    world.pi([delegate(task), callFlow()]),
    merged("run", task.task, "--mode", "inspect"),
    merged("workflow", "run", "flow"),
  ]);

  for (const text of [results[0].text, results[1].text, run, workflow, await merged("show", "last")])
    expect(text).toMatch(WARNING_FIRST);
  expect(await merged("ls")).toMatch(/completed ! .*"!" marks/s);
  const { json } = await world.belay("show", "last", "--html", "--json");
  expect(readFileSync(json.html, "utf8")).toMatch(/<body><p [^>]*>WARNING \(not-landed\): [^<]*&#60;i&#62;\.txt/);
});

test.skipIf(!hasSandbox)(
  "Pi's call and the live view show a warning first, and an older result is still drawn",
  async ({ world, openPi }) => {
    const pi = openPi([world.script(delegate(warned(world)), say("All done.")).task]);
    expect(await pi.shows("All done.")).toMatch(/completed, ! not-landed.*WARNING \(not-landed\).*The answer\./s);
    pi.keys("C-o");
    await pi.shows(/· inspect · .*WARNING \(not-landed\).*The answer\./s);
    pi.type("/belay");
    pi.keys("Enter");
    await pi.shows("esc close");
    pi.keys("Enter");
    await pi.shows(/Belay transcript.*WARNING \(not-landed\).*The answer\./s);

    // The session as a release without warnings stored it.
    const [file] = globSync(world.agent.path("sessions/*/*.jsonl"));
    const without = (line: string) =>
      JSON.stringify(JSON.parse(line), (key, value) => (key === "warnings" ? undefined : value));
    const older = world
      .folder("older")
      .write("older.jsonl", `${readFileSync(file, "utf8").trim().split("\n").map(without).join("\n")}\n`);
    expect(await openPi(["--session", older]).shows(/✓ Script.* completed.*The answer\./s)).not.toContain("not-landed");
  },
);
