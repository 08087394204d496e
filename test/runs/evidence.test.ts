import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { delegate, manage, test } from "../support/fake/world.ts";

const SCHEMA = { type: "object", required: ["n"], properties: { n: { type: "integer" } } };
const tree = expect.stringMatching(/^[0-9a-f]{40}$/);
const write = (path: string) => call("write", { path, content: "x\n" });

test("an agent's evidence warns, or sends the child back and then fails it", async ({ world, repo }) => {
  world.settings({ repairs: 1 });
  repo.commit({ "out/old.md": "old\n" });
  const agent = (name: string, rules: string) =>
    world.agent.write(`agents/${name}.md`, agentFile(`name: ${name}\ndescription: d\nevidence: { ${rules} }`));
  agent("reads", "mode: require, requireAnyToolCall: true, requireAnyOf: [Read, Glob], marker: DONE");
  agent("warns", "mode: warn, requireAnyToolCall: true");
  agent("makes", 'mode: require, artifacts: "out/*.{md,txt}"');
  const mends = world.script(
    call("read", { path: "missing" }),
    say("Fine."),
    call("read", { path: "README.md" }),
    say("DONE"),
  );
  const warned = world.script(say("Fine."));
  const never = world.script(write("held.txt"), say("Fine."), say("Fine."));
  const lands = world.script(say("Fine."), write("out/new.md"), say("Fine."));
  const stale = world.script(write("stays.txt"), say("Fine."), say("Fine."));

  const { results } = await world.pi([
    delegate({ task: stale.task, agent: "makes", mode: "direct" }),
    delegate(
      { task: mends.task, agent: "reads", mode: "fork" },
      { task: warned.task, agent: "warns", mode: "scout" },
      { task: never.task, agent: "makes", mode: "worktree" },
      { task: lands.task, agent: "makes", mode: "worktree" },
    ),
    delegate({ task: "Never asked.", agent: "reads", tools: ["ls"] }),
  ]);

  const seen = (ok: boolean, ...checks: string[]) => checks.map((check) => ({ check, ok, tree }));
  const failed = { status: "failed", reason: "evidence", evidence: seen(false, "artifacts") };
  expect([...results[0].runs, ...results[1].runs]).toMatchObject([
    { ...failed, changes: { state: "applied" } },
    { status: "completed", evidence: seen(true, "activity", "tools", "marker") },
    { status: "completed", evidence: seen(false, "activity") },
    { ...failed, changes: { state: "held" } },
    { status: "completed", changes: { state: "applied" }, evidence: seen(true, "artifacts") },
  ]);
  expect(mends.requests[2].messages.at(-1).text).toMatch(/none succeeded.*read, find.*"DONE"/);
  expect(results[1].text).toContain("UNPROVEN: A tool call is needed");
  expect(results[2]).toMatchObject({ isError: true, text: expect.stringContaining("evidence.requireAnyOf") });
  expect(repo.git("status", "--short")).toBe("?? out/new.md\n?? stays.txt\n");
  const { checkpoint, evidence } = results[1].runs[2];
  expect(repo.git(`--git-dir=${checkpoint.repo}`, "show", `${evidence[0].tree}:held.txt`)).toBe("x\n");
});

test("a claim that nothing shows is flagged without failing, and a bad schema starts nothing", async ({ world }) => {
  const claim = say("I edited a.txt and ran the tests.");
  const [lies, plain, unasked] = [world.script(claim), world.script(say("It is 4.")), world.script(say("{}"))];
  const honest = world.script(write("a.txt"), bash("sh -c true"), claim);
  const side = world.script(claim);

  const { results } = await world.pi([
    delegate(
      { task: lies.task, mode: "scout" },
      { task: plain.task, mode: "scout" },
      { task: honest.task, name: "honest" },
    ),
    delegate({ task: unasked.task }, { task: unasked.task, schema: { type: "object", requierd: ["n"] } }),
    manage("ask", "honest", { message: side.task }),
  ]);

  expect(results[0].runs).toMatchObject([
    { status: "completed", evidence: [{ check: "claims", ok: false }] },
    { status: "completed", evidence: [] },
    { status: "completed", evidence: [] },
  ]);
  expect(results[0].text).toMatch(/UNPROVEN: .*no change to a file.*no test run/);
  expect(results[1]).toMatchObject({ isError: true, text: expect.stringMatching(/Task 2.*"requierd".*required/) });
  expect(unasked.requests).toEqual([]);
  expect(results[2].text).toContain("I edited a.txt");
});

test("the command line takes a schema, and a replayed step gives its output", async ({ world }) => {
  const { task, requests } = world.script(say('{"n": 1}'));
  const schema = JSON.stringify(SCHEMA);
  const { json } = await world.belay("run", task, "--mode", "scout", "--schema", schema, "--json");
  expect(json.output).toEqual({ n: 1 });

  const source = `export default ({ agent }) => agent("${task}", { mode: "scout", schema: ${schema} });`;
  world.agent.write("workflows/one.workflow.mjs", source);
  await world.pi([call("belay_workflow", { name: "one" })]);
  const again = await world.belay("workflow", "resume", "last", "--json");
  expect(again.json).toMatchObject({ replayed: 1, result: { n: 1 } });
  expect(requests).toHaveLength(2);
});

test("a claim that tests pass is flagged when their last run failed", async ({ world }) => {
  const { task } = world.script(bash("make test"), say("All tests pass."));
  const { run } = await world.delegate({ task, mode: "direct" });
  expect(run.evidence).toMatchObject([{ check: "claims", ok: false, detail: expect.stringContaining("failed") }]);
});
