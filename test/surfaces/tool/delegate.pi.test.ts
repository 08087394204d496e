import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { bash, call, say } from "../../../src/testing/index.ts";
import { test } from "../../support/world.ts";

test("a batch of a scout, a fork and a direct writer returns its runs as the contract says", async ({
  world,
  repo,
}) => {
  const scout = world.script(call("read", { path: "README.md" }), ({ messages }) => say(`Saw ${messages.at(-1).text}`));
  const fork = world.script(say("Forked."));
  const writer = world.script(call("write", { path: "a.txt", content: "a\n" }), bash("echo b > b.txt"), say("Wrote."));

  const { runs, text, isError } = await world.delegate(
    { task: scout.task, agent: "scout", name: "look" },
    { task: fork.task, mode: "fork" },
    { task: writer.task },
  );

  expect(isError).toBe(false);
  expect(runs[0]).toEqual({
    id: expect.stringMatching(/^\w+$/),
    name: "look",
    task: scout.task,
    startedAt: expect.any(String),
    endedAt: expect.any(String),
    agent: "scout",
    model: "scripted/scripted",
    mode: "scout",
    status: "completed",
    answer: "Saw hello\n",
    answerFile: expect.any(String),
    tools: ["read", "grep", "find", "ls", "belay_git", "belay_ask"],
    warnings: [],
    changes: { state: "none", files: [] },
    evidence: [],
    usage: { turns: 2, toolCalls: 1, tokens: 220, cost: expect.closeTo(0.00022, 8), ms: expect.any(Number) },
  });
  expect(readFileSync(runs[0].answerFile, "utf8")).toBe("Saw hello\n");
  expect(scout.requests[0].tools).toEqual(runs[0].tools);
  expect(scout.requests[0].messages.map(({ text }) => text)).toEqual([scout.task]);

  expect(runs[1]).toMatchObject({ mode: "fork", status: "completed", answer: "Forked." });
  expect(fork.requests[0].messages.map(({ text }) => text)).toEqual([
    "Script 4.",
    expect.stringContaining("You are a subagent."),
    fork.task,
  ]);

  expect(runs[2]).toMatchObject({
    agent: "general",
    mode: "direct",
    status: "completed",
    changes: { state: "applied", files: ["a.txt", "b.txt"] },
  });
  expect(writer.requests[0].tools).toEqual(["read", "bash", "edit", "write", "belay_ask"]);
  const { repo: gitDir, commit } = runs[2].checkpoint;
  expect(repo.git(`--git-dir=${gitDir}`, "show", `${commit}:b.txt`)).toBe("b\n");
  for (const run of runs) expect(text).toContain(run.id);
});
