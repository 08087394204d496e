import { linkSync, truncateSync } from "node:fs";
import { expect } from "vitest";
import { bash, say } from "../../../src/testing/index.ts";
import { delegateSteps, write } from "../../support/child-run.ts";
import { holdPoint } from "../../support/commands.ts";
import { edit, read, sh, shown, succeeds, warningOf } from "../../support/edits.ts";
import { delegate, test, type World } from "../../support/fake/world.ts";
import { after } from "../../support/held.ts";

test.for([
  ["moves it", "mv .env config.env", "config.env"],
  ["moves its folder", "mv private public", "public/key"],
  ["copies it and removes it", "cp .env config.env && rm .env", "config.env"],
  ["rewrites .git/info/exclude", "echo > .git/info/exclude", "private/key"],
  ["stops ignoring it and replaces it", "echo > .gitignore; cat .env > t; mv t .env", ".env"],
])("undo keeps an ignored file of the user's when a command %s", async ([, command, kept], { world, repo }) => {
  repo.write(".git/info/exclude", "private/\n");
  repo.commit({ ".gitignore": ".env\n", ".env": "secret\n", "private/key": "secret\n" });
  const { run } = await delegateSteps(world, [bash(`${command}; echo own > made`)], {});
  expect(run.changes.files).not.toContain(kept);
  await succeeds(world, "undo", run.id);
  expect([repo.read(kept), repo.has("made")]).toEqual(["secret\n", false]);
});

test.for([
  [["mv .env a.cfg", "mv a.cfg config"], "config"],
  [["mv .env config && sed -i.old s/KEY/API_KEY/ config; rm config.old"], "config"],
  [["mv .env README.md"], "README.md"],
  [["cp .env config", "rm .env"], "config"],
  [["# Move it.\ncp .env config\nrm .env"], "config"],
  [[": > .gitignore; sed -i.old s/KEY/K/ .e*; rm .env.old"], ".env"],
] as const)("undo keeps the only copy of an ignored file after %j", async ([commands, kept], { world, repo }) => {
  repo.commit({ ".gitignore": ".env\n", ".env": "KEY=secret\n" });
  const { run } = await delegateSteps(
    world,
    commands.map((command) => bash(command)),
    {},
  );
  await succeeds(world, "undo", run.id);
  expect(repo.read(kept)).toContain("secret");
});

test("undo keeps a file that a command shrank to a size that checkpoints hold", async ({ world, repo }) => {
  truncateSync(repo.write("big", "data"), 101 * 1024 ** 2);
  const { run } = await delegateSteps(world, [bash("head -c 4 big > t; mv t big")], {});
  expect(run.changes).toEqual({ state: "applied", files: [], shared: ["big"] });
  await succeeds(world, "undo", run.id);
  expect(repo.read("big")).toBe("data");
});

test("a file that the child moves and then adds to is its own", async ({ world, repo }) => {
  const { run } = await delegateSteps(world, [bash("mv README.md NOTES.md; echo more >> NOTES.md")], {});
  expect(run.changes).toEqual({ state: "applied", files: ["NOTES.md", "README.md"] });
  await succeeds(world, "undo", run.id);
  expect([repo.read("README.md"), repo.has("NOTES.md")]).toEqual(["hello\n", false]);
});

test("undo does not delete a moved file whose old place it has to leave", async ({ world, repo }) => {
  repo.commit({ ".gitignore": ".env\n", ".env": "secret\n" });
  const { run } = await delegateSteps(
    world,
    [bash("mv README.md moved; echo more >> moved"), bash("mv .env README.md")],
    {},
  );
  await succeeds(world, "undo", run.id);
  expect([repo.read("README.md"), repo.read("moved")]).toEqual(["secret\n", "hello\nmore\n"]);
});

test("nor one whose old place becomes shared later", async ({ world, repo }) => {
  const userEdits = after(() => repo.write("README.md", "user\n"), edit("README.md", "user", "both"));
  const { run } = await delegateSteps(world, [bash("mv README.md moved"), write("other"), userEdits], {});
  await succeeds(world, "undo", run.id);
  expect([repo.read("moved"), repo.has("other")]).toEqual(["hello\n", false]);
});

/** A direct child's command makes `own`, and waits while `meanwhile` is done. Returns its run. */
async function during(world: World, meanwhile: () => unknown) {
  const hold = holdPoint(world.folder("hold"));
  const pi = world.startPi([
    delegate({ task: world.script(bash(`sh -c "echo a > own"; ${hold.command}`), say("Ran.")).task }),
  ]);
  await hold.reached();
  await meanwhile();
  hold.release();
  await pi.exited;
  return pi.results[0].run;
}

test("of two commands that overlap, neither is credited with the other's file", async ({ world }) => {
  const other = world.script(bash("echo b > theirs; cp theirs unclear"), say("Ran."));
  const shared = ["theirs", "unclear"];
  const run = await during(world, () => world.belay("run", other.task, "--name", "other"));
  expect(run.changes).toEqual({ state: "applied", files: ["own"], shared });
  expect(warningOf(run, "shared-files")).toContain("theirs");
  expect((await shown(world, "other")).changes).toEqual({ state: "applied", files: ["theirs"], shared });
  await succeeds(world, "undo", run.id, "--all");
  expect((await shown(world, run.id)).warnings).toEqual([]);
});

test.for([
  ["file tool", [write("inner/f")], "direct", undefined],
  ["landing", [write("inner/f")], "worktree", undefined],
  ["command", [bash("mkdir inner; echo child > inner/f")], "direct", ["nested/inner/f"]],
] as const)("the %s of a run in a nested repository is not the outer child's", async (row, { world, repo }) => {
  const [, steps, mode, shared] = row;
  sh(world, "git init -q nested");
  const run = await during(world, () => delegateSteps(world, [...steps], { mode }, { cwd: repo.path("nested") }));
  expect(run.changes).toEqual({ state: "applied", files: ["own"], shared });
  await succeeds(world, "undo", run.id);
  expect(repo.read("nested/inner/f")).toBe("child\n");
});

test("a command that only waits and redirects is not credited with the user's edit, nor has it read that", async ({
  world,
  repo,
}) => {
  const hold = holdPoint(world.folder("hold"));
  const child = world.script(read("README.md"), bash(`echo a > own\n${hold.command}`), write("README.md"), say("Ran."));
  const result = world.delegate({ task: child.task });
  await hold.reached();
  repo.write("README.md", "user\n");
  hold.release();
  const { run } = await result;
  expect(run.changes).toEqual({ state: "applied", files: ["own"], shared: ["README.md"] });
  await succeeds(world, "undo", run.id);
  expect([repo.read("README.md"), repo.has("own")]).toEqual(["user\n", false]);
});

test("the files that the user's switch of branch changes are not the child's", async ({ world, repo }) => {
  repo.git("branch", "old");
  repo.commit({ "README.md": "newer\n" });
  const run = await during(world, () => repo.git("checkout", "--quiet", "old"));
  await succeeds(world, "undo", run.id);
  expect([run.changes.shared, repo.read("README.md")]).toEqual([["README.md", "own"], "hello\n"]);
});

test("what changes in another worktree inside the checkout is not the child's", async ({ world, repo }) => {
  repo.git("worktree", "add", "--quiet", "-b", "feature", "trees/feature");
  const run = await during(world, () => repo.write("trees/feature/README.md", "user\n"));
  expect(run.changes).toEqual({ state: "applied", files: ["own"], shared: ["trees/feature/README.md"] });
  await succeeds(world, "undo", run.id);
  expect(repo.read("trees/feature/README.md")).toBe("user\n");
});

test.for([
  ["starts in", { cwd: "scratch" }, "echo x > made"],
  ["writes into", {}, "echo x > scratch/made"],
  ["goes into", {}, "cd scratch && echo x >> old"],
  ["edits by a pattern", {}, "sed -i.old s/a/b/ scratch/*"],
  ["removes", {}, "rm -r scratch"],
] as const)(
  "the report says that an ignored folder which a command %s is not tracked",
  async (row, { world, repo }) => {
    const [, task, command] = row;
    repo.commit({ ".gitignore": "scratch/\n", "scratch/old": "" });
    const { text } = await delegateSteps(world, [bash(command)], task);
    expect(text).toMatch(/not tracked.*: scratch/);
  },
);

test("a command that only reads ignored files, or touches a tracked one, gets no such note", async ({
  world,
  repo,
}) => {
  repo.commit({ ".gitignore": "scratch/\n", "scratch/old": "" });
  const { text } = await delegateSteps(world, [bash("cat scratch/old; touch README.md")], {});
  expect(text).not.toContain("not tracked");
});

test.for(["direct", "worktree"])("the report says when a %s write parts a hard link", async (mode, { world, repo }) => {
  linkSync(repo.path("README.md"), world.folder("elsewhere").path("twin"));
  const { text } = await delegateSteps(world, [write("README.md")], { mode });
  expect(text).toMatch(/hard link.*README\.md/);
});

test.for([".gitignore", ".git/info/exclude"])(
  "a file that the user adds to %s is left out of later checkpoints",
  async (rules, { world, repo }) => {
    repo.write("secret", "one");
    await delegateSteps(world, [bash("touch first")], {});
    repo.write(rules, "secret\n");
    repo.write("secret", "two");
    const { run } = await delegateSteps(world, [bash("touch second")], {});
    const held = repo.git(`--git-dir=${run.checkpoint.repo}`, "ls-tree", "--name-only", run.checkpoint.commit);
    expect(held).toContain("second");
    expect(held).not.toContain("secret");
  },
);

test("a file that the user ignores between two writes is left out of the second's checkpoint", async ({
  world,
  repo,
}) => {
  repo.write("secret", "one");
  const { run } = await delegateSteps(
    world,
    [write("a"), after(() => repo.write(".gitignore", "secret\n"), write("b"))],
    {},
  );
  expect(repo.git(`--git-dir=${run.checkpoint.repo}`, "ls-tree", run.checkpoint.commit)).not.toContain("secret");
});

test("an ignored file that the child wrote stays its own when the rules change", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "*.env\n" });
  const userIgnoresMore = () => repo.write(".git/info/exclude", "*.log\n");
  const steps = [
    write("a.env"),
    bash("true"),
    write("b"),
    after(userIgnoresMore, bash("echo more >> a.env")),
    read("b"),
  ];
  const { run } = await delegateSteps(world, steps, {});
  await succeeds(world, "undo", run.id);
  expect(repo.has("a.env")).toBe(false);
});
