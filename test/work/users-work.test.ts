import { rmSync } from "node:fs";
import { expect } from "vitest";
import { bash } from "../../src/testing/index.ts";
import { LANDED, runChild, write } from "../support/child-run.ts";
import { sandboxTest, test } from "../support/fake/world.ts";
import type { Folder } from "../support/folder.ts";
import { after } from "../support/held.ts";
import { listing } from "../support/listing.ts";

const LINES = "1\n2\n3\n4\n5\n6\n";
const SANDBOX = { mode: "sandbox" };

/** Staged, unstaged, both, untracked and deleted. */
function leaveWorkUncommitted(repo: Folder) {
  repo.commit({ staged: LINES, unstaged: LINES, both: LINES, deleted: LINES });
  for (const file of ["staged", "both"]) repo.write(file, `staged\n${LINES}`);
  repo.git("add", "--all");
  for (const file of ["unstaged", "both"]) repo.write(file, `mine\n${repo.read(file)}`);
  repo.write("untracked", "mine\n");
  rmSync(repo.path("deleted"));
}

sandboxTest.for([
  ["git stash -u", "echo child >> both"],
  ["echo oops >> unstaged; git checkout -- . && git clean -fd && echo child >> both"],
  ["git stash -u", "git stash pop", "echo child >> both"],
  ["echo child >> both", "git stash", "git stash pop"],
  ["git reset --hard", "git log -1", "git -C . clean -fd; echo child >> both"],
])("the user's uncommitted work stays after %s", async (commands, { world, repo }) => {
  leaveWorkUncommitted(repo);
  const before = listing(repo.root);
  const verify = "grep mine both && grep child both && cat untracked";

  const { run } = await runChild(
    world,
    commands.map((command) => bash(command)),
    { ...SANDBOX, verify },
  );

  expect(run).toMatchObject({ status: "completed", changes: { state: "applied", files: ["both"] } });
  expect(listing(repo.root)).toEqual({ ...before, both: `${before.both}child\n` });
  expect(/out of its copy of .*untracked\./.test(run.warnings[0]?.text)).toBe(!commands.includes("git stash pop"));
  await world.belay("undo", run.id);
  expect(listing(repo.root)).toEqual(before);
});

sandboxTest(
  "it stays when the user commits it meanwhile, and with line ends that git converts",
  async ({ world, repo }) => {
    repo.git("config", "core.autocrlf", "true");
    repo.commit({ file: "1\r\n2\r\n3\r\n" });
    repo.write("file", "mine\r\n1\r\n2\r\n3\r\n");

    const { run } = await runChild(
      world,
      [bash("true"), after(() => repo.commit(), bash("git stash; printf 'child\\r\\n' >> file"))],
      SANDBOX,
    );

    expect([run, repo.read("file")]).toMatchObject([LANDED, "mine\r\n1\r\n2\r\n3\r\nchild\r\n"]);
  },
);

sandboxTest("a child can still remove the user's lines and files on purpose", async ({ world, repo }) => {
  leaveWorkUncommitted(repo);

  const { run } = await runChild(
    world,
    [write("unstaged", LINES), bash("rm untracked; git status"), bash("git checkout -b topic")],
    SANDBOX,
  );

  expect(run).toMatchObject({ changes: { state: "applied", files: ["unstaged", "untracked"] }, warnings: [] });
});

test("a failure names the dot folder for a project that uses Express, until verify passes", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  repo.commit({ ".gitignore": "node_modules\n" });
  repo.write("node_modules/send/index.js", "");
  const { run } = await runChild(world, [write("f")], { mode: "worktree", verify: "cat f; ! pwd | grep /\\\\." });
  expect((await world.belay("show", run.id)).stdout).toMatch(/Express.*"workspaceDir".*belay shell /s);
  expect((await world.belay("doctor")).stdout).toMatch(/warning.*view.*Express/);

  world.settings({ workspaceDir: world.folder("plain").root });
  const { stdout } = await world.belay("apply", run.id);

  expect(stdout).toContain(`${run.id}  completed`);
  expect(stdout).not.toMatch(/Express|exited with code/);
});

sandboxTest("an install that fails with no network names the setting", async ({ world }) => {
  const { run } = await runChild(world, [bash("pip() { return 1; }; pip install x")], SANDBOX);

  expect((await world.belay("show", run.id)).stdout).toContain('list hosts under "sandbox.network"');
});
