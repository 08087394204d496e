import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { say } from "../../src/testing/index.ts";
import { isRunning } from "../support/commands.ts";
import { actOn, heldWork } from "../support/held-work.ts";
import { slowGit } from "../support/slow-git.ts";
import { delegate, test, type World } from "../support/world.ts";

async function heldRun(world: World, file: string) {
  const store = new Store(world.agent.root);
  const { id } = await heldWork(store, world.repo.root, (root) => writeFileSync(join(root, file), file));
  return { id, act: (action: string) => actOn(store, id, action) };
}

for (const [signal, command] of [
  ["SIGINT", "prune"],
  ["SIGKILL", "repack"],
] as const) {
  test(`${signal} on gc ends its git ${command}, and the next run's snapshot survives`, async ({ world, repo }) => {
    world.settings({ retainDays: 0 });
    await (await heldRun(world, "old")).act("discard");
    const git = slowGit(world, command);
    const gc = world.startBelay(["gc"], { env: git.env });
    const pid = await git.reached();
    await gc.kill(signal);
    await expect.poll(() => isRunning(pid), { timeout: 5000 }).toBe(false);

    const next = await heldRun(world, "new");
    git.release();
    expect(await next.act("apply")).toMatchObject({ ok: true });
    expect(repo.read("new")).toBe("new");
  });
}

test("a git that writes a checkpoint ends with the process that held the lock", async ({ world, repo }) => {
  const { id } = await heldRun(world, "file");
  // A landing writes a new commit only if the user has touched one of its files.
  repo.write("file", "file");
  const git = slowGit(world, "fast-import");
  const apply = world.startBelay(["apply", id], { env: git.env });
  const pid = await git.reached();
  await apply.kill("SIGKILL");
  await expect.poll(() => isRunning(pid), { timeout: 5000 }).toBe(false);
});

test("the daily gc does not hold up Pi's exit, and the next gc finishes its work", async ({ world }) => {
  world.settings({ retainDays: 0 });
  await (await heldRun(world, "old")).act("discard");
  utimesSync(world.agent.write("belay/gc.json", "{}"), 0, 0);
  const git = slowGit(world, "repack");
  const scout = { task: world.script(say("Read.")).task, mode: "scout", cwd: world.folder("other").root };
  const answer = async () => {
    await git.reached();
    return say("Done.");
  };
  const pi = world.startPi([delegate(scout), answer], { env: git.env });
  const pid = await git.reached();
  await expect.poll(() => pi.child.exitCode, { timeout: 10_000 }).toBe(0);
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(await world.belay("gc")).toMatchObject({ code: 0 });
});
