import { existsSync } from "node:fs";
import { expect } from "vitest";
import { say } from "../../src/testing/index.ts";
import { write } from "../support/child-run.ts";
import { test } from "../support/world.ts";

test("Ctrl-C during a workflow's apply(), or during belay apply, lands nothing", async ({ world, repo }) => {
  const gate = world.folder("gate");
  // It passes at once when the child ends. The next two runs of it wait, and would pass too.
  const verify = `cd ${gate.root}; n=$(ls | wc -l); touch $n; case $n in 1|2) sleep 600 || true;; esac`;
  const step = JSON.stringify([
    world.script(write("a.txt"), say("Done.")).task,
    { mode: "worktree", apply: false, verify },
  ]);
  world.agent.write(
    "workflows/flow.mjs",
    `export default async ({ run, apply }) => (await apply(await run(...${step}))).changes;`,
  );
  const interrupted = async (verifying: string, ...args: string[]) => {
    const belay = world.startBelay([...args, "--json"]);
    await expect.poll(() => existsSync(gate.path(verifying))).toBe(true);
    const { code } = await belay.kill("SIGINT");
    expect(repo.git("status", "--porcelain")).toBe("");
    return { code, stderr: belay.stderr, ...JSON.parse(belay.stdout) };
  };

  const held = { status: "completed", changes: { state: "held" } };
  expect(await interrupted("1", "workflow", "run", "flow")).toMatchObject({ code: 3, status: "paused", runs: [held] });
  expect(await interrupted("2", "apply", "last")).toMatchObject({
    code: 1,
    ...held,
    stderr: expect.stringMatching(/was cancelled/),
  });
  const { json } = await world.belay("workflow", "resume", "last", "--json");
  expect(json).toMatchObject({ status: "completed", result: { state: "applied" } });
  expect(repo.read("a.txt")).toBe("child\n");
});
