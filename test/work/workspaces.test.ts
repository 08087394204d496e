import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, call, type Step, say } from "../../src/testing/index.ts";
import { delegate, sandboxTest, test, type World } from "../support/fake/world.ts";
import type { Folder } from "../support/folder.ts";
import { after, held, reaches } from "../support/held.ts";
import { listing } from "../support/listing.ts";

const write = (path: string, content = "child") => call("write", { path, content });
const writer = (world: World, path: string, more = {}, last: Step = say("Done.")) => ({
  task: world.script(write(path), last).task,
  mode: "worktree",
  ...more,
});
const LANDED = { status: "completed", changes: { state: "applied" } };

/** A child writes `file`, and `verify` passes in its workspace. Returns the run. */
async function lands(world: World, cwd: string, file: string, verify: string, more = {}) {
  const { run, text } = (await world.pi([delegate(writer(world, file, { verify, ...more }))], { cwd })).results[0];
  expect(run, text).toMatchObject({ ...LANDED, evidence: [{ ok: true }] });
  return run;
}

sandboxTest(
  "a child's command uses the dependencies, and its ignored output is named, not landed",
  async ({ world, repo }) => {
    repo.commit({ ".gitignore": "node_modules\ndist\n" });
    repo.write("node_modules/dep/word", "dep");
    const { task } = world.script(bash("mkdir dist && touch dist/out && cp node_modules/dep/word f"), say("Done."));
    const { run, text } = await world.delegate({ task, mode: "sandbox" });
    expect(run, text).toMatchObject({ ...LANDED, changes: { files: ["f"] } });
    expect(text).toMatch(/Ignored output.*: dist\./);
    expect([repo.read("f"), repo.has("dist")]).toEqual(["dep", false]);
  },
);

const INCLUDE = ".env\n# Keys\nlocal/*.pem\n";
for (const [form, content] of Object.entries({
  plain: INCLUDE,
  "with a BOM and CRLF": `\uFEFF${INCLUDE.replaceAll("\n", "\r\n")}`,
  "in UTF-16": Buffer.from(`\uFEFF${INCLUDE}`, "utf16le"),
})) {
  test(`a .worktreeinclude ${form} brings the secrets that it lists, and no others`, async ({ world, repo }) => {
    repo.commit({ ".gitignore": ".env*\nlocal\n", ".worktreeinclude": content });
    for (const file of [".env", ".env.prod", "local/a.pem", "local/b.key"]) repo.write(file, file);
    const verify = "test -f .env -a -f local/a.pem -a ! -e .env.prod -a ! -e local/b.key";
    expect((await lands(world, repo.root, "f", verify)).changes.files).toEqual(["f"]);
  });
}

/** Each makes a project, and gives the folder to start in and a check of the workspace. The child writes `sub/f`. */
const SHAPES: Record<string, (world: World, repo: Folder) => [Folder, string]> = {
  "a submodule": (world, repo) => {
    const library = world.folder("library");
    library.git("init", "--quiet");
    library.commit({ lib: "lib" });
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "sub");
    repo.commit();
    return [repo, "grep -q lib sub/lib && test ! -e sub/.git"];
  },
  "a filter like LFS": (_, repo) => {
    for (const [key, value] of [
      ["clean", "tr a-z A-Z"],
      ["smudge", "false"],
      ["required", "true"],
    ])
      repo.git("config", `filter.big.${key}`, value);
    repo.commit({ ".gitattributes": "sub/* filter=big\n", "sub/big": "content" });
    return [repo, "grep -q content sub/big"];
  },
  "a sparse checkout": (_, repo) => {
    repo.commit({ "sub/in": "in", "far/out": "out" });
    repo.git("sparse-checkout", "set", "sub");
    return [repo, "test -f sub/in -a ! -e far"];
  },
  "a linked worktree": (world, repo) => {
    const linked = world.folder("linked");
    repo.git("worktree", "add", "--quiet", linked.root);
    repo.write(".git/info/exclude", "private\n");
    for (const file of ["here", "private"]) linked.write(file, file);
    return [linked, "test -f here -a -f README.md && git check-ignore private"];
  },
  "no commit": (world) => {
    const fresh = world.folder("fresh");
    fresh.git("init", "--quiet");
    return [fresh, 'test "$(git status --short)" = "?? sub/"'];
  },
  "no repository": (world) => {
    const plain = world.folder("plain é");
    plain.write("node_modules/dep/index.js", "");
    return [plain, `node -e "require('dep')"`];
  },
};
for (const [shape, make] of Object.entries(SHAPES)) {
  test(`a project with ${shape} gets a workspace, and only the child's file lands`, async ({ world, repo }) => {
    const [project, verify] = make(world, repo);
    const before = listing(project.root);
    expect((await lands(world, project.root, "sub/f", verify)).changes.files).toEqual(["sub/f"]);
    expect(listing(project.root)).toEqual({
      "sub/": expect.any(String),
      ...before,
      "sub/f": expect.stringMatching(/ child$/),
    });
  });
}

test("a cwd in a subfolder is the same folder of the workspace", async ({ world, repo }) => {
  repo.commit({ "app/here": "" });
  const run = await lands(world, repo.root, "f", "test -f here -a -f f -a -f ../README.md", { cwd: "app" });
  expect(run.changes.files).toEqual(["app/f"]);
  expect(repo.read("app/f")).toBe("child");
});

test("the user's setup furnishes the workspace, and one that fails is named", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "made\n" });
  world.settings({ setup: "echo made > made" });
  expect((await lands(world, repo.root, "f", "test -f made")).changes.files).toEqual(["f"]);
  expect(repo.has("made")).toBe(false);

  world.settings({ setup: "echo no such tool; exit 3" });
  const { run } = await world.delegate(writer(world, "g"));
  expect(run).toMatchObject({ status: "failed", error: expect.stringMatching(/"setup".*no such tool/s) });
  expect(repo.has("g")).toBe(false);
});

test("a project's setup runs only once approved, and a changed one asks again", async ({ world, repo }) => {
  const log = world.folder("log");
  const setSetup = (word: string) =>
    repo.write(".pi/belay.json", JSON.stringify({ setup: `echo ${word} >> '${log.path("ran")}'` }));
  const run = (...flags: string[]) => world.belay("run", writer(world, "f").task, "--mode", "worktree", ...flags);
  setSetup("one");
  const pi = world.startRpc();
  const isConfirm = ({ method }) => method === "confirm";
  for (const [nth, confirmed] of [false, true].entries()) {
    const prompt = pi.prompt(world.script(delegate(writer(world, "f")), say("Done.")).task);
    const { id, message } = await pi.event(isConfirm, nth + 1);
    expect([message, log.read("ran")]).toEqual([expect.stringContaining("echo one"), undefined]);
    pi.send({ type: "extension_ui_response", id, confirmed });
    await prompt;
  }
  expect(pi.results).toMatchObject([{ isError: true }, { run: LANDED }]);
  expect((await run()).code).toBe(0);

  setSetup("two");
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining("--approve") });
  expect((await run("--approve")).code).toBe(0);
  expect(log.read("ran")).toBe("one\none\ntwo\n");
});

test("a writer beyond maxWorktrees queues, and finds nothing of the run before it", async ({ world, repo }) => {
  world.settings({ maxWorktrees: 1 });
  repo.commit({ ".gitignore": "out\n", "src/a": "a", "src/b": "b" });
  const last = held(say("Done."));
  const pi = world.startPi([
    delegate(writer(world, "f", { name: "first" }, last.step), writer(world, "g", { name: "second" })),
  ]);
  await last.asked;
  await reaches(world, "second", "queued");
  const { workspace } = (await world.belay("show", "first", "--json")).json;
  for (const folder of ["out/deep", "src/.git", "empty"]) mkdirSync(join(workspace, folder), { recursive: true });
  for (const file of ["out/deep/x", "src/.git/config", ".git/leak", "../../temp/leak"])
    writeFileSync(join(workspace, file), "");
  chmodSync(join(workspace, "src/a"), 0o600);
  chmodSync(join(workspace, "src"), 0o700);
  last.release();
  await pi.exited;

  const [first, second] = pi.results[0].runs;
  expect([first, second]).toMatchObject([LANDED, LANDED]);
  expect(existsSync(workspace)).toBe(false);
  expect(listing(second.workspace)).toEqual(listing(repo.root));
  expect(
    ["src/.git", ".git/leak", "../../temp/leak"].filter((file) => existsSync(join(second.workspace, file))),
  ).toEqual([]);
});

test("a recycled workspace has the usual modes when only a folder's was changed", async ({ world, repo }) => {
  repo.commit({ "src/a": "a" });
  const { run } = await world.delegate(writer(world, "f"));
  chmodSync(join(run.workspace, "src"), 0o500);
  const next = await world.delegate(writer(world, "g"));
  expect(existsSync(run.workspace)).toBe(false);
  expect(listing(next.run.workspace)).toEqual(listing(repo.root));
});

test("held work outlives its workspace, is named at shutdown, and resumes at the same path", async ({
  world,
  repo,
}) => {
  world.settings({ maxWorktrees: 1 });
  const { run } = await world.delegate(writer(world, "f", { apply: false }));
  const pi = await world.pi([delegate(writer(world, "g", { apply: false }))]);
  const other = pi.results[0].run;
  expect([run.workspace, join(other.workspace, "f")].map(existsSync)).toEqual([false, false]);
  expect(pi.stderr).toContain(other.workspace);

  const { json } = await world.belay("resume", run.id, world.script(write("h"), say("More.")).task, "--json");
  expect(json).toMatchObject({ workspace: run.workspace, changes: { state: "held", files: ["f", "h"] } });
  expect(readFileSync(join(run.workspace, "f"), "utf8")).toBe("child");

  world.settings({});
  const last = await world.pi([delegate(writer(world, "i", { apply: false }))]);
  for (const { workspace } of [run, last.results[0].run]) expect(last.stderr).toContain(workspace);
  expect((await world.belay("apply", other.id)).code).toBe(0);
  expect(repo.read("g")).toBe("child");
});

test("edits by hand in a held workspace are checkpointed before another run takes it", async ({ world, repo }) => {
  world.settings({ maxWorktrees: 1 });
  const { run } = await world.delegate(writer(world, "f", { apply: false }));
  writeFileSync(join(run.workspace, "f"), "edited");
  writeFileSync(join(run.workspace, "by-hand"), "precious");

  expect((await world.delegate(writer(world, "g"))).run).toMatchObject({ ...LANDED, changes: { files: ["g"] } });

  expect(existsSync(run.workspace)).toBe(false);
  expect((await world.belay("apply", run.id)).code).toBe(0);
  expect([repo.read("f"), repo.read("by-hand")]).toEqual(["edited", "precious"]);
});

test("a workspace in recovery is left alone, refuses new writers, and apply retries it", async ({ world, repo }) => {
  world.settings({ maxWorktrees: 1, retainDays: 0 });
  let obstacle = "";
  const breakCheckpoint = async () => {
    const { workspace } = (await world.belay("show", "last", "--json")).json;
    writeFileSync(join(workspace, "unsaved"), "precious");
    obstacle = join(workspace, "../../index.lock");
    mkdirSync(obstacle);
  };
  const { run } = await world.delegate(writer(world, "f", {}, after(breakCheckpoint, say("Done."))));
  expect(run.error).toContain(run.workspace);

  expect(await world.delegate(writer(world, "g"))).toMatchObject({
    isError: true,
    text: expect.stringContaining(`in recovery, with the work of ${run.id}`),
  });
  world.settings({ maxWorktrees: 2, retainDays: 0 });
  expect((await world.delegate(writer(world, "g"))).run).toMatchObject(LANDED);
  expect((await world.belay("gc", "--json")).json.workspaces).not.toContain(run.id);
  expect((await world.belay("apply", run.id)).code).toBe(1);

  rmSync(obstacle, { recursive: true });
  expect((await world.belay("apply", run.id)).code).toBe(0);
  expect([repo.read("f"), repo.read("unsaved")]).toEqual(["child", "precious"]);
});
