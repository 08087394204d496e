import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { inBackground, manage, test, type World } from "../support/fake/world.ts";
import { reaches } from "../support/held.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const SENT_BACK = /Your work is not accepted yet/;
const APPLIED = { status: "completed", changes: { state: "applied" } };
const REJECTED = { status: "failed", reason: "verify", changes: { state: "held" } };
const write = (path, content) => call("write", { path, content });
const writer = (world: World, path: string, content: string, verify?: string) => ({
  task: world.script(write(path, content), say("Written.")).task,
  mode: "worktree",
  verify,
});

test.for(["worktree", "direct"])(
  "a failed verify goes back to a %s writer with its output",
  async (mode, { world, repo }) => {
    const repairs = world.model.on(SENT_BACK, write("f", "good"), say("Mended."));

    const { run } = await world.delegate({ ...writer(world, "f", "bad", 'echo "saw $(cat f)"; grep -q good f'), mode });

    expect(repairs[0].messages.at(-1).text).toContain("saw bad");
    expect(run).toMatchObject({ ...APPLIED, answer: "Mended.", evidence: [{ check: "verify", ok: true }] });
    expect(repo.read("f")).toBe("good");
  },
);

test("work that never passes is held, and apply checks it again unless told not to", async ({ world, repo }) => {
  const repairs = world.model.on(SENT_BACK, say("It is fine."));

  const { run } = await world.delegate(writer(world, "f", "bad", "cat f; false"));

  expect(repairs).toHaveLength(2);
  expect(run).toMatchObject({ ...REJECTED, evidence: [{ ok: false, detail: expect.stringContaining("bad") }] });
  expect((await world.belay("apply", run.id)).code).toBe(1);
  expect(repo.has("f")).toBe(false);
  expect((await world.belay("apply", run.id, "--no-verify")).code).toBe(0);
  expect(repo.read("f")).toBe("bad");
});

test("a direct writer that fails verify keeps its changes, which can be undone", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const { run } = await world.delegate({ ...writer(world, "f", "bad", "false"), mode: "direct" });
  expect(run).toMatchObject({ ...REJECTED, changes: { state: "applied", files: ["f"] } });
  expect(repo.read("f")).toBe("bad");
  expect((await world.belay("undo", run.id)).code).toBe(0);
  expect(repo.has("f")).toBe(false);
});

test("two writers that each pass alone but fail together do not both land", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const holds = ["a", "b"].map((name) => holdPoint(world.folder(name)));
  const tasks = ["a", "b"].map((name, at) => writer(world, name, "x", `${holds[at].command}; ! test -e a -a -e b`));
  const result = world.delegate(...tasks);
  for (const hold of holds) await hold.reached();
  for (const hold of holds) hold.release();

  const { runs } = await result;

  expect(runs.toSorted((a, b) => a.status.localeCompare(b.status))).toMatchObject([APPLIED, REJECTED]);
  expect(["a", "b"].filter((name) => repo.has(name))).toHaveLength(1);
});

test("a slow verify does not hold up a landing from another process", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const slow = world.delegate(writer(world, "slow", "x", hold.command));
  await hold.reached();

  expect((await world.delegate(writer(world, "quick", "x", "true"))).run).toMatchObject(APPLIED);
  expect([repo.has("quick"), repo.has("slow")]).toEqual([true, false]);

  hold.release();
  expect((await slow).run.changes).toEqual({ state: "applied", files: ["slow"] });
  expect([repo.has("quick"), repo.has("slow")]).toEqual([true, true]);
});

test.for([
  ["another line", "9", "applied", LINES.replace("1", "child").replace("9", "user")],
  ["the same line", "1", "conflict", LINES.replace("1", "user")],
])("the user's edit to %s during verify survives", async ([, line, state, content], { world, repo }) => {
  world.settings({ repairs: 0 });
  repo.commit({ f: LINES });
  const hold = holdPoint(world.folder("hold"));
  const result = world.delegate(writer(world, "f", LINES.replace("1", "child"), hold.command));
  await hold.reached();
  repo.write("f", LINES.replace(line, "user"));
  repo.write("other", "user");
  hold.release();

  expect((await result).run.changes).toEqual({ state, files: ["f"] });
  expect([repo.read("f"), repo.read("other")]).toEqual([content, "user"]);
});

test("what verify writes does not land, even after a repair", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "*.local\n" });
  world.model.on(SENT_BACK, write("mended", "x"), say("Mended."));
  const child = world.script(write("f", "child"), write("a.local", "child"), say("Written."));
  const verify = "echo verify | tee -a f a.local report; rm README.md; test -e mended";

  const { run } = await world.delegate({ task: child.task, mode: "worktree", verify });

  expect(run.changes).toEqual({ state: "applied", files: ["a.local", "f", "mended"] });
  expect(["f", "a.local", "report", "README.md"].map((file) => repo.read(file))).toEqual([
    "child",
    "child",
    undefined,
    "hello\n",
  ]);
});

test("verifyMs ends a verify, with its processes", async ({ world, repo, clock }) => {
  world.settings({ verifyMs: 60_000, repairs: 0, crossCheck: false });
  const hold = holdPoint(world.folder("hold"));
  const result = world.delegate(writer(world, "f", "x", hold.command));
  await hold.reached();
  clock.advance(60_000);
  const { run } = await result;
  expect(run).toMatchObject({ ...REJECTED, error: expect.stringContaining('"verifyMs" (60000 ms)') });
  expect([isRunning(await hold.reached()), repo.has("f")]).toEqual([false, false]);
});

/** A background writer whose verify has scribbled in its folder, and now waits. */
async function midVerify(world: World) {
  const hold = holdPoint(world.folder("hold"));
  const task = { ...writer(world, "f", "x", `touch scribble; ${hold.command}`), name: "checked" };
  const pi = world.startRpc();
  await pi.prompt(world.script(inBackground(task), say("Started.")).task);
  const act = (action: string, more = {}) =>
    pi.prompt(world.script(manage(action, "checked", more), say("Done.")).task);
  return { pi, hold, act, pid: await hold.reached() };
}

test("a pause during verify holds the work, and a resume lands it", async ({ world, repo }) => {
  world.settings({ graceMs: 100 });
  const scene = await midVerify(world);

  await scene.act("pause");

  await reaches(world, "checked", "paused");
  const { json: paused } = await world.belay("show", "checked", "--json");
  expect(paused).toMatchObject({ reason: "user", answer: "Written.", changes: { state: "held", files: ["f"] } });
  await expect.poll(() => isRunning(scene.pid)).toBe(false);
  expect(repo.has("f")).toBe(false);

  scene.hold.release();
  const { json: resumed } = await world.belay("resume", "checked", "--json");
  expect(resumed).toMatchObject({ ...APPLIED, evidence: [{ ok: true }] });
  expect([repo.read("f"), repo.has("scribble")]).toEqual(["x", false]);
});

test("a stop during verify lands nothing", async ({ world, repo }) => {
  const { act, pid } = await midVerify(world);
  await act("stop");
  await reaches(world, "checked", "stopped");
  expect((await world.belay("show", "checked", "--json")).json.changes).toEqual({ state: "held", files: ["f"] });
  expect([isRunning(pid), repo.has("f")]).toEqual([false, false]);
});

test("a steer during verify is refused, since no turn may follow", async ({ world }) => {
  const { pi, act } = await midVerify(world);
  await act("steer", { message: "One more thing." });
  expect(pi.results[1]).toMatchObject({ isError: true, text: expect.stringContaining('"resume"') });
});
