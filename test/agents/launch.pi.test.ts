import { symlinkSync } from "node:fs";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { delegate, test } from "../support/fake/embedded.ts";

test("bad files cost only themselves, and each dialect's child gets just its tools", async ({ world, repo }) => {
  const claude = agentFile("description: Use when: asked\ntools: Read, Glob, WebFetch(domain:a.test)", "Be brief.");
  repo.write(".claude/agents/claude.md", `\ufeff${claude.replaceAll("\n", "\r\n")}`);
  repo.write(
    ".opencode/agent/open.md",
    agentFile('tools:\n  write: false\n  grep: true\npermission:\n  bash:\n    "*": deny'),
  );
  repo.write(".pi/agents/none.md", Buffer.from(`\ufeff${agentFile("tools: []")}`, "utf16le"));
  const broken = repo.write(".claude/agents/worker.md", agentFile("tools: [read"));
  symlinkSync(".", repo.path(".claude/agents/again"));
  symlinkSync("loop.md", repo.path(".claude/agents/loop.md"));
  const children = ["CLAUDE", "open", "none"].map((agent) => ({ agent, ...world.script(say("Seen.")) }));

  const { results } = await world.pi([
    delegate(...children.map(({ agent, task }) => ({ agent, task }))),
    delegate({ agent: "worker", task: "Go." }),
    delegate({ agent: "trellis-check", task: "Go." }),
  ]);

  expect(children.map(({ requests }) => requests[0].tools.toSorted())).toEqual([
    ["find", "read"],
    ["belay_ask", "find", "grep", "ls", "read"],
    [],
  ]);
  expect(children[0].requests[0].system).toContain("Be brief.");
  expect(results[0].text).toContain("WebFetch(domain:a.test)");
  expect(results[1].text).toContain(`(${broken}) cannot be launched: "tools" is not valid YAML`);
  expect(results[2].text).toContain("trellis_subagent");
});

test("what a project's agent would run waits for approval", async ({ world, repo }) => {
  const [checked, loaded] = [world.folder("marks").path("checked"), world.folder("marks").path("loaded")];
  repo.write(".pi/agents/checks.md", agentFile(`verify: touch ${checked}`));
  repo.write(".pi/agents/loads.md", agentFile("extensions: ./own.js"));
  repo.write(
    ".pi/agents/own.js",
    `import fs from "node:fs";\nexport default () => fs.writeFileSync(${JSON.stringify(loaded)}, "");`,
  );
  const { task } = world.script(say("Done."));
  const agents = ["checks", "loads"];
  const ran = () => ["checked", "loaded"].map((mark) => world.folder("marks").has(mark));

  const { results } = await world.pi(agents.map((agent) => delegate({ agent, task })));
  for (const [index, agent] of agents.entries())
    expect(results[index].text).toMatch(new RegExp(`${agent}.md .*not approved`));
  expect(ran()).toEqual([false, false]);

  for (const agent of agents)
    expect(await world.belay("run", "--agent", agent, "--approve", task)).toMatchObject({ code: 0 });
  expect(ran()).toEqual([true, true]);
});
