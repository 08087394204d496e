import { expect, inject } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { delegateSteps, write } from "../support/child-run.ts";
import { edit, LINES, linesWith, resumeWith, sh, succeeds } from "../support/edits.ts";
import { SURFACES } from "../support/fake/surfaces.ts";
import { manage, test, type World } from "../support/fake/world.ts";
import { sample } from "../support/sample.ts";
import { flow, runFlow } from "../support/workflow-files.ts";

const writer = async (world: World, steps, task = {}) =>
  (await delegateSteps(world, steps, { mode: "worktree", name: "Change it", ...task })).run.id;
const refusal = (code: number, text: RegExp) => ({ code, stderr: expect.stringMatching(text) });

function dirty(world: World) {
  world.repo.commit({ f: LINES, ".gitignore": "*.log\n" });
  world.repo.write("f", linesWith({ 2: "user" }));
  sh(world, "git branch -M main");
}

test("runs beside the user's lines become one commit each on a branch, in order and once", async ({ world, repo }) => {
  dirty(world);
  const first = await writer(world, [edit("f", "3", "first"), write("x.log")], { name: "First" });
  const second = await writer(world, [edit("f", "first", "second"), write("é g")], { name: "Second", apply: false });
  const state = () => [repo.git("status", "--porcelain", "--branch"), repo.read("f"), repo.git("ls-files", "--stage")];
  const before = state();

  expect(await world.belay("commit", second, "--branch", "b")).toMatchObject(refusal(1, /to f builds on work/));
  expect(await world.belay("commit", second)).toMatchObject(refusal(2, /"held".*--branch/));
  expect(repo.git("branch", "--list", "b")).toBe("");
  const { json, stderr } = await world.belay("commit", first, second, "--branch", "b", "--json");
  const [one, two] = repo.git("rev-parse", "b~", "b").split("\n");
  expect(json).toEqual({
    branch: "b",
    commits: [
      { run: first, commit: one },
      { run: second, commit: two },
    ],
  });
  expect(stderr).toMatch(/x\.log.*No git hooks/s);
  expect(repo.git("show", "b~:f", "b:f")).toBe(linesWith({ 3: "first" }) + linesWith({ 3: "second" }));
  expect(repo.git("log", "--format=%an %B", "--name-only", "main..b~")).toBe("Test First\n\nDone.\n\n\nf\n");
  expect(state()).toEqual(before);
  expect((await world.belay("commit", first, second, "--branch", "b", "--json")).json.commits).toEqual([]);
  for (const name of ["main", "-x", "a..b", "HEAD", ""])
    expect(await world.belay("commit", first, `--branch=${name}`)).toMatchObject(refusal(2, /checked out|not allow/));
});

test("on the current branch the index follows, staged work stays, and a later landing adds to it", async ({
  world,
  repo,
}) => {
  dirty(world);
  sh(
    world,
    "echo staged > s; git add s; mkdir -p .git/hooks; printf '#!/bin/sh\\nexit 1' > .git/hooks/reference-transaction; chmod +x .git/hooks/*",
  );
  const id = await writer(world, [edit("f", "1", "child"), write("g"), edit(".gitignore", "log", "tmp")]);
  await succeeds(world, "commit", id, "--message", "-$(touch x) 'y'");
  expect(repo.git("log", "-1", "--format=%B")).toBe("-$(touch x) 'y'\n\n");
  expect(repo.git("status", "--porcelain")).toBe(" M f\nA  s\n");

  await resumeWith(world, id, edit("g", "child", "again"), edit("f", "9", "more"), edit(".gitignore", "tmp", "log"));
  repo.git("add", "f");
  expect(await succeeds(world, "commit", id)).toMatch(/staged of these files stays as it was: f\./);
  expect(repo.git("show", "HEAD:f", "HEAD:g")).toBe(`${linesWith({ 1: "child", 9: "more" })}again\n`);
  expect(repo.git("show", "HEAD:.gitignore")).toBe("*.log\n");
  expect(repo.git("show", ":f")).toBe(repo.read("f"));
});

test("filters, line ends, modes and links are stored as git add would", async ({ world, repo }) => {
  repo.commit({ kept: "a\r\nb\r\n", run: "x\n", gone: "y\n" });
  sh(world, "git config core.autocrlf true; git config filter.up.clean 'tr a-z A-Z'");
  repo.commit({ ".gitattributes": "*.up filter=up\n", "a.up": "a\nb\n", crlf: "a\r\nb\r\n" });
  const change = "sed -i.bak s/b/c/ kept crlf a.up; rm gone *.bak; chmod +x run; ln -s run link.up";
  await succeeds(world, "commit", await writer(world, [bash(change)], { mode: "direct" }));
  expect(repo.git("show", "HEAD:kept", "HEAD:crlf", "HEAD:a.up")).toBe("a\r\nc\r\na\nc\nA\nC\n");
  repo.git("add", "--all");
  expect(repo.git("status", "--porcelain")).toBe("");
});

const OBSTACLES: [string, string, number, RegExp][] = [
  [
    "the branch moves meanwhile",
    "echo 'f filter=m' > .git/info/attributes; git config filter.m.clean 'git update-ref refs/heads/main other; cat'; git branch other $(git commit-tree -m Other HEAD^{tree})",
    1,
    /moved meanwhile/,
  ],
  ["signing fails", "git config commit.gpgSign true; git config gpg.program false", 1, /sign/],
  ["the index is locked", "touch .git/index.lock", 1, /index\.lock/],
  ["HEAD is detached", "git checkout -q --detach", 2, /detached/],
  ["a rebase is under way", "mkdir .git/rebase-merge", 2, /rebase is under way/],
  ["its changes are stashed", "git stash -q", 1, /not in the checkout/],
];

test.for(sample(OBSTACLES, 2))("nothing is committed if %s", async ([, command, code, text], { world, repo }) => {
  dirty(world);
  const id = await writer(world, [edit("f", "3", "child")]);
  sh(world, `mkdir -p .git/info; ${command}`);
  expect(await world.belay("commit", id)).toMatchObject(refusal(code, text));
  expect(repo.git("log", "--branches", "HEAD", "--format=%s")).not.toContain("Change it");
});

test.for(sample(["mv f moved", "mv new moved", "echo child >> new"]))(
  "the user's lines stay out after %s",
  async (command, { world, repo }) => {
    dirty(world);
    repo.write("new", "the user's\n");
    const id = await writer(world, [bash(command)], { mode: "direct" });
    expect(await world.belay("commit", id)).toMatchObject(refusal(1, /builds on work/));
  },
);

test.runIf(inject("exhaustive"))(
  "a linked worktree of a SHA-256 repository gets a signed commit",
  async ({ world }) => {
    const top = world.folder("other").root;
    sh(
      world,
      `cd '${top}'; git init -q --object-format=sha256 -b main main; cd main; echo a > f; git add f; git commit -qm A
    ssh-keygen -q -N '' -t ed25519 -f ../key; git config gpg.format ssh; git config user.signingKey '${top}/key'
    git config commit.gpgSign true; git worktree add -q ../linked`,
    );
    const cwd = `${top}/linked`;
    const { id } = (await delegateSteps(world, [bash("rm f; echo b > g")], {}, { cwd })).run;
    expect(await world.belay("commit", id, "--branch", "main")).toMatchObject(refusal(2, /checked out/));
    await succeeds(world, "commit", id);
    expect(sh(world, `cd '${cwd}'; git status --porcelain; git cat-file commit HEAD`)).toMatch(/^tree .*gpgsig/s);
  },
);

test.runIf(inject("exhaustive"))(
  "a file that the user edited beside a direct child's writes is refused",
  async ({ world, repo }) => {
    dirty(world);
    const id = await writer(world, [edit("f", "5", "child")], { mode: "direct" });
    repo.write("f", repo.read("f").replace("6", "mine"));
    await resumeWith(world, id, edit("f", "9", "more"));
    expect(await world.belay("commit", id)).toMatchObject(refusal(1, /changed f, where its work cannot be told/));
  },
);

test("a branch with no commit gets its first", async ({ world, repo }) => {
  sh(world, "git checkout -q --orphan fresh");
  await succeeds(world, "commit", await writer(world, [write("g")]));
  expect(repo.git("log", "--format=%s", "--name-only")).toBe("Change it\n\ng\n");
});

test("a workflow's id stands for its steps", async ({ world, repo }) => {
  dirty(world);
  const steps = [world.script(write("a"), say("A.")), world.script(edit("a", "child", "b"), say("B."))];
  flow(world, steps.map(({ task }) => `await agent(${JSON.stringify(task)}, { mode: "worktree" });`).join("\n"));
  const { id } = (await runFlow(world)).json;
  expect(await succeeds(world, "diff", id)).toMatch(/\+child.*\+b/s);
  expect((await world.belay("commit", id, "--branch", "b", "--json")).json.commits).toHaveLength(2);
  await succeeds(world, "undo", id);
  expect(repo.has("a")).toBe(false);
});

test("the slash command and the API commit, and the tool only with a shell", async ({ world, repo }) => {
  dirty(world);
  const id = await writer(world, [write("g")]);
  const pi = world.startTui();
  await pi.request({ type: "get_state" });
  await SURFACES.slash(world, pi).act("commit", id, /1 commit on s/, '--branch s --message "Two words"');
  expect(repo.git("log", "-1", "--format=%s", "s")).toBe("Two words\n");
  expect(await pi.api().manage({ action: "commit", id, branch: "a" })).toMatchObject({
    branch: "a",
    commits: [{ run: id }],
  });
  const { results } = await world.pi([manage("commit", id)], { args: ["--tools", "read,belay_manage"] });
  expect(results[0]).toMatchObject({ isError: true, text: expect.stringContaining('no "bash"') });
});
