import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import type { Finding } from "../../src/contract/setup.ts";
import { call } from "../../src/testing/index.ts";
import { PACKAGE, test, type World } from "../support/world.ts";

const having = (text: string) => expect.stringContaining(text);
const PROGRAM = join(PACKAGE, "bin", "belay.js");

function takeBelayOffPath({ env }: World): void {
  const folders = String(env.PATH).split(delimiter);
  env.PATH = folders.filter((folder) => !existsSync(join(folder, "belay"))).join(delimiter);
}

test("doctor names each agent that cannot launch, lost tools or denies nothing, once for a cause", async ({
  world,
}) => {
  const agent = (name: string, more: string) =>
    world.agent.write(`agents/${name}.md`, `---\nname: ${name}\ndescription: Looks\n${more}\n---\nLook.\n`);
  const many = Array.from({ length: 30 }, (_, index) => `many-${index + 10}`);
  for (const name of many) agent(name, "tools: Read, mcp__docs__search");
  agent("reviewer", "tools: mcp__forge__pulls");
  for (const name of ["far", "farther", "mended"]) agent(name, "tools: read\nmodel: nowhere/big");
  agent("careful", "disallowedTools: Write, Bsah, Fnid, Task, Bash(rm:*)");
  world.settings({ agents: { mended: { model: "scripted/scripted" } } });
  takeBelayOffPath(world);

  const { code, json } = await world.belay("doctor", "--json");

  const warnings = (json.findings as Finding[]).filter(({ level, subject }) => level !== "ok" && subject !== "sandbox");
  expect(warnings).toMatchObject([
    { subject: "command", message: having("not on the PATH"), fix: having(PROGRAM) },
    { message: having('"Bsah", which is taken to mean "bash"') },
    { agents: ["far", "farther"], message: expect.stringMatching(/cannot be launched.*nowhere\/big/) },
    { agents: ["reviewer"], message: expect.stringMatching(/cannot be launched.*mcp__forge__pulls/) },
    { agents: many, message: expect.stringMatching(/^30 agents .* and 22 more\) will not get mcp__docs__search/) },
    { agents: ["careful"], message: having('"Fnid" matches no tool'), fix: having("find") },
  ]);
  expect(code).toBe(0);
});

test("a message that names the belay command says where the program is, if the PATH lacks it", async ({ world }) => {
  // The report says which command shows the rest of so long a result.
  world.agent.write("workflows/long.js", "return 'x'.repeat(50_000)");
  const onPath = await world.belay("ls");
  takeBelayOffPath(world);

  const [plain, json, pi] = await Promise.all([
    world.belay("ls"),
    world.belay("ls", "--json"),
    world.pi([call("belay_workflow", { name: "long" }), call("belay_manage", { action: "list" })]),
  ]);

  expect(onPath.stdout + onPath.stderr).toContain("belay run");
  expect(onPath.stderr).not.toContain(PROGRAM);
  expect(plain).toMatchObject({ stdout: onPath.stdout, stderr: having(PROGRAM) });
  expect(json).toMatchObject({ json: [], stderr: "" });
  expect(pi.results.map(({ text }) => text.includes(PROGRAM))).toEqual([true, false]);
});

test("a scope, a denial and a memory are shown, the child is told its scope, and an untrusted project's agents are named", async ({
  world,
  repo,
}) => {
  repo.write(".claude/agents/scoped.md", "---\ntools: Read, Write, Bash(git diff:*)\nmemory: project\n---\nLook.");
  repo.write(".claude/agents/denied.md", "---\ndisallowedTools: Write, Edit, Bash.\n---\nLook.");
  const child = world.script({ text: "Seen." });

  expect((await world.belay("agents", "scoped")).stdout).toMatch(
    /Allowed only: git diff:\*.*project memory, and can add/s,
  );
  expect((await world.belay("agents", "denied")).stdout).toMatch(/bash +dropped +the agent denies it/);
  await world.delegate({ task: child.task, agent: "scoped" });
  expect(child.requests[0].system).toContain('Your "bash" is limited. Allowed only: git diff:*.');

  repo.write(".pi/settings.json", "{}");
  expect((await world.belay("run", child.task, "--agent", "scoped")).stderr).toContain("Pi does not trust it");
  expect((await world.belay("agents")).stdout).toContain("Pi does not trust it");
});
