import { globSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { hasSandbox } from "../support/sandbox.ts";
import { test } from "../support/terminal.ts";
import { delegate, type World } from "../support/world.ts";

/** A child whose edit is thrown away, in a file whose name is also HTML. */
const warned = (world: World) => ({
  task: world.script(bash("echo x > '<i>.txt'"), say("The answer.")).task,
  mode: "inspect",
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
