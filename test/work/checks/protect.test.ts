import { expect, inject } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { agentFile } from "../../support/agent-files.ts";
import { delegate, sandboxTest, test, type World } from "../../support/fake/world.ts";

const write = (path: string, content = "new\n") => call("write", { path, content });
const formatOf = (world: World, { id }) => JSON.parse(world.agent.read(`belay/runs/${id}/run.json`)).format;

test("a change to a protected file goes back, and a new one is refused to a child with no shell", async ({
  world,
  repo,
}) => {
  repo.commit({ "tests/a": "old\n" });
  const steps = [
    write("tests/a"),
    write("tests/b"),
    write("code"),
    say("Done."),
    write("tests/a", "old\n"),
    say("Ok."),
  ];
  const child = world.script(...steps);
  const free = world.script(write("free"), say("Done."));

  const { runs } = await world.delegate(
    { task: child.task, mode: "worktree", protect: ["tests/"] },
    { task: free.task, mode: "worktree" },
  );

  expect(child.requests[2].messages.at(-1).text).toContain("tests/b is protected");
  expect(child.requests[4].messages.at(-1).text).toContain("must be as they were: tests/a.");
  expect(runs[0]).toMatchObject({
    changes: { state: "applied", files: ["code"] },
    evidence: [{ check: "protect", ok: true }],
  });
  expect(runs.map((run) => formatOf(world, run))).toEqual([2, 1]);
});

sandboxTest.runIf(inject("exhaustive"))("the lists add up, and hold against a shell", async ({ world, repo }) => {
  world.settings({ repairs: 0, protect: ["*.lock"] });
  world.agent.write("agents/kept.md", agentFile("name: kept\ndescription: d\nprotect: [/top, 'é*']"));
  repo.commit({ "deep/a.lock": "x", top: "x", "deep/top": "x", "tests/a": "x" });
  const { task } = world.script(bash("chmod +x deep/*; rm top; mv tests moved; touch été :odd"), say("Done."));

  const { run } = await world.delegate({ task, agent: "kept", mode: "sandbox", protect: ["./tests"] });

  expect(run).toMatchObject({ status: "failed", reason: "evidence", changes: { state: "held" } });
  expect(run.error).toContain(": deep/a.lock, tests/a, top, été.");
  expect(repo.has("top")).toBe(true);
});

test("a protect that would not be enforced is refused, and the setting leaves direct writers alone", async ({
  world,
}) => {
  world.settings({ protect: ["f"] });
  const { task } = world.script(write("f"), say("Done."));

  const { results } = await world.pi([
    delegate({ task, mode: "direct", protect: ["f"] }),
    delegate({ task, mode: "direct", tools: ["read", "write"], protect: ["f"] }),
    delegate({ task, mode: "worktree", protect: ["!f"] }),
    delegate({ task, mode: "direct" }),
  ]);

  expect(results.slice(0, 3).map(({ text }) => text)).toEqual([
    expect.stringContaining("cannot be enforced"),
    expect.stringContaining("cannot be enforced"),
    expect.stringContaining("takes no exceptions"),
  ]);
  expect(results[3].run.changes.files).toEqual(["f"]);
});
