// What a state folder can hold since format 3: each kind as the real product leaves it, and its use afterwards.
import { globSync, rmSync } from "node:fs";
import { expect } from "vitest";
import { call, say, silence } from "../../src/testing/index.ts";
import { UsageLimit } from "../support/usage-limit.ts";
import { moduleForm } from "../support/workflow-files.ts";
import { delegate, type World } from "../support/world.ts";

const write = (path: string) => call("write", { path, content: "new\n" });
/** A transcript holds the child's prompt, and Pi's own is long. */
export const writeBriefAgent = (world: World) =>
  world.agent.write("agents/brief.md", "---\ntools: write\npromptMode: replace\n---\nBe brief.\n");
const WRITER = ["--agent=brief", "--mode=worktree"];
const VERIFY = "test -f three/checked";

export async function makeRestrictedWork(world: World) {
  const { model } = world;
  const belay = async (code: number, ...args: string[]) => expect(await world.belay(...args)).toMatchObject({ code });
  const interrupt = async (task: string, start: () => ReturnType<World["spawn"]>) => {
    const requests = model.on(task, silence());
    const started = start();
    await expect.poll(() => requests.length, { message: started.stderr }).toBe(1);
    await started.kill("SIGTERM");
  };

  const scoped = ["run", "Keep in scope.", "--name=scoped", ...WRITER, "--tools=write(three/**)"];
  await interrupt("Keep in scope.", () => world.startBelay(scoped));
  await belay(3, "run", "Come after.", "--name=blocked", ...WRITER, "--after=scoped");

  model.on("Attempt.", write("three/start"), write("three/first"), say("First."));
  await belay(0, "run", "Attempt.", "--name=attempt", ...WRITER);
  model.on(/Another way\./, write("three/second"), say("Second."));
  await belay(0, "retry", "attempt", "--from=2", "Another way.");

  world.agent.write(
    "workflows/limited-flow.mjs",
    moduleForm('return agent("Be checked.", { agent: "brief", mode: "worktree" });'),
  );
  const limited = ["workflow", "run", "limited-flow", `--verify=${VERIFY}`, "--timeout=1h", "--max-cost=5"];
  await interrupt("Be checked.", () => world.startBelay(limited));

  model.on("Begin the script.", say("Begun."));
  const script = `const step = (task) => agent(task, { agent: "brief", tools: [] });
    return [await step("Begin the script."), await step("End the script.")];`;
  await interrupt("End the script.", () => world.startPi([call("belay_workflow", { name: "script", script })]));

  await belay(0, "schedule", "add", "--in=1h", ...WRITER, "--protect=README.md", "Be held back.");
  await belay(0, "schedule", "add", "--in=1h", ...WRITER, "--max-cost=0.00001", "Spend.");
}

/** It comes last, since any later request that succeeds ends the limit. */
export async function makeWaitingRun(world: World) {
  world.settings({ quotaWaitMs: 60_000 });
  const limit = new UsageLimit(Date.now);
  world.model.on("Wait for quota.", () => {
    if (!limit.endsAt) limit.begin(4000);
    return limit.or(silence())();
  });
  const pi = world.startRpc();
  await pi.prompt(
    world.script(delegate({ task: "Wait for quota.", name: "waiting", agent: "brief" }), say("Done.")).task,
  );
  await pi.quit();
  expect(pi.results[0].run).toMatchObject({ status: "paused", reason: "quota" });
}

/** It leaves the project's files as it found them. */
export async function useRestrictedWork(world: World) {
  const { model, repo, agent } = world;
  const belay = async (code: number, ...args: string[]) => {
    const ended = await world.belay(...args, "--json");
    expect(ended.code, ended.stdout + ended.stderr).toBe(code);
    return ended.json;
  };
  const stored = (pattern: string) =>
    globSync(`belay/${pattern}`, { cwd: agent.root }).map((path) => ({ ...JSON.parse(agent.read(path)), path }));

  const limits = () => stored("limits/*.json").flatMap((known) => Object.keys(known.limits));
  expect(limits()).toHaveLength(1);
  // Belay overlooks a limit that ended a day ago, as one in a kept folder has.
  for (const { path } of stored("limits/*.json"))
    agent.write(path, agent.read(path).replace(/"retryAt":\d+/, `"retryAt":${Date.now()}`));
  const { retryAt } = await belay(0, "show", "waiting");
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(retryAt) + 1000);
  model.on("Wait for quota.", say("Woken."));
  await belay(0, "schedule", "tick");
  expect(await belay(0, "show", "waiting")).toMatchObject({ status: "completed", answer: "Woken." });
  expect(limits()).toEqual([]);

  const early = model.on("Come after.", say("After."));
  expect(await belay(3, "resume", "blocked")).toMatchObject({ reason: "blocked" });
  expect(early).toEqual([]);
  model.on(/Try both\./, write("outside"), write("three/inside"), say("Tried."));
  expect((await belay(0, "resume", "scoped", "Try both.")).changes.files).toEqual(["three/inside"]);
  expect(await belay(0, "resume", "blocked")).toMatchObject({ answer: "After." });

  const runs = await belay(0, "ls");
  const [original, retry] = ["First.", "Second."].map((text) => runs.find(({ answer }) => answer === text).id);
  expect((await belay(0, "log", retry)).map(({ files }) => files)).toEqual([["three/start"], ["three/second"], []]);
  expect((await belay(2, "apply", retry)).error).toContain(`run ${original}, another attempt`);
  model.on(/A third way\./, say("Third."));
  expect(await belay(0, "retry", retry, "--from=3", "A third way.")).toMatchObject({
    changes: { state: "held", files: ["three/second", "three/start"] },
  });
  await belay(0, "undo", original);
  await belay(0, "apply", retry);
  expect(["first", "second"].map((name) => repo.has(`three/${name}`))).toEqual([false, true]);

  const workflows = stored("workflows/*/workflow.json").filter(({ format }) => format === 3);
  const limited = workflows.find(({ verify }) => verify);
  model.on("Be checked.", write("three/checked"), say("Checked."));
  const { runs: steps } = await belay(0, "workflow", "resume", limited.id);
  expect(steps[0].evidence).toMatchObject([{ check: "verify", ok: true, detail: expect.stringContaining(VERIFY) }]);
  expect(JSON.parse(agent.read(limited.path))).toMatchObject({ format: 3, timeoutMs: 3_600_000, maxCost: 5 });
  model.on("End the script.", say("Ended."));
  expect(await belay(0, "workflow", "resume", workflows.find(({ script }) => script).id, "--keep")).toMatchObject({
    replayed: 1,
    result: ["Begun.", "Ended."],
  });

  // A schedule names its agent, and reads it when it fires.
  writeBriefAgent(world);
  const schedules = stored("schedules/*.json").filter(({ format }) => format > 1);
  expect(schedules.map(({ format }) => format).sort()).toEqual([2, 3]);
  for (const { path, dueAt } of schedules) agent.write(path, agent.read(path).replace(String(dueAt), "1"));
  model.on("Be held back.", write("README.md"), say("Written."));
  model.on("Spend.", write("three/spent"));
  await belay(1, "schedule", "tick");
  expect(await belay(0, "show", "Be held back.")).toMatchObject({ status: "failed", reason: "evidence" });
  expect(await belay(0, "show", "Spend.")).toMatchObject({ status: "paused", reason: "budget" });

  rmSync(repo.path("three"), { recursive: true });
}
