// What a power cut leaves: files that have their names, and no content.
import { chmodSync, globSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { checkRepositories } from "../../src/doctor/repositories.ts";
import { Lease } from "../../src/store/lease.ts";
import { Store } from "../../src/store/store.ts";
import { bash, call, say } from "../../src/testing/index.ts";
import { IsolatedWork } from "../../src/work/isolated/isolated-work.ts";
import { sandboxTest, test, type World } from "../support/fake/world.ts";
import { heldWork } from "../support/held-work.ts";

function empty(world: World, pattern: string) {
  const files = globSync(world.agent.path("belay", pattern));
  expect(files, pattern).not.toEqual([]);
  for (const file of files) {
    chmodSync(file, 0o600);
    truncateSync(file);
  }
}
const emptyObject = (world: World, id: string) =>
  empty(world, `projects/*/git/objects/${id.slice(0, 2)}/${id.slice(2).trim()}`);
const direct = async (world: World, command: string) =>
  (await world.delegate({ task: world.script(bash(command), say("Done.")).task })).run;
const hold = (world: World, file: string) =>
  heldWork(new Store(world.agent.root), world.repo.root, (root) => writeFileSync(join(root, file), file));

for (const object of ["HEAD:deep/only", "HEAD:deep"]) {
  test(`the empty object of ${object} is stored again before a child deletes the file`, async ({ world, repo }) => {
    repo.commit({ "deep/only": "the only copy" });
    await direct(world, "touch first");
    emptyObject(world, repo.git("rev-parse", object));
    const { id } = await direct(world, "rm deep/only");
    expect(await world.belay("undo", id)).toMatchObject({ code: 0 });
    expect(repo.read("deep/only")).toBe("the only copy");
  });
}

test("an empty object of held work is stored again from its workspace", async ({ world, repo }) => {
  const { id, workspace } = await hold(world, "held");
  emptyObject(world, repo.git("hash-object", join(workspace.root, "held")));
  expect(await world.belay("apply", id)).toMatchObject({ code: 0 });
  expect(repo.read("held")).toBe("held");
});

test("doctor finds an empty object, and then one that could not be stored again", async ({ world, repo }) => {
  const check = () => checkRepositories(world.agent.root, repo.root);
  await direct(world, "echo lost > file");
  expect(await check()).toEqual([]);
  emptyObject(world, repo.git("hash-object", "file"));
  rmSync(repo.path("file"));
  expect(await check()).toMatchObject([{ level: "error", message: expect.stringContaining("1 empty object file") }]);
  await direct(world, "true");
  expect(await check()).toMatchObject([{ level: "warning", message: expect.stringContaining("missing blob") }]);
});

for (const file of ["index", "permissions.json", "workspaces/*/index", "workspaces/*/state.json"]) {
  test(`an empty ${file} costs no work, the user's or the run's`, async ({ world, repo }) => {
    chmodSync(repo.write("tracked.log", "tracked"), 0o600);
    repo.commit();
    repo.commit({ ".gitignore": "*.log\n" });
    world.settings({ retainDays: 0 });
    const { id, workspace } = await hold(world, "held");
    await world.belay("discard", (await hold(world, "other")).id);
    writeFileSync(join(workspace.root, "by-hand"), "mine");
    empty(world, `projects/*/${file}`);

    expect((await world.belay("gc", "--json")).json.problems).toEqual([]);
    const { json } = await world.belay("apply", id, "--json");
    expect(json.changes).toMatchObject({ state: "applied", files: ["by-hand", "held"] });
    expect(repo.read("tracked.log")).toBe("tracked");
  });
}

test("a workspace with an empty state does not pass for that of the run that takes it", async ({ world, repo }) => {
  const first = await hold(world, "first");
  first.workspace.remove();
  await world.belay("apply", (await hold(world, "second")).id);
  await world.belay("undo", "last");
  empty(world, "projects/*/workspaces/*/state.json");
  const lease = Lease.ifFree(new Store(world.agent.root), first.id);
  await new IsolatedWork(lease).open();
  lease.release();
  await world.belay("apply", first.id);
  expect([repo.has("first"), repo.has("second")]).toEqual([true, false]);
});

for (const workspaceView of ["auto", "copy"]) {
  sandboxTest(`a run resumes with empty records of its ${workspaceView} view`, async ({ world, repo }) => {
    world.settings({ workspaceView, graceTurns: 0, retainDays: 0 });
    repo.commit({ ".gitignore": "deps\n" });
    repo.write("deps/package", "installed");
    await world.belay("discard", (await hold(world, "other")).id);
    const { task } = world.script(bash("echo stashed > README.md; git stash; echo a > a"), call("ls", {}));
    const { run } = await world.delegate({ task, agent: "builder", maxTurns: 2 });
    empty(world, "{projects/*/{workspaces/*/view/{,clones/},history-loans/}*.json,runs/*/git.json}");

    expect((await world.belay("gc", "--json")).json.problems).toEqual([]);
    world.model.on(/Go on/, bash("git stash pop && cp deps/package b"), say("Done."));
    const { json } = await world.belay("resume", run.id, "Go on.", "--json");
    expect(json.changes).toMatchObject({ state: "applied", files: ["README.md", "a", "b"] });
  });
}
