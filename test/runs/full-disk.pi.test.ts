import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { dirname, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { holdPoint } from "../support/commands.ts";
import { delegate, manage, inProcessTest as test } from "../support/fake/embedded.ts";
import { beforeWrites } from "../support/full-disk.ts";
import { reaches } from "../support/held.ts";
import { sample } from "../support/sample.ts";
import { callFlow, flow } from "../support/workflow-files.ts";

/** Makes the writes of this process to files that match `only` fail as on a full disk, between `fill` and `free`. */
function fullDisk(only: Pick<RegExp, "test">, onRefusal = () => {}) {
  let isFull = false;
  const spies = (["writeFileSync", "appendFileSync"] as const).map((name) => {
    const write = fs[name];
    return vi.spyOn(fs, name).mockImplementation((file, ...rest) => {
      if (isFull && only.test(String(file))) {
        onRefusal();
        throw Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC" });
      }
      write(file, ...rest);
    });
  });
  syncBuiltinESMExports();
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
    syncBuiltinESMExports();
  });
  return { fill: () => (isFull = true), free: () => (isFull = false) };
}

test("a result that met a full disk is stored once there is room, and the run can go on", async ({ world }) => {
  const disk = fullDisk(/run\.json/);
  const child = world.script(() => {
    disk.fill();
    return say("Found.");
  });
  const pi = world.startRpc();
  await pi.prompt(world.script(delegate({ task: child.task, mode: "scout" }), say("Done.")).task);
  expect(pi.results[0].text).toContain("could not be stored");
  disk.free();
  await reaches(world, child.task, "completed");

  const more = world.script(say("Found more."));
  await pi.prompt(world.script(manage("resume", "last", { message: more.task }), say("Done.")).task);
  expect(pi.results[1].run).toMatchObject({ status: "completed", answer: "Found more." });
  expect(pi.results[1].text).not.toContain("could not be stored");
});

test("a workflow that ended on a full disk can be resumed once there is room", async ({ world }) => {
  const disk = fullDisk(/workflow\.json/);
  const child = world.script(() => {
    disk.fill();
    return say("Found.");
  });
  flow(world, `return scout(${JSON.stringify(child.task)});`);
  const pi = world.startRpc();
  await pi.prompt(world.script(callFlow(), say("Done.")).task);
  expect(pi.results[0].text).toContain("could not be stored");
  disk.free();

  await pi.prompt(world.script(callFlow({ resume: "last" }), say("Done.")).task);

  expect(pi.results[1].text).toMatch(/completed.*Found\./s);
  expect(child.requests).toHaveLength(1);
});

test.for([
  { what: "its record", stays: /run\.json/, gitFails: false },
  { what: "the file and for git", stays: /repo.new/, gitFails: true },
])("a direct write that had no room for $what is not listed", async ({ stays, gitFails }, { world, repo }) => {
  // Git is another process, so it is made to fail by hiding its objects.
  const move = (from: string, to: string) => {
    for (const path of gitFails ? fs.globSync(world.agent.path(`belay/projects/*/git/${from}`)) : [])
      fs.renameSync(path, join(dirname(path), to));
  };
  const disk = fullDisk(stays, () => move("objects", "hidden"));
  const child = world.script(
    call("write", { path: "first", content: "a" }),
    () => {
      disk.fill();
      return call("write", { path: "new/file", content: "b" });
    },
    () => {
      disk.free();
      move("hidden", "objects");
      return say("Tried.");
    },
  );

  const { run } = await world.delegate({ task: child.task });

  expect(repo.has("new/file")).toBe(false);
  expect(run.changes.files).toEqual(["first"]);
  expect((await world.belay("log", run.id, "--json")).json.map(({ files }) => files)).toEqual([["first"], [], []]);
});

test("a landing with no room for its record leaves only its files in the checkout", async ({ world, repo }) => {
  const disk = fullDisk({ test: (file: string) => /run\.json/.test(file) && repo.has("landed") });
  disk.fill();
  const child = world.script(call("write", { path: "landed", content: "a" }), say("Wrote."));
  const pi = world.startRpc();

  await pi.prompt(world.script(delegate({ task: child.task, mode: "worktree" }), say("Done.")).task);

  expect(pi.results[0].text).toMatch(/applied: landed.*could not be stored/s);
  expect(fs.readdirSync(repo.root).filter((name) => name.startsWith(".belay-"))).toEqual([]);
  disk.free();
  await pi.prompt(world.script(manage("undo", "last"), say("Done.")).task);
  expect(repo.has("landed")).toBe(false);
});

for (const { what, files, says } of sample([
  { what: "the claim", files: /claims/, says: "could not be recovered" },
  { what: "the checkout's lock", files: /projects.*lock/, says: "paused 1 run" },
])) {
  test(`a crashed run is still recovered after a start with no room for ${what}`, async ({ world, repo }) => {
    const hold = holdPoint(world.folder("hold"));
    const crashing = world.startPi(
      [delegate({ task: world.script(bash("touch f"), bash(`touch g; ${hold.command}`)).task })],
      {
        ownProcess: true,
      },
    );
    await hold.reached();
    await crashing.kill("SIGKILL");

    // Only Pi loads the extension that fills the disk. Its claim on the run ends with its process.
    beforeWrites(world, files, "throw noSpace();");
    expect((await world.pi([], { ownProcess: true })).stderr).toContain(says);
    expect((await world.belay("ls", "--json")).json).toMatchObject([{ status: "paused", reason: "crash" }]);
    expect(await world.belay("undo", "last", "--all")).toMatchObject({ code: 0 });
    expect([repo.has("f"), repo.has("g")]).toEqual([false, false]);
  });
}

test("a write that follows a command whose checkpoint failed stays in the checkpoint", async ({ world, repo }) => {
  const disk = fullDisk(/projects.*lock/);
  const hold = holdPoint(world.folder("hold"));
  const pi = world.startPi([delegate({ task: world.script(bash(`echo a > f; ${hold.command}`), say("Ran.")).task })]);
  await hold.reached();
  disk.fill();
  hold.release();
  await pi.exited;
  expect(pi.results[0].run.error).toContain("ENOSPC");
  disk.free();

  world.model.on(/Write it\.$/, call("write", { path: "f", content: "b\n" }), say("Wrote."));
  const { checkpoint } = (await world.belay("resume", "last", "Write it.", "--json")).json;
  expect(repo.git(`--git-dir=${checkpoint.repo}`, "show", `${checkpoint.commit}:f`)).toBe("b\n");
  expect(await world.belay("undo", "last", "--all")).toMatchObject({ code: 0 });
  expect(repo.has("f")).toBe(false);
});
