import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { holdPoint } from "../support/commands.ts";
import { test } from "../support/fake/world.ts";

test("other processes see that a run is at its verify, until that ends", async ({ world }) => {
  const hold = holdPoint(world.folder("hold"));
  const { task } = world.script(write("a.txt"), say("Done."));
  const ended = world.delegate({ task, mode: "worktree", verify: hold.command });
  const shown = (...commands: string[][]) =>
    Promise.all(commands.map(async (args) => (await world.belay(...args)).stdout));
  await hold.reached();

  const [status, show, ls] = await shown(["status"], ["show", "last"], ["ls"]);
  hold.release();
  await ended;

  expect(status).toMatch(/running, so far: a\.txt.*\n +It is waiting for its "verify"\./);
  expect(show).toMatch(/so far: a\.txt.*It is waiting for its "verify"\./s);
  expect(ls).toContain("so far, 1 file");
  expect((await shown(["status"], ["show", "last"])).join()).not.toMatch(/waiting for|so far/);
});

test("a failed verify's output is shown once, and its short form has only whole words from its end", async ({
  world,
}) => {
  world.repo.write("check.sh", "echo first passed; yes unremarkable | head -n 40; echo 10 tests failed; exit 1");
  const { task } = world.script(write("a.txt"), say("Done."));
  await world.delegate({ task, mode: "worktree", verify: "sh check.sh" });

  const [status, show] = await Promise.all([world.belay("status"), world.belay("show", "last")]);

  expect(status.stdout).toMatch(/"verify" `sh check\.sh` failed: … (unremarkable )+10 tests failed/);
  expect(show.stdout.match(/10 tests failed/g)).toHaveLength(1);
});
