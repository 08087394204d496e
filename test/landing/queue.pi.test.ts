import { join } from "node:path";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { holdPoint } from "../support/commands.ts";
import { storedRuns } from "../support/held.ts";
import { queueOf } from "../support/queue.ts";
import { sample } from "../support/sample.ts";
import { PACKAGE, test } from "../support/world.ts";

// The first writer's write takes the first six steps in the checkout.
test.for(sample([13, 8, 16, 18]))(
  "a batch that is killed at step %i is in the tree whole or not at all",
  async (step, { world, repo }) => {
    const preload = `--import=${join(PACKAGE, "test/support/steps.js")}`;
    const env = { NODE_OPTIONS: preload, KILL_AT_STEP: `${step}`, STEPS_UNDER: `${repo.root}/` };
    const files = ["a", "b", "c"];
    const queue = await queueOf(world, files, "true", (steps) => world.startPi(steps, { env }));
    await queue.release();
    expect((await queue.pi.exited).signal).toBe("SIGKILL");

    const runs = (await world.belay("ls", "--json")).json.slice(1);
    const isWhole = repo.has("a");
    expect(files.map((file) => repo.has(file))).toEqual(files.map(() => isWhole));
    expect(runs.map(({ changes }) => changes.state)).toEqual(files.map(() => (isWhole ? "applied" : "held")));
    if (!isWhole) expect((await world.belay("apply", runs[1].id)).code).toBe(0);
    expect(repo.has("b")).toBe(true);
  },
);

test("a writer waits for its turn behind another process, and passes one that is suspended", async ({
  world,
  repo,
}) => {
  const hold = holdPoint(world.folder("hold"));
  const run = (file: string) => {
    const { task } = world.script(write(file), say("Wrote."));
    return { task, mode: "worktree", verify: `test -e second || { ${hold.command}; }` };
  };
  const start = (file: string) => world.startPi([{ calls: [{ name: "belay_delegate", args: run(file) }] }]);
  const first = start("first");
  await hold.reached();
  const second = start("second");
  await expect
    .poll(() =>
      storedRuns(world)
        .map(({ waitsFor }) => waitsFor)
        .join(),
    )
    .toContain(`process ${first.child.pid}`);
  expect(repo.has("second")).toBe(false);

  first.child.kill("SIGSTOP");
  await second.exited;
  first.child.kill("SIGCONT");
  hold.release();
  await first.exited;
  expect([repo.has("first"), repo.has("second")]).toEqual([true, true]);
});
