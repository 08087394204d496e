import { readdirSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { call, type Reply } from "../../src/testing/index.ts";
import { test, type World } from "../support/fake/embedded.ts";
import { attempt, write } from "./worktree-child.ts";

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

test("every file tool is kept in the workspace, and is told the right path", async ({ world, repo }) => {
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
  const rows = Object.keys(TOOLS).flatMap((tool) =>
    Object.entries(cases).flatMap(([way, paths]) => paths.map((path) => ({ tool, path, way }))),
  );

  const { run, answers, root } = await attempt(
    world,
    rows.map(({ tool, path }) => TOOLS[tool](path)),
  );

  for (const [at, { tool, path, way }] of rows.entries()) {
    expect.soft(answers[at], tool).toContain(`${path} is blocked`);
    expect.soft(answers[at], tool).toContain(way.replace("ROOT", root));
  }
  expect(run.changes.state).toBe("none");
  expect([repo.git("status", "--short"), repo.read(".git/config")]).toEqual(["", config]);
  expect([home.read("x"), outside.read("x"), readdirSync(outside.root)]).toEqual(["old\n", "old\n", ["x"]]);
});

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

test("the child's prompt names its workspace, and never the checkout", async ({ world, repo }) => {
  repo.commit({ "AGENTS.md": "Use tabs.\n", "src/a.txt": "old\n" });

  for (const cwd of [".", "src"]) {
    const { system, root } = await attempt(world, [call("ls", {})], { cwd });
    expect(system).toContain("Use tabs.");
    expect(system).toContain(`"${relative(cwd, "AGENTS.md")}"`);
    expect(system).toContain(join(root, cwd));
    expect(system).not.toContain(repo.root);
  }
});
