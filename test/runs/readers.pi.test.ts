import { globSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, say } from "../../src/testing/index.ts";
import { delegate, inBackground, manage, sandboxTest } from "../support/fake/embedded.ts";
import { after, held } from "../support/held.ts";
import { ASK, echo, GIT, launch, READS, refused } from "../support/rights.ts";
import { withoutSandbox } from "../support/sandbox.ts";
import { test as realTest } from "../support/world.ts";

const having = (text: string) => expect.stringContaining(text);
const scoutBecause = (why: string) => ({
  run: { mode: "scout", status: "completed" },
  text: expect.stringMatching(new RegExp(`runs as a scout.*${why}`)),
});

sandboxTest("each bundled agent gets its mode and tools, and a task's own choice stands", async ({ world, repo }) => {
  repo.write("README.md", "changed\n");
  world.agent.write("agents/checker.md", "---\nmode: inspect\n---\nCheck.\n");
  const results = await launch(world, [
    { agent: "reviewer", calls: [bash("git diff; echo mine > README.md")] },
    { agent: "builder", calls: [bash("echo built > built.txt")] },
    { agent: "reviewer", mode: "scout" },
    { agent: "reviewer", tools: ["read", "Belay_Git"] },
    { agent: "reviewer", verify: "true" },
    { agent: "planner" },
    { agent: "worker" },
    { mode: "scout" },
    { agent: "checker", mode: "direct" },
    { mode: "inspect", tools: ["read", "edit"] },
    { mode: "inspect", remote: true },
  ]);
  const [reviewer, builder, , , verified] = results;

  expect(results.slice(0, 9).map(({ run }) => [run.mode, ...run.tools])).toEqual([
    ["inspect", ...READS, "bash", GIT, ASK],
    ["sandbox", ...READS, "edit", "write", "bash", ASK],
    ["scout", ...READS, GIT, ASK],
    ["scout", "read", GIT],
    ["scout", ...READS, GIT, ASK],
    ["scout", ...READS, GIT, ASK],
    ["worktree", ...READS, "edit", "write", GIT, ASK],
    ["scout", ...READS, ASK],
    ["direct", "read", ASK],
  ]);
  expect(reviewer.answer).toContain("-hello\n+changed");
  expect(reviewer.run).toMatchObject({ changes: { state: "none", files: [] }, warnings: [{ code: "not-landed" }] });
  expect(repo.read("README.md")).toBe("changed\n");
  expect(builder.run.changes).toEqual({ state: "applied", files: ["built.txt"] });
  expect(verified).toMatchObject(scoutBecause('"verify"'));
  expect(results.slice(9)).toMatchObject([refused(having("thrown away")), refused(having("cannot run remotely"))]);
});

sandboxTest("without a shell a reviewer is a scout with no git, and only inspect is refused", async ({ world }) => {
  const probes = [{ agent: "reviewer" }, { mode: "scout", tools: ["read", GIT] }, { mode: "inspect" }];
  const noShell = await launch(world, probes, ["--tools", "read,belay_delegate"]);
  world.settings({ tools: ["-Bash"] });
  const denied = await launch(world, probes);

  for (const [reviewer, named] of [noShell, denied]) {
    expect(reviewer).toMatchObject({ ...scoutBecause('"bash"'), tools: [...READS, ASK] });
    expect(named).toMatchObject({ tools: ["read"], text: expect.stringMatching(/Not granted.*belay_git/) });
  }
  expect(noShell[2]).toMatchObject(refused(having('The parent has no "bash"')));
  expect(denied[2].run).toMatchObject({ mode: "inspect", tools: [...READS, ASK] });
});

// Belay remembers that the sandbox works, so this needs processes of its own.
realTest.skipIf(process.platform !== "linux")(
  "without a sandbox a reviewer is a scout, and says why",
  async ({ world }) => {
    withoutSandbox(world);
    const [[reviewer, inspect, builder], { json }] = await Promise.all([
      launch(world, [{ agent: "reviewer" }, { mode: "inspect" }, { agent: "builder" }]),
      world.belay("agents", "--json"),
    ]);

    expect(reviewer).toMatchObject(scoutBecause("no sandbox"));
    expect([inspect, builder]).toMatchObject([refused(having("no sandbox")), refused(having("worktree"))]);
    expect(json.agents).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ name: "reviewer", mode: "scout", notes: [having("no sandbox")] }),
        expect.objectContaining({ name: "builder", refusal: having("bubblewrap") }),
      ]),
    );
  },
);

sandboxTest("a workspace that cannot be made costs a reviewer its shell, and not the review", async ({ world }) => {
  world.settings({ setup: "echo No such compiler; exit 1" });
  const calls = [call("read", { path: "README.md" })];
  const [reviewer, inspect] = await launch(world, [
    { agent: "reviewer", calls },
    { mode: "inspect", calls: [bash("true")] },
  ]);

  expect(reviewer).toMatchObject({ ...scoutBecause("No such compiler"), answer: having("hello") });
  expect(reviewer.tools).not.toContain("bash");
  expect(inspect.run).toMatchObject({ status: "failed", error: having("No such compiler") });
  expect((await world.belay("gc", "--json")).json).toMatchObject({ problems: [], workspaces: [inspect.run.id] });
});

sandboxTest("a reviewer needs no approval for a project's setup, and goes on as a scout", async ({ world, repo }) => {
  repo.commit({ ".pi/belay.json": JSON.stringify({ setup: "touch set-up", verify: "false" }) });
  const { task } = world.script(bash("ls"), echo);
  const { results } = await world.pi([delegate({ task, agent: "reviewer" })], { args: ["--approve"] });
  expect(results[0].run).toMatchObject({ mode: "inspect", status: "completed", answer: "README.md\n" });

  const again = await world.pi([manage("resume", results[0].run.id, { message: "Go on." })], {
    args: ["--tools", "read,belay_manage"],
  });
  expect(again.results[0].run).toMatchObject({ mode: "scout", status: "completed", tools: [...READS, ASK] });
});

sandboxTest("inspect passes a full pool, holds up no writer, and pauses at once", async ({ world }) => {
  world.settings({ maxWorktrees: 1, graceMs: 600_000 });
  const writing = held(say("Written."));
  const first = world.script(call("write", { path: "a", content: "a" }), writing.step);
  const inspect = world.script(bash("touch started; sleep 600"), say("Never."));
  const second = world.script(call("write", { path: "b", content: "b" }), say("Written."));
  const running = async () => {
    await writing.asked;
    await expect.poll(() => globSync(world.agent.path("belay/projects/*/workspaces/**/started"))).not.toEqual([]);
    writing.release();
    return delegate({ task: second.task, agent: "worker" });
  };
  const { results } = await world.pi([
    inBackground({ task: first.task, agent: "worker" }, { task: inspect.task, mode: "inspect", name: "look" }),
    running,
    manage("pause", "look"),
    manage("wait", "look"),
  ]);

  expect(results[1].run.changes.state).toBe("applied");
  expect(results[3].run).toMatchObject({
    status: "paused",
    interrupted: having("sleep 600"),
    changes: { state: "none" },
  });
});

sandboxTest("inspect is a reader: it loads no extension, and its files are no evidence", async ({ world }) => {
  const starts = world.agent.path("starts");
  world.extension("counter", `pi.on("session_start", () => fs.appendFileSync(${JSON.stringify(starts)}, "x"));`);
  world.settings({ repairs: 0 });
  const front = "mode: inspect\nevidence:\n  mode: require\n  artifacts: [report.txt]";
  world.agent.write("agents/reporter.md", `---\n${front}\n---\nReport.\n`);
  const { task } = world.script(bash("echo x > report.txt"), say("Seen."));

  const { run } = await world.delegate({ task, agent: "reporter" });

  expect(run).toMatchObject({ status: "failed", reason: "evidence", error: having("report.txt") });
  expect(world.agent.read("starts")).toBe("x");
});

sandboxTest("a reviewer that is asked to look again sees the project as it now is", async ({ world, model, repo }) => {
  const { task } = world.script(bash("echo scratch > scratch.txt"), say("It has a fault."));
  model.on(/Look again/, bash("cat *"), echo);
  const fix = after(() => repo.write("README.md", "fixed\n"), manage("resume", "last", { message: "Look again." }));

  const { results } = await world.pi([delegate({ task, agent: "reviewer" }), fix]);

  expect(results[1].run).toMatchObject({ mode: "inspect", answer: "fixed\n", warnings: [] });
});
