import { readdirSync, utimesSync } from "node:fs";
import { expect } from "vitest";
import { call, httpError, say, silence } from "../../src/testing/index.ts";
import { test } from "../support/fake/world.ts";
import { after, held, once, textIn } from "../support/held.ts";
import { callFlow, fanOut, flow, moduleForm, resumeFlow, runFlow, scriptForm } from "../support/workflow-files.ts";

const read = call("read", { path: "README.md" });
const write = (path: string) => call("write", { path, content: "child\n" });
const idsOf = ({ runs }) => runs.map(({ id }) => id);

test("after the user's edit readers run again and landed writers do not, and --keep replays both", async ({
  world,
  repo,
}) => {
  const [first, last] = [world.script(say("Before.")), world.script(say("After."))];
  const [direct, isolated] = ["a", "b"].map((path) => world.script(write(path), say("Wrote.")));
  flow(
    world,
    `await scout("${first.task}"); await agent("${direct.task}");
     await agent("${isolated.task}", { mode: "worktree" }); await scout("${last.task}");`,
  );
  const calls = async (done: ReturnType<typeof runFlow>) => {
    expect(await done).toMatchObject({ code: 0 });
    return [first, direct, isolated, last].map(({ requests }) => requests.length);
  };
  expect(await calls(runFlow(world))).toEqual([1, 2, 2, 1]);
  expect(await calls(resumeFlow(world)), "its own landings").toEqual([1, 2, 2, 1]);

  repo.write("b", "user\n");
  expect(await calls(resumeFlow(world, "--keep"))).toEqual([1, 2, 2, 1]);
  expect(await calls(resumeFlow(world))).toEqual([2, 2, 2, 2]);
  expect([repo.read("a"), repo.read("b")]).toEqual(["child\n", "user\n"]);
});

test("after an edit of the file only new and changed steps run, and equal steps keep their own answers", async ({
  world,
}) => {
  const requests = world.model.on(/^Step/, () => say(`${requests.length}`));
  const steps = (...calls: string[]) => flow(world, `return [input, ${calls.map((args) => `await scout(${args})`)}];`);
  steps('"Step A"', '"Step A"', '"Step B"', '"Step C", { maxTurns: 5, name: "c" }');
  expect((await runFlow(world, "given")).json.result).toEqual(["given", "1", "2", "3", "4"]);

  steps('"Step C", { name: "c", maxTurns: 5 }', '"Step A"', '"Step A"', '"Step A"', '"Step B", { maxTurns: 5 }');
  expect((await resumeFlow(world)).json).toMatchObject({ replayed: 3, result: ["given", "4", "1", "2", "5", "6"] });
});

test("a failed step and a paused step each continue their own child", async ({ world }) => {
  world.settings({ graceTurns: 0 });
  const fails = world.script(read, once(httpError(400), say("Mended.")));
  const pauses = world.script(read, say("Finished."));
  const other = world.script(say("Fine."));
  flow(
    world,
    `return parallel([() => scout("${fails.task}"), () => scout("${pauses.task}", { maxTurns: 1 }), () => scout("${other.task}")]);`,
  );
  const first = await runFlow(world);
  expect(first).toMatchObject({ code: 3, json: { status: "paused" } });
  expect(first.json.runs.map(({ status }) => status).sort()).toEqual(["completed", "failed", "paused"]);

  const { json } = await resumeFlow(world);
  expect(json).toMatchObject({ status: "completed", replayed: 1, result: ["Mended.", "Finished.", "Fine."] });
  expect(idsOf(json)).toEqual(idsOf(first.json));
  expect([fails, pauses, other].map(({ requests }) => requests.length)).toEqual([3, 2, 1]);
  for (const { requests } of [fails, pauses]) expect(textIn(requests.at(-1))).toContain("hello");
});

test.for([
  ["module", moduleForm],
  ["script", scriptForm],
] as const)(
  "a %s that does not parse or that throws names its line, pauses its children and keeps its steps",
  async ([, form], { world }) => {
    const slow = held(silence());
    const running = world.script(once(slow.step, say("Second.")));
    const finished = world.script(after(() => slow.asked, say("First.")));
    const withLine3 = (line: string) =>
      flow(
        world,
        `const late = scout("${running.task}"), early = await scout("${finished.task}");\n${line}\nreturn [early, await late];`,
        form,
      );

    const file = withLine3("const = 1;");
    expect(await world.belay("workflow", "run", "flow")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${file}, line 3: `),
    });
    expect(world.model.requests).toEqual([]);

    withLine3('throw new Error("Broke.");');
    const failed = await runFlow(world);
    expect(failed).toMatchObject({ code: 1, json: { status: "failed", error: `${file}, line 3: Broke.` } });
    expect(failed.json.runs.map(({ status }) => status).sort()).toEqual(["completed", "paused"]);

    withLine3("");
    const { json } = await resumeFlow(world);
    expect(json).toMatchObject({ status: "completed", replayed: 1, result: ["First.", "Second."] });
    expect([json.error, idsOf(json)]).toEqual([undefined, idsOf(failed.json)]);
  },
);

test("the spend cap pauses a workflow, and with a higher one it goes on", async ({ world }) => {
  world.settings({ concurrency: 1, maxTokens: 300 });
  const requests = world.model.on(/^Step/, say("Did."));
  flow(world, fanOut(5));
  expect(await runFlow(world)).toMatchObject({ code: 3, json: { status: "paused", reason: "budget" } });
  expect(requests).toHaveLength(3);

  world.settings({ concurrency: 1, maxTokens: 10_000 });
  expect(await resumeFlow(world)).toMatchObject({ code: 0, json: { result: Array(5).fill("Did.") } });
  expect(requests).toHaveLength(5);
});

test("Escape pauses a workflow, and no later step starts", async ({ world }) => {
  world.settings({ concurrency: 1 });
  const slow = held(silence());
  const requests = world.model.on(/^Step/, once(say("Did."), once(slow.step, say("Did."))));
  flow(world, fanOut(3));
  const started = world.startRpc();
  started.send({ type: "prompt", message: world.script(callFlow(), say("Done.")).task });
  await slow.asked;
  expect(await world.belay("workflow", "resume", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is still running"),
  });

  await started.request({ type: "abort" });
  expect(started.results[0].text).toContain("paused (user)");
  const paused = (await world.belay("workflow", "show", "last", "--json")).json;
  expect(paused).toMatchObject({ status: "paused", runs: [{ status: "completed" }, { status: "paused" }] });

  const { json } = await resumeFlow(world);
  expect(json).toMatchObject({ status: "completed", replayed: 1 });
  expect([idsOf(json).slice(0, 2), requests.length]).toEqual([idsOf(paused), 4]);
});

test("gc keeps a workflow's steps for as long as it can be resumed", async ({ world }) => {
  world.settings({ graceTurns: 0 });
  const writer = world.script(write("a"), say("Wrote."));
  const pauses = world.script(read, say("Finished."));
  flow(world, `await agent("${writer.task}", { mode: "worktree" }); await scout("${pauses.task}", { maxTurns: 1 });`);
  const { json } = await runFlow(world);
  const steps = idsOf(json).map((id) => `runs/${id}/run.json`);
  const record = `workflows/${json.id}/workflow.json`;
  const gcWithOld = async (...files: string[]) => {
    for (const file of files) utimesSync(world.agent.path("belay", file), 0, 0);
    return (await world.belay("gc", "--json")).json;
  };
  expect(await gcWithOld(record, ...steps)).toEqual({ runs: [], workspaces: [json.runs[0].id], problems: [] });
  expect((await resumeFlow(world)).json).toMatchObject({ status: "completed", replayed: 1 });
  expect(writer.requests).toHaveLength(2);

  expect(await gcWithOld(...steps), "a resume would land the writer twice").toMatchObject({ runs: [] });
  expect((await gcWithOld(record, ...steps)).runs).toHaveLength(2);
  expect(readdirSync(world.agent.path("belay/workflows"))).toEqual([]);
});

test("the daily gc spares the session's own workflow", async ({ world }) => {
  world.settings({ retainDays: 0 });
  utimesSync(world.agent.write("belay/gc.json", "{}"), 0, 0);
  flow(world, `await scout("${world.script(say("Looked.")).task}"); throw new Error("Broke.");`);
  await world.pi([callFlow()]);
  expect(world.agent.read("belay/gc.json")).toContain("format");
  expect((await resumeFlow(world)).json).toMatchObject({ replayed: 1 });
});

test("mending a project's workflow does not make its finished readers stale", async ({ world, repo }) => {
  const look = world.script(say("Looked."));
  const source = (end) =>
    `export default async ({ agent }) => { await agent("${look.task}", { mode: "scout" }); ${end} };`;
  repo.write(".pi/workflows/mine.workflow.mjs", source('throw new Error("Broken.");'));
  const { json } = await world.belay("workflow", "run", "mine", "--approve", "--json");
  expect((await world.belay("show", json.id)).stderr).toContain(`belay workflow show ${json.id}`);

  repo.write(".pi/workflows/mine.workflow.mjs", source("return 1;"));
  expect((await world.belay("workflow", "resume", json.id, "--approve", "--json")).json).toMatchObject({
    status: "completed",
    replayed: 1,
  });
  expect(look.requests).toHaveLength(1);
});
