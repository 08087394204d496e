import { chmodSync, rmSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, type ModelRequest, say } from "../../src/testing/index.ts";
import { type Cluster, remote, test, write } from "../support/cluster.ts";
import { beforeWrites } from "../support/full-disk.ts";
import { after, held } from "../support/held.ts";
import { delegate, type World } from "../support/world.ts";

const turnOf = ({ messages }: ModelRequest) => messages.filter(({ role }) => role === "assistant").length;
const TURNS = 4;

/** Writers whose edits would show twice if a turn or a landing were repeated. */
function writers(world: World, count: number, onRequest?: (request: ModelRequest) => unknown) {
  const paths = Array.from({ length: count }, (_, index) => `package-${index}.txt`);
  world.repo.commit(Object.fromEntries(paths.map((path) => [path, "END\n"])));
  return paths.map((path) => {
    const step = async (request: ModelRequest) => {
      await onRequest?.(request);
      const turn = turnOf(request);
      const edits = [{ oldText: "END", newText: `${turn}\nEND` }];
      return turn < TURNS - 1 ? call("edit", { path, edits }) : say("Done.");
    };
    return { path, ...world.script(step) };
  });
}

function expectLanded(world: World, scripts: { path: string }[], runs: unknown[]) {
  expect(runs).toMatchObject(
    scripts.map(({ path }) => ({ status: "completed", changes: { state: "applied", files: [path] } })),
  );
  expect(scripts.map(({ path }) => world.repo.read(path))).toEqual(scripts.map(() => "0\n1\n2\nEND\n"));
}

/** Each run costs over a second of CPU, so the workers get few places, and a few runs are enough to make a queue. */
const twoWorkers = (cluster: Cluster) => Promise.all([1, 2].map(() => cluster.worker({ maxWorktrees: 2 })));
const WRITERS = Number(process.env.REMOTE_WRITERS ?? 6);
const timeout = 60_000 + WRITERS * 10_000;

test("more writers than the workers have places all land", { timeout }, async ({ world, cluster }) => {
  const workers = await twoWorkers(cluster);
  const scripts = writers(world, WRITERS);
  const { runs } = await world.delegate(...scripts.map(({ task }) => remote(task)));
  expectLanded(world, scripts, runs);
  expect(scripts.map(({ requests }) => requests.map(turnOf))).toEqual(scripts.map(() => [0, 1, 2, 3]));
  for (const worker of workers) expect(scripts.some(({ requests }) => worker.sent(requests[0]))).toBe(true);
  expect(cluster.refs).toEqual([]);
});

test("with a worker killed, all land once, and no checkpointed turn is asked again", { timeout }, async ({
  world,
  cluster,
}) => {
  const [victim, survivor] = await twoWorkers(cluster);
  let seen = 0;
  // The survivor waits, so the victim dies in its third run, when it has finished at least one.
  const scripts = writers(world, WRITERS, (request) =>
    survivor.sent(request) ? victim.process.exited : turnOf(request) === 2 && ++seen === 3 && victim.kill(),
  );
  const { runs } = await world.delegate(...scripts.map(({ task }) => remote(task)));
  expectLanded(world, scripts, runs);
  expect(await victim.process.exited).not.toMatchObject({ code: 0 });

  const moved = scripts.filter(({ requests }) => victim.sent(requests[0]) && survivor.sent(requests.at(-1)));
  expect(moved.some(({ requests }) => requests.some((request) => victim.sent(request) && turnOf(request) === 2))).toBe(
    true,
  );
  for (const { requests } of scripts) {
    // A request follows the last turn's checkpoint, so only the one that was in flight may come again.
    const [before, later] = [victim, survivor].map((worker) => requests.filter((one) => worker.sent(one)).map(turnOf));
    expect([...before, ...later.filter((turn) => turn !== before.at(-1))]).toEqual([0, 1, 2, 3]);
  }
  expect(cluster.refs).toEqual([]);
});

test("a worker that comes back cannot overwrite the run", async ({ world, repo, cluster }) => {
  const frozen = await cluster.worker();
  const [stale, fresh] = [held(write("who.txt", "the old worker\n")), held(say("Done."))];
  const { task, requests } = world.script(
    write("first.txt"),
    (request) => (frozen.sent(request) ? stale.step(request) : write("who.txt", "the new worker\n")),
    fresh.step,
  );
  const pi = world.startPi([delegate(remote(task))]);
  await stale.asked;
  frozen.signal("SIGSTOP");
  await cluster.worker();
  await fresh.asked;
  const tip = () => cluster.depot.git("rev-parse", cluster.refs[0]);
  const before = tip();

  stale.release();
  frozen.signal("SIGCONT");
  await expect.poll(() => frozen.process.stderr).toContain("given up: Another worker");
  expect(tip()).toBe(before);
  fresh.release();
  await pi.exited;
  expect(pi.results[0].run).toMatchObject({ status: "completed", changes: { files: ["first.txt", "who.txt"] } });
  expect(repo.read("who.txt")).toBe("the new worker\n");
  expect(requests.filter((request) => frozen.sent(request)).map(turnOf)).toEqual([0, 1]);
});

test("a worker that is told to quit lets a command end, and another goes on from there", async ({
  world,
  repo,
  cluster,
}) => {
  const first = await cluster.worker();
  const { task, requests } = world.script(bash("echo a > f; sleep 3; echo b >> f"), say("Done."));
  const verified = world.folder("verified");
  const checked = world.script(write("g"), say("Answered."));
  const verify = `echo >> ${verified.path("log")}; [ "$HOME" != ${first.world.env.HOME} ] || sleep 60`;
  const pi = world.startPi([delegate(remote(checked.task, { verify }), remote(task, { mode: "sandbox" }))]);
  await expect.poll(() => verified.has("log")).toBe(true);
  await expect.poll(() => cluster.depot.git("log", "--all", "-p", "--", "journal.jsonl")).toContain("bash: echo a");
  expect(await first.process.kill("SIGTERM")).toMatchObject({ code: 0 });

  // With no worker left, the user is told, and the runs wait.
  await expect.poll(() => pi.stderr).toMatch(/nothing is lost\. No worker answers on the task queue/);
  const second = await cluster.worker();
  await pi.exited;
  expect(pi.results[0].runs).toMatchObject([
    { status: "completed", answer: "Answered.", evidence: [{ check: "verify", ok: true }] },
    { status: "completed", answer: "Done." },
  ]);
  expect(repo.read("f")).toBe("a\nb\n");
  expect(requests.map((request) => [turnOf(request), second.sent(request)])).toEqual([
    [0, false],
    [1, true],
  ]);
  // Its answer was in a checkpoint, so only its check was run again.
  expect(checked.requests).toHaveLength(2);
});

test("a run completes though the server is restarted in the middle", async ({ world, repo, cluster }) => {
  await Promise.all([cluster.worker(), cluster.worker()]);
  const { server } = cluster;
  const { task } = world.script(
    write("before"),
    after(() => server.kill(), write("during")),
    after(async () => {
      await expect.poll(() => pi.stderr).toContain(`Temporal at ${server.address}`);
      await server.start();
    }, write("after")),
    say("Done."),
  );
  const pi = world.startPi([delegate(remote(task))]);
  await pi.exited;
  expect(pi.results[0].run).toMatchObject({ status: "completed", changes: { files: ["after", "before", "during"] } });
  expect(repo.read("during")).toBe("during\n");
  expect(cluster.refs).toEqual([]);
});

test("a run is paused with its last checkpoint when its worker is dead", async ({ world, cluster }) => {
  const worker = await cluster.worker();
  const { task } = world.script(
    write("a"),
    after(() => worker.kill(), say("Too late.")),
  );
  const run = world.startBelay(["run", task, "--mode", "worktree", "--remote"]);
  await worker.process.exited;
  expect((await world.belay("pause", "last", "--json")).json).toMatchObject({
    status: "paused",
    reason: "user",
    changes: { state: "held", files: ["a"] },
  });
  await run.exited;
  expect(cluster.refs).toEqual([]);
  expect(await world.belay("resume", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No worker answers"),
  });
  expect(cluster.records[0].status).toBe("paused");
});

test("a git remote that goes away holds the run up, and loses nothing", async ({ world, repo, cluster }) => {
  await cluster.worker();
  const hook = 'echo "closed for the night"; exit 1';
  const refuse = (on: boolean) => cluster.depot.git("config", "core.hooksPath", on ? hooks.root : "/dev/null");
  const hooks = world.folder("hooks");
  chmodSync(hooks.write("pre-receive", `#!/bin/sh\n${hook}\n`), 0o755);
  let times = 0;
  const { task } = world.script(
    write("a"),
    after(() => ++times === 1 && refuse(true), write("b")),
    say("Done."),
  );
  const pi = world.startPi([delegate(remote(task))]);
  await expect.poll(() => pi.stderr).toMatch(/A worker gave it up: The git remote .* cannot be used: .*declined/);
  refuse(false);
  await pi.exited;
  expect(pi.results[0].run.status).toBe("completed");
  expect([repo.read("a"), repo.read("b")]).toEqual(["a\n", "b\n"]);
});

test("a run that a full disk here has left with the workers is taken up again", async ({ world, repo, cluster }) => {
  await cluster.worker();
  const flags = world.folder("flags");
  beforeWrites(world, /run\.json/, `if (fs.existsSync(${JSON.stringify(flags.path("full"))})) throw noSpace();`);
  const { task } = world.script(
    write("a"),
    after(() => flags.write("full", ""), say("Done.")),
  );
  const reports = world.model.on(/^Report from Belay/, say("Noted."));
  const pi = world.startRpc();
  await pi.prompt(world.script(delegate(remote(task)), say("Done.")).task);
  expect(pi.results[0].text).toContain("its result will be sent to you");

  rmSync(flags.path("full"));

  await expect.poll(() => reports.at(-1)?.messages.at(-1).text).toContain("Changes applied: a");
  expect(repo.read("a")).toBe("a\n");
});

test("with the server down, a pause takes the run back through git, and the worker drops it", async ({
  world,
  cluster,
}) => {
  const worker = await cluster.worker();
  const second = held(write("b"));
  const { task, requests } = world.script(write("a"), second.step, say("Done."));
  world.startBelay(["run", task, "--mode", "worktree", "--remote"]);
  await second.asked;
  await cluster.server.kill();
  try {
    expect((await world.belay("pause", "last", "--json")).json).toMatchObject({
      status: "paused",
      changes: { files: ["a"] },
    });
    second.release();
    await expect.poll(() => worker.process.stderr).toContain("given up");
    expect([cluster.refs, requests.length]).toEqual([[], 2]);
  } finally {
    await cluster.server.start();
  }
});

test("a run that changes worker in its first turn is not taken for finished", async ({ world, repo, cluster }) => {
  const first = await cluster.worker();
  const { task } = world.script(bash("sleep 60", { text: "I will look first." }), write("a"), say("Done."));
  const pi = world.startPi([delegate(remote(task, { mode: "sandbox" }))]);
  await expect.poll(() => cluster.depot.git("log", "--all", "-p", "--", "journal.jsonl")).toContain("sleep 60");
  await first.kill();
  await cluster.worker();
  await pi.exited;
  expect(pi.results[0].run).toMatchObject({ status: "completed", answer: "Done." });
  expect(repo.has("a")).toBe(true);
});

test("a turn that the git remote will never take fails the run once", async ({ world, cluster }) => {
  const worker = await cluster.worker();
  cluster.depot.git("config", "receive.maxInputSize", "100000");
  const { task, requests } = world.script(write("a"), bash("head -c 300000 /dev/urandom > big"), say("Done."));
  const { run } = await world.delegate(remote(task, { mode: "sandbox" }));
  expect(run).toMatchObject({ status: "failed", changes: { state: "held", files: ["a"] }, usage: { turns: 2 } });
  expect(requests).toHaveLength(2);
  const [, copy] = /is run (\w+) on the worker/.exec(run.error);
  expect((await worker.world.belay("diff", copy)).stdout).toContain("b/big");
});

test("a worker at its own spend cap quits, and another finishes its runs", async ({ world, cluster }) => {
  const capped = await cluster.worker({ maxTokens: 200 });
  const { task } = world.script(write("a"), write("b"), write("b"), say("Done."));
  const pi = world.startPi([delegate(remote(task))]);
  expect(await capped.process.exited).toMatchObject({ code: 0 });
  expect(capped.process.stderr).toContain('"maxTokens" is 200, so it quits');
  await cluster.worker({ maxTokens: 300 });
  await pi.exited;
  expect(pi.results[0].run).toMatchObject({ status: "completed", changes: { files: ["a", "b"] } });
});

test("a run can be stopped though its git remote and its folder are gone", async ({ world, repo, cluster }) => {
  const worker = await cluster.worker();
  repo.write("sub/file", "");
  const second = held(say("Done."));
  const pi = world.startPi([delegate(remote(world.script(write("a"), second.step).task, { cwd: "sub" }))]);
  await expect.poll(() => cluster.records[0]?.changes.files).toEqual(["sub/a"]);
  await pi.kill("SIGKILL");
  for (const folder of [cluster.depot.root, repo.path("sub")]) rmSync(folder, { recursive: true });
  expect(await world.belay("collect")).toMatchObject({ code: 2 });
  const stopped = await world.belay("stop", "last");
  expect(stopped).toMatchObject({ code: 0, stdout: expect.stringContaining("the last checkpoint that had come here") });
  expect(cluster.records[0]).toMatchObject({ status: "stopped", changes: { state: "held", files: ["sub/a"] } });
  await expect.poll(() => worker.process.stderr).toContain("given up");
});
