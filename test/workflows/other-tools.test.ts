import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { call, httpError, type ModelRequest, say } from "../../src/testing/index.ts";
import { readChain } from "../../src/workflows/chain-file.ts";
import { modelOfRole } from "../../src/workflows/model-roles.ts";
import { test } from "../support/fake/world.ts";

const asked = ({ messages }: ModelRequest) => messages[0].text;

test("an enabled plugin's workflow runs by its name, with the plugin's agents", async ({ world, model }) => {
  const plugin = world.folder("plugin");
  plugin.write("agents/analyst.md", "---\nname: analyst\ndescription: Reads\ntools: Read\n---\nAnalyse.");
  plugin.write(
    "workflows/file.js",
    "export const meta={description:'Surveys',name:'survey'};return agent('Survey',{agentType:'kit:analyst'})",
  );
  const home = world.folder("claude home");
  const installed = { version: 2, plugins: { "kit@shop": [{ scope: "user", installPath: plugin.root }] } };
  home.write(".claude/plugins/installed_plugins.json", JSON.stringify(installed));
  world.env.HOME = home.root;
  model.on("Survey", say("Surveyed."));

  const off = await world.belay("workflow", "run", "kit:survey");
  home.write(".claude/settings.json", '{"enabledPlugins": {"kit@shop": true}}');
  const { json } = await world.belay("workflow", "run", "kit:survey", "--json");

  expect(off).toMatchObject({ code: 2, stderr: expect.stringContaining("not a known workflow") });
  expect(json, json.error).toMatchObject({ result: "Surveyed.", runs: [{ agent: "kit:analyst", mode: "scout" }] });
});

test("a step continues an earlier child, and a resume replays each answer as it was", async ({ world, model }) => {
  const script = `const first = await agent("Name a colour", { label: "pick", agentType: "Explore" })
const second = await agent("Another one", { resume: "pick" })
const broken = await agent("Stumble", { label: "try", agentType: "Explore" })
const mended = await agent("Once more", { resume: "try" })
return [first, second, broken, mended]`;
  world.agent.write("workflows/twice.js", script);
  const picks = model.on("Name a colour", say("red"), say("blue"));
  model.on("Stumble", httpError(400));
  model.on(/Once more$/, say("steady"));

  const { json } = await world.belay("workflow", "run", "twice", "--json");
  const requests = model.requests.length;
  const again = await world.belay("workflow", "resume", json.id, "--json");

  expect(json.result, json.error).toEqual(["red", "blue", null, "steady"]);
  expect(picks[1].messages.map(({ text }) => text).join()).toMatch(/Name a colour.*red.*Another one/s);
  expect([json.runs.length, json.failed]).toEqual([2, undefined]);
  expect(again.json).toMatchObject({ result: json.result, replayed: 4 });
  expect(model.requests).toHaveLength(requests);
});

test("workflow() shares the journal, and a project's workflow still needs approval", async ({ world, model, repo }) => {
  world.agent.write("workflows/outer.js", "return workflow('inner', { word: '7' }).catch((error) => error.message)");
  repo.write(".pi/workflows/inner.js", "return [args, await agent('Count', { agentType: 'Explore' })]");
  model.on("Count", say("seven"));

  const refused = await world.belay("workflow", "run", "outer", "--json");
  const { json } = await world.belay("workflow", "run", "outer", "--json", "--approve");
  const again = await world.belay("workflow", "resume", json.id, "--json");

  expect(refused.json.result).toContain("is not approved");
  expect(json.result, json.error).toEqual([{ word: "7" }, "seven"]);
  expect(again.json).toMatchObject({ result: json.result, replayed: 1 });
});

test("a locus-pi module gets its items, roles, worktrees and artifacts", async ({ world, model, repo }) => {
  world.agent.write("models.json", JSON.stringify({ providers: { scripted: model.provider(["scripted", "tiny"]) } }));
  world.agent.write("model-roles/config.json", '{"roles": {"smol": {"model": "scripted/tiny", "thinking": "low"}}}');
  world.agent.write(
    "workflows/units.workflow.mjs",
    `export default async ({ agent, items, publishArtifact }) => {
      const [unit] = items();
      const made = await agent(unit, { agent: "worker", modelRole: "smol", workspaceMode: "worktree" });
      const verdict = await agent("Judge", { agent: "scout", modelRole: "slow", choice: ["go", "halt"], choiceFallback: "halt" });
      return [verdict, publishArtifact("../round 1.md", made).path];
    }`,
  );
  const made = model.on("Make a", call("write", { path: "a", content: "a\n" }), say("Made."));
  model.on("Judge", say("Hmm."), say("Hmm."), say("Hmm."), say("Hmm."));

  const { json } = await world.belay("workflow", "run", "units", '{"items": ["Make a"]}', "--json");

  const [verdict, path] = json.result ?? [json.error];
  expect(verdict).toBe("halt");
  expect(path).toContain(join("workflows", json.id, "artifacts"));
  expect(readFileSync(path, "utf8")).toBe("Made.");
  expect(made[0].body).toMatchObject({ model: "tiny", reasoning_effort: "low" });
  expect([json.runs[0].changes.state, repo.has("a")]).toEqual(["held", false]);
  expect(json.log).toContainEqual(expect.stringContaining('The role "slow" has no model'));
});

test("a role reads the same however its file is saved, and a bad one is refused", ({ world }) => {
  const file = world.agent.write("roles.json", '\ufeff{\r\n"roles": {"smol": "a/b:low", "slow": "b", "plan": null}}');
  expect(["smol", "smol:high", "plan", "constructor"].map((role) => modelOfRole(role, file))).toEqual([
    "a/b:low",
    "a/b:high",
    undefined,
    undefined,
  ]);
  expect(() => modelOfRole("slow", file)).toThrow('"provider/id"');
  expect(() => modelOfRole("smol", world.agent.write("roles.json", "{"))).toThrow("is not a JSON object");
});

const CHAIN = `## How to use this

Only on Fridays.

## scout

output: a.md
outputMode: file-only

First {task}.

## scout

output: b.md
outputMode: file-only

Second.

## scout

reads: a.md+b.md
output: c.md
outputMode: file-only

Third.
`;

test("a formatted chain in .pi/agents runs, and saves its file-only answers", async ({ world, model, repo }) => {
  repo.write(".pi/agents/three.chain.md", CHAIN);
  model.on("First", say("ONE"));
  const second = model.on("Second", say("TWO"));
  const third = model.on("Third", say("THREE"));

  const { json } = await world.belay("workflow", "run", "three", "x", "--json", "--approve");

  expect(json.status, json.error).toBe("completed");
  const files = [...String(json.result).matchAll(/is saved in (.*)/g)];
  expect(files.map(([, file]) => readFileSync(file, "utf8"))).toEqual(["ONE", "TWO", "THREE"]);
  expect(asked(second[0])).toContain("a.md is saved in");
  expect(asked(second[0])).not.toContain("ONE");
  expect(asked(third[0])).toMatch(/a\.md, from an earlier step:\nONE.*b\.md, from an earlier step:\nTWO/s);
  expect(json.log[0]).toContain('"How to use this" names no agent');
});

test("a sentence after a blank line is the task, though it starts like an option", () => {
  expect(readChain("a.chain.md", "## a\n\nmodel: big\n\nOutput: a list")).toMatchObject([
    { task: "Output: a list", options: { model: "big" } },
  ]);
});
