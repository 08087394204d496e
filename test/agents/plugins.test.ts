import { expect, test } from "vitest";
import { agentFolders } from "../../src/agents/folders.ts";
import { enabledPlugins } from "../../src/agents/other-tools/claude-plugins.ts";
import { promptList } from "../../src/agents/prompt-list.ts";
import { agentDisk, agentFile } from "../support/agent-files.ts";

const READER = agentFile("tools: Read");
const enabling = (enabledPlugins: Record<string, unknown>) => JSON.stringify({ enabledPlugins });

/** The plugins `kit` and `other` are installed for the user, and each has a `scout`. */
function withPlugins(files: Record<string, string | Buffer>) {
  const world = agentDisk({ "cache/kit/agents/scout.md": READER, "cache/other/agents/scout.md": READER, ...files });
  const { disk, load } = world;
  const install = (plugins: Record<string, unknown>) =>
    disk.write("home/.claude/plugins/installed_plugins.json", JSON.stringify({ version: 2, plugins }));
  install({
    "kit@shop": [{ scope: "user", installPath: disk.path("cache/kit") }],
    "other@shop": { installPath: disk.path("cache/other") },
  });
  const names = async (...rest: Parameters<typeof load>) =>
    (await load(...rest)).agents.flatMap(({ name }) => (name.includes(":") ? name : []));
  const sources = { home: disk.path("home"), cwd: disk.path("repo/src"), trusted: true };
  return { ...world, install, names, sources };
}

test("an enabled plugin's agents are named after it and their subfolder, and the parent's model sees them", async () => {
  const { disk, find, names, sources } = withPlugins({
    "home/.claude/settings.json": enabling({ "kit@shop": true, "other@shop": false, "absent@shop": true }),
    "cache/kit/agents/review/file.md": agentFile("name: deep\ntools: Grep", `Read $\{CLAUDE_PLUGIN_ROOT}/rules.md`),
  });
  expect(await names()).toEqual(["kit:review:deep", "kit:scout"]);
  expect(await find("scout")).toMatchObject({ file: "(bundled)" });
  expect(await find("kit:review:deep")).toMatchObject({
    tools: ["Grep"],
    prompt: `Read ${disk.path("cache/kit")}/rules.md`,
    fromProject: false,
  });
  const agentDir = disk.path("home/.pi/agent");
  const list = await promptList(agentFolders({ ...sources, agentDir, packages: [], extraDirs: "" }), agentDir);
  expect(list).toMatch(/^scout: Finds.*^kit:scout: .*^kit:review:deep: /ms);
});

test("a trusted project's settings switch plugins on and off, and its local ones win", async () => {
  const { disk, names, find } = withPlugins({
    "home/.claude/settings.json": enabling({ "kit@shop": true }),
    "repo/.claude/settings.json": enabling({ "kit@shop": false, "other@shop": true }),
  });
  expect(await names()).toEqual(["other:scout"]);
  expect(await find("other:scout")).toMatchObject({ fromProject: true });
  expect(await names({ trusted: false })).toEqual(["kit:scout"]);
  disk.write("repo/.claude/settings.local.json", enabling({ "kit@shop": true }));
  expect(await names()).toEqual(["kit:scout", "other:scout"]);
  expect(await names({}, { agentScope: "user" })).toEqual(["kit:scout"]);
});

test("this project's install is used before the user's, and the user's before another project's", () => {
  const { disk, install, sources } = withPlugins({ "home/.claude/settings.json": enabling({ "kit@shop": true }) });
  const at = (version: string, project?: string) => ({
    installPath: disk.path("cache", version),
    projectPath: project && disk.path(project),
  });
  install({ "kit@shop": [at("1", "elsewhere"), at("2"), at("3", "repo")] });
  expect(enabledPlugins(sources).plugins).toMatchObject([{ name: "kit", folder: disk.path("cache/3") }]);
  expect(enabledPlugins({ ...sources, cwd: disk.path("third") }).plugins).toMatchObject([
    { folder: disk.path("cache/2"), workflows: [disk.path("cache/2/workflows")] },
  ]);
});

test("a manifest renames its plugin and lists its agents, but none outside it", async () => {
  const manifest = { name: "tools", agents: ["./one.md", "./more", "../other/agents"] };
  const { load, names } = withPlugins({
    "home/.claude/settings.json": enabling({ "kit@shop": true }),
    "cache/kit/.claude-plugin/plugin.json": JSON.stringify(manifest),
    "cache/kit/one.md": READER,
    "cache/kit/more/two.md": READER,
  });
  expect(await names()).toEqual(["tools:one", "tools:two"]);
  expect((await load()).problems).toMatchObject([{ message: expect.stringContaining("../other/agents") }]);
});

test("a broken settings file is named, and the others still count", async () => {
  const { disk, load, names } = withPlugins({
    "home/.claude/settings.json": Buffer.from(`\ufeff${enabling({ "kit@shop": true })}\r\n`, "utf16le"),
    "repo/.claude/settings.json": "{",
  });
  expect(await names()).toEqual(["kit:scout"]);
  expect((await load()).problems).toMatchObject([{ file: disk.path("repo/.claude/settings.json") }]);
});
