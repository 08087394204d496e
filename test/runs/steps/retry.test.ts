import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject } from "vitest";
import { bash, call, type Step, say } from "../../../src/testing/index.ts";
import { unpack } from "../../stored/archive.ts";
import { runChild, write } from "../../support/child-run.ts";
import { delegate, manage, sandboxTest, test, type World } from "../../support/fake/world.ts";
import { after, storedRuns, textIn } from "../../support/held.ts";

const crossing = test.runIf(inject("exhaustive"));
const sandboxCrossing = sandboxTest.runIf(inject("exhaustive"));

const TWO_WRITES = [write("a", "1\n"), write("b", "2\n")];
const writer = async (world: World, steps: Step[] = TWO_WRITES, flags = {}) =>
  (await runChild(world, steps, { mode: "worktree", ...flags })).run;
const heldWriter = async (world: World, steps: Step[] = TWO_WRITES, more = {}) =>
  (await world.delegate({ task: world.script(...steps, say("Done.")).task, mode: "worktree", apply: false, ...more }))
    .run;

let retries = 0;
async function retry(world: World, id: string, step: number, steps: Step[] = [], ...flags: string[]) {
  const message = `Again ${++retries}!`;
  const requests = world.model.on(new RegExp(message), ...steps, say("Retried."));
  const { json: run } = await world.belay("retry", id, "--from", String(step), message, "--json", ...flags);
  return { run, requests, read: (path: string) => readFileSync(join(run.workspace, path), "utf8") };
}
const filesOf = async (world: World, id: string) =>
  (await world.belay("log", id, "--json")).json.map(({ files }) => files);

test("a retry repeats no earlier request, and is held beside an applied original", async ({ world, model, repo }) => {
  const { id } = await writer(world);
  expect((await world.belay("log", id, "--json")).json).toEqual([
    { step: 1, calls: ["write: a"], files: ["a"] },
    { step: 2, calls: ["write: b"], files: ["b"] },
    { step: 3, calls: [], files: [] },
  ]);
  const { stdout: patch } = await world.belay("diff", id, "--step", "2");
  expect(patch.match(/^\+.*/gm)).toEqual(["+++ b/b", "+2"]);
  for (const step of ["0", "4"]) {
    const refused = await world.belay("retry", id, "--from", step);
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`no step ${step}. Its steps are 1 to 3,`),
    });
  }

  const earlier = [...model.requests];
  const { run, requests } = await retry(world, id, 2, [write("c")]);
  expect(model.requests).toEqual([...earlier, ...requests]);
  expect(requests).toHaveLength(2);
  expect(requests[0].messages.slice(0, -1)).toEqual(earlier[1].messages);
  expect(run).toMatchObject({ changes: { state: "held", files: ["a", "c"] }, usage: { turns: 2 } });
  expect(await filesOf(world, run.id)).toEqual([["a"], ["c"], []]);

  await world.belay("undo", id);
  await world.belay("apply", run.id);
  expect(["a", "b", "c"].map((path) => repo.read(path))).toEqual(["1\n", undefined, "child\n"]);
});

test("the tool, the API and /belay have log, a step's diff and retry", async ({ world }) => {
  const { id } = await writer(world, [write("a")]);
  world.model.on(/Otherwise/, say("Retried."));
  const calls = [
    manage("log", id),
    manage("diff", id, { step: 1 }),
    manage("retry", id, { step: 2, message: "Otherwise" }),
  ];
  const [log, diff, retried] = (await world.pi(calls)).results;
  expect(log.text).toContain("1  write: a\n     changed a\n2  (an answer)");
  expect(diff.text).toContain("+child");
  expect(retried.run).toMatchObject({ answer: "Retried.", changes: { state: "held", files: ["a"] } });

  const said = async (command: string) => {
    const pi = world.startPrompt(`/belay ${command}`);
    await pi.exited;
    return pi.stderr;
  };
  expect(await said(`log ${id}`)).toContain("1  write: a");
  expect(await said(`diff ${id} --step 2`)).toContain(`Step 2 of run ${id} changed no file.`);
  expect(await said(`retry ${id} --form 1`)).toContain("Usage: /belay retry ID --from STEP");
  expect(await said(`retry ${id} --from 1 Otherwise, please --no-apply`)).toContain("completed");
  expect(textIn(world.model.requests.at(-1))).toMatch(/\n\nOtherwise, please$/);

  const pi = world.startRpc();
  await pi.request({ type: "get_state" });
  expect((await pi.api().manage({ action: "log", id })).steps).toHaveLength(2);
  await expect(pi.api().manage({ action: "retry", id })).rejects.toThrow("Its steps are 1 to 2,");
});

crossing("a retry lands if its original has not, unless that is applied meanwhile", async ({ world, repo }) => {
  const { id } = await writer(world);
  await world.belay("undo", id);
  const overtaken = await retry(world, id, 2, [after(() => world.belay("apply", id), write("c"))]);
  expect(overtaken.run.changes.state).toBe("held");
  await world.belay("undo", id);
  await world.belay("stop", id);
  expect((await retry(world, id, 2, [], "--no-apply")).run.changes.state).toBe("held");
  expect((await retry(world, id, 2, [write("d")])).run.changes).toEqual({ state: "applied", files: ["a", "d"] });
  expect(repo.has("b")).toBe(false);
});

crossing("a retry keeps its original's checks, and has no more than the present parent", async ({ world }) => {
  const checked = await heldWriter(world, TWO_WRITES, { verify: "test -f b", protect: ["README.md"], maxCost: 5 });
  expect((await retry(world, checked.id, 2)).run).toMatchObject({ status: "failed", reason: "verify" });
  const plans = storedRuns(world).map(({ plan }) => plan);
  expect(plans[1]).toEqual(plans[0]);

  const { id } = await heldWriter(world);
  const asked = [manage("retry", id, { step: 3 })];
  const [refused] = (await world.pi(asked, { args: ["--tools", "read,belay_manage"] })).results;
  expect(refused.text).toContain("the parent has no tool that can");
  world.settings({ tools: ["-edit"] });
  const { run } = await retry(world, id, 3);
  expect(run.tools).not.toContain("edit");
  expect(run.warnings).toMatchObject([{ code: "narrowed" }]);
});

crossing("an edit by hand and a merge with the user's edits belong to no step", async ({ world, repo }) => {
  const original = await heldWriter(world, [write("a")]);
  execFileSync("sh", ["-c", "echo hand > hand"], { cwd: original.workspace });
  await world.belay("apply", original.id);
  repo.write("README.md", "later\n");
  await world.belay("resume", original.id, world.script(write("b"), say("More.")).task);
  expect(await filesOf(world, original.id)).toEqual([["a"], [], ["b"], []]);
  const [early, late] = [await retry(world, original.id, 2), await retry(world, original.id, 3)];
  expect([early.run.changes.files, early.read("README.md")]).toEqual([["a"], "hello\n"]);
  expect([late.run.changes.files, late.read("README.md")]).toEqual([["a", "hand"], "later\n"]);
});

crossing("a retry from a conflict's repair gets the markers, and cannot land them", async ({ world, repo }) => {
  world.model.on(/conflict/, write("README.md", "both\n"), say("Settled."));
  const { id } = await writer(world, [
    write("README.md"),
    after(() => repo.write("README.md", "user\n"), say("Done.")),
  ]);
  expect(await filesOf(world, id)).toEqual([["README.md"], [], ["README.md"], []]);
  await world.belay("undo", id);
  world.model.on(/conflict/, say("No."));
  const { run, requests } = await retry(world, id, 3, [call("read", { path: "README.md" })]);
  expect(requests[1].messages.at(-1).text).toContain("<<<<<<<");
  expect([run.changes.state, repo.read("README.md")]).toEqual(["conflict", "user\n"]);
});

crossing("steps outlast a discard, gc, and the run that they came from", async ({ world }) => {
  const { id } = await heldWriter(world, [write("a", "draft\n"), write("a", "final\n")]);
  await world.belay("apply", id);
  for (const file of ["b", "c"]) {
    await world.belay("resume", id, world.script(write(file, `${file}\n`), say("More.")).task);
    await world.belay("discard", id);
  }
  const collect = async (old: string) => {
    utimesSync(world.agent.path(`belay/runs/${old}/run.json`), 0, 0);
    expect((await world.belay("gc", "--json")).json).toMatchObject({ runs: [old], problems: [] });
  };
  await collect((await writer(world, [write("other")])).id);
  const { run, read } = await retry(world, id, 5);
  expect(read("b")).toBe("b\n");
  await collect(id);
  expect((await retry(world, run.id, 2)).read("a")).toBe("draft\n");
});

sandboxCrossing(
  "a direct run's file that is back as it was stays so, and others' secrets stay out",
  async ({ world, repo }) => {
    repo.commit({ ".gitignore": ".env\n" });
    await writer(world, [write(".env", "secret\n")], { mode: "direct" });
    const steps = [bash("echo x > README.md"), write("README.md", "hello\n"), write("a")];
    const { run, read } = await retry(world, (await writer(world, steps, { mode: "direct" })).id, 4);
    expect(run).toMatchObject({ mode: "sandbox", changes: { state: "held", files: ["a"] } });
    expect(read("README.md")).toBe("hello\n");
    expect(() => read(".env")).toThrow("ENOENT");
  },
);

crossing("steps that were not recorded say so, and are not retried", async ({ world }) => {
  const { id } = await writer(world, [write("a")]);
  rmSync(world.agent.path(`belay/runs/${id}/steps.jsonl`));
  const { json: log, stderr } = await world.belay("log", id, "--json");
  expect(log[0]).toEqual({ step: 1, calls: ["write: a"], files: [] });
  expect(stderr).toContain("The files of these steps are not known");
  for (const args of [
    ["diff", id, "--step", "1"],
    ["retry", id, "--from", "2"],
  ])
    expect(await world.belay(...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("an earlier release"),
    });
  await world.belay("resume", id, world.script(write("b"), say("More.")).task);
  expect((await retry(world, id, 3)).run.changes.files).toEqual(["a"]);
});

crossing("a fork's steps are its own replies, in its retry too", async ({ world }) => {
  const { task } = world.script(call("ls", {}), say("Seen."));
  const { run } = (await world.pi([manage("list"), delegate({ task, mode: "fork" })])).results[1];
  expect(await filesOf(world, run.id)).toEqual([[], []]);
  const again = await retry(world, run.id, 2);
  expect(again.run).toMatchObject({ mode: "fork", answer: "Retried." });
  expect((await world.belay("log", again.run.id, "--json")).json.map(({ calls }) => calls.length)).toEqual([1, 0]);
});

crossing("a run that an earlier release stored lists its calls, and its retry is refused", async ({ world }) => {
  unpack(join(import.meta.dirname, "../../stored/format-1"), world);
  const { json, stderr } = await world.belay("log", "held", "--json");
  expect(json.map(({ calls }) => calls)).toEqual([["write: held.txt"], []]);
  expect(stderr).toContain("an earlier release");
  expect(await world.belay("retry", "held", "--from", "2")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("an earlier release"),
  });
});

crossing("a retry is refused while its original works, and when the session's spend is used up", async ({ world }) => {
  let refused: unknown;
  const tryNow = async () => {
    refused = await world.belay("retry", "last", "--from", "1");
  };
  const { id } = await writer(world, [write("a"), after(tryNow, write("b"))]);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("pause it first") });
  world.settings({ maxTokens: 100 });
  const first = delegate({ task: world.script(say("Done.")).task, mode: "scout" });
  const { results } = await world.pi([first, manage("retry", id, { step: 1 })]);
  expect(results[1].text).toContain("Raise it in belay.json");
});

crossing("a retry's evidence counts the calls before its step, and no later one", async ({ world }) => {
  const { id } = await writer(world);
  const { run } = await retry(world, id, 2);
  const { stdout } = await world.belay("show", run.id);
  expect(stdout).toContain("write: a");
  expect(stdout).not.toContain("write: b");
});

test.runIf(inject("exhaustive")).for(["direct", "worktree"])(
  "a turn of a %s writer starts no git but the one for its checkpoint",
  async (mode, { world }) => {
    const real = execFileSync("sh", ["-c", "command -v git"], { env: world.env, encoding: "utf8" }).trim();
    const bin = world.folder("bin");
    chmodSync(bin.write("git", `#!/bin/sh\necho "$*" >> '${bin.path("log")}'\nexec '${real}' "$@"\n`), 0o755);
    const counts: number[] = [];
    const count = () => counts.push(bin.read("log").split("\n").length);
    const steps = [write("b"), call("read", { path: "a" }), write("c")].map((step) => after(count, step));
    const env = { PATH: `${bin.root}${delimiter}${world.env.PATH}` };
    await runChild(world, [write("a"), ...steps], { mode }, { env });
    expect([counts[1] - counts[0], counts[2] - counts[1]]).toEqual([1, 0]);
  },
);

sandboxCrossing(
  "an inspect child's retry sees the project as it was, and a scout's as it is",
  async ({ world, repo }) => {
    const look = call("read", { path: "README.md" });
    const [inspect, scout] = [
      await writer(world, [look], { mode: "inspect" }),
      await writer(world, [look], { mode: "scout" }),
    ];
    repo.write("README.md", "later\n");
    const retries = [await retry(world, inspect.id, 2, [look]), await retry(world, scout.id, 2, [look])];
    expect(retries.map(({ requests }) => requests[1].messages.at(-1).text)).toEqual(["hello\n", "later\n"]);
    expect(retries.map(({ run }) => run.changes.state)).toEqual(["none", "none"]);
  },
);
