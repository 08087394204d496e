import * as fc from "fast-check";
import { expect, test } from "vitest";
import { agentFolders } from "../../src/agents/folders.ts";
import type { Profile } from "../../src/agents/profile.ts";
import { promptList } from "../../src/agents/prompt-list.ts";
import { DEFAULT_SETTINGS, loadSettings } from "../../src/config/settings.ts";
import { grant, type TaskRights } from "../../src/rules/rights/grant.ts";
import { NO_POLICY } from "../../src/rules/rights/policy.ts";
import { agentDisk, agentFile } from "../support/agent-files.ts";

const HELD = ["read", "bash", "edit", "write", "fetch_content", "search", "mcp__db__query"];
const FILES = {
  codex: "repo/.codex/agents/a.toml",
  copilot: "repo/.github/agents/a.agent.md",
  gemini: "repo/.gemini/agents/a.md",
  cursor: "repo/.cursor/agents/a.md",
  claude: "repo/.claude/agents/a.md",
};
type Dialect = keyof typeof FILES;

const toml = (keys: string) => `developer_instructions = """\nDo it well.\n"""\n${keys}\n`;
const fileIn = (dialect: Dialect, keys: string) => (dialect === "codex" ? toml(keys) : agentFile(keys));

async function read(dialect: Dialect, keys: string) {
  return (await agentDisk({ [FILES[dialect]]: fileIn(dialect, keys) }).find("a")) as Profile;
}

function rightsOf(profile: Profile | undefined, task: TaskRights = {}, policy = NO_POLICY.tools) {
  expect(profile).not.toHaveProperty("refusal", expect.any(String));
  const { mode, tools } = grant(task, profile as Profile, policy, { active: HELD, callable: HELD });
  return [`${mode}:`, ...tools.filter((tool) => tool !== "belay_ask").sort()].join(" ");
}

test.each<[Dialect, string, string]>([
  ["codex", "", "direct: bash edit read write"],
  ["codex", 'sandbox_mode = "danger-full-access"', "direct: bash edit read write"],
  ["codex", 'sandbox_mode = "workspace-write"', "sandbox: bash edit find grep ls read write"],
  ["codex", 'Sandbox-Mode = " Read-Only "', "scout: find grep ls read"],
  ["codex", "[features]\nshell_tool = false", "direct: edit read write"],
  ["copilot", "tools: ['codebase', 'problems']", "scout: find grep ls read"],
  ["copilot", "tools: [edit/editFiles, runCommands]", "direct: bash edit write"],
  ["copilot", "tools: read/readFile Execute.", "direct: bash read"],
  ["copilot", "tools: [runTests, execute/getTerminalOutput, runCommands/terminalSelection, Bash Docs]", "scout:"],
  ["copilot", "tools: [search/changes, web/fetch]", "scout: belay_git fetch_content"],
  ["copilot", "tools: ['db/*']", "direct: mcp__db__query"],
  ["copilot", "tools: ['*']\ndisallowedTools: [edit, execute, db/query]", "direct: fetch_content read search"],
  ["copilot", "tools: []", "scout:"],
  ["gemini", "tools:\n  - read_file\n  - glob\n  - list_directory", "scout: find ls read"],
  ["gemini", "tools: [replace, run_shell_command, mcp_db_query]", "direct: bash edit mcp__db__query"],
  ["gemini", "tools: [write_file, 'mcp_*']", "direct: mcp__db__query write"],
  ["cursor", "readonly: true", "scout: find grep ls read"],
  ["cursor", "tools: Read, Shell", "direct: bash read"],
  ["claude", "tools: search, run_shell_command", "direct: search"],
  ["claude", "disallowedTools: Write, Edit, Bash.", "scout: find grep ls read"],
  ["claude", "disallowedTools: run_shell_command; write_file", "direct: edit read"],
  ["claude", "disallowedTools: [execute/runInTerminal, edit/editFiles]", "scout: find grep ls read"],
  ["claude", "tools:\n  exec_command: false", "direct: edit read write"],
  ["claude", "permission:\n  terminal: deny", "direct: edit read write"],
  ["claude", "disallowedTools: Bahs, Writ", "direct: edit read"],
])("%s: %j gives %j", async (dialect, keys, expected) => expect(rightsOf(await read(dialect, keys))).toBe(expected));

test.each<[Dialect, string, Partial<Profile>]>([
  ["codex", 'model = "m"\nmodel_reasoning_effort = "none"', { model: "m", thinking: "off", prompt: "Do it well." }],
  ["codex", '[[skills.config]]\npath = "x"\nenabled = false', { skills: [] }],
  ["codex", '[mcp_servers.db]\nurl = "x"', { notes: [expect.stringContaining('"mcp_servers"')], refusal: undefined }],
  ["copilot", "model: ['Claude Sonnet 4.5 (copilot)', GPT-5]", { model: "Claude-Sonnet-4.5" }],
  ["gemini", "kind: local\ntimeout_mins: 0.5\nmax_turns: 3", { timeoutMs: 30_000, maxTurns: 3, notes: [] }],
  ["cursor", "is_background: true\nmodel: fast", { background: true, notes: [expect.stringContaining("model: fast")] }],
  ["claude", "effort: XHigh\nbackground: false", { thinking: "xhigh", background: false, notes: [] }],
  ["claude", "thinking: low\neffort: high\ndefaultContext: fork", { thinking: "low", prefersFork: true }],
  ["claude", "effort: lots", { refusal: undefined, notes: [expect.stringContaining('"effort" must be')] }],
  ["claude", "memory: {scope: user, path: ../x}", { refusal: undefined, notes: [expect.stringContaining("memory")] }],
  ["claude", "disallowedTools: Bsah", { notes: [expect.stringContaining('taken to mean "bash"')] }],
])("%s: %j is read as meant", async (dialect, keys, expected) => {
  expect(await read(dialect, keys)).toMatchObject(expected);
});

test.each<[Dialect, string, string]>([
  ["codex", "sandbox_mode = read-only", "Line 4 is not valid TOML"],
  ["codex", 'sandbox_mode = "locked"', '"sandbox_mode" must be'],
  ["codex", 'sandbx_mode = "read-only"', '"sandbx_mode" is not a known key'],
  ["codex", '[mcp_servers.db]\nsandbox_mode = "read-only"', "Move it above the first table"],
  ["codex", '[permissions.own.filesystem]\n".env" = "deny"', 'cannot honour "permissions"'],
  ["gemini", "kind: remote", '"kind" is remote'],
  ["gemini", "- kind: remote\n  name: far", "is a list"],
])("%s: %j refuses the launch", async (dialect, keys, cause) => {
  expect((await read(dialect, keys)).refusal).toContain(cause);
});

test("no task widens what Codex's sandbox allows, and neither does the user's network", async () => {
  const reader = await read("codex", 'sandbox_mode = "read-only"');
  expect(rightsOf(reader, { mode: "inspect" })).toBe("inspect: bash find grep ls read");
  expect(rightsOf(reader, { mode: "direct" })).toBe("direct: read");
  const keys = 'sandbox_mode = "workspace-write"\n[sandbox_workspace_write]\nnetwork_access = false';
  const { find } = agentDisk({ [FILES.codex]: toml(keys) });
  expect(rightsOf(await find("a"))).toContain("bash");
  expect(rightsOf(await find("a"), { mode: "direct" })).not.toContain("bash");
  const online = { sandbox: { ...DEFAULT_SETTINGS.sandbox, network: true } };
  expect(rightsOf(await find("a", {}, online))).toBe("worktree: edit find grep ls read write");
});

test("each tool's folders are read, and none takes a name from another agent", async () => {
  const { disk, load } = agentDisk({
    "home/.codex/agents/one.toml": Buffer.from(`\ufeff${toml('description = "Marked"')}`.replaceAll("\n", "\r\n")),
    "home/.copilot/agents/two.agent.md": agentFile("description: Marked"),
    "home/.gemini/agents/three.md": agentFile("description: Marked"),
    "home/.gemini/agents/_draft.md": agentFile("description: Marked"),
    "home/.cursor/agents/four.md": agentFile("description: Shadowed"),
    "repo/src/.cursor/agents/four.md": agentFile("description: Marked"),
    "repo/.codex/agents/reviewer.toml": toml('description = "Shadowed"'),
    "repo/.github/agents/mine.md": agentFile("description: Shadowed"),
    "repo/.github/agents/README.md": "About these.",
    "home/.agents/mine.md": agentFile("description: Marked"),
    "repo/.claude/agents/ours.md": agentFile("description: Marked"),
  });
  const { agents, shadowed, problems } = await load();
  const marked = ["four", "mine", "one", "ours", "three", "two"];
  expect(agents.flatMap(({ name, description }) => (description === "Marked" ? name : []))).toEqual(marked);
  expect([shadowed.map(({ name }) => name).sort(), problems]).toEqual([["four", "mine", "reviewer"], []]);
  expect((await load({ trusted: false })).shadowed).toEqual([]);

  const [home, agentDir] = [disk.path("home"), disk.path("home/.pi/agent")];
  const sources = { home, agentDir, cwd: disk.path("repo/src"), trusted: true, packages: [], extraDirs: "" };
  const list = await promptList(agentFolders(sources), agentDir);
  expect(list.match(/\w+(?=: Marked)/g)?.sort()).toEqual(marked);
  expect(list).not.toContain("Shadowed");
});

test("a denial of the shell holds however it is typed, in a file and in the settings", async () => {
  const { disk, find } = agentDisk({});
  const typed = fc.tuple(
    fc.mixedCase(fc.constantFrom("bash", "shell", "run_shell_command", "runCommands", "execute/runInTerminal")),
    fc.constantFrom("", ".", ",", ";", "!", " ", "...", "\u200b"),
    fc.constantFrom("", "write, ", "write "),
  );
  const property = fc.asyncProperty(typed, async ([name, end, before]) => {
    disk.write(FILES.claude, agentFile(`disallowedTools: ${before}${name}${end}`));
    disk.write("home/belay.json", JSON.stringify({ tools: [`-${before}${name}${end}`] }));
    const { policy } = await loadSettings(disk.path("home"), undefined);
    const expected = before ? "direct: edit read" : "direct: edit read write";
    expect(rightsOf(await find("a"))).toBe(expected);
    expect(rightsOf({ name: "any", description: "", prompt: "" }, {}, policy.tools)).toBe(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

const overriding = (agentOverrides: object) => JSON.stringify({ subagents: { agentOverrides } });

test("pi-subagents' overrides change bundled agents and files, and never widen a list of tools", async () => {
  const { disk, find } = agentDisk({
    [FILES.claude]: agentFile("tools: read, grep\nmodel: sonnet"),
    "home/.pi/agent/settings.json": overriding({
      A: { tools: "read, bash", model: false, systemPrompt: "Be brief.", fast: true },
      scout: { model: "haiku", thinking: "low", fallbackModels: ["flash"] },
      general: { tools: ["read", "edit"] },
      planner: { tools: ["read", "write", "bash"] },
      worker: { disabled: true },
    }),
    "repo/src/.pi/settings.json": overriding({
      scout: { thinking: "high", fallbackModels: ["opus"] },
      worker: { disabled: false },
      builder: { verify: "make" },
    }),
  });
  expect(await find("a")).toMatchObject({
    model: undefined,
    prompt: "Be brief.",
    notes: [expect.stringMatching(/fast/)],
  });
  expect(await find("scout")).toMatchObject({ model: "haiku", thinking: "high", fallbackModels: ["flash"] });
  expect(await find("scout", { trusted: false })).toMatchObject({ thinking: "low" });
  const rights = [];
  for (const name of ["a", "scout", "general", "planner"]) rights.push(rightsOf(await find(name)));
  expect(rights).toEqual(["scout: read", "scout: belay_git find grep ls read", "direct: edit read", "scout: read"]);
  expect((await find("worker"))?.refusal).toContain(disk.path("home/.pi/agent/settings.json"));
  expect(await find("builder")).toMatchObject({ verify: "make", fromProject: true });
});
