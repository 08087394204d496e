import { chmodSync, cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Finding } from "../../src/contract/setup.ts";
import { unreachableLimits } from "../../src/guards/unreachable-limits.ts";
import { PACKAGE, test } from "../support/fake/embedded.ts";

const having = (text: string) => expect.stringContaining(text);
const agentFile = (name: string, more: string) => `---\nname: ${name}\ndescription: Looks\n${more}\n---\nLook.\n`;
/** The sandbox depends on the machine. */
const faults = (findings: Finding[]) =>
  findings.filter(({ level, subject }) => level !== "ok" && subject !== "sandbox");

test("belay agents says what was found where and why each tool is kept or dropped, with no model set up", async ({
  world,
  repo,
}) => {
  for (const file of ["models.json", "settings.json"]) rmSync(world.agent.path(file));
  const users = world.agent.write("agents/audit.md", agentFile("audit", "tools: read"));
  const file = repo.write(".claude/agents/audit.md", agentFile("audit", "tools: Read, Grep, Bash\nmodel: sonnet"));
  const bad = world.agent.write("agents/hooked.md", agentFile("hooked", "hooks:\n  Stop: x"));
  world.settings({ tools: ["-bash"] });

  const [all, table, one, unknown] = await Promise.all([
    world.belay("agents", "--json"),
    world.belay("agents"),
    world.belay("agents", "AUDIT"),
    world.belay("agents", "audti"),
  ]);

  expect(all).toMatchObject({
    code: 0,
    json: { shadowed: [{ name: "audit", file: users, by: file }], problems: [{ file: bad, message: having("hooks") }] },
  });
  expect(all.json.agents).toEqual(
    expect.arrayContaining([
      {
        name: "audit",
        description: "Looks",
        file,
        tools: ["read", "grep"],
        mode: "direct",
        model: "sonnet",
        notes: [],
      },
      expect.objectContaining({ name: "scout", file: "(bundled)", mode: "scout", model: null }),
    ]),
  );
  expect(table.stdout).toMatch(/^hooked +refused /m);
  expect(table.stdout).toContain(`audit: ${users}, by ${file}`);
  const lines = one.stdout.split("\n").map((line) => line.split(/ {2,}/));
  expect(lines).toContainEqual(["grep", "kept", "the agent lists it", file]);
  expect(lines).toContainEqual(["bash", "dropped", "the user's policy denies it", world.agent.path("belay.json")]);
  expect(one.stdout).not.toContain(bad);
  expect(unknown).toMatchObject({ code: 2, stderr: having("Nearest: audit") });
});

test("belay doctor gives each warning its fix and exits with 0, and the fixes work", async ({ world }) => {
  const signer = world.extension("signer", 'pi.on("before_provider_headers", () => {});');
  world.extension("quiet", 'pi.on("tool_call", () => {});');
  const bad = world.agent.write("agents/hooked.md", agentFile("hooked", "hooks:\n  Stop: x"));
  const limits = world.agent.write("extensions/subagent/config.json", '{"toolTimeoutMs": 1000}');
  world.extension(
    "launcher",
    `const properties = { agent: { type: "string" }, action: { type: "string" }, options: { type: "object" } };
    pi.registerTool({ name: "subagent", description: "", parameters: { type: "object", properties }, execute() {} });`,
  );
  world.settings({ tools: ["-bsah", "-Write"], extensions: ["-queit", "-quiet"], skills: ["-tidy"] });

  const { code, json } = await world.belay("doctor", "--json");

  expect(faults(json.findings)).toMatchObject([
    { subject: "agents", message: having(bad) },
    { subject: "policy", message: having('"-bsah" in "tools"'), fix: having("Nearest: bash") },
    { subject: "policy", message: having('"-queit" in "extensions"'), fix: having("Nearest: quiet") },
    { subject: "policy", message: having('"-tidy" in "skills"') },
    { subject: "extensions", message: having(signer), fix: having(`"+${signer}"`) },
    { subject: "launchers", message: having(limits), fix: "Remove it." },
  ]);
  expect({ code, ok: json.ok }).toEqual({ code: 0, ok: true });

  for (const file of [bad, limits]) rmSync(file);
  world.settings({ extensions: [`+${signer}`] });
  const mended = await world.belay("doctor");
  for (const subject of ["Node", "git", "Pi"])
    expect(mended.stdout).toMatch(new RegExp(`^ok +${subject} +\\d+\\.`, "m"));
  expect(mended.stdout).not.toMatch(/^(error|warning) +(?!sandbox)\w/m);
});

test("belay doctor says nothing of pi-subagents' limits where it is not loaded", async ({ world }) => {
  world.agent.write("agents/slow.md", agentFile("slow", "timeoutMs: 1000"));
  expect(unreachableLimits({ agentDir: world.agent.root, cwd: world.repo.root })).toHaveLength(1);

  const { json } = await world.belay("doctor", "--json");

  expect(faults(json.findings)).toEqual([]);
});

test("belay doctor exits with 1 for an allowed extension that every launch would miss", async ({ world }) => {
  world.settings({ extensions: ["+absent", "+npm:not-installed"] });
  const { code, json } = await world.belay("doctor", "--json");
  expect(faults(json.findings)).toMatchObject([{ level: "error", message: having('"+absent"') }]);
  expect(code).toBe(1);
});

test("belay doctor names every malformed settings file, even when Pi cannot start", async ({ world, repo }) => {
  world.agent.write("extensions/broken.js", "export default (");
  const files = [
    world.agent.write("belay.json", '{\n"maxTurn": 3}'),
    world.agent.write("pi-jar-subagents.json", '{\n"tools": ['),
    repo.write(".pi/belay.json", '{\n"tools": ["+bash"]}'),
  ];

  const { code, json } = await world.belay("doctor", "--json");

  expect(faults(json.findings)).toMatchObject([
    { level: "error", subject: "Pi", message: having("could not start"), fix: having("pi -p hello") },
    ...files.map((file) => ({ level: "error", message: having(`${file}, line 2`), fix: expect.any(String) })),
  ]);
  expect(code).toBe(1);
});

test("belay doctor says what to install on a machine with no Pi, no sandbox and an old git", async ({ world }) => {
  const copy = world.folder("belay alone");
  for (const path of ["package.json", "bin", "dist"]) cpSync(join(PACKAGE, path), copy.path(path), { recursive: true });
  copy.write("node_modules/.keep", "");
  for (const name of ["commander", "jsonc-parser", "yaml"])
    symlinkSync(join(PACKAGE, "node_modules", name), copy.path("node_modules", name));
  const programs = world.folder("programs");
  chmodSync(programs.write("git", "#!/bin/sh\necho git version 2.9.5\n"), 0o755);

  const belay = world.spawn(process.execPath, [copy.path("bin/belay.js"), "doctor"], { env: { PATH: programs.root } });

  expect(await belay.exited).toMatchObject({ code: 1 });
  expect(belay.stdout).toMatch(/^error +git +2\.9\.5 is too old\.\n +Fix: Install git 2\.39/m);
  expect(belay.stdout).toMatch(/^error +Pi +"pi" is not on the PATH.*\n +Fix: Install it with "npm install/m);
  if (process.platform === "linux") expect(belay.stdout).toMatch(/^warning +sandbox .*\n +Fix: .*bubblewrap/m);
});

test("belay doctor names each file that was saved as Windows-1252, and no other", async ({ world, repo }) => {
  const agent = (name: string) => `---\nname: ${name}\ndescription: Café menus\n---\nLook.\n`;
  const in1252 = (text: string) => Buffer.from(text, "latin1");
  const misread = [
    `${world.agent.write("belay.json", in1252('{\n  // café\n  "maxSubagents": 1 }'))}, line 2`,
    `${repo.write(".worktreeinclude", in1252("café.env\n"))}, line 1`,
    `${world.agent.write("agents/old.md", in1252(agent("old")))}, line 3`,
    `${world.agent.write("workflows/old.mjs", in1252("// café\nexport default () => 1;\n"))}, line 1`,
  ];
  world.agent.write("agents/plain.md", agent("plain"));
  world.agent.write("agents/wide.md", Buffer.from(`\uFEFF${agent("wide")}`, "utf16le"));

  const { code, json } = await world.belay("doctor", "--json");

  const found = (json.findings as Finding[]).filter(({ subject }) => subject === "encoding");
  expect(found.map(({ message }) => message.split(": ")[0])).toEqual(misread);
  expect(found[0]).toMatchObject({ level: "warning", fix: "Save the file as UTF-8." });
  expect(code).toBe(0);
});
