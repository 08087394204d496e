import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { bash, say } from "../../src/testing/index.ts";
import { folderOf } from "../../src/work/project.ts";
import { delegateSteps, LANDED, write } from "../support/child-run.ts";
import { resumeWith, succeeds } from "../support/edits.ts";
import { delegate, test, type World } from "../support/fake/world.ts";
import { after, storedRuns } from "../support/held.ts";
import { actOn } from "../support/held-work.ts";

/** A process that has been suspended, as by Ctrl-Z. `take` makes it the holder of one of the project's locks. */
function suspended(world: World) {
  const holder = spawn("sleep", ["600"]);
  holder.kill("SIGSTOP");
  const exited = once(holder, "exit");
  const end = async () => void (await Promise.all([holder.kill("SIGKILL"), exited]));
  // Before the world is removed, which waits for its runs.
  const { remove } = world;
  world.remove = () => end().then(() => remove.call(world));
  const file = (name: string) => join(folderOf(new Store(world.agent.root), world.repo.root), name);
  const take = (name: string) => writeFileSync(file(name), JSON.stringify({ pid: holder.pid, seenAt: Date.now() }));
  return { take, end, named: new RegExp(`process ${holder.pid}, which is suspended`) };
}

test.for([
  ["a direct command", "direct", "lock", (take) => [after(take, bash("touch f"))]],
  ["a direct write", "direct", "lock", (take) => [after(take, write("f"))]],
  ["a landing", "worktree", "lock", (take) => [write("f"), after(take, say("Wrote."))]],
  ["a landing's turn", "worktree", "landing.lock", (take) => [write("f"), after(take, say("Wrote."))]],
] as const)("a limit fires while %s waits for a suspended process", async (row, { world, repo, clock }) => {
  const [, mode, lock, steps] = row;
  const holder = suspended(world);
  const { task } = world.script(write("first"), ...steps(() => holder.take(lock)), say("Done."));
  const pi = world.startPi([delegate({ task, mode, timeoutMs: 60_000 })]);
  await expect
    .poll(async () => storedRuns(world).length && (await world.belay("show", "last")).stdout)
    .toMatch(holder.named);

  clock.advance(60_000);
  await pi.exited;
  const { run, text } = pi.results[0];
  expect(run, text).toMatchObject({ status: "paused", reason: "timeout" });
  expect(text).toMatch(holder.named);

  await holder.end();
  expect((await resumeWith(world, run.id, write("f"))).run).toMatchObject(LANDED);
  expect(repo.has("f")).toBe(true);
  expect(await succeeds(world, "show", run.id)).not.toMatch(holder.named);
});

test("an undo that waits for a suspended process says so, and can be cancelled", async ({ world, repo }) => {
  const { run } = await delegateSteps(world, [write("f")], {});
  const holder = suspended(world);
  holder.take("lock");
  const undoing = world.startBelay(["undo", run.id]);
  await expect.poll(() => undoing.stderr).toMatch(holder.named);
  await holder.end();
  expect([(await undoing.exited).code, repo.has("f")]).toEqual([0, false]);

  const another = suspended(world);
  another.take("lock");
  const cancelling = new AbortController();
  const applying = actOn(new Store(world.agent.root), run.id, "apply", cancelling.signal);
  await expect.poll(() => world.agent.has(`belay/claims/${run.id}`)).toBe(true);
  cancelling.abort();
  expect([await applying, repo.has("f")]).toMatchObject([{ ok: false }, false]);
});
