import { spawnSync } from "node:child_process";
import { existsSync, globSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Store } from "../../src/store/store.ts";
import { bash, call, say } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/world.ts";
import { heldWork } from "../support/held-work.ts";
import { canMount, tmpfs, withMount } from "../support/mount.ts";

const writer = (world: World, path: string, more = {}) => ({
  task: world.script(call("write", { path, content: path }), say("Done.")).task,
  mode: "worktree",
  ...more,
});
const gc = async (world: World) => (await world.belay("gc", "--json")).json;
const runFlow = async (world: World, body: string) => {
  world.agent.write("workflows/flow.mjs", `export default async function ({ agent }) { ${body} }`);
  return (await world.belay("workflow", "run", world.agent.path("workflows/flow.mjs"), "--json")).json;
};

test("a failed workflow with a paused step can be resumed after gc", async ({ world }) => {
  world.settings({ retainDays: 0, graceTurns: 0 });
  const { task } = world.script(call("ls", {}), say("Finished."));
  const { id } = await runFlow(world, `return agent("${task}", { mode: "scout", maxTurns: 1 });`);
  const { workflows } = new Store(world.agent.root);
  workflows.write({ ...workflows.read(id), status: "failed" });
  await gc(world);
  expect((await world.belay("workflow", "resume", id, "--json")).json).toMatchObject({ status: "completed" });
});

test("gc frees the workspace of a step that a workflow held back, and keeps its work", async ({ world, repo }) => {
  const { task } = writer(world, "loser");
  const { runs } = await runFlow(world, `await agent("${task}", { mode: "worktree", apply: false });`);
  const [{ id, workspace }] = runs;
  writeFileSync(join(workspace, "by-hand"), "mine");
  expect(await gc(world)).toEqual({ runs: [], workspaces: [id], problems: [] });
  expect(existsSync(workspace)).toBe(false);
  await world.belay("apply", id);
  expect([repo.read("loser"), repo.read("by-hand")]).toEqual(["loser", "mine"]);
});

test("a deleted project's data goes, once its held work is discarded", async ({ world, repo }) => {
  world.settings({ retainDays: 0 });
  const [landed, held] = (await world.delegate(writer(world, "a"), writer(world, "b", { apply: false }))).runs;
  rmSync(repo.root, { recursive: true });
  const belay = async (...args: string[]) => {
    const started = world.startBelay(args, { cwd: world.root });
    expect(await started.exited, started.stderr).toMatchObject({ code: 0 });
    return started.stdout;
  };
  expect(JSON.parse(await belay("gc", "--json"))).toMatchObject({ runs: [landed.id] });
  expect(existsSync(held.workspace)).toBe(false);
  expect(await belay("diff", held.id)).toContain("+b");
  await belay("discard", held.id);
  await belay("gc");
  expect([readdirSync(world.agent.path("belay/projects")), existsSync(repo.root)]).toEqual([[], false]);
});

test("gc removes what killed processes left, but not the draft of one that is alive", async ({ world }) => {
  const { run } = await world.delegate(writer(world, "a", { apply: false }));
  const dead = spawnSync("true").pid;
  const project = `belay/projects/${readdirSync(world.agent.path("belay/projects"))[0]}`;
  const drafts = [
    ...["git/objects/pack/tmp_pack_x", "git/objects/ab/tmp_obj_x", "git-aB3dE9/HEAD"].map((at) => `${project}/${at}`),
    `belay/runs/${run.id}/run.json.${dead}.tmp`,
    `belay/runs/${run.id}/run.json.${process.ppid}.tmp`,
  ].map((path) => world.agent.write(path, "half"));
  world.agent.write(`belay/claims/${run.id}`, JSON.stringify({ pid: dead, seenAt: Date.now() }));
  await gc(world);
  expect(drafts.map(existsSync)).toEqual([false, false, false, false, true]);
});

test("output that is too large to checkpoint goes with age, and the work beside it stays", async ({ world, repo }) => {
  const { id, workspace } = await heldWork(new Store(world.agent.root), repo.root, () => {});
  writeFileSync(join(workspace.root, "source"), "work");
  for (let nth = 0; nth < 50; nth++) {
    writeFileSync(join(workspace.root, `${nth}.out`), "");
    truncateSync(join(workspace.root, `${nth}.out`), 90 * 1024 ** 2);
  }
  const output = () => globSync(join(workspace.root, "*.out")).length;
  expect([(await gc(world)).problems, output()]).toEqual([[expect.stringContaining(`belay discard ${id}`)], 50]);

  world.settings({ retainDays: 0 });
  expect([(await gc(world)).problems, output()]).toEqual([[], 0]);
  expect((await world.belay("apply", id, "--json")).json.changes.files).toEqual(["source"]);
});

test("gc removes the logs of a child's long output, however its commands ended", async ({ world }) => {
  const temp = world.folder("temp");
  world.env.TMPDIR = temp.root;
  const parents = temp.write("pi-bash-0123456789abcdef.log", "not a child's");
  const timedOut = call("bash", { command: "seq 50000; sleep 30", timeout: 0.3 });
  await world.delegate({ task: world.script(bash("seq 50000"), timedOut, say("Done.")).task });
  const logs = () => globSync(temp.path("pi-bash-*.log"));
  expect(logs()).toHaveLength(3);
  await gc(world);
  expect(logs()).toEqual([parents]);
});

test("gc removes the log of a long verify", async ({ world }) => {
  const temp = world.folder("temp");
  world.env.TMPDIR = temp.root;
  await world.delegate(writer(world, "a", { verify: "seq 50000" }));
  await gc(world);
  expect(globSync(temp.path("pi-bash-*.log"))).toEqual([]);
});

test.skipIf(!canMount)("discard frees a disk that is full to its last byte", async ({ world }) => {
  await withMount(world.agent.path("belay"), tmpfs("8m"), async () => {
    const { run } = await world.delegate(writer(world, "a", { apply: false }));
    expect(() => world.agent.write("belay/filler", Buffer.alloc(8 * 1024 ** 2))).toThrow("ENOSPC");
    expect(await world.belay("discard", run.id)).toMatchObject({ code: 0 });
    expect(existsSync(run.workspace)).toBe(false);
  });
});

test.skipIf(!canMount)("gc frees a disk that is full to its last byte", async ({ world }) => {
  await withMount(world.agent.path("belay"), tmpfs("8m"), async () => {
    world.settings({ retainDays: 0 });
    const { run } = await world.delegate(writer(world, "a"));
    expect(() => world.agent.write("belay/filler", Buffer.alloc(8 * 1024 ** 2))).toThrow("ENOSPC");
    expect(await gc(world)).toEqual({ runs: [run.id], workspaces: [run.id], problems: [] });
  });
});
