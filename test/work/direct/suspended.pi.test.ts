import { expect } from "vitest";
import { bash, say } from "../../../src/testing/index.ts";
import { holdPoint, isRunning } from "../../support/commands.ts";
import { delegate, test } from "../../support/world.ts";

test("what the user edits while Belay is suspended is not the child's, and commands say how to go on", async ({
  world,
  repo,
}) => {
  const hold = holdPoint(world.folder("hold"));
  const pi = world.startPi([delegate({ task: world.script(bash(`sh -c true; ${hold.command}`), say("Ran.")).task })]);
  const command = await hold.reached();
  pi.child.kill("SIGSTOP");
  const stoppedAt = Date.now();
  hold.release();
  await expect.poll(() => isRunning(command)).toBe(false);
  repo.write("essay", "mine");
  for (const verb of ["show", "undo"]) {
    const { stdout, stderr } = await world.belay(verb, "last");
    expect(stdout + stderr, verb).toContain(`kill -CONT ${pi.child.pid}`);
  }
  // A shorter stop is too short for anyone to edit in.
  await expect.poll(() => Date.now() - stoppedAt).toBeGreaterThan(600);
  pi.child.kill("SIGCONT");
  await pi.exited;
  expect(pi.results[0].run.changes).toEqual({ state: "applied", files: [], shared: ["essay"] });
});
