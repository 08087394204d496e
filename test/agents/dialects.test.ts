import { expect, test } from "vitest";
import { grant } from "../../src/rules/rights/grant.ts";
import { agentDisk, agentFile } from "../support/agent-files.ts";

const HELD = ["read", "bash", "edit", "write", "mcp__db__query"];

async function read(front: string) {
  const { agents, problems } = await agentDisk({ "home/.agents/a.md": agentFile(front) }).load();
  const profile = agents.find(({ file }) => file?.endsWith("a.md"));
  if (!profile) throw new Error("The agent is missing.");
  const { mode, tools } = grant({}, profile, { allow: [], deny: [] }, { active: HELD, callable: HELD });
  return {
    profile,
    problems,
    mode,
    tools: tools
      .filter((tool) => tool !== "belay_ask")
      .sort()
      .join(" "),
  };
}

test.each([
  ["description: none given", "bash edit read write"],
  ["tools: Read, Glob, LS", "find ls read"],
  ["allowed-tools: Read Grep Bash(git diff:*, git log:*)", "bash grep read"],
  ["allowedTools: [Read, MultiEdit]", "edit read"],
  ["tools:", ""],
  ["tools: []", ""],
  ["tools: none", ""],
  ["\x1b[31mtools: read\x1b[0m", "read"],
  ["\u200btools: read", "read"],
  ["tools: *", "bash edit mcp__db__query read write"],
  ["tools: all\ndisallowedTools: Bash mcp__db", "edit read write"],
  ["tools: -bash", "edit read write"],
  ['tools:\n  - "*": false\n  - read', "read"],
  ["tools:\n  *: false\n  grep: true", "grep"],
  ["tools:\n  grep: true\n  bash: false", "edit grep read write"],
  ["tools:\n  write: false", "bash read"],
  ["tools:\n  patch: false\n  write: true", "bash read"],
  ["tools:\n\tedit: no\n\tbash: no", "find grep ls read"],
  ["allowedTools: all\ntools:\n  db_*: false", "bash edit read write"],
  ["tools: read, bash\nallowedTools: Read, Write", "read"],
  ["tools: read, bash\ntools: read, write", "read"],
  ["tools: bash\nallowedTools: Bash(ls)", "bash"],
  ["disallowed_tools: edit\nexcludeTools: [bash]", "read write"],
  ["disallowedTools: Edit(docs/**)", "bash edit read write"],
  ["tools: read, write\nreadonly: true\nreadOnly: false", "read"],
  ["tools: read, bash\npermissionMode: plan", "read"],
  ["tools: read, write, bash\nmode: scout", "read"],
  ["tools: read, bash, Belay_Git\nmode: scout", "belay_git read"],
  ["tools: read, belay_git\ndisallowedTools: Bash(git push:*)", "read"],
  ["tools: read, write, bash\nmode: Inspect", "bash read"],
  ["permission:\n  edit: ask", "bash read"],
  ['permissions:\n  bash:\n    "git *": allow', "bash edit read write"],
  ['permission:\n  bash:\n    "*": allow', "bash edit read write"],
  ['tools: read, grep, ls\npermission:\n  read:\n    "*.env": deny', "ls read"],
  ['permission:\n  "*": deny\n  read: allow', "read"],
  ["permission: deny", ""],
  ["description: Use when: it breaks\ntools: Read", "read"],
  ["description: One line\nand another\nuser: hello\ntools:\n- Read", "read"],
  ['description: "never closed\ntools:Read', "read"],
  ["tools: read, ./own-tool.ts", "read"],
])("%j grants %j", async (front, expected) => {
  const { tools, profile } = await read(front);
  expect([tools, profile.refusal]).toEqual([expected, undefined]);
});

test.each([
  ["isolation: worktree", "sandbox"],
  ["isolation: worktree\ntools: read, edit", "worktree"],
  ["isolation: worktree\nmode: direct", "sandbox"],
  ["mode: subagent", "direct"],
  ["mode: fork", "fork"],
])("%j runs in %s mode", async (front, mode) => expect((await read(front)).mode).toBe(mode));

test.each([
  ["name: Other\ndescription: Use when: it breaks", { name: "Other", description: "Use when: it breaks" }],
  ["timeoutMs: 500\nsteps: 9\nmax_turns: '4'", { timeoutMs: 500, maxTurns: 4, prompt: "Do it well." }],
  ['turnBudget: {"maxTurns": 7}', { maxTurns: 7 }],
  [
    "model: inherit\nthinking: High\nprompt_mode: replace",
    { model: undefined, thinking: "high", replacesPrompt: true },
  ],
  [
    "skills: tidy\nextensions: false\nexclude_extensions: web",
    { skills: ["tidy"], extensions: [], excludeExtensions: ["web"] },
  ],
  ["extensions: ./x.ts", { extensions: [expect.stringMatching(/home.\.agents.x\.ts$/)] }],
  ["evidence:\n  mode: warn\n  requireAnyOf: [read]", { evidence: { mode: "warn", requireAnyOf: ["read"] } }],
  ["color: red\ntemperature: 0", { notes: [expect.stringMatching(/not use: temperature\.$/)] }],
  ['permission:\n  bash:\n    "rm *": deny', { scopes: { bash: [{ deny: ["rm *"], otherwise: "allow" }] } }],
  ["enabled: false", { refusal: expect.stringContaining("switched off") }],
  ["disable: true", { refusal: expect.stringContaining("switched off") }],
])("%j is read as meant", async (front, expected) => expect((await read(front)).profile).toMatchObject(expected));

test.each([
  ["hooks:\n  PreToolUse: guard.sh", "hooks"],
  ["runner: other", "runner"],
  ["launcher: other", "launcher"],
  ["tools: [read, grep", "tools"],
  ["description: a: b\n  tools: read", "tools"],
  ["tools = read", "tools"],
  ["disallowedTools: !!set {bash}", "disallowedTools"],
  ["metadata: &shell bash\ndisallowedTools: *shell\ndescription: a: b", "disallowedTools"],
  ["description: a: b\ncolor: red\n<<: {tools: read}", "<<"],
  ["tools: &loop [*loop]", "tools"],
  ["mode: {toString: 1}", "mode"],
  ["disalowedTools: Bash", "disalowedTools"],
  ["readOnly: perhaps", "readOnly"],
  ["timeoutMs: 5 minutes", "timeoutMs"],
  ["mode: sandboxed", "mode"],
  ["isolation: container", "isolation"],
  ["permission:\n  bash: never", "permission.bash"],
  ["permission:\n  external_directory: deny", "permission.external_directory"],
  ["evidence:\n  mode: always", "evidence"],
  ["evidence:\n  claimsWithoutEvidence: maybe", "claimsWithoutEvidence"],
  ["evidence:\n  artifacts: [../a.md]", "artifacts"],
])("%j refuses the launch, and names the key", async (front, key) => {
  const { profile, problems } = await read(front);
  expect(profile.refusal).toContain(`"${key}"`);
  expect(problems).toEqual([{ file: profile.file, message: profile.refusal }]);
});

test("servers and tool files are named as problems, and the agent still launches", async () => {
  const { profile, problems } = await read("mcpServers: [db]\ntools: read, ./own.ts");
  expect(profile.refusal).toBeUndefined();
  expect(problems.map(({ message }) => message).join()).toMatch(/mcpServers.*own\.ts/);
});
