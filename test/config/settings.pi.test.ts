import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { delegate, test, type World } from "../support/fake/embedded.ts";

/** Launches a scout after each change, in one Pi, and returns each launch's status or refusal. */
async function launchAfter(world: World, changes: (() => unknown)[], args: string[] = []) {
  const { task } = world.script(say("Here."));
  const steps = changes.map((change) => () => {
    change();
    return delegate({ task, agent: "scout" });
  });
  const { results } = await world.pi(steps, { args });
  return results.map(({ text, run }) => run?.status ?? text);
}

test("an untrusted project's settings are not read", async ({ world, repo }) => {
  const file = repo.write(".pi/belay.json", "{ broken");

  expect(await launchAfter(world, [() => {}], ["--no-approve"])).toEqual(["completed"]);
  expect(await launchAfter(world, [() => {}], ["--approve"])).toEqual([expect.stringContaining(`${file}, line 1`)]);
});
