import { chmodSync, symlinkSync } from "node:fs";
import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { manage, test, type World } from "../support/fake/world.ts";
import { after, textIn } from "../support/held.ts";
import { listing } from "../support/listing.ts";
import { sample } from "../support/sample.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const edit = (path, oldText, newText) => call("edit", { path, edits: [{ oldText, newText }] });

const write = (path, content) => call("write", { path, content });
const APPLIED = { status: "completed", changes: { state: "applied" } };
const worker = async (world: World, steps, more = {}) =>
  (await world.delegate({ task: world.script(...steps, say("Done.")).task, mode: "worktree", ...more })).run;
const shown = async (world: World) => (await world.belay("show", "last", "--json")).json;

test("changes land byte for byte, whatever the user's git config says", async ({ world, repo }) => {
  repo.commit({ "f.txt": LINES, "dos.txt": "a\r\nb\r\n", ".gitattributes": "*.txt text=auto\n" });
  const failing = world.folder("hooks").write("pre-commit", "#!/bin/sh\nexit 1\n");
  chmodSync(failing, 0o755);
  const config = {
    "diff.external": failing,
    "diff.noprefix": "true",
    "color.ui": "always",
    "commit.gpgsign": "true",
    "core.autocrlf": "true",
    "core.hooksPath": world.folder("hooks").root,
  };
  for (const scope of ["--global", "--local"])
    for (const [key, value] of Object.entries(config)) repo.git("config", scope, key, value);

  const userEdits = () => repo.write("f.txt", LINES.replace("9", "user"));
  const run = await worker(world, [
    edit("f.txt", "1", "child"),
    write("dos.txt", "a\r\nc\r\n"),
    after(userEdits, write("mixed.txt", "a\r\nb\nc")),
  ]);

  expect(run).toMatchObject(APPLIED);
  expect(["f.txt", "dos.txt", "mixed.txt"].map((file) => repo.read(file))).toEqual([
    LINES.replace("1", "child").replace("9", "user"),
    "a\r\nc\r\n",
    "a\r\nb\nc",
  ]);
  expect((await world.belay("diff", run.id)).stdout).toContain("--- a/f.txt\n+++ b/f.txt\n");
});

test("the user's staged, unstaged and untracked edits stay, and so does all of .git", async ({ world, repo }) => {
  repo.commit({ "f.txt": LINES });
  repo.write("f.txt", LINES.replace("5", "staged"));
  repo.git("add", "f.txt");
  const dirty = LINES.replace("5", "staged").replace("9", "unstaged");
  repo.write("f.txt", dirty);
  repo.write("untracked", "mine");
  const [staged, gitData] = [repo.git("diff", "--cached"), listing(repo.path(".git"))];

  const run = await worker(world, [edit("f.txt", "1", "child")]);

  expect(run.changes).toEqual({ state: "applied", files: ["f.txt"] });
  expect([repo.read("f.txt"), repo.read("untracked")]).toEqual([dirty.replace("1", "child"), "mine"]);
  expect(listing(repo.path(".git"))).toEqual(gitData);
  expect(repo.git("diff", "--cached")).toBe(staged);
});

test("an ignored file that the child writes lands", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "*.local\n" });
  const run = await worker(world, [write("a.local", "kept")], { verify: "test -f a.local" });
  expect(run.changes).toEqual({ state: "applied", files: ["a.local"] });
  expect(repo.read("a.local")).toBe("kept");
});

test("discarding a workspace leaves a folder that it links to intact", async ({ world, repo }) => {
  const outside = world.folder("outside");
  outside.write("precious", "data");
  symlinkSync(outside.root, repo.path("link"));
  const place = world.folder("place");
  const run = await worker(world, [write("f", "x")], {
    apply: false,
    verify: `test -L link && printf %s "$PWD" > '${place.path("root")}'`,
  });
  const workspace = place.read("root");
  expect(listing(workspace).link).toBe(`-> ${outside.root}`);

  expect((await world.belay("discard", run.id)).code).toBe(0);

  expect(() => listing(workspace)).toThrow("ENOENT");
  expect(outside.read("precious")).toBe("data");
});

test.for([
  ["z/f", 0o444],
  ["z", 0o555],
] as const)(
  "with %s read-only, the tree stays wholly old and the changes are held",
  async ([path, mode], { world, repo, skip }) => {
    skip(path === "z" && process.getuid() === 0, "root may write to any folder");
    repo.commit({ a: "old", "z/f": "old" });
    chmodSync(repo.path(path), mode);
    const before = listing(repo.root);

    const run = await worker(world, [write("a", "new"), write("z/f", "new")]);
    const afterwards = listing(repo.root);
    chmodSync(repo.path(path), mode | 0o200);

    expect(afterwards).toEqual(before);
    expect(run).toMatchObject({ status: "failed", changes: { state: "held", files: ["a", "z/f"] } });
    expect(run.error).toContain(run.checkpoint.commit);
    expect((await world.belay("apply", run.id)).code).toBe(0);
    expect([repo.read("a"), repo.read("z/f")]).toEqual(["new", "new"]);
  },
);

/** The user changes the line that the child has changed. `repair` is what the child does when it is sent back. */
async function collide(world: World, ...repair) {
  const { repo } = world;
  repo.commit({ "f.txt": LINES });
  const userEdits = () => repo.write("f.txt", LINES.replace("5", "user"));
  const child = world.script(edit("f.txt", "5", "child"), after(userEdits, write("new", "x")), say("First."));
  const repairs = world.model.on(/conflict markers in: f\.txt/, ...repair, say("Second."));
  return { ...(await world.delegate({ task: child.task, mode: "worktree" })), repairs };
}

test("a conflict goes back to the child with markers, and its repair lands", async ({ world, repo }) => {
  const { run, repairs } = await collide(
    world,
    call("read", { path: "f.txt" }),
    write("f.txt", LINES.replace("5", "both")),
  );

  expect(repairs[1].messages.at(-1).text).toContain("<<<<<<< your-tree\nuser\n=======\nchild\n>>>>>>> this-run\n");
  expect(run).toMatchObject({ ...APPLIED, answer: "Second." });
  expect([repo.read("f.txt"), repo.read("new")]).toEqual([LINES.replace("5", "both"), "x"]);
  expect((await world.belay("undo", run.id)).code).toBe(0);
  expect([repo.read("f.txt"), repo.has("new")]).toEqual([LINES.replace("5", "user"), false]);
});

test("markers that the child leaves never land, and its own version is kept for apply --markers", async ({
  world,
  repo,
}) => {
  const { run, text, repairs } = await collide(world);

  expect(repairs).toHaveLength(2);
  expect(run).toMatchObject({ status: "completed", changes: { state: "conflict", files: ["f.txt", "new"] } });
  expect(text).toMatch(/conflicted in f\.txt/);
  expect(repo.git(`--git-dir=${run.checkpoint.repo}`, "show", `${run.checkpoint.commit}:f.txt`)).toBe(
    LINES.replace("5", "child"),
  );
  const again = await world.belay("apply", run.id);
  expect([again.code, again.stdout + again.stderr]).toEqual([1, expect.stringContaining("--markers")]);
  expect([repo.read("f.txt"), repo.has("new")]).toEqual([LINES.replace("5", "user"), false]);

  expect((await world.belay("apply", run.id, "--markers")).code).toBe(0);
  expect(repo.read("f.txt")).toBe(LINES.replace("5", "<<<<<<< your-tree\nuser\n=======\nchild\n>>>>>>> this-run"));
  expect(repo.read("new")).toBe("x");
  expect((await world.belay("undo", run.id)).code).toBe(0);
  expect([repo.read("f.txt"), repo.has("new")]).toEqual([LINES.replace("5", "user"), false]);
});

test.for([
  ["apply", "completed"],
  ["stop", "stopped"],
])("%s lands a conflict once the user's edit is out of the way", async ([action, status], { world, repo }) => {
  const { run } = await collide(world);
  repo.write("f.txt", LINES.replace("9", "user"));

  const { results } = await world.pi([manage(action, run.id)]);

  expect(results[0].run).toMatchObject({ status, changes: { state: "applied" } });
  expect(repo.read("f.txt")).toBe(LINES.replace("5", "child").replace("9", "user"));
});

test("with no repairs, a conflict is reported without another request", async ({ world, repo }) => {
  world.settings({ repairs: 0 });
  const { run, repairs } = await collide(world);
  expect([run.changes.state, repairs.length]).toEqual(["conflict", 0]);
  expect(repo.read("f.txt")).toBe(LINES.replace("5", "user"));
});

const ROUTES = {
  "the tool": async (world: World, action: string) => {
    const [{ text, isError }] = (await world.pi([manage(action, "held")])).results;
    return { ok: !isError, text };
  },
  "the CLI": async (world: World, action: string) => {
    const { code, stdout, stderr } = await world.belay(action, "held");
    return { ok: code === 0, text: stdout + stderr };
  },
};
for (const [route, act] of Object.entries(ROUTES)) {
  test(`held changes can be read, applied, undone and discarded from ${route} in another process`, async ({
    world,
    repo,
  }) => {
    const run = await worker(world, [write("README.md", "changed\n")], { apply: false, name: "held" });
    expect(run).toMatchObject({ status: "completed", changes: { state: "held" } });

    for (const [action, ok, text, state, content] of [
      ["diff", true, "+changed", "held", "hello\n"],
      ["undo", false, "nothing to undo", "held", "hello\n"],
      ["apply", true, "applied", "applied", "changed\n"],
      ["discard", false, "nothing to discard", "applied", "changed\n"],
      ["undo", true, "undone", "undone", "hello\n"],
      ["discard", true, "discarded", "discarded", "hello\n"],
    ] as const) {
      expect(await act(world, action)).toEqual({ ok, text: expect.stringContaining(text) });
      expect([(await shown(world)).changes.state, repo.read("README.md")], action).toEqual([state, content]);
    }
  });
}

test.for(sample(["grep -q child f.txt", undefined]))(
  "held work applies after history is rewritten and pruned (verify: %s)",
  async (verify, { world, repo }) => {
    repo.commit({ "f.txt": LINES, "gone/secret": "only in the old history" });
    const run = await worker(world, [edit("f.txt", "1", "child")], { apply: false, verify });
    const old = repo.git("rev-parse", "HEAD:f.txt").trim();
    repo.git("rm", "-rq", "gone");
    repo.git("checkout", "-q", "--orphan", "fresh");
    repo.commit({ "f.txt": LINES.replace("9", "user") });
    repo.git("branch", "-D", "main");
    repo.git("reflog", "expire", "--expire=now", "--all");
    repo.git("gc", "-q", "--prune=now");
    expect(() => repo.git("cat-file", "-e", old)).toThrow();

    expect((await world.belay("diff", run.id)).stdout).toContain("-1\n+child\n");
    const applied = await world.belay("apply", run.id);

    expect(applied.code, applied.stdout + applied.stderr).toBe(0);
    expect([repo.read("f.txt"), repo.has("gone")]).toEqual([LINES.replace("1", "child").replace("9", "user"), false]);
  },
);

test("a run that is resumed after landing sees the user's later edits, and one undo takes back both landings", async ({
  world,
  repo,
}) => {
  repo.commit({ "f.txt": LINES });
  const run = await worker(world, [edit("f.txt", "1", "first"), write("one", "1")]);
  repo.write("f.txt", repo.read("f.txt").replace("5", "user"));
  const more = world.script(call("read", { path: "f.txt" }), edit("f.txt", "9", "second"), say("More."));

  const { json } = await world.belay("resume", run.id, more.task, "--json");

  expect(textIn(more.requests[1])).toContain("4\nuser\n");
  expect(json).toMatchObject({ status: "completed", changes: { state: "applied", files: ["f.txt", "one"] } });
  expect(repo.read("f.txt")).toBe("first\n2\n3\n4\nuser\n6\n7\n8\nsecond\n");
  expect((await world.belay("undo", run.id)).code).toBe(0);
  expect([repo.read("f.txt"), repo.has("one")]).toEqual([LINES.replace("5", "user"), false]);
});

test("markers are no part of a run's work, and no check is claimed for them", async ({ world, repo }) => {
  repo.commit({ "f.txt": LINES });
  const { task } = world.script(edit("f.txt", "1", "child"), say("Edited."));
  const { run } = await world.delegate({ task, mode: "worktree", apply: false, verify: "true" });
  repo.write("f.txt", LINES.replace("1", "mine"));

  const marked = await world.belay("apply", run.id, "--markers", "--json");
  expect(marked.stderr).toContain("Settle the markers in f.txt");
  expect(marked.json.evidence).toEqual([]);
  expect((await world.belay("diff", run.id)).stdout).not.toContain("<<<");

  await world.belay("undo", run.id);
  expect(repo.read("f.txt")).toBe(LINES.replace("1", "mine"));
  repo.write("f.txt", LINES);
  await world.belay("apply", run.id);
  expect(repo.read("f.txt")).toBe(LINES.replace("1", "child"));
});
