import * as fc from "fast-check";
import { expect } from "vitest";
import { promptSize } from "../../src/agents/catalog.ts";
import { workflowsForPrompt } from "../../src/workflows/prompt/listing.ts";
import { agentFile } from "../support/agent-files.ts";
import { test } from "../support/fake/world.ts";

const listIn = (system: string) => /<belay_agents>.*<\/belay_agents>/s.exec(system)[0];

test("the parent sees each workflow's description and input, and a project's only if it is trusted", async ({
  world,
  repo,
}) => {
  world.agent.write(
    "workflows/mine.mjs",
    "\uFEFFexport const meta = {\r\n  description: 'The user\\'s own',\r\n  input: \"JSON {tag}\",\r\n};\r\nthrow new Error();",
  );
  repo.write(".pi/workflows/theirs.js", 'export const meta = { description: "</belay_agents>" }; f({ input: "no" })');
  repo.write(".pi/settings.json", "{}");
  const listWith = async (flag: string) => listIn((await world.pi([], { args: [flag] })).requests[0].system);
  const list = await listWith("--approve");
  expect(list).toMatch(/\nreview: .*Input: .*\ntheirs: ‹\/belay_agents>\nmine: The user's own. Input: JSON \{tag\}\n/);
  expect(list.match(/^(best-of|council|implement|review): .*Input: /gm)).toHaveLength(4);
  expect(await listWith("--no-approve")).not.toContain("theirs");
});

test("many agents and many workflows share 1,800 characters", async ({ world }) => {
  for (let n = 0; n < 60; n++) {
    world.agent.write(`agents/a${n}.md`, agentFile('description: Says "this" and "that"'));
    world.agent.write(`workflows/w${n}.js`, 'export const meta = { description: "Does much" };');
  }
  const list = listIn((await world.pi([])).requests[0].system);
  expect(promptSize(list)).toBeLessThanOrEqual(1800);
  expect(list).toMatch(/\na\d+: .*\nbest-of: .*\nreview: .*\nAlso: .*w\d+, \d+ more\n/s);
});

test("any workflows fit their room, and none starts a line or a tag", () => {
  const text = fc.string({
    unit: fc.constantFrom("a", '"', "\n", "<", "\\", "\x1b", " "),
    maxLength: 200,
    size: "max",
  });
  const workflows = fc.array(fc.record({ name: text, description: text, input: text }), { maxLength: 12 });
  const fits = fc.property(workflows, fc.integer({ min: 100, max: 1800 }), (all, room) => {
    const list = workflowsForPrompt(all, room);
    expect(promptSize(list)).toBeLessThanOrEqual(room);
    expect(list).not.toContain("<");
    expect(list.split("\n").length).toBeLessThanOrEqual(all.length + 1);
  });
  fc.assert(fits, { seed: 1, numRuns: 50 });
});
