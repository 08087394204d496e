import { globSync } from "node:fs";
import { expect } from "vitest";
import type { Finding } from "../../src/contract/setup.ts";
import { BELAY, sandboxTest, test, type World } from "../support/fake/embedded.ts";
import { Terminal, test as terminalTest } from "../support/terminal.ts";

async function tried(world: World, command: string, ...flags: string[]) {
  const { code, json } = await world.belay("doctor", "--json", "--verify", command, ...flags);
  const about = (wanted: string): Finding[] => json.findings.filter(({ subject }) => subject === wanted);
  return {
    code,
    view: about("view")[0].message,
    levels: about("verify").map(({ level }) => level),
    said: JSON.stringify([...about("verify"), ...about("cause")]),
  };
}

sandboxTest("a difference is explained, its way out works, and nothing is left behind", async ({ world, repo }) => {
  repo.commit({ ".gitignore": ".env\n" });
  repo.write(".env", "KEY=1\n");
  const command = "cat .env";

  const secret = await tried(world, command, "--checkout");
  expect(secret).toMatchObject({ code: 1, levels: ["error", "error", "ok"] });
  expect(secret.said).toMatch(/No such file.*\/\.env\\" to \.worktreeinclude/);

  repo.write(".worktreeinclude", "/.env\n");
  world.env.API_TOKEN = "secret";
  const confined = await tried(world, 'touch unasked; cat .env && test -n "$API_TOKEN"');
  expect(confined).toMatchObject({
    levels: ["ok", "error"],
    said: expect.stringMatching(/sandbox\.network.*sandbox\.env/),
  });
  expect(repo.has("unasked")).toBe(false);

  const left = [
    "belay/{runs,claims}/*",
    "belay/projects/*/{workspaces,runs}/*",
    "belay/projects/*/git/refs/runs/*",
    "**/belay-doctor-*",
  ];
  expect(globSync(left, { cwd: world.agent.root })).toEqual([]);
});

test("a dot folder in the workspace's path is named, and workspaceDir mends it", async ({ world }) => {
  const command = "pwd -P | grep -v '/[.]'";
  world.settings({ workspaceView: "copy" });
  expect(await tried(world, command, "--checkout")).toMatchObject({
    code: 1,
    view: 'copy, since "workspaceView" is "copy"',
    said: expect.stringMatching(/named \\"\.pi\\".*workspaceDir.*is a copy/),
  });

  world.settings({ workspaceView: "copy", workspaceDir: world.folder("spaces").root });
  expect((await tried(world, command)).code).toBe(0);
  for (const args of [["--checkout"], ["--verify", " "]])
    expect(await world.belay("doctor", ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no command"),
    });
});

terminalTest("the checkout is used only after a yes, in a terminal and in Pi", async ({ world, repo, openPi }) => {
  const pi = openPi();
  await pi.shows("scripted");
  pi.type('/belay doctor --verify "touch refused"');
  pi.keys("Enter");
  await pi.shows("in the checkout too?");
  pi.keys("Escape");
  await pi.shows(/as for a worker: `touch refused` passed.*0 errors/s);

  const terminal = new Terminal(world, [process.execPath, BELAY, "doctor", "--verify", "touch agreed"], { rows: 60 });
  try {
    await terminal.shows("[y/N]");
    terminal.type(" Y\n");
    await terminal.shows("In the checkout: `touch agreed` passed");
  } finally {
    await terminal.close();
  }
  expect([repo.has("refused"), repo.has("agreed")]).toEqual([false, true]);
});
