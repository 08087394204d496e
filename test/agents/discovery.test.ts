import { symlinkSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { agentDisk, agentFile } from "../support/agent-files.ts";

const READER = agentFile("tools: read");

test("a later folder wins, and all that it shadows is named", async () => {
  const order = [
    ...[
      "pkg/own",
      "extra",
      "home/.config/opencode/agent",
      "home/.claude/agents",
      "home/.agents",
      "home/.pi/agent/agents",
    ],
    ...["repo/.opencode/agents", "repo/.claude/agents", "repo/.agents", "repo/.pi/agents/a", "repo/.pi/agents/b"],
  ].map((folder) => `${folder}/scout.md`);
  const { disk, load } = agentDisk({
    ...Object.fromEntries(order.map((file) => [file, READER])),
    "pkg/package.json": JSON.stringify({ "pi-subagents": { agents: ["./own"] } }),
  });
  const { shadowed } = await load({
    packages: [{ folder: disk.path("pkg"), fromProject: false }],
    extraDirs: disk.path("extra"),
  });
  const [by, ...losers] = order.map((file) => disk.path(file)).reverse();
  expect(shadowed).toEqual([...losers, "(bundled)"].map((file) => ({ name: "scout", file, by })));
});

test("the home folder is never a project, and chains, read-me files and skills are not agents", async () => {
  const others = ["README.md", "x.chain.md", "skills/s/SKILL.md", "notes.txt", "trellis-check.md"];
  const { disk, load } = agentDisk(
    Object.fromEntries([...others, "a.md"].map((name) => [`home/.agents/${name}`, READER])),
  );
  const { agents } = await load({ cwd: disk.path("home/notes") });
  expect(agents.filter(({ file }) => file !== "(bundled)")).toMatchObject([{ name: "a", fromProject: false }]);
});

test.each([
  ["off", "general.md", agentFile("name: GENERAL\ndisabled: true")],
  ["never closed", "other.md", "---\nname: general\ntools: read\n"],
  ["too large", "general.md", READER + "x".repeat(1024 * 1024)],
  ["a broken link", "general.md", undefined],
])("a file that is %s does not let the agent that it shadows run", async (_what, name, content) => {
  const { disk, load } = agentDisk({ "repo/.agents/keep.txt": "" });
  if (content) disk.write(`repo/.agents/${name}`, content);
  else symlinkSync("nowhere", disk.path("repo/.agents", name));
  expect((await load()).agents.filter((agent) => /general/i.test(agent.name))).toMatchObject([
    { file: disk.path("repo/.agents", name), refusal: expect.any(String) },
  ]);
});

test("a folder too deep is a problem, and the rest load", async () => {
  const { load, find } = agentDisk({ [`home/.agents/${"d/".repeat(17)}deep.md`]: READER, "home/.agents/a.md": READER });
  expect((await load()).problems).toMatchObject([{ message: expect.stringContaining("16 folders deep") }]);
  expect(await find("a")).toMatchObject({ tools: ["read"] });
});

test("a file is parsed again only when it has changed", async () => {
  const { disk, find } = agentDisk({ "home/.agents/a.md": READER });
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  expect(await find("a")).toBe(await find("a"));
  disk.write("home/.agents/a.md", agentFile("tools: ls"));
  expect(await find("a")).toMatchObject({ tools: ["ls"] });
});

test.each([".agents/skills/s/SKILL.md", ".claude/agents/README.md", ".pi/agents/x.chain.md"])(
  "a subfolder that has only %s does not hide the repository's agents",
  async (file) => {
    const { disk, find } = agentDisk({ "repo/.pi/agents/a.md": READER, [`repo/src/${file}`]: READER });
    expect(await find("a")).toMatchObject({ file: disk.path("repo/.pi/agents/a.md") });
    disk.write("repo/src/.agents/team/b.md", READER);
    expect([await find("a"), (await find("b"))?.name]).toEqual([undefined, "b"]);
  },
);
