// What happens when one feature meets another: a limit during a check, or an order during a pause.
import { expect } from "vitest";
import { bash, call, say, silence } from "../../src/testing/index.ts";
import { holdPoint, isRunning } from "../support/commands.ts";
import { delegate, inBackground, manage, test, type World } from "../support/fake/world.ts";
import { after, reaches, timesIn } from "../support/held.ts";

const LIMIT_MS = 600_000;
const write = call("write", { path: "f", content: "child\n" });

test("a deadline that passes during verify does not keep the work from landing", async ({ world, repo, clock }) => {
  world.settings({ verifyMs: 10 * LIMIT_MS, graceMs: 1000 });
  const hold = holdPoint(world.folder("hold"));
  const { task } = world.script(write, say("Written."));
  const result = world.delegate({ task, mode: "worktree", verify: hold.command, timeoutMs: LIMIT_MS });
  await hold.reached();

  clock.advance(2 * LIMIT_MS);
  hold.release();

  expect((await result).run).toMatchObject({ status: "completed", changes: { state: "applied" } });
  expect(repo.read("f")).toBe("child\n");
});

test("a repair gets only the time that the first attempt left", async ({ world, repo, clock }) => {
  world.settings({ stallMs: 10 * LIMIT_MS });
  const passing = (reply) => after(() => clock.advance(0.6 * LIMIT_MS), reply);
  const { task } = world.script(write, passing(say("Written.")));
  const repairs = world.model.on(/Your work is not accepted yet/, passing(silence()));

  const { run } = await world.delegate({ task, mode: "worktree", verify: "false", timeoutMs: LIMIT_MS });

  expect(run).toMatchObject({ status: "paused", reason: "timeout", changes: { state: "held", files: ["f"] } });
  expect([repairs.length, repo.has("f")]).toEqual([1, false]);
});

test("work whose last answer reaches the token cap is held unchecked, and lands once the cap is raised", async ({
  world,
  repo,
}) => {
  world.settings({ maxTokens: 1000 });
  const checks = world.folder("checks");
  const { task } = world.script(write, say("Written.", { tokens: { input: 1000, output: 10 } }));
  world.model.on(/Go on\./, say("Nothing is left."));

  const { run } = await world.delegate({ task, mode: "worktree", verify: `touch '${checks.path("ran")}'` });
  expect(run).toMatchObject({ status: "paused", reason: "budget", changes: { state: "held", files: ["f"] } });
  expect([checks.has("ran"), repo.has("f")]).toEqual([false, false]);

  world.settings({ maxTokens: 1_000_000 });
  expect(await world.belay("resume", run.id, "Go on.")).toMatchObject({ code: 0 });
  expect([checks.has("ran"), repo.read("f")]).toEqual([true, "child\n"]);
});

/** A writer whose deadline has passed in the middle of a command, so that it is in a long grace period. */
async function pausing(world: World, launch = inBackground) {
  world.settings({ graceMs: LIMIT_MS });
  const hold = holdPoint(world.folder("hold"));
  const child = world.script(bash(`echo a > f; ${hold.command}; echo b >> f`), say("Finished."));
  const pi = world.startRpc();
  world.model.on("Report from Belay", say("Noted."));
  const started = pi.prompt(
    world.script(launch({ task: child.task, name: "job", timeoutMs: LIMIT_MS }), say("Ok.")).task,
  );
  const shell = await hold.reached();
  if (launch === inBackground) await started;
  world.clock.advance(LIMIT_MS);
  return { pi, child, shell, release: hold.release };
}

test("a message that is sent while a run pauses is heard once, after the resume", async ({ world }) => {
  const { pi, child, release } = await pausing(world);
  const resumed = world.model.on(/Mind the gap\./, say("Minded."));

  await pi.prompt(
    world.script(
      manage("steer", "job", { message: "Mind the gap." }),
      after(release, manage("wait", "job")),
      manage("resume", "job"),
      say("Done."),
    ).task,
  );

  expect(pi.results.slice(1)).toMatchObject([
    { isError: false },
    { run: { status: "paused", reason: "timeout" } },
    { run: { status: "completed", answer: "Minded." } },
  ]);
  expect([...child.requests, ...resumed].map((request) => timesIn(request, "Mind the gap."))).toEqual([0, 1]);
});

test("a stop while a run pauses retires it, and its command still finishes", async ({ world, repo }) => {
  const { pi, release } = await pausing(world);

  const stopped = pi.prompt(world.script(manage("stop", "job"), say("Done.")).task);
  await pi.event(({ type, toolName }) => type === "tool_execution_start" && toolName === "belay_manage");
  release();
  await stopped;

  expect(pi.results[1].run).toMatchObject({ status: "stopped", changes: { files: ["f"] } });
  expect([pi.results[1].run.interrupted, repo.read("f")]).toEqual([undefined, "a\nb\n"]);
});

test("Escape while a run pauses shortens its grace to five seconds, and the reason stays", async ({ world, clock }) => {
  const { pi, shell } = await pausing(world, delegate);

  pi.send({ type: "abort" });
  // Commands are read in order, so the abort has been seen once this one is answered.
  await pi.request({ type: "get_state" });
  clock.advance(5000);

  await reaches(world, "job", "paused");
  expect((await world.belay("show", "job", "--json")).json).toMatchObject({
    reason: "timeout",
    interrupted: expect.stringContaining("echo a > f"),
  });
  expect(isRunning(shell)).toBe(false);
});
