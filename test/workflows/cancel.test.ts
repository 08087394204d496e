import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { test } from "../support/fake/world.ts";
import { callFlow } from "../support/workflow-files.ts";

// A signal ends every job of the session. Escape reaches only the workflow, which must pass it on.
test("Escape during a workflow's apply() ends its verify, and lands nothing", async ({ world, repo }) => {
  const gate = world.folder("gate");
  // It passes at once when the child ends. Its next run waits, and would pass too.
  const verify = `cd ${gate.root}; if test -f first; then touch second; sleep 30; else touch first; fi`;
  const step = [world.script(write("a.txt"), say("Done.")).task, { mode: "worktree", apply: false, verify }];
  world.agent.write(
    "workflows/flow.mjs",
    `export default async ({ run, apply }) => apply(await run(...${JSON.stringify(step)}));`,
  );
  const pi = world.startRpc();
  const turn = pi.prompt(world.script(callFlow(), say("Done.")).task);
  await expect.poll(() => gate.has("second")).toBe(true);
  pi.send({ type: "abort" });
  await expect.poll(() => pi.results[0]?.text, { timeout: 10_000 }).toContain(": paused (user)");
  await turn;
  expect(repo.has("a.txt")).toBe(false);
});
