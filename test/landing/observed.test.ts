import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { delegateSteps, LANDED, REFUSED, write } from "../support/child-run.ts";
import { holdPoint } from "../support/commands.ts";
import { edit, LINES, linesWith, read, resumeWith, sh, shown, succeeds, warningOf } from "../support/edits.ts";
import { delegate, test, type World } from "../support/fake/world.ts";
import { after, held, storedRuns } from "../support/held.ts";
import { listing } from "../support/listing.ts";

const MODES = ["direct", "worktree"];
const passed = (run) => run.evidence.some(({ check, ok }) => check === "verify" && ok);

async function writer(world: World, task: object, ...more) {
  world.repo.commit({ f: LINES });
  return (await delegateSteps(world, [edit("f", "1", "child"), ...more], task)).run;
}

test.for(MODES)("undo takes back both of a %s run's landings, or neither", async (mode, { world, repo }) => {
  const { id } = await writer(world, { mode });
  repo.write("f", linesWith({ 1: "child", 2: "user" }));
  const { run } = await resumeWith(world, id, write("g"), edit("f", "9", "second"));
  expect(run.changes.files).toEqual(["f", "g"]);
  expect(await succeeds(world, "diff", id)).toMatch(/\+child\n.*\+second\n/s);

  const before = listing(repo.root);
  expect(await world.belay("undo", id, "--all")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("conflict"),
  });
  expect(listing(repo.root)).toEqual(before);

  repo.write("f", linesWith({ 1: "child", 5: "user", 9: "second" }));
  await succeeds(world, "undo", id, "--all");
  expect([repo.read("f"), repo.has("g")]).toEqual([linesWith({ 5: "user" }), false]);
  await succeeds(world, "apply", id);
  expect(repo.read("f")).toBe(linesWith({ 1: "child", 5: "user", 9: "second" }));
});

test("a run lists a landing that the user's later edit lies beside", async ({ world, repo }) => {
  const { id } = await writer(world, { mode: "worktree" });
  repo.write("f", linesWith({ 1: "child", 2: "user" }));
  expect((await resumeWith(world, id, write("g"))).run.changes.files).toEqual(["f", "g"]);
  repo.write("f", linesWith({ 1: "mine", 2: "user" }));
  await succeeds(world, "undo", id);
  expect([repo.read("f"), repo.has("g")]).toEqual([linesWith({ 1: "mine", 2: "user" }), false]);
});

test.for(MODES)("an undo finds nothing while a %s run's changes are stashed", async (mode, { world, repo }) => {
  const { id } = await writer(world, { mode });
  sh(world, "git stash");
  expect(warningOf(await shown(world, id), "tree-differs")).toMatch(/not in the checkout now: f\b/);
  expect(await world.belay("undo", id, "--json")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("found nothing"),
    json: LANDED,
  });
  sh(world, "git stash pop");
  expect((await shown(world, id)).warnings).toEqual([]);
  await succeeds(world, "undo", id);
  expect(repo.read("f")).toBe(LINES);
});

test("what a stash hid from one undo, a second takes back", async ({ world, repo }) => {
  const { id } = await writer(world, {}, write("new"));
  sh(world, "git stash");
  expect(await succeeds(world, "undo", id)).toMatch(/were not in the checkout.*: f\./);
  sh(world, "git stash pop");
  expect(warningOf(await shown(world, id), "tree-differs")).toMatch(/in the checkout again: f\b/);
  await succeeds(world, "undo", id);
  expect([repo.read("f"), repo.has("new")]).toEqual([LINES, false]);
  expect((await world.belay("undo", id)).code).toBe(2);
});

test.for([{}, { mode: "worktree" }, { mode: "worktree", verify: "grep -q child f" }])(
  "apply puts back applied changes that have left the tree (%j)",
  async (task, { world, repo }) => {
    const { id } = await writer(world, task, write("new"));
    expect((await world.belay("apply", id)).code).toBe(2);
    repo.write("f", linesWith({ 1: "user" }));
    expect(await world.belay("apply", id, "--json")).toMatchObject({ code: 1, json: LANDED });
    repo.write("f", linesWith({ 9: "user" }));
    expect((await world.belay("apply", id, "--json")).json.changes).toEqual({ state: "applied", files: ["f", "new"] });
    expect(repo.read("f")).toBe(linesWith({ 1: "child", 9: "user" }));
    await succeeds(world, "undo", id);
    expect([repo.read("f"), repo.has("new")]).toEqual([linesWith({ 9: "user" }), false]);
  },
);

test.for(MODES)(
  "apply puts back a %s run's own edits, and not the user's between them",
  async (mode, { world, repo }) => {
    const { id } = await writer(world, { mode });
    repo.write("f", linesWith({ 1: "child", 2: "user" }));
    await resumeWith(world, id, edit("f", "9", "second"));
    sh(world, "git checkout f");
    await succeeds(world, "apply", id);
    expect(repo.read("f")).toBe(linesWith({ 1: "child", 9: "second" }));
    await succeeds(world, "undo", id, "--all");
    expect(repo.read("f")).toBe(LINES);
  },
);

test("while apply puts some files back, the stored run still has the others", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const { id } = await writer(
    world,
    { mode: "worktree", verify: `! test -e again || { ${hold.command}; }` },
    write("new"),
  );
  sh(world, "git checkout f; touch again");
  const applying = world.belay("apply", id);
  await hold.reached();
  expect(storedRuns(world)[0].changes.files).toEqual(["f", "new"]);
  hold.release();
  expect([(await applying).code, repo.read("f")]).toEqual([0, linesWith({ 1: "child" })]);
});

test("a line that anyone writes is no sign of a run's changes", async ({ world, repo }) => {
  const functions = (...names: string[]) => names.map((name) => `function ${name}() {\n  return 1;\n}\n`).join("");
  repo.commit({ f: functions("old") });
  const { run } = await delegateSteps(world, [write("f", functions("old", "childs"))], {});
  repo.write("f", functions("users", "old"));
  expect(warningOf(await shown(world, run.id), "tree-differs")).toBeDefined();
});

test("the user's moved and blank lines outlast a child's settling of a conflict", async ({ world, repo }) => {
  world.model.on(/conflict markers in: f/, write("f", linesWith({ 1: "child" })), say("Settled."));
  const moved = { 5: "5\n", 8: "9", 9: "8" };
  await writer(
    world,
    { mode: "worktree" },
    after(() => repo.write("f", linesWith({ 1: "user", ...moved })), write("g")),
  );
  expect(repo.read("f")).toBe(linesWith({ 1: "child", ...moved }));
});

test("undo does not delete a moved file if its old place has been taken since", async ({ world, repo }) => {
  repo.write("f", LINES);
  const { run } = await delegateSteps(world, [bash("mv f moved")], {});
  repo.write("f", "user\n");
  await resumeWith(world, run.id, edit("f", "user", "user\nchild"));
  expect((await world.belay("undo", run.id, "--all")).code).toBe(1);
  expect(repo.read("moved")).toBe(LINES);
});

test("an undo that follows the user's rename says so", async ({ world, repo }) => {
  const { id } = await writer(world, {});
  sh(world, "mv f renamed");
  expect(await succeeds(world, "undo", id)).toContain("followed a rename to renamed");
  expect(repo.read("renamed")).toBe(LINES);
});

test("an undo that a later run blocks names that run, and no other", async ({ world }) => {
  world.repo.commit({ f: LINES });
  const run = async (...args: [string, string]) => (await delegateSteps(world, [edit("f", ...args)], {})).run.id;
  const [earlier, id, later] = [await run("9", "earlier"), await run("1", "child"), await run("child", "later")];
  const { code, stderr } = await world.belay("undo", id);
  expect([code, stderr]).toEqual([1, expect.stringContaining(later)]);
  expect(stderr).not.toContain(earlier);
});

test("work that is held after a landing outlasts an undo and gc", async ({ world, repo }) => {
  world.settings({ retainDays: 0, repairs: 0 });
  const { id } = await writer(world, { mode: "worktree", verify: "! test -e bad" });
  expect((await resumeWith(world, id, write("bad"))).run).toMatchObject(REFUSED);
  await succeeds(world, "undo", id);
  expect(repo.read("f")).toBe(LINES);
  await succeeds(world, "gc");
  expect((await shown(world, id)).changes).toEqual({ state: "held", files: ["bad", "f"] });
  await succeeds(world, "apply", id, "--no-verify");
  expect([repo.read("f"), repo.has("bad")]).toEqual([linesWith({ 1: "child" }), true]);
});

test.for(MODES)("a %s run that breaks its check after a pass, and pauses, shows no pass", async (mode, { world }) => {
  world.settings({ graceTurns: 0 });
  const first = await writer(world, { mode, verify: "grep -q child f", maxTurns: 2 });
  expect(passed(first)).toBe(true);
  const { run } = await resumeWith(world, first.id, edit("f", "child", "broken"), read("f"), read("f"));
  expect([run.status, passed(run)]).toEqual(["paused", false]);
});

test("a pass does not outlast an edit by hand, nor a direct run's return to another tree", async ({ world, repo }) => {
  const direct = await writer(world, { verify: "true" });
  await succeeds(world, "undo", direct.id);
  repo.write("other", "user");
  expect(passed((await world.belay("apply", direct.id, "--json")).json)).toBe(false);

  const { run } = await delegateSteps(world, [write("g")], { mode: "worktree", verify: "true", apply: false });
  writeFileSync(join(run.workspace, "g"), "by hand");
  expect(passed((await world.belay("stop", run.id, "--json")).json)).toBe(false);
});

test("a run that failed its verify is completed once apply has verified and landed it", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const run = await writer(world, { mode: "worktree", verify: "test -e needed" });
  expect(run).toMatchObject(REFUSED);
  repo.write("needed", "");
  const { json } = await world.belay("apply", run.id, "--json");
  expect(json).toMatchObject(LANDED);
  expect([json.reason, json.error, passed(json)]).toEqual([undefined, undefined, true]);
});

test.for([
  ["a tool", write("f", linesWith({ 1: "child" })), LANDED],
  ["a command", bash("sed -i.old -e /^[\\<=\\>u]/d -e s/kept/9/ f; rm f.old"), LANDED],
  ["a change right beside them", write("f", linesWith({ 1: "child", 8: "more" })), { changes: { state: "conflict" } }],
] as const)("a child that settles a conflict with %s keeps the user's other edits", async (row, { world, repo }) => {
  const [, settling, expected] = row;
  world.settings({ repairs: 1 });
  world.model.on(/conflict markers in: f/, read("f"), settling, say("Settled."));
  const userEdits = () => repo.write("f", linesWith({ 1: "user", 9: "kept" }));
  const tools = ["read", "write", "edit", "bash"];
  const run = await writer(world, { mode: "sandbox", tools }, after(userEdits, write("g")));
  expect(run).toMatchObject(expected);
  expect(repo.read("f")).toBe(linesWith({ 1: expected === LANDED ? "child" : "user", 9: "kept" }));
  expect(warningOf(run, "merged-conflict")).toMatch(/ in f\b/);
  if (expected === LANDED) expect((await world.belay("undo", run.id, "--json")).json.warnings).toEqual([]);
});

test("an edit by hand after a pause during verify is kept", async ({ world, repo, clock }) => {
  const hold = holdPoint(world.folder("hold"));
  const { task } = world.script(write("f"), say("Wrote."));
  const pi = world.startPi([delegate({ task, mode: "worktree", verify: `echo junk > junk; ${hold.command}` })]);
  await hold.reached();
  const pausing = world.belay("pause", storedRuns(world)[0].id);
  await expect.poll(() => clock.advance(120_000) ?? pi.results.length).toBe(1);
  await pausing;
  const { run } = pi.results[0];
  writeFileSync(join(run.workspace, "f"), "by hand");
  await succeeds(world, "apply", run.id, "--no-verify");
  expect([repo.read("f"), repo.has("junk")]).toEqual(["by hand", false]);
});

test("an edit by hand after a crash during verify is kept", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const { task } = world.script(write("f"), say("Wrote."));
  const pi = world.real.startPi([delegate({ task, mode: "worktree", verify: `echo junk > junk; ${hold.command}` })]);
  await hold.reached();
  await pi.kill("SIGKILL");
  const run = await shown(world, "last");
  writeFileSync(join(run.workspace, "f"), "by hand");
  await succeeds(world, "apply", run.id, "--no-verify");
  expect([repo.read("f"), repo.has("junk")]).toEqual(["by hand", false]);
});

test.for(MODES)("a %s writer does not make its project again once that is renamed", async (mode, { world, repo }) => {
  const last = held(write("new/file"));
  const pi = world.startPi([delegate({ task: world.script(write("first"), last.step, say("Wrote.")).task, mode })]);
  await last.asked;
  renameSync(repo.root, `${repo.root}-renamed`);
  last.release();
  await pi.exited;
  expect(existsSync(repo.root)).toBe(false);
  if (mode === "direct") return;
  const { run } = pi.results[0];
  expect(run).toMatchObject({
    status: "failed",
    error: expect.stringContaining("belay adopt"),
    changes: { state: "held" },
  });
  renameSync(`${repo.root}-renamed`, repo.root);
  expect((await world.belay("apply", run.id, "--json")).json).toMatchObject(LANDED);
});

test.for(MODES)(
  "what a stash hid from the undo of a %s run is found once it is back",
  async (mode, { world, repo }) => {
    const { id } = await writer(world, { mode });
    sh(world, "git stash");
    await resumeWith(world, id, edit("f", "9", "second"));
    await succeeds(world, "undo", id, "--all");
    expect(warningOf(await shown(world, id), "tree-differs")).toBeUndefined();

    sh(world, "git stash pop");

    expect(warningOf(await shown(world, id), "tree-differs")).toContain("in the checkout again: f");
    await succeeds(world, "undo", id, "--all");
    expect(repo.read("f")).toBe(LINES);
  },
);
