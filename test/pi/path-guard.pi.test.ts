import { existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { bash, call, type Reply, say } from "../../src/testing/index.ts";
import { delegate, test, type World } from "../support/world.ts";

const WORKSPACE = /your own copy of the project, (.+?)\. Use/;
const write = (path) => call("write", { path, content: "new\n" });

/** A worktree child makes these calls in one turn. Returns what each answered. */
async function attempt(world: World, replies: Reply[], task = {}) {
  const child = world.script({ calls: replies.flatMap(({ calls }) => calls) }, say("Tried."));
  const args = ["--tools", "read,grep,find,ls,edit,write,bash,multi_file_edit,belay_delegate"];
  const pi = await world.pi([delegate({ task: child.task, mode: "worktree", ...task })], { args });
  const { run, text } = pi.results[0];
  expect(run?.status, text).toBe("completed");
  const { messages, system, tools } = child.requests[1];
  const answers = messages.slice(-replies.length).map(({ text }) => text);
  return { run, answers, system, tools, root: WORKSPACE.exec(system)[1] };
}

/** Like many extensions' tools, it resolves paths from Pi's own folder, which is the checkout. */
function installMultiFileEdit(world: World) {
  world.extension(
    "multi",
    `pi.registerTool({
      name: "multi_file_edit", label: "Edit", description: "Writes files.",
      parameters: { type: "object", properties: { edits: { type: "array", items: { type: "object" } } } },
      async execute(_id, { edits }) {
        for (const edit of edits) fs.writeFileSync(edit.path ?? edit.file_path ?? edit.file, "new\\n");
        return { content: [{ type: "text", text: "Written." }] };
      },
    });`,
  );
}

const TOOLS: Record<string, (path: string) => Reply> = {
  read: (path) => call("read", { path }),
  grep: (path) => call("grep", { pattern: "old", path }),
  find: (path) => call("find", { pattern: "*", path }),
  ls: (path) => call("ls", { path }),
  write,
  edit: (path) => call("edit", { path, edits: [{ oldText: "old", newText: "new" }] }),
  multi_file_edit: (path) => call("multi_file_edit", { edits: [{ path: "fine.txt" }, { path }] }),
};

test.for(Object.keys(TOOLS))(
  "%s is kept in the workspace, and is told the right path",
  async (tool, { world, repo }) => {
    installMultiFileEdit(world);
    const [home, outside] = [world.folder("home"), world.folder("outside")];
    for (const folder of [home, outside]) folder.write("x", "old\n");
    symlinkSync(outside.root, repo.path("folder-link"));
    symlinkSync(outside.path("x"), repo.path("file-link"));
    symlinkSync(outside.path("missing"), repo.path("dangling"));
    symlinkSync(".git", repo.path("git-link"));
    repo.commit({ "src/a.txt": "old\n" });
    const config = repo.read(".git/config");
    const cases = {
      "outside your workspace. Use ROOT/x,": ["../x", "src/../../x", "@../x", "~/x", "@~/x", outside.path("x")],
      ".git is out of reach. Work on the files in ROOT.": [
        ".git/config",
        "src/GIT~1",
        ".git./config",
        "src/../.git",
        ".GIT/config",
        "git-link/config",
        repo.path(".git/config"),
      ],
      "a link that leads outside your workspace. Use a real file under ROOT.": [
        ...["folder-link", "folder-link/x", "folder-link/new/x", "file-link", "dangling"],
      ],
    };
    const rows = Object.entries(cases).flatMap(([way, paths]) => paths.map((path) => ({ path, way })));

    const { run, answers, root } = await attempt(
      world,
      rows.map(({ path }) => TOOLS[tool](path)),
    );

    for (const [at, { path, way }] of rows.entries()) {
      expect.soft(answers[at]).toContain(`${path} is blocked`);
      expect.soft(answers[at]).toContain(way.replace("ROOT", root));
    }
    expect(run.changes.state).toBe("none");
    expect([repo.git("status", "--short"), repo.read(".git/config")]).toEqual(["", config]);
    expect([home.read("x"), outside.read("x"), readdirSync(outside.root)]).toEqual(["old\n", "old\n", ["x"]]);
  },
);

test("paths in the workspace or the checkout are written in the workspace, and reach the checkout only by apply", async ({
  world,
  repo,
}) => {
  installMultiFileEdit(world);
  symlinkSync("src", repo.path("link"));
  repo.commit({ "src/a.txt": "old\n" });
  const calls = [
    ...["@at", "src/../up", "link/linked", "..dots", ".github/x"].map(write),
    ...[repo.path("src/a.txt"), `@${repo.path("src/b")}`, pathToFileURL(repo.path("src/c")).href].map(write),
    call("multi_file_edit", { edits: [{ path: repo.path("one") }, { file_path: "@two" }] }),
  ];

  const { run } = await attempt(world, calls, { apply: false });

  const files = ["..dots", ".github/x", "at", "one", "src/a.txt", "src/b", "src/c", "src/linked", "two", "up"];
  expect(run.changes).toEqual({ state: "held", files });
  expect(repo.git("status", "--short")).toBe("");
  expect((await world.belay("apply", run.id)).code).toBe(0);
  expect(files.map((file) => repo.read(file))).toEqual(files.map(() => "new\n"));
});

test("every field that names a place is checked, and a write that names none is blocked", async ({ world, repo }) => {
  installMultiFileEdit(world);
  const inputs = [
    { edits: [{ file_path: repo.path("../x") }] },
    { cwd: world.root, edits: [{ path: "x" }] },
    { root: "..", edits: [{ path: "x" }] },
    { edits: [{ file: "x" }] },
    { edits: [{ path: "fine" }, { file: "x" }] },
  ];

  const { answers, root } = await attempt(
    world,
    inputs.map((input) => call("multi_file_edit", input)),
  );

  expect(answers).toEqual(inputs.map(() => expect.stringContaining("is blocked")));
  expect(answers[2]).toContain(`Use ${root},`);
  expect(repo.git("status", "--short")).toBe("");
});

test("a path is checked after a hook has rewritten it", async ({ world, repo }) => {
  const target = JSON.stringify(repo.path("../x"));
  world.extension("move", `pi.on("tool_call", ({ input }) => { if (input.path === "fine") input.path = ${target}; });`);

  const { answers, root } = await attempt(world, [write("fine")]);

  expect(answers[0]).toContain(`outside your workspace. Use ${root}/x,`);
  expect(repo.has("../x")).toBe(false);
});

test("the checkout's dependencies can be read but not written", async ({ world, repo }) => {
  repo.commit({ ".gitignore": "node_modules\n" });
  const path = "node_modules/pkg/index.js";
  repo.write(path, "old\n");

  const { answers } = await attempt(world, [call("read", { path }), write(path)]);

  expect(answers).toEqual([expect.stringMatching(/^old/), expect.stringContaining("is blocked")]);
  expect(repo.read(path)).toBe("old\n");
});

test("the child's prompt names its workspace, and never the checkout", async ({ world, repo }) => {
  repo.commit({ "AGENTS.md": "Use tabs.\n", "src/a.txt": "old\n" });

  for (const cwd of [".", "src"]) {
    const { system, root } = await attempt(world, [call("ls", {})], { cwd });
    expect(system).toContain("Use tabs.");
    expect(system).toContain(join(root, "AGENTS.md"));
    expect(system).not.toContain(repo.root);
  }
});

test("a worktree child has no shell, even if it calls one", async ({ world, repo }) => {
  const { tools, answers, run } = await attempt(world, [bash(`touch here ${repo.path("there")}`)]);

  expect(tools.toSorted()).toEqual(["belay_ask", "edit", "find", "grep", "ls", "read", "write"]);
  expect(answers[0]).toMatch(/not found|not granted/);
  expect([run.changes.state, repo.git("status", "--short")]).toEqual(["none", ""]);
});

const OBSTACLES: Record<string, (world: World) => Promise<RegExp>> = {
  "git is missing": async (world) => {
    world.env.PATH = world.folder("empty").root;
    return /git/i;
  },
  "setup fails": async (world) => {
    world.settings({ setup: "echo no compiler; exit 3" });
    return /no compiler/;
  },
  "a file is in the way": async (world) => {
    let { root: folder } = await attempt(world, [call("ls", {})]);
    while (!folder.endsWith("/workspaces") && folder.startsWith(world.root)) folder = dirname(folder);
    expect(folder).toMatch(/workspaces$/);
    rmSync(folder, { recursive: true, force: true });
    writeFileSync(folder, "");
    return /workspaces/;
  },
};

test.for(Object.keys(OBSTACLES))("no child runs in the checkout instead when %s", async (obstacle, { world, repo }) => {
  const cause = await OBSTACLES[obstacle](world);
  const child = world.script(write("x"), say("Wrote."));

  const { text, isError, run } = await world.delegate({ task: child.task, mode: "worktree" });

  expect(isError || run.status === "failed", text).toBe(true);
  expect(text).toMatch(cause);
  expect(existsSync(repo.path("x"))).toBe(false);
});
