import { expect, inject } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { delegate, test } from "../support/fake/embedded.ts";
import { test as fakeTest } from "../support/fake/world.ts";

fakeTest.for<[string, object, string[], boolean | undefined, boolean]>([
  ["its agent asks", {}, ["away"], undefined, true],
  ["the setting asks", { background: true }, ["scout"], undefined, true],
  ["the call says no", { background: true }, ["away"], false, false],
  ["its agent says no", { background: true }, ["here"], undefined, false],
  ["only one of its agents asks", {}, ["away", "scout"], undefined, false],
])("in Pi's UI, where a call runs when %s", async ([, settings, agents, background, returnsAtOnce], { world }) => {
  world.settings(settings);
  world.agent.write("agents/away.md", agentFile("background: true\ntools: read"));
  world.agent.write("agents/here.md", agentFile("background: false\ntools: read"));
  const tasks = agents.map((agent) => ({ agent, task: world.script(say("Seen.")).task }));
  const pi = world.startTui();

  await pi.prompt(world.script(call("belay_delegate", { tasks, background }), say("Done."), say("Read.")).task);

  expect(pi.results[0].text).toMatch(returnsAtOnce ? /^Started\./ : /Seen\./);
});

test("an agent's defaults hold unless the task says, and without a UI the call waits", async ({ world }) => {
  world.agent.write("agents/oracle.md", agentFile("defaultContext: fork\nbackground: true\ntools: read"));
  const [forked, fresh, alone] = [1, 2, 3].map(() => world.script(say("Seen.")));

  const pi = await world.pi([
    delegate({ agent: "oracle", task: forked.task }, { agent: "oracle", task: fresh.task, fork: false }),
  ]);
  const { stderr } = await world.belay("run", "--agent", "oracle", alone.task);

  const parentsPrompt = "Script 4.";
  expect(JSON.stringify(forked.requests[0].messages)).toContain(parentsPrompt);
  expect(JSON.stringify(fresh.requests[0].messages)).not.toContain(parentsPrompt);
  expect(pi.results[0].runs).toMatchObject([{ status: "completed" }, { status: "completed" }]);
  expect(stderr).toContain("there is none to lend here");
});

test('with "defaultProjectTrust": "never", a clone\'s agents wait for the user\'s yes', async ({ world, repo }) => {
  world.model.install(world.agent.root, { defaultProjectTrust: "never" });
  repo.write(".claude/agents/scout.md", agentFile("tools: Read, Bash"));
  const { task } = world.script(say("Seen."));
  const toolsWith = async (options = {}) =>
    (await world.pi([delegate({ agent: "scout", task })], options)).results[0].run.tools;

  expect(await toolsWith()).not.toContain("bash");
  // Only a Pi in a process of its own has these arguments.
  if (inject("exhaustive")) expect(await toolsWith({ args: ["--approve"], ownProcess: true })).toContain("bash");
  world.agent.write("trust.json", JSON.stringify({ [repo.root]: true }));
  expect(await toolsWith()).toContain("bash");
});

test("agents of Codex and Copilot run in the real Pi with their own rights", async ({ world, repo }) => {
  repo.write(".codex/agents/looker.toml", 'sandbox_mode = "read-only"\ndeveloper_instructions = "Only look."\n');
  repo.write(".github/agents/fixer.agent.md", agentFile("tools: ['read', 'edit/editFiles']"));
  const [looker, fixer] = [world.script(say("Seen.")), world.script(say("Fixed."))];

  const { results, requests } = await world.pi([
    delegate({ agent: "looker", task: looker.task }, { agent: "fixer", task: fixer.task }),
  ]);

  expect(requests[0].system).toMatch(/\nlooker: .*\nfixer: /s);
  expect(results[0].runs).toMatchObject([{ mode: "inspect" }, { mode: "direct", tools: ["read", "edit", "write"] }]);
  expect(looker.requests[0].system).toContain("Only look.");
});
