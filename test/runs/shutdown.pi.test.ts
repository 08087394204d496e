import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { expect } from "vitest";
import { bash, say } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import type { Process } from "../support/process.ts";
import { delegate, inBackground, manage, PACKAGE, PI, test, type World } from "../support/world.ts";

/** A writer that is in the middle of a command, which goes on for two seconds once it is released. */
function writer(world: World) {
  const hold = holdPoint(world.folder("hold"));
  return { ...hold, ...world.script(bash(`echo a > f; ${hold.command}; sleep 2; echo b >> f`), say("Finished.")) };
}

async function expectPausedWhole(world: World, child: ReturnType<typeof writer>, reason: string) {
  const { json: run } = await world.belay("show", "last", "--json");
  expect(run).toMatchObject({ status: "paused", reason, changes: { files: ["f"] } });
  expect(run.interrupted).toBeUndefined();
  expect(world.repo.git(`--git-dir=${run.checkpoint.repo}`, "show", `${run.checkpoint.commit}:f`)).toBe("a\nb\n");
  expect(child.requests).toHaveLength(1);
  expect((await world.belay("resume", run.id, "--json")).json).toMatchObject({
    status: "completed",
    answer: "Finished.",
  });
}

const endInput = (pi: Process) => {
  pi.child.stdin.end();
  return pi.exited;
};
const WAYS: [string, typeof delegate, string, (pi: Process) => Promise<unknown>][] = [
  ["an abort", delegate, "user", (pi) => pi.request({ type: "abort" })],
  ["the end of input", delegate, "shutdown", endInput],
  ["a new session", delegate, "shutdown", (pi) => pi.request({ type: "new_session" })],
  ["a new session", inBackground, "shutdown", (pi) => pi.request({ type: "new_session" })],
  ["a reload", inBackground, "shutdown", (pi) => pi.request({ type: "prompt", message: "/again" })],
  ["SIGINT", delegate, "shutdown", (pi) => pi.kill("SIGINT")],
  ["SIGTERM", delegate, "shutdown", (pi) => pi.kill("SIGTERM")],
  ["SIGHUP", inBackground, "shutdown", (pi) => pi.kill("SIGHUP")],
];
for (const [way, launch, reason, act] of WAYS) {
  const place = launch === delegate ? "foreground" : "background";
  test(`${way} lets a ${place} writer finish its command, and pauses it`, async ({ world }) => {
    world.extension("again", `pi.registerCommand("again", { handler: (_args, ctx) => ctx.reload() });`);
    const child = writer(world);
    const pi = world.startRpc();
    pi.send({ type: "prompt", message: world.script(launch({ task: child.task }), say("Done.")).task });
    await child.reached();
    if (launch === inBackground) await pi.event(({ type }) => type === "agent_settled");
    await Promise.all([act(pi), child.release()]);
    await expectPausedWhole(world, child, reason);
  });
}

const ROUTES = {
  "print mode": (world: World, task: string) => world.startPi([delegate({ task })]),
  "the binary": (world: World, task: string) => world.startBelay(["run", task]),
};
for (const [route, start] of Object.entries(ROUTES)) {
  test(`SIGTERM to ${route} lets a writer finish its command, and pauses it`, async ({ world }) => {
    const child = writer(world);
    const owner = start(world, child.task);
    await child.reached();
    await Promise.all([owner.kill("SIGTERM"), child.release()]);
    await expectPausedWhole(world, child, "shutdown");
  });
}

test("a command that never ends does not keep Pi from quitting", async ({ world }) => {
  const child = writer(world);
  const pi = world.startPi([delegate({ task: child.task })]);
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
for (const [next, start] of Object.entries(STARTS)) {
  test(`after kill -9 no command goes on, and the next start of ${next} recovers the runs`, async ({ world, repo }) => {
    world.settings({ concurrency: 1 });
    const hold = holdPoint(world.folder("hold"));
    const running = world.script(bash(`echo a > f; ${hold.command}; touch late`), say("Finished."));
    const waiting = world.script(say("Began."));
    const pi = world.startPi([delegate({ task: running.task, name: "busy" }, { task: waiting.task, name: "waiting" })]);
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

test("Escape in the terminal lets a writer finish its command, and pauses it", async ({ world, repo, skip }) => {
  skip(Boolean(spawnSync("tmux", ["-V"]).error), "tmux is not installed");
  const config = world.agent.write("tmux.conf", "set -s escape-time 0\n");
  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-S", `${world.root}/tmux`, "-f", config, ...args], {
      env: world.env,
      cwd: repo.root,
      encoding: "utf8",
    });
  const child = writer(world);
  const parent = world.script(delegate({ task: child.task }), say("Done."));
  tmux("new-session", "-d", "-x", "120", "-y", "50", process.execPath, PI, "-e", PACKAGE, parent.task);
  const pid = Number(tmux("display-message", "-p", "#{pane_pid}"));
  try {
    await child.reached();
    tmux("send-keys", "Escape");
    child.release();
    await expect.poll(() => tmux("capture-pane", "-p")).toContain("paused (user)");
    await expectPausedWhole(world, child, "user");
  } finally {
    tmux("kill-server");
    await expect.poll(() => isRunning(pid)).toBe(false);
  }
});
