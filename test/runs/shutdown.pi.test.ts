import { chmodSync } from "node:fs";
import { expect } from "vitest";
import { bash, say, silence } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { delegate, inBackground, manage, test, type World } from "../support/fake/embedded.ts";
import { reaches } from "../support/held.ts";
import type { Process } from "../support/process.ts";
import { sample } from "../support/sample.ts";
import { test as terminalTest } from "../support/terminal.ts";

/**
 * A writer that is in the middle of a command, and a reader beside it. A reader pauses at once, so `finish` waits for
 * that: then the command is known to end after the pause has begun.
 */
function writer(world: World) {
  const hold = holdPoint(world.folder("hold"));
  const { task, requests } = world.script(bash(`echo a > f; ${hold.command}; echo b >> f`), say("Finished."));
  const reader = { task: world.script(silence()).task, name: "reader", mode: "scout" };
  const finish = () => reaches(world, "reader", "paused").then(hold.release);
  return { tasks: [{ task, name: "writer" }, reader], requests, reached: hold.reached, finish };
}

async function expectPausedWhole(world: World, child: ReturnType<typeof writer>, reason: string) {
  const { json: run } = await world.belay("show", "writer", "--json");
  expect(run).toMatchObject({ status: "paused", reason, changes: { files: ["f"] } });
  expect(run.interrupted).toBeUndefined();
  expect(world.repo.git(`--git-dir=${run.checkpoint.repo}`, "show", `${run.checkpoint.commit}:f`)).toBe("a\nb\n");
  expect(child.requests).toHaveLength(1);
  expect((await world.belay("resume", run.id, "--json")).json).toMatchObject({
    status: "completed",
    answer: "Finished.",
  });
}

type Way = [string, typeof delegate, string, (pi: Process) => Promise<unknown>];
const COMMANDS: Way[] = [
  ["an abort", delegate, "user", (pi) => pi.request({ type: "abort" })],
  ["the end of input", delegate, "shutdown", (pi) => pi.quit()],
  ["a new session", delegate, "shutdown", (pi) => pi.request({ type: "new_session" })],
  ["a new session", inBackground, "shutdown", (pi) => pi.request({ type: "new_session" })],
  ["a reload", inBackground, "shutdown", (pi) => pi.request({ type: "prompt", message: "/again" })],
];
const SIGNALS: Way[] = [
  ["SIGHUP", inBackground, "shutdown", (pi) => pi.kill("SIGHUP")],
  ["SIGINT", delegate, "shutdown", (pi) => pi.kill("SIGINT")],
  ["SIGTERM", delegate, "shutdown", (pi) => pi.kill("SIGTERM")],
];
for (const [way, launch, reason, act] of [...COMMANDS, ...sample(SIGNALS)]) {
  const place = launch === delegate ? "foreground" : "background";
  test(`${way} lets a ${place} writer finish its command, and pauses it`, async ({ world }) => {
    world.extension("again", `pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });`);
    const child = writer(world);
    const pi = world.startRpc({ ownProcess: way.startsWith("SIG") });
    pi.send({ type: "prompt", message: world.script(launch(...child.tasks), say("Done.")).task });
    await child.reached();
    if (launch === inBackground) await pi.event(({ type }) => type === "agent_settled");
    await Promise.all([act(pi), child.finish()]);
    await expectPausedWhole(world, child, reason);
  });
}

test("SIGTERM to print mode lets a writer finish its command, and pauses it", async ({ world }) => {
  const child = writer(world);
  const pi = world.startPi([delegate(...child.tasks)], { ownProcess: true });
  await child.reached();
  await Promise.all([pi.kill("SIGTERM"), child.finish()]);
  await expectPausedWhole(world, child, "shutdown");
});

test("a command that never ends does not keep Pi from quitting", async ({ world }) => {
  const child = writer(world);
  const pi = world.startPi([delegate(child.tasks[0])], { ownProcess: true });
  const shell = await child.reached();
  expect(await pi.kill("SIGINT")).toMatchObject({ signal: "SIGINT" });
  expect(isRunning(shell)).toBe(false);
  expect((await world.belay("show", "last", "--json")).json).toMatchObject({
    status: "paused",
    reason: "shutdown",
    interrupted: expect.stringContaining("echo a > f"),
    changes: { files: ["f"] },
  });
});

test("a command does not start if the pause comes during the checkpoint before it", async ({ world, repo }) => {
  const hold = holdPoint(world.folder("hold"));
  const bin = world.folder("bin");
  const slowGit = `#!/bin/sh\nif [ -e '${bin.path("slow")}' ]; then ${hold.command}; fi\nPATH='${world.env.PATH}' exec git "$@"\n`;
  chmodSync(bin.write("git", slowGit), 0o755);
  const child = world.script(() => {
    bin.write("slow", "");
    return bash("touch late");
  });
  const pi = world.startRpc({ env: { PATH: `${bin.root}:${world.env.PATH}` } });
  pi.send({ type: "prompt", message: world.script(delegate({ task: child.task }), say("Done.")).task });
  await hold.reached();
  const aborted = pi.request({ type: "abort" });
  // Commands are read in order, so the abort has been seen once this one is answered.
  await pi.request({ type: "get_state" });
  hold.release();
  await aborted;
  expect(pi.results[0].run).toMatchObject({ status: "paused", reason: "user", usage: { toolCalls: 0 } });
  expect(pi.results[0].run.interrupted).toBeUndefined();
  expect(repo.has("late")).toBe(false);
});

const STARTS = {
  Pi: (world: World) => world.pi([]),
  "the binary": (world: World) => world.belay("ls"),
};
for (const [next, start] of sample(Object.entries(STARTS))) {
  test(`after kill -9 no command goes on, and the next start of ${next} recovers the runs`, async ({ world, repo }) => {
    world.settings({ concurrency: 1 });
    const hold = holdPoint(world.folder("hold"));
    const running = world.script(bash(`echo a > f; ${hold.command}; touch late`), say("Finished."));
    const waiting = world.script(say("Began."));
    const pi = world.startPi(
      [delegate({ task: running.task, name: "busy" }, { task: waiting.task, name: "waiting" })],
      { ownProcess: true },
    );
    const shell = await hold.reached();
    await pi.kill("SIGKILL");
    await expect.poll(() => isRunning(shell)).toBe(false);
    hold.release();

    const { stderr } = await start(world);
    const { json: runs, stderr: again } = await world.belay("ls", "--json");
    expect(runs).toMatchObject(Array(2).fill({ status: "paused", reason: "crash" }));
    for (const { id } of runs) expect(stderr).toContain(id);
    expect(again).toBe("");
    const { checkpoint, interrupted } = runs.find(({ name }) => name === "busy");
    expect(interrupted).toContain("echo a > f");
    expect(repo.git(`--git-dir=${checkpoint.repo}`, "show", `${checkpoint.commit}:f`)).toBe("a\n");

    const { results } = await world.pi([manage("resume", "busy"), manage("resume", "waiting")]);
    expect(results.map(({ run }) => run?.answer)).toEqual(["Finished.", "Began."]);
    expect(running.requests[1].messages.slice(-2)).toMatchObject([
      { role: "tool", text: expect.stringContaining("It may have run") },
      { role: "user", text: expect.stringMatching(/crash[\s\S]*echo a > f/) },
    ]);
    expect(waiting.requests[0].messages.map(({ text }) => text)).toEqual([waiting.task]);
    expect(repo.has("late")).toBe(false);
  });
}

terminalTest("Escape in the terminal lets a writer finish its command, and pauses it", async ({ world, openPi }) => {
  const child = writer(world);
  const pi = openPi([world.script(delegate(...child.tasks), say("Done.")).task]);
  await child.reached();
  pi.keys("Escape");
  await child.finish();
  await pi.shows(/writer +paused \(user\)/);
  await expectPausedWhole(world, child, "user");
});
