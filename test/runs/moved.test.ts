import { cpSync, existsSync, globSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { httpError, say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { manage, test, type World } from "../support/fake/world.ts";
import { flow, runFlow } from "../support/workflow-files.ts";

async function belayIn(world: World, cwd: string, ...args: string[]) {
  const belay = world.startBelay([...args, "--json"], { cwd });
  return { ...(await belay.exited), json: JSON.parse(belay.stdout), stderr: belay.stderr };
}

async function heldRun(world: World, file = "a.txt", cwd = world.repo.root) {
  const { task } = world.script(write(file), say("Done."));
  return (await belayIn(world, cwd, "run", task, "--mode", "worktree", "--no-apply")).json;
}

/** Moves the project, and returns its folder with the way to run `belay` there. */
function moveProject(world: World, move = renameSync) {
  move(world.repo.root, join(world.root, "renamed"));
  const folder = world.folder("renamed");
  return { folder, belay: (...args: string[]) => belayIn(world, folder.root, ...args) };
}

function toAnotherDisk(from: string, to: string) {
  cpSync(from, to, { recursive: true });
  rmSync(from, { recursive: true });
}

test("a renamed project keeps its held work, with edits made by hand, and its reminder", async ({ world, repo }) => {
  const { id, workspace } = await heldRun(world);
  writeFileSync(join(workspace, "hand.txt"), "by hand\n");
  const { folder, belay } = moveProject(world);
  const reminds = async () => {
    const pi = world.startRpc({ cwd: folder.root });
    await pi.event(({ message }) => message?.includes?.(`/belay diff ${id}`));
    await pi.quit();
  };

  await reminds();
  expect((await belay("ls")).json).toMatchObject([{ id }]);
  await reminds();
  expect(await belay("apply", id)).toMatchObject({ code: 0 });
  expect([folder.read("a.txt"), folder.read("hand.txt")]).toEqual(["child\n", "by hand\n"]);
  expect(existsSync(repo.root)).toBe(false);
  expect(globSync(world.agent.path("belay/projects/repo-*"))).toEqual([]);
});

test("a renamed project keeps its workflows and schedules", async ({ world, model, repo }) => {
  model.on("Step", httpError(400));
  flow(world, 'return agent("Step", { mode: "worktree" });');
  await runFlow(world);
  await world.belay("schedule", "add", "Look", "--agent", "scout", "--cron", "0 9 1 1 *");
  const { folder, belay } = moveProject(world);

  model.on(/Go on with your task/, write("a.txt"), say("Mended."));
  expect((await belay("workflow", "resume", "last")).json).toMatchObject({ status: "completed", runs: [{}] });
  expect(folder.read("a.txt")).toBe("child\n");
  expect((await belay("schedule", "ls")).json).toMatchObject([{ cwd: folder.root }]);
  expect(existsSync(repo.root)).toBe(false);
});

test("gc in another project leaves what a renamed one needs", async ({ world }) => {
  const applied = await heldRun(world, "b.txt");
  await world.belay("apply", applied.id);
  const { id } = await heldRun(world);
  const { folder, belay } = moveProject(world);
  await belayIn(world, world.folder("other").root, "gc");

  expect([(await belay("apply", id)).code, (await belay("undo", applied.id)).code]).toEqual([0, 0]);
  expect([folder.has("a.txt"), folder.has("b.txt")]).toEqual([true, false]);
});

test("the move waits while a run is in use, and then joins what was done meanwhile", async ({ world }) => {
  const first = await heldRun(world);
  const store = new Store(world.agent.root);
  const { folder, belay } = moveProject(world);
  store.claim(first.id);
  expect(await belay("ls")).toMatchObject({ json: [], stderr: expect.stringMatching(`${first.id} is in use`) });
  const second = await heldRun(world, "b.txt", folder.root);
  store.release(first.id);

  for (const { id } of [first, second]) expect(await belay("apply", id)).toMatchObject({ code: 0 });
  expect([folder.read("a.txt"), folder.read("b.txt")]).toEqual(["child\n", "child\n"]);
});

test("a move that broke off is finished by the next command", async ({ world }) => {
  const { id } = await heldRun(world);
  const { folder, belay } = moveProject(world);
  // The record cannot be replaced, and by then the checkpoints have moved.
  const obstacle = world.agent.path(`belay/runs/${id}/run.json.${process.pid}.tmp`);
  mkdirSync(obstacle);
  expect((await belay("ls")).stderr).toMatch(/have not been brought here/);
  rmSync(obstacle, { recursive: true });

  expect(await belay("apply", id)).toMatchObject({ code: 0 });
  expect(folder.read("a.txt")).toBe("child\n");
});

test("where the folder cannot be known again, the way to its work is given", async ({ world, repo }) => {
  const { id } = await heldRun(world);
  const { folder, belay } = moveProject(world, toAnotherDisk);
  const way = `belay adopt ${repo.root}`;

  expect(await belay("ls")).toMatchObject({ json: [], stderr: expect.stringContaining(way) });
  expect((await belay("apply", "last")).json.error).toContain(way);
  const [resumed] = (await world.pi([manage("resume", id)], { cwd: folder.root })).results;
  expect(resumed).toMatchObject({ isError: true, text: expect.stringContaining(way) });
  expect(existsSync(repo.root)).toBe(false);

  expect(await belay("adopt", world.root)).toMatchObject({ code: 2 });
  expect(await belay("adopt", join(world.root, "typo"))).toMatchObject({ code: 2 });
  expect((await belay("adopt", repo.root)).json).toEqual({ runs: [id], workflows: [], schedules: [] });
  expect(await belay("apply", "last")).toMatchObject({ code: 0 });
  expect(folder.read("a.txt")).toBe("child\n");
});

test("/belay ls gives its list and the way to stranded runs in one notice, since Pi shows only the last", async ({
  world,
}) => {
  await heldRun(world);
  const { folder } = moveProject(world, toAnotherDisk);
  const { id } = await heldRun(world, "b.txt", folder.root);
  const pi = world.startRpc({ cwd: folder.root });

  await pi.request({ type: "prompt", message: "/belay ls" });

  const { message } = pi.events.findLast(({ method }) => method === "notify");
  expect(message).toMatch(new RegExp(`${id}.*belay adopt`, "s"));
});

test("runs stay with a new folder at the old path until they are adopted", async ({ world, repo }) => {
  const { id } = await heldRun(world);
  const { belay } = moveProject(world);
  mkdirSync(repo.root);

  expect(await belay("ls")).toMatchObject({ json: [], stderr: expect.stringContaining(`belay adopt ${repo.root}`) });
  await belay("adopt", repo.root);
  expect(await belay("ls")).toMatchObject({ json: [{ id }], stderr: "" });
});
