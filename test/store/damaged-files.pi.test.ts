import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { test } from "../support/fake/embedded.ts";

test("a damaged or newer file of a project stops an apply by name, and loses nothing", async ({ world, repo }) => {
  const { task } = world.script(call("write", { path: "a.txt", content: "a\n" }), say("Wrote."));
  const { run } = await world.delegate({ task, agent: "worker", apply: false });
  const [project = ""] = globSync(world.agent.path("belay/projects/*"));
  const workspaceState = join(project, "workspaces", run.id, "state.json");
  const whole = readFileSync(workspaceState);
  const edits = [{ path: "README.md", after: { mode: "100644", blob: "0".repeat(40) } }];
  const journal = { format: 1, run: run.id, changes: run.changes, edits, newFolders: [], oldFolders: [], whole: true };

  for (const [file, value, cause] of [
    [workspaceState, { format: 1, copied: 7 }, "is damaged"],
    [workspaceState, { format: 2 }, "has format 2"],
    [join(project, "write.json"), { ...journal, edits: [{ path: 7 }] }, "is damaged"],
    [join(project, "write.json"), { ...journal, changes: { state: "sideways" } }, "is damaged"],
  ] as const) {
    writeFileSync(file, JSON.stringify(value));

    const { code, stdout, stderr } = await world.belay("apply", run.id);

    expect(stdout + stderr).toContain(`${file} ${cause}`);
    expect(code).not.toBe(0);
    expect(repo.has("a.txt")).toBe(false);
    expect(readFileSync(file, "utf8")).toBe(JSON.stringify(value));
    rmSync(file);
    writeFileSync(workspaceState, whole);
  }
  expect(await world.belay("apply", run.id)).toMatchObject({ code: 0 });
  expect(repo.read("a.txt")).toBe("a\n");
});

test("a damaged record of a command stops no other run, and its own run says what is not covered", async ({
  world,
  repo,
}) => {
  await world.delegate({ task: world.script(bash("echo a > a.txt"), say("Wrote.")).task });
  const [project = ""] = globSync(world.agent.path("belay/projects/*"));
  writeFileSync(join(project, "commands", "aaaaaaaaaa.json"), "");
  const damagesOwn = bash(`echo c > c.txt; : > ${project}/commands/$BELAY_RUN.json`);

  const { run, text } = await world.delegate({
    task: world.script(bash("echo b > b.txt"), damagesOwn, say("Ran.")).task,
  });

  expect([run.changes.files, repo.has("c.txt")]).toEqual([["b.txt"], true]);
  expect(text).toContain("one of its commands was damaged");
});
