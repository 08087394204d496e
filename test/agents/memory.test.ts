import { symlinkSync } from "node:fs";
import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { agentFile } from "../support/agent-files.ts";
import { delegate, manage, test } from "../support/fake/embedded.ts";

const NOTES = ".claude/agent-memory/keeper/MEMORY.md";

test("a project's notes are written in a workspace, land, reach the next run and are undone", async ({
  world,
  repo,
}) => {
  world.agent.write("agents/keeper.md", agentFile("memory: project\nisolation: worktree\ntools: Read, Write"));
  const first = world.script(call("write", { path: NOTES, content: "Tabs, not spaces.\n" }), say("Noted."));
  const second = world.script(say("Known."));

  const { results } = await world.pi([
    delegate({ agent: "keeper", task: first.task, name: "first" }),
    delegate({ agent: "keeper", task: second.task, mode: "scout" }),
    manage("undo", "first"),
  ]);

  expect(first.requests[0].system).toContain(`should know in ${NOTES}.`);
  expect(results[0].run.changes).toMatchObject({ state: "applied", files: [expect.anything()] });
  expect(second.requests[0].system).toMatch(/Do it well.*Tabs, not spaces.*You cannot change them/s);
  expect(second.requests[0].tools).toEqual(["read"]);
  expect(repo.has(NOTES)).toBe(false);
});

test("each scope loads the start of its own file, and no link leads out of the project", async ({ world, repo }) => {
  const home = world.folder("home");
  const lines = Array.from({ length: 201 }, (_, n) => `Line ${n + 1}.`);
  home.write(".claude/agent-memory/user/MEMORY.md", `\ufeff${lines.join("\r\n")}`);
  repo.write(".claude/agent-memory-local/local/MEMORY.md", "é".repeat(20_000));
  repo.write(".pi/agent-memory/shared/MEMORY.md", "From pi-subagents.");
  repo.write(".claude/agent-memory/linked/other.md", "");
  symlinkSync(home.write("private", "Secret."), repo.path(".claude/agent-memory/linked/MEMORY.md"));
  const scopes = { user: "User", local: "local", nested: "{scope: project, path: shared}", linked: "project" };
  const children = Object.entries(scopes).map(([agent, scope]) => {
    world.agent.write(`agents/${agent}.md`, agentFile(`memory: ${scope}\ntools: read, write`));
    return { agent, ...world.script(say("Seen.")) };
  });
  const untrusted = world.script(say("Seen."));

  const { text } = await world.delegate(...children.map(({ agent, task }) => ({ agent, task })));
  const { results } = await world.pi([delegate({ agent: "nested", task: untrusted.task })], { args: ["--no-approve"] });

  const [user, local, nested, linked] = children.map(({ requests }) => requests[0].system);
  expect(user).toMatch(/<memory>\nLine 1\.\n.*Line 200\.\n\(The rest.*You cannot change them/s);
  expect(local).toMatch(/<memory>\né{12500}\n\(The rest.*You cannot change them/s);
  expect(nested).toMatch(/From pi-subagents.*\.pi\/agent-memory\/shared\/MEMORY\.md/s);
  expect(linked).not.toContain("Secret.");
  expect(text).toContain("leads out of the project");
  expect(untrusted.requests[0].system).not.toContain("From pi-subagents.");
  expect(results[0].text).toContain("Pi does not trust this project");
});
