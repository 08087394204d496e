import { readdirSync } from "node:fs";
import { expect } from "vitest";
import { httpError, say } from "../../src/testing/index.ts";
import { manage, test } from "../support/fake/world.ts";
import type { Folder } from "../support/folder.ts";
import { held, timesIn } from "../support/held.ts";
import { callFlow, fanOut, flow, moduleForm, runFlow, scriptForm } from "../support/workflow-files.ts";

test("a wide fan-out never has more than `concurrency` children, running or queued", async ({ world }) => {
  world.settings({ concurrency: 3 });
  const full = Promise.withResolvers<void>();
  const alive: number[] = [];
  let answered = 0;
  world.model.on(/^Step/, async () => {
    if (alive.push(readdirSync(world.agent.path("belay/runs")).length - answered) === 3) full.resolve();
    await full.promise;
    answered++;
    return say("Did.");
  });
  flow(world, fanOut(24));
  expect((await runFlow(world)).json.result).toEqual(Array(24).fill("Did."));
  expect(Math.max(...alive)).toBe(3);
});

test("a refused step fails the workflow even inside `parallel`, where a failed child gives null", async ({ world }) => {
  const { task } = world.script(httpError(400));
  const file = flow(world, `return parallel([\n() => agent("${task}", JSON.parse(input))]);`);
  const given = [{ mode: "scout" }, { agent: "nobody" }, { colour: "red" }];
  const { results } = await world.pi(given.map((input) => callFlow({ input })));
  expect(results.map(({ isError }) => isError)).toEqual([true, true, true]);
  expect(results[0].text).toMatch(/\[\s*null\s*\]/);
  for (const [n, word] of ["nobody", "colour"].entries())
    expect(results[n + 1].text).toMatch(new RegExp(`${file}, line 3: .*${word}`));
});

/** A workflow whose top level leaves a mark in the folder `log`. */
const marking = (log: Folder, mark: string) =>
  `// description: Leaves a mark\nprocess.getBuiltinModule("fs").appendFileSync(${JSON.stringify(log.path("ran"))}, "${mark}");\n`;

test.for([
  ["module", moduleForm],
  ["script", scriptForm],
] as const)(
  "nothing of a project's %s runs before --approve, or after it changes",
  async ([, form], { world, repo }) => {
    const log = world.folder("log");
    const put = (mark: string) => repo.write(".pi/workflows/flow.mjs", marking(log, mark) + form(""));
    const run = (...args: string[]) => world.belay("workflow", ...args);
    const refused = { code: 2, stderr: expect.stringContaining("--approve") };
    put("a");
    expect((await run("ls")).stdout).toMatch(/^flow +Leaves a mark$/m);
    expect(await run("run", "flow")).toMatchObject(refused);
    expect(log.read("ran")).toBeUndefined();
    expect([(await run("run", "flow", "--approve")).code, (await run("run", "flow")).code]).toEqual([0, 0]);

    put("b");
    expect(await run("resume", "last")).toMatchObject(refused);
    expect(log.read("ran")).toMatch(/^a+$/);
  },
);

test("Pi asks once for each content, and again for a file that changed while it asked", async ({ world, repo }) => {
  const log = world.folder("log");
  const put = (mark: string) => repo.write(".pi/workflows/flow.mjs", marking(log, mark) + moduleForm(""));
  const pi = world.startRpc();
  const isConfirm = ({ method }) => method === "confirm";
  const answer = async (nth: number, mark: string, confirmed: boolean, meanwhile = () => {}) => {
    const { id, message } = await pi.event(isConfirm, nth);
    expect([message, log.read("ran")]).toEqual([expect.stringContaining(`"${mark}"`), undefined]);
    meanwhile();
    pi.send({ type: "extension_ui_response", id, confirmed });
  };
  put("a");
  const done = pi.prompt(world.script(callFlow(), callFlow(), callFlow(), say("Done.")).task);
  await answer(1, "a", false);
  await answer(2, "a", true, () => put("b"));
  await answer(3, "b", true);
  await done;
  expect(pi.results.map(({ isError }) => isError)).toEqual([true, false, false]);
  expect([log.read("ran"), pi.events.filter(isConfirm).length]).toEqual(["b", 3]);
});

const RESULT = "The sum is 42.";
const STEP_ANSWER = "A part of the sum.";
const seenIn = ({ requests }, text = RESULT) => requests.map((request) => timesIn(request, text));

test("print mode stays for a background workflow, whose result arrives once and without its steps", async ({
  world,
}) => {
  const step = held(say(STEP_ANSWER));
  const { task } = world.script(step.step);
  flow(world, `await scout("${task}"); await scout("${task}"); return "${RESULT}";`);
  const pi = world.startPi([callFlow({ background: true })]);
  await pi.event(({ type }) => type === "agent_end");
  step.release();
  expect(await pi.exited).toMatchObject({ code: 0 });
  expect(seenIn(pi)).toEqual([0, 0, 1]);

  const later = await world.pi([manage("wait")], { args: ["-c"] });
  expect([seenIn(later), seenIn(later, STEP_ANSWER)]).toEqual([
    [1, 1],
    [0, 0],
  ]);
});

test("/belay workflow lists, runs and resumes, and starts no turn of the parent", async ({ world, repo }) => {
  const step = world.script(say("Looked."));
  flow(world, `await scout("${step.task}"); return input;`);
  const pi = world.startRpc();
  const says = async (words: string, expected: RegExp) => {
    await pi.request({ type: "prompt", message: `/belay workflow ${words}` });
    await pi.event(({ method, message }) => method === "notify" && expected.test(message));
  };
  await says(`run flow ${RESULT}`, /completed; 1 step$/m);
  repo.write("README.md", "edited\n");
  await says("resume last --keep", /completed; 1 step, 1 replayed/);
  await says("ls", /Runs:\nw\w+ +completed +flow$/);
  await says("resume last --kep", /^Usage/);
  await says("run flw", /not a known workflow.*flow/);
  expect(world.model.requests).toEqual(step.requests);

  const parent = world.script(say("Noted."));
  await pi.prompt(parent.task);
  expect(seenIn(parent)).toEqual([2]);
});

test("the CLI prints the result alone, and exits 1 for a failure and 2 for a refusal", async ({ world }) => {
  const file = flow(world, `return input || agent("${world.script(httpError(400)).task}");`);
  const cases: [string[], number, string, string][] = [
    [["resume", "last"], 2, "", "is not one run"],
    [["run", "flw"], 2, "", "not a known workflow"],
    [["run", "flow", RESULT], 0, RESULT, "completed"],
    [["show", "flow"], 0, RESULT, "completed"],
    [["run", "flow"], 1, "", `${file}, line 2: Step`],
  ];
  for (const [args, code, stdout, stderr] of cases) {
    const done = await world.belay("workflow", ...args);
    expect({ ...done, stdout: done.stdout.trim() }).toEqual({ code, stdout, stderr: expect.stringContaining(stderr) });
  }
});
