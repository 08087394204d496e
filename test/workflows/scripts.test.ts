import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, vi } from "vitest";
import { call, httpError, say } from "../../src/testing/index.ts";
import { AT_LINE } from "../../src/workflows/scripts/guest.ts";
import { COMPUTING_MS } from "../../src/workflows/scripts/limits.ts";
import { markedSource } from "../../src/workflows/scripts/source.ts";
import { delegate, test, type World } from "../support/fake/world.ts";
import { sample } from "../support/sample.ts";
import { UsageLimit } from "../support/usage-limit.ts";
import { resumeFlow } from "../support/workflow-files.ts";

const script = (text: string, more: object = {}) => call("belay_workflow", { script: text, ...more });
const scout = (task: string, more = "") => `agent("${task}", { mode: "scout", ${more} })`;
const write = (path: string) => call("write", { path, content: "child\n" });
const resultIn = (text: string) => JSON.parse(/<child-answer>\n(.*)\n<\/child-answer>/s.exec(text)?.[1] ?? text);
const stored = (world: World, text: string) =>
  JSON.parse(world.agent.read(`belay/workflows/${/w[\da-f]{8}/.exec(text)}/workflow.json`));

test("a script fans out, gets null for a failure, and lands only the run that it picks", async ({ world, repo }) => {
  world.model.on(/^Step/, say("Seen."));
  const fails = world.script(httpError(400));
  const [a, b] = ["a", "b"].map((path) => world.script(write(path), say("Wrote.")));
  const text = `\`\`\`js\r\nexport const meta = { name: "pick" }\r\nphase("Look")
    const seen = await pipeline(args.items, (n) => agent("Step " + n, { mode: "scout" }), (answer, n) => answer + n)
    const held = await parallel(["${a.task}", "${b.task}"].map((task) => () => run(task, { mode: "worktree", apply: false })))
    console.log("held", held.length)
    return [seen, await ${scout(fails.task)}, (await diff(held[0])).includes("+child"), (await apply(held[1])).changes.state]\n\`\`\``;
  const { results } = await world.pi([script(text, { input: { items: [1, 2] }, name: "pick" })]);
  expect(resultIn(results[0].text)).toEqual([["Seen.1", "Seen.2"], null, true, "applied"]);
  expect(results[0].text).toMatch(/Workflow pick .*Phase: Look\nheld 2/s);
  expect(["a", "b"].map((path) => existsSync(join(repo.root, path)))).toEqual([false, true]);
  expect(stored(world, results[0].text)).toMatchObject({ format: 3, script: { text } });
});

test.for(
  sample(
    [
      [
        "allocates without end",
        "const all = []; await parallel([() => { for (;;) all.push([all.length]); }]);",
        "memory limit",
      ],
      ["throws", "null.length;", "cannot read property"],
      ["throws a text", 'if (true) throw "No good.";', "No good."],
      ["recurses", "(function deeper() { deeper(); })();", "stack size"],
      ["asks for a step that is refused", 'await agent("x", { approve: true });', '"approve" is not a known field'],
      ["logs without end", 'for (;;) log("again");', "10000 calls"],
      ["hands over too much", 'await agent("x".repeat(2e6));', "1000000 characters"],
      ["waits for nothing", "await new Promise(() => {});", "never settle"],
    ],
    4,
  ),
)("a script that %s is ended with its line, and a mended one repeats no step", async ([, bad, cause], { world }) => {
  const first = world.script(say("Kept."));
  const start = `const kept = await agent("${first.task} " + Math.random() + Date.now(), { mode: "scout" });\n\n`;
  const { results } = await world.pi([script(start + bad), script(`${start}return [kept];`, { resume: "last" })]);
  expect(results[0].text).toMatch(new RegExp(`Error: <script>, line 3: .*${cause}`));
  expect(resultIn(results[1].text)).toEqual(["Kept."]);
  expect(first.requests).toHaveLength(1);
});

test("waiting costs a script none of its 30 s, and a loop ends it with its line", async ({ world, clock }) => {
  const slow = world.script(async () => {
    await vi.waitFor(() => expect(cancelled).toBe(1));
    clock.advance(2 * COMPUTING_MS);
    return say("Late.");
  });
  let [set, cancelled] = [0, 0];
  const after = clock.after.bind(clock);
  vi.spyOn(clock, "after").mockImplementation((ms, fire) => {
    const cancel = after(ms, fire);
    if (!new Error().stack.includes("ComputingTime")) return cancel;
    // The second stretch of computing is the loop. This timer fires only if Pi's thread is free.
    if (++set === 2) setTimeout(() => clock.advance(COMPUTING_MS), 400);
    return () => {
      cancel();
      cancelled++;
    };
  });
  const { results } = await world.pi([script(`await ${scout(slow.task)};\ntry {\n  while (true) {}\n} catch {}`)]);
  expect(results[0].text).toContain("<script>, line 3: It was ended after 30 s of its own computing");
  expect(results[0].runs).toMatchObject([{ status: "completed", answer: "Late." }]);
});

test("a script is ended at its 201st child", async ({ world }) => {
  world.settings({ concurrency: 1 });
  world.model.on(/^Step/, say("Seen."));
  const { results } = await world.pi([
    script(`for (let n = 0; n < 200; n++) ${scout("Step")};\n${scout("Step")};\n${scout("Step")};`),
  ]);
  expect(results[0].text).toContain("<script>, line 2: It was ended at its limit of 200 children");
});

test("a paused step does not cut short the steps beside it, and the CLI resumes the stored text", async ({ world }) => {
  world.settings({ graceTurns: 0 });
  const pauses = world.script(call("read", { path: "README.md" }), say("Finished."));
  const requests = world.model.on(/^Step/, say("Seen."));
  const chain = `async () => { for (let n = 0; n < 4; n++) await ${scout("Step")}; return 4; }`;
  const { results } = await world.pi([
    script(`return parallel([() => ${scout(pauses.task, "maxTurns: 1")}, ${chain}]);`),
  ]);
  expect(stored(world, results[0].text).status).toBe("paused");
  expect(requests).toHaveLength(4);
  expect((await resumeFlow(world)).json).toMatchObject({ status: "completed", replayed: 4, result: ["Finished.", 4] });
});

test("a script reaches no file, process, network, module, workflow, other run or object of the host", async ({
  world,
  repo,
}) => {
  const other = world.script(write("other"), say("Wrote."));
  const before = await world.pi([delegate({ task: other.task, mode: "worktree", apply: false })]);
  const [{ id }] = before.results[0].runs;
  const own = world.script(say("Here."));
  const tries = [
    ...["process", "require", "fetch", "Buffer", "WebAssembly", "setTimeout", "std", "os", "publishArtifact", "cwd"],
    ...["agent", "mine", "refusal", "globalThis"].map((from) => `${from}.constructor.constructor("return process")()`),
    `eval('import("node:fs")')`,
    'globalThis.tools.read({ path: "README.md" })',
    'workflow("review")',
    ...["apply", "diff"].map((word) => `${word}({ id: "${id}" })`),
    ...["workflow", "publishArtifact", "constructor"].map(
      (word) => `__belay({ word: "${word}", values: ["review", ""] })`,
    ),
  ];
  const text = `const mine = await run("${own.task}", { mode: "scout" }), refusal = await diff().catch((error) => error);
    const reached = [];
    ${tries.map((code) => `try { await ${code}; reached.push(${JSON.stringify(code)}); } catch {}`).join("\n")}
    return [mine.answer, reached];`;
  const { results } = await world.pi([script(text)]);
  expect(resultIn(results[0].text)).toEqual(["Here.", []]);
  expect(existsSync(join(repo.root, "other"))).toBe(false);
});

test("a script that cannot run is refused before anything starts", async ({ world }) => {
  const cases = [
    [script('\nimport fs from "node:fs";'), "line 2: A script cannot import"],
    [script("\n\nconst n: number = 1;"), "line 3: Unexpected token"],
    [script("}}); (async () => {{"), "line 1: Unexpected token"],
    [script("export default async () => {};"), "exports nothing"],
    [script("return 1", { name: "review" }), "Keep one"],
  ] as const;
  const { results } = await world.pi(cases.map(([step]) => step));
  expect(results.map(({ text }) => text)).toEqual(cases.map(([, cause]) => expect.stringContaining(cause)));
  expect((await resumeFlow(world)).code).toBe(2);
});

test("whoever resumes a script lends it neither their tools nor their approval", async ({ world, repo }) => {
  const { task } = world.script(say("Here."));
  const args = ["--tools", "read,belay_delegate,belay_workflow"];
  const { results } = await world.pi([script(`await agent("${task}", { tools: ["bash"] });`)], { args });
  expect(results[0].text).toMatch(/line 1: .*"bash"/);
  expect((await resumeFlow(world)).json.error).toMatch(/line 1: .*"bash"/);

  repo.write(".pi/belay.json", JSON.stringify({ setup: "true" }));
  await world.pi([script(`await agent("${task}", { mode: "worktree" });`)], { args: ["--approve"] });
  expect((await resumeFlow(world, "--approve")).json.error).toContain("is not approved");
});

const slowTest = test.runIf(inject("exhaustive"));

slowTest("a script that waits for a usage limit goes on by itself", async ({ world, clock }) => {
  world.settings({ quotaWaitMs: 7_200_000 });
  const limit = new UsageLimit(() => clock.wallTime());
  limit.begin(3_600_000);
  const [first, second] = [world.script(say("One.")), world.script(limit.or(say("Two.")))];
  const pi = world.startRpc();
  const text = `return [await ${scout(first.task)}, await ${scout(second.task)}];`;
  await pi.prompt(world.script(script(text), say("Done."), say("Seen.")).task);
  const record = () => stored(world, pi.results[0].text);
  expect(record()).toMatchObject({ status: "paused", reason: "quota" });
  await vi.waitFor(() => {
    if (record().status === "paused") clock.advance(600_000);
    expect(record()).toMatchObject({ status: "completed", result: ["One.", "Two."] });
  }, 20_000);
  expect(first.requests).toHaveLength(1);
});

slowTest("Escape pauses a script in the middle of its loop", async ({ world }) => {
  const { task, requests } = world.script(say("Here."));
  const pi = world.startRpc();
  const turn = pi.prompt(world.script(script(`${scout(task)}; for (;;);`), say("Done.")).task);
  await expect.poll(() => requests.length).toBe(1);
  pi.send({ type: "abort" });
  await turn;
  expect(pi.results[0].text).toContain(": paused (user)");
});

test.for([
  "let n = 0\nouter: for (const a of [1, 2]) for (;;) { n += a; continue outer }\nreturn n",
  "let n = 0; do n++\nwhile (n < 3)\nwhile (n < 5) n++; for (; n++ < 9;); return n",
  "try { if (args) throw 1\nelse throw 2 } catch (n) { return n }",
  "switch (1) { case 0: throw 0; case 1: for (const key in { a: 1 }) return key }",
  "const { f = () => { 'use strict'; return 1 } } = {}; return g() + f(); function g() { return /[}]/.source } // end",
])("marking its lines changes neither the result nor the lines of %j", (text) => {
  const marked = markedSource(text);
  const resultOf = (body: string) => new Function(AT_LINE, "args", body)(() => {});
  expect(resultOf(marked)).toEqual(resultOf(text));
  expect(marked.split("\n")).toHaveLength(text.split("\n").length);
});

test("a script that threw is said to be the model's to mend", async ({ world }) => {
  const { results } = await world.pi([script('throw new Error("Broken.");')]);
  expect.soft(results[0].text).toContain('the mended text in "script"');
  expect((await world.belay("workflow", "show", "last")).stderr).toContain("ask the model in Pi");
});
