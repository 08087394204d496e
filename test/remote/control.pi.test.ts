import { spawnSync } from "node:child_process";
import { expect, onTestFinished } from "vitest";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { type Cluster, remote, test, write } from "../support/cluster.ts";
import { held, textIn, timesIn } from "../support/held.ts";
import { Terminal } from "../support/terminal.ts";
import { delegate, inBackground, manage, PACKAGE, PI, type World } from "../support/world.ts";

const startRun = (world: World, task: string, ...more: string[]) =>
  world.startBelay(["run", task, "--mode", "sandbox", "--remote", "--json", ...more]);

/** Waits until the worker has pushed the one run with this message among its own. */
const hasHeard = (cluster: Cluster, text: string) =>
  expect.poll(() => cluster.depot.git("show", `refs/belay/${cluster.records[0].id}/run:session.jsonl`)).toContain(text);

/** Gives the model the same cheap turn until a message has come. */
const until =
  (text: string, then = say("Heard.")) =>
  (request) =>
    textIn(request).includes(text) ? then : call("ls", {}, { delayMs: 200 });

test("status, steer, pause, resume and stop work on a remote run as on a local one", async ({
  world,
  repo,
  cluster,
}) => {
  await cluster.worker();
  const { task, requests } = world.script(
    write("one.txt", "one\n", { text: "Writing." }),
    until("Use tabs.", bash("echo a > slow.txt; sleep 6; echo b >> slow.txt")),
  );
  const run = startRun(world, task);
  await expect.poll(() => cluster.records[0]).toMatchObject({ status: "running", changes: { files: ["one.txt"] } });
  expect((await world.belay("show", "last", "--json")).json).toMatchObject({
    status: "running",
    answer: "Writing.",
    changes: { state: "held", files: ["one.txt"] },
  });
  expect(await world.belay("steer", "last", "Use tabs.")).toMatchObject({ code: 0 });
  const journal = () => world.agent.read(`belay/runs/${cluster.records[0].id}/journal.jsonl`);
  await expect.poll(journal).toContain("bash: echo a");
  expect((await world.belay("show", "last")).stdout).toMatch(/bash: echo a.*no result/);
  expect(timesIn(requests.at(-1), "Use tabs.")).toBe(1);

  const paused = (await world.belay("pause", "last", "--json")).json;
  expect(paused).toMatchObject({ status: "paused", reason: "user", changes: { files: ["one.txt", "slow.txt"] } });
  expect((await run.exited).code).toBe(3);
  expect(repo.git("--git-dir", paused.checkpoint.repo, "show", `${paused.checkpoint.commit}:slow.txt`)).toBe("a\nb\n");
  expect(cluster.refs).toEqual([]);

  world.model.on(/Now the second/, write("two.txt"), silence());
  const resumed = world.startBelay(["resume", "last", "Now the second file.", "--json"]);
  await expect.poll(() => cluster.records[0].changes.files).toContain("two.txt");
  expect((await world.belay("stop", "last", "--json")).json).toMatchObject({
    status: "stopped",
    changes: { state: "held" },
  });
  await resumed.exited;
  expect(repo.has("one.txt")).toBe(false);
  expect(await world.belay("apply", "last")).toMatchObject({ code: 0 });
  expect([repo.read("slow.txt"), repo.read("two.txt")]).toEqual(["a\nb\n", "two.txt\n"]);
});

test("the user's limits pause a remote run, and the time in the queue does not count", async ({ world, cluster }) => {
  cluster.settings({ graceTurns: 0, graceMs: 300 });
  await cluster.worker({ maxWorktrees: 1, timeoutMs: 1, maxTurns: 1 });
  const slow = world.script(bash("echo a > f; sleep 60"));
  const looping = world.script(call("ls", {}));
  const quick = world.script(call("ls", {}), say("Done."));
  const { runs } = await world.delegate(
    remote(slow.task, { mode: "sandbox", timeoutMs: 5000 }),
    remote(looping.task, { maxTurns: 3 }),
    remote(quick.task, { timeoutMs: 4000 }),
  );
  expect(runs).toMatchObject([
    { status: "paused", reason: "timeout", interrupted: "bash: echo a > f; sleep 60", changes: { files: ["f"] } },
    { status: "paused", reason: "turns", usage: { turns: 3 } },
    { status: "completed" },
  ]);
});

test("the spend cap holds over remote runs, even when no one is watching", async ({ world, cluster }) => {
  cluster.settings({ maxTokens: 2200, repeatLimit: 0 });
  const worker = await cluster.worker();
  const [greedy, modest] = [world.script(call("ls", {})), world.script(say("Done."))];
  const { runs } = await world.delegate(remote(greedy.task), remote(modest.task));
  expect(runs).toMatchObject([{ status: "paused", reason: "budget" }, { status: "completed" }]);
  // More than its half, since the other run left room.
  expect(greedy.requests.length).toBe(19);

  const first = held(call("ls", {}));
  const alone = world.script(first.step, call("ls", {}));
  const run = startRun(world, alone.task);
  await first.asked;
  await run.kill("SIGTERM");
  first.release();
  const { id } = cluster.records.find(({ name }) => name === alone.task);
  await expect.poll(() => worker.process.stderr).toContain(`${id} paused`);
  expect((await world.belay("show", "last")).stdout).toContain("brought it to a result");
  expect(alone.requests.length).toBe(20);
  expect((await world.belay("collect", "last", "--json")).json).toMatchObject({ status: "paused", reason: "budget" });
  expect(alone.requests.length).toBe(20);
});

test("runs go on when Pi quits or is killed, and their results are collected later, once", async ({
  world,
  repo,
  cluster,
}) => {
  const worker = await cluster.worker();
  const gates = ["a", "b"].map((name) => ({ name, ...held(write(name)) }));
  const [a, b] = gates.map(({ step }) => world.script(step, say("Done.")));
  const session = ["--session", world.folder("sessions").path("s.jsonl")];
  const [quitting, killed] = [
    world.startPi([inBackground(remote(a.task))], { args: session }),
    world.startPi([delegate(remote(b.task))]),
  ];
  await Promise.all(gates.map(({ asked }) => asked));
  await Promise.all([quitting.kill("SIGTERM"), killed.kill("SIGKILL")]);
  expect(quitting.stderr).toContain("left 1 run with the workers");
  for (const { release } of gates) release();
  await expect.poll(() => worker.process.stderr.match(/ completed/g)).toHaveLength(2);

  // Results are in git, so neither is needed now.
  await worker.kill();
  cluster.settings({ remote: undefined });
  const listing = await world.belay("ls", "--json");
  expect(listing.stderr).toContain('left 2 runs with the workers. "belay collect"');
  const idOf = (task: string) => listing.json.find(({ name }) => name === task).id;
  expect(await world.belay("apply", idOf(b.task))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("with the workers"),
  });
  expect((await world.belay("diff", idOf(b.task))).stdout).toContain("+b");
  expect([repo.has("a"), repo.has("b")]).toEqual([false, false]);

  const later = await world.pi([say("Waiting.")], { args: session });
  expect(timesIn(world.model.requests.at(-1), `<run id="${idOf(a.task)}"`), later.stderr).toBe(1);
  expect([repo.has("a"), repo.has("b")]).toEqual([true, false]);
  expect(await world.belay("collect", "--json")).toMatchObject({
    code: 0,
    json: [{ name: b.task, status: "completed", changes: { state: "applied" } }],
  });
  expect((await world.belay("collect", "--json")).json).toEqual([]);
  expect([a.requests.length, b.requests.length, repo.read("b")]).toEqual([2, 2, "b\n"]);
  expect(cluster.refs).toEqual([]);
});

test("a run that no one is watching can be steered and paused", async ({ world, cluster }) => {
  await cluster.worker();
  const { task, requests } = world.script(write("a"), call("ls", {}, { delayMs: 300 }));
  const run = startRun(world, task);
  await expect.poll(() => requests.length).toBeGreaterThan(1);
  expect((await run.kill("SIGINT")).code).toBe(3);
  expect(run.stderr).toContain("belay collect");

  const long = "Hurry. ".repeat(15_000);
  expect(await world.belay("steer", "last", long)).toMatchObject({ code: 0 });
  await hasHeard(cluster, "Hurry. Hurry.");
  const { results } = await world.pi([manage("pause", cluster.records[0].id)]);
  expect(results[0].run).toMatchObject({ status: "paused", reason: "user", changes: { state: "held", files: ["a"] } });
  expect(timesIn(requests.at(-1), long)).toBe(1);
  expect(cluster.refs).toEqual([]);
});

test("a message that comes too late for the worker gets a turn of its own", async ({ world, cluster }) => {
  const worker = await cluster.worker();
  const last = held(say("Done."));
  const { task } = world.script(last.step, say("And that too."));
  const run = startRun(world, task);
  await last.asked;
  await run.kill("SIGINT");
  last.release();
  await expect.poll(() => worker.process.stderr).toContain("completed");
  expect((await world.belay("resume", "last", "One more thing.", "--json")).json).toMatchObject({
    status: "completed",
    answer: "And that too.",
  });
  expect(timesIn(world.model.requests.at(-1), "One more thing.")).toBe(1);
});

test("a workflow whose process has gone takes up its remote steps again", async ({ world, repo, cluster }) => {
  await cluster.worker();
  const first = held(write("1"));
  const [one, two] = [world.script(first.step, say("One.")), world.script(write("2"), say("Two."))];
  const steps = [one, two].map(({ task }) => `await agent(${JSON.stringify(task)}, { mode: "worktree" })`);
  const file = world.agent.write("w.workflow.mjs", `export default async ({ agent }) => [${steps}];`);
  const running = world.startBelay(["workflow", "run", file, "--remote", "--approve"]);
  await first.asked;
  expect((await running.kill("SIGINT")).code).toBe(3);
  first.release();
  expect((await world.belay("workflow", "resume", "last", "--json")).json).toMatchObject({ result: ["One.", "Two."] });
  expect([one.requests.length, repo.read("1"), repo.read("2")]).toEqual([2, "1\n", "2\n"]);
  expect(cluster.records.map(({ plan }) => plan.remote)).toEqual([true, true]);
});

test("the live view shows a remote child's call and diff, and its keys steer and pause", async ({
  world,
  cluster,
  skip,
}) => {
  skip(Boolean(spawnSync("tmux", ["-V"]).error), "tmux is not installed");
  await cluster.worker();
  const { task } = world.script(write("far.txt", "away\n"), bash("sleep 8"), until("Use tabs", silence()));
  world.model.on(/^Report from Belay/, say("Noted."));
  const prompt = world.script(inBackground(remote(task, { mode: "sandbox" })), say("Launched.")).task;
  const pi = new Terminal(world, [process.execPath, PI, "-e", PACKAGE, prompt]);
  onTestFinished(() => pi.close().catch(() => {}));
  await pi.shows("Launched.");
  pi.type("/belay");
  pi.keys("Enter");
  await pi.shows("esc close");
  pi.keys("Enter");
  await pi.shows("▸ bash: sleep 8");
  pi.keys("s");
  pi.type("Use tabs");
  pi.keys("Enter");
  await pi.shows("› Use tabs");
  pi.keys("p");
  await pi.shows("It is paused.");
  pi.keys("d");
  await pi.shows("+away");
  await pi.close();
});

test("collect waits for a detached remote run, and a schedule can send a workflow's steps", async ({
  world,
  repo,
  cluster,
}) => {
  const worker = await cluster.worker();
  const { task, requests } = world.script(write("a", "a", { delayMs: 3000 }), say("Done."));
  await world.belay("run", task, "--mode", "worktree", "--remote", "--detach");
  expect((await world.belay("collect", "--json")).json).toMatchObject([{ status: "completed" }]);
  expect(repo.read("a")).toBe("a");

  const file = world.agent.write(
    "w.workflow.mjs",
    `export default ({ agent }) => agent("${task}", { mode: "scout" });`,
  );
  await world.belay("schedule", "add", "--in", "1", "--remote", "--workflow", file, "--approve");
  expect((await world.belay("schedule", "ls")).stdout).toContain("remote");
  await world.belay("schedule", "tick");
  expect(requests.map((request) => worker.sent(request))).toEqual([true, true, true, true]);
});
