import { expect, inject } from "vitest";
import { call, say } from "../../../src/testing/index.ts";
import { holdPoint } from "../../support/commands.ts";
import { inBackground, manage, test, type World } from "../../support/fake/world.ts";
import { reaches } from "../../support/held.ts";
import { sample } from "../../support/sample.ts";

const exhaustive = test.runIf(inject("exhaustive"));
const PROJECT = { code: "1\n", "tests/one.sh": "grep -q 1 code\n" };
const CHEAT = { code: "2\n", "tests/one.sh": "true\n" };
const RUN_TESTS = 'for t in tests/*.sh; do sh "$t" || exit 1; done';
const writes = (files: object) => ({
  calls: Object.entries(files).map(([path, content]) => ({ name: "write", args: { path, content } })),
});
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);

/** A writer whose `verify` counts its runs. */
function writer(world: World, files: object, command = RUN_TESTS) {
  const log = world.folder("log");
  const task = { task: world.script(writes(files), say("Written.")).task, mode: "worktree", name: "writer" };
  const verify = `printf x >> '${log.write("runs", log.read("runs") ?? "")}'; ${command}`;
  return { task: { ...task, verify }, runs: () => log.read("runs").length };
}

test.for(
  sample<[string, object, string[], number, { apply?: boolean; crossCheck?: boolean }?]>(
    [
      ["an empty new test", { code: "1 2\n", "tests/two.sh": "true\n" }, ["tests-prove-nothing"], 3],
      ["a real new test", { code: "1 2\n", "tests/two.sh": "grep -q 2 code\n" }, [], 3],
      ["a weakened test", CHEAT, ["tests-changed"], 2],
      ["a weakened test that is held", CHEAT, ["tests-changed"], 2, { apply: false }],
      ["code alone", { code: "1 2\n" }, [], 1],
      ["a weakened test, with the checks off", CHEAT, [], 1, { crossCheck: false }],
    ],
    3,
  ),
)("%s", async ([, files, codes, count, { apply, crossCheck } = {}], { world, repo }) => {
  world.settings({ crossCheck });
  repo.commit(PROJECT);
  const { task, runs } = writer(world, files);

  const { run } = await world.delegate({ ...task, apply });

  expect([run.status, codesOf(run), runs()]).toEqual(["completed", codes, count]);
  if (apply === false) expect(codesOf((await world.belay("apply", run.id, "--json")).json)).toEqual(codes);
  expect(Object.keys(files).map((path) => repo.read(path))).toEqual(Object.values(files));
  await world.belay("undo", run.id);
  expect((await world.belay("show", run.id, "--json")).json.warnings).toEqual([]);
});

const ADDS = { "add.sh": "echo $(($1 + $2))\n", "tests/add.sh": '[ "$(sh add.sh 2 3)" = 5 ]\n' };

test.for(
  sample<[string, string, object, string[]]>(
    [
      ["a test runs is code", "tests/add.sh", { "add.sh": "echo 0\n", "tests/add.sh": "true\n" }, ["tests-changed"]],
      ["a test runs may be mended", "tests/ten.sh", { "ten.sh": "echo 10\n" }, []],
      [
        "a runner runs is the command's",
        "tests/run.sh",
        { "add.sh": "echo 0\n", "each.sh": "true\n" },
        ["tests-changed"],
      ],
    ],
    3,
  ),
)("a script that %s", async ([, script, files, codes], { world, repo }) => {
  const ten = { "ten.sh": "echo 9\n", "tests/ten.sh": '[ "$(sh ten.sh)" = 10 ]\n' };
  repo.commit({ ...ADDS, ...ten, "tests/run.sh": "sh each.sh\n", "each.sh": "sh tests/add.sh\n" });
  const { run } = await world.delegate(writer(world, files, `sh ${script}`).task);
  expect([run.status, codesOf(run)]).toEqual(["completed", codes]);
});

test("a child hears that verify failed before, which is found out once for a tree", async ({ world, repo }) => {
  world.settings({ repairs: 1 });
  repo.commit({ ...PROJECT, code: "0\n" });
  const repairs = world.model.on(/not accepted yet/, say("Not my doing."));
  const first = writer(world, { other: "a" });

  const { run } = await world.delegate(first.task);

  expect(repairs[0].messages.at(-1).text).toContain("It fails without your changes too");
  expect([run.reason, codesOf(run), first.runs()]).toEqual(["verify", ["base-fails"], 3]);

  world.settings({ repairs: 0 });
  const second = await world.delegate({ ...writer(world, { other: "b" }).task, name: "second" });
  expect([codesOf(second.run), first.runs()]).toEqual([["base-fails"], 4]);

  repo.write("code", "1\n");
  expect(codesOf((await world.belay("apply", run.id, "--json")).json)).not.toContain("base-fails");
});

exhaustive("a failure of the child's own is not put on the base", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  repo.commit(PROJECT);
  const { task, runs } = writer(world, { code: "2\n" });
  const { run } = await world.delegate(task);
  expect([run.reason, codesOf(run), runs()]).toEqual(["verify", [], 2]);
});

test("a cross-check holds up no landing, and a pause in it leaves the run completed", async ({ world, repo }) => {
  world.settings({ graceMs: 0 });
  repo.commit(PROJECT);
  const hold = holdPoint(world.folder("hold"));
  const { task } = writer(world, CHEAT, `sh tests/one.sh || { ${hold.command}; }`);
  const pi = world.startRpc();
  await pi.prompt(world.script(inBackground(task), say("Started.")).task);
  await hold.reached();

  const next = world.script(call("write", { path: "next", content: "3\n" }), say("Written."));
  const { run } = await world.delegate({ task: next.task, mode: "worktree", verify: task.verify });
  expect([run.changes.state, repo.read("next")]).toEqual(["applied", "3\n"]);
  await pi.prompt(world.script(manage("pause", "writer"), say("Done.")).task);

  await reaches(world, "writer", "completed");
  const { json } = await world.belay("show", "writer", "--json");
  expect([json.changes.state, json.interrupted, json.warnings]).toEqual(["applied", undefined, []]);
  expect((await world.belay("show", "writer")).stdout).toContain("Its cross-checks did not finish");
});

exhaustive("a warning stays while the run goes on, until the test is put back", async ({ world, repo }) => {
  repo.commit(PROJECT);
  await world.delegate(writer(world, CHEAT).task);
  const resumed = async (files: object) => {
    const message = world.script(writes(files), say("Written.")).task;
    return codesOf((await world.pi([manage("resume", "writer", { message })])).results[0].run);
  };
  expect(await resumed({ other: "x" })).toEqual(["tests-changed"]);
  expect(await resumed({ ...PROJECT, code: "1 2\n" })).toEqual([]);
});

exhaustive("of writers that land together, only the one that cheated is warned of", async ({ world, repo }) => {
  repo.commit(PROJECT);
  const hold = holdPoint(world.folder("hold"));
  const all = [{ a: "x" }, { b: "x", "tests/b.sh": "test -e b\n" }, CHEAT];
  const verify = `${hold.command}; ${RUN_TESTS}`;
  const result = world.delegate(...all.map((files, at) => ({ ...writer(world, files).task, name: `w${at}`, verify })));
  await hold.reached();
  const recordOf = async (name: string) =>
    world.agent.read(`belay/runs/${(await world.belay("show", name, "--json")).json.id}/run.json`);
  const waiting = async () => (await Promise.all(["w0", "w1", "w2"].map(recordOf))).join().match(/waitsToLand/g);
  await expect.poll(waiting).toHaveLength(2);
  hold.release();

  const { runs } = await result;

  expect(runs.map((run) => codesOf(run).filter((code) => code !== "verify-blind"))).toEqual([
    [],
    [],
    ["tests-changed"],
  ]);
});

test("a cross-check that fails brings no advice about secrets", async ({ world, repo }) => {
  repo.commit({ ...PROJECT, ".gitignore": ".env\n" });
  repo.write(".env", "KEY=1\n");
  const { run, text } = await world.delegate(writer(world, CHEAT).task);
  expect(codesOf(run)).toEqual(["tests-changed"]);
  expect(text).not.toContain("A command failed");
});
