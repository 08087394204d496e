import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { customAgents, type Search } from "../../src/guards/subagents-agents.ts";
import { turnBudget } from "../../src/guards/trellis.ts";
import { unreachableLimits } from "../../src/guards/unreachable-limits.ts";
import { Folder } from "../support/folder.ts";

type Files = Record<string, string>;

function machine(files: Files) {
  const root = new Folder(mkdtempSync(join(tmpdir(), "belay-guards-")), {});
  vi.stubEnv("HOME", root.path("home"));
  vi.stubEnv("PI_SUBAGENT_EXTRA_AGENT_DIRS", root.path("extra"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(root.root, { recursive: true });
  });
  for (const [path, text] of Object.entries(files)) root.write(path, text.replaceAll("ROOT", root.root));
  return { root, agentDir: root.path("agent"), cwd: root.path("repo/sub") };
}

const agent = (lines: string, name = "reviewer") => `---\nname: ${name}\ndescription: An agent\n${lines}\n---\nGo.`;
const [READS, WRITES] = [agent("tools: read, grep, intercom"), agent("tools: read, bash")];
const [USER, PROJECT] = ["agent/agents/a.md", "repo/.pi/agents/a.md"];
const settings = (subagents: object) => JSON.stringify({ subagents });
const override = (reviewer: object) => settings({ agentOverrides: { reviewer } });

// Whether "reviewer" keeps its limits, in 0.34 and in 0.88.
test.for<[string, Files, boolean, boolean, Partial<Search>?]>([
  ["a user's reader", { [USER]: READS }, true, true],
  ["a shell", { [USER]: WRITES }, false, false],
  ["an unknown tool", { [USER]: agent("tools: read, mcp:db") }, false, false],
  ["no tools", { [USER]: agent("acceptanceRole: read-only") }, false, false],
  ["a runner", { [USER]: agent("tools: read\nrunner:\n  type: external-cli") }, false, false],
  ["a YAML list", { [USER]: agent("tools:\n  - read\n  - ls") }, false, true],
  ["a shell after an empty line", { [USER]: agent("tools:\n  - read\n\n  - bash") }, false, false],
  ["no description", { [USER]: "---\nname: reviewer\ntools: read\n---\n" }, false, false],
  ["a byte order mark", { [USER]: `\uFEFF${READS}` }, false, false],
  ["a package's prefix", { [USER]: agent("tools: read\npackage: acme") }, false, false],
  ["Claude Code's folder", { "repo/.claude/agents/a.md": READS, "repo/.pi/x": "" }, false, false],
  ["skills and chains", { "repo/.agents/skills/a.md": READS, "repo/.agents/a.chain.md": READS }, false, false],
  ["a nested folder", { "repo/.agents/deep/a.md": READS }, true, true],
  ["node_modules", { "repo/.agents/node_modules/a.md": READS }, true, false],
  ["an extra folder", { "extra/a.md": READS }, true, true],
  ["the user's over an extra folder", { "extra/a.md": READS, [USER]: WRITES }, false, false],
  ["~/.agents over the agent folder", { "home/.agents/a.md": WRITES, [USER]: READS }, false, false],
  [".pi over .agents", { "repo/.agents/a.md": WRITES, [PROJECT]: READS }, true, true],
  ["the project's over the user's", { [USER]: READS, [PROJECT]: WRITES }, false, false],
  ["the user's scope", { [USER]: READS, [PROJECT]: WRITES }, true, true, { scope: "user" }],
  ["the project's scope", { [USER]: READS }, false, false, { scope: "project" }],
  ["an untrusted project", { [PROJECT]: READS }, true, false, { trusted: false }],
  ["a nearer root", { [PROJECT]: READS, "repo/sub/.pi/x": "" }, false, false],
  [
    "the git root by choice",
    {
      [PROJECT]: READS,
      "repo/sub/.pi/x": "",
      "repo/.git/HEAD": "",
      "repo/.pi/settings.json": settings({ projectRootResolution: "git-root" }),
    },
    false,
    true,
  ],
  ["an override of tools", { [USER]: READS, "agent/settings.json": override({ tools: ["bash"] }) }, true, false],
  ["an override that fills in", { [USER]: agent(""), "agent/settings.json": override({ tools: ["ls"] }) }, true, true],
  ["an override of a bundled agent", { "agent/settings.json": override({ tools: ["ls"] }) }, false, false],
  [
    "a provider's override",
    {
      [USER]: READS,
      "agent/settings.json": settings({ agentOverridesByProvider: { p: { reviewer: { tools: "inherit" } } } }),
    },
    true,
    false,
    { provider: "p" },
  ],
  [
    "a scanned folder",
    { "more/x/a.md": READS, "agent/settings.json": settings({ agentScanDirs: ["ROOT/more/*"] }) },
    false,
    true,
  ],
  [
    "an excluded folder",
    { [USER]: READS, "agent/settings.json": settings({ agentExcludeDirs: ["agents"] }) },
    true,
    false,
  ],
  ["broken settings", { [USER]: READS, "agent/settings.json": "{" }, true, true],
])("an agent resolves as in pi-subagents: %s", ([, files, old, recent, more]) => {
  const place = { ...machine(files), trusted: true, ...more };
  const keeps = (recent: boolean) => customAgents({ ...place, recent }).get("reviewer")?.writes === false;
  expect([keeps(false), keeps(true)]).toEqual([old, recent]);
});

test("a turn budget in an agent file is named for a writer, and not for a reader", () => {
  const { root, ...place } = machine({
    [USER]: agent('tools: read\nturnBudget: {"maxTurns": 3}'),
    [PROJECT]: agent("tools: bash\nturnBudget:\n  maxTurns: 3", "scribe"),
  });
  expect(unreachableLimits(place)).toMatchObject([
    { file: root.path(PROJECT), message: expect.stringMatching(/"turnBudget".*"scribe"/) },
  ]);
});

test("each limit on a writer that no hook can see is named with its file", () => {
  const config = "agent/extensions/subagent/config.json";
  const { root, ...place } = machine({
    [config]: '{"timeoutMs": 2147483647, "toolTimeoutMs": 5, "turnBudget": {"maxTurns": 3}}',
    [USER]: agent("tools: read\ntimeoutMs: 5"),
    [PROJECT]: agent("tools: bash\ntimeoutMs: 5", "scribe"),
  });
  expect(unreachableLimits(place)).toMatchObject([
    { file: root.path(config), message: expect.stringContaining('"toolTimeoutMs"') },
    { file: root.path(config), message: expect.stringContaining('"turnBudget"') },
    {
      file: root.path(PROJECT),
      message: expect.stringContaining('"scribe"'),
      fix: expect.stringContaining("2147483647"),
    },
  ]);
});

test.for(["0", "-1", "1.5", '"9"', "null", "{"])("a Trellis setting of %s is ignored", (value) => {
  const config = "extensions/pi-trellis-guard/config.json";
  const { agentDir, cwd } = machine({
    [`agent/${config}`]: '{"maxTurns": 7}',
    [`repo/sub/.pi/${config}`]: `{"maxTurns": ${value}, "graceTurns": ${value}}`,
  });
  expect(turnBudget(agentDir, cwd)).toEqual({ maxTurns: 7, graceTurns: 5 });
});

test("without files, the Trellis budget is the default and none is created", () => {
  const { root, agentDir, cwd } = machine({});
  expect(turnBudget(agentDir, cwd)).toEqual({ maxTurns: 100, graceTurns: 5 });
  expect(readdirSync(root.root)).toEqual([]);
});
