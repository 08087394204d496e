import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { inBackground, test, type World } from "../support/fake/embedded.ts";
import { sample } from "../support/sample.ts";

const SENT_BACK = /Your work is not accepted yet/;
const APPLIED = { status: "completed", changes: { state: "applied" } };
const REJECTED = { status: "failed", reason: "verify", changes: { state: "held" } };
const write = (path, content) => call("write", { path, content });
const writer = (world: World, path: string, content: string, verify?: string) => ({
  task: world.script(write(path, content), say("Written.")).task,
  mode: "worktree",
  verify,
});

test("a hook that blocks rm blocks a verify, at a landing and at an apply", async ({ world, repo }) => {
  world.extension(
    "guard",
    `pi.on("tool_call", ({ toolName, input }) => toolName === "bash" && input.command.includes("rm ") ? { block: true, reason: "No rm here." } : undefined);`,
  );
  const victim = world.folder("victim");
  const repairs = world.model.on(SENT_BACK, say("I cannot mend that."));

  const { run } = await world.delegate(writer(world, "f", "x", `rm '${victim.write("file", "x")}'`));

  expect(run).toMatchObject({ ...REJECTED, error: expect.stringContaining("No rm here.") });
  expect(repairs).toEqual([]);
  expect((await world.belay("apply", run.id)).code).toBe(1);
  expect([victim.has("file"), repo.has("f")]).toEqual([true, false]);
});

test.for(
  sample([
    ["a crash", "crash", "SIGKILL"],
    ["a shutdown", "shutdown", "SIGTERM"],
  ] as const),
)("%s during verify holds the work, and a resume lands it", async ([, reason, signal], { world, repo }) => {
  world.settings({ graceMs: 100 });
  const hold = holdPoint(world.folder("hold"));
  const task = { ...writer(world, "f", "x", `touch scribble; ${hold.command}`), name: "checked" };
  const pi = world.startRpc({ ownProcess: true });
  await pi.prompt(world.script(inBackground(task), say("Started.")).task);
  const pid = await hold.reached();

  await pi.kill(signal);

  const { json: paused } = await world.belay("show", "checked", "--json");
  expect(paused).toMatchObject({
    status: "paused",
    reason,
    answer: "Written.",
    changes: { state: "held", files: ["f"] },
  });
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect(repo.has("f")).toBe(false);

  hold.release();
  const { json: resumed } = await world.belay("resume", "checked", "--json");
  expect(resumed).toMatchObject({ ...APPLIED, evidence: [{ ok: true }] });
  expect([repo.read("f"), repo.has("scribble")]).toEqual(["x", false]);
});
