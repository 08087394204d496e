import { expect } from "vitest";
import { call, say } from "../../src/testing/index.ts";
import { test } from "../support/world.ts";

const SCHEMA = { type: "object", required: ["n"], properties: { n: { type: "integer" } } };
const tree = expect.stringMatching(/^[0-9a-f]{40}$/);
const write = (path: string) => call("write", { path, content: "x\n" });

test("an answer must fit its schema before anything is verified or lands", async ({ world, repo }) => {
  world.settings({ repairs: 1 });
  const mends = world.script(say('{"n": "one"}'), say('Here:\n```json\n{"n": 1}\n```'));
  const never = world.script(write("held.txt"), say("Prose."), say("{}"));
  const lands = world.script(write("a.txt"), say('{"n": 2}'));
  const direct = world.script(say('{"n": 3}'));

  const { runs } = await world.delegate(
    { task: mends.task, mode: "scout", schema: SCHEMA },
    { task: never.task, mode: "worktree", schema: JSON.stringify(SCHEMA), verify: "true" },
    { task: lands.task, mode: "worktree", schema: SCHEMA, verify: "true" },
    { task: direct.task, schema: SCHEMA, verify: "true" },
  );

  const fits = { check: "schema", ok: true, tree };
  const both = [fits, { check: "verify", ok: true }];
  expect(runs).toMatchObject([
    { status: "completed", output: { n: 1 }, evidence: [fits] },
    { status: "failed", reason: "schema", changes: { state: "held" }, evidence: [{ ...fits, ok: false }] },
    { status: "completed", output: { n: 2 }, changes: { state: "applied" }, evidence: both },
    { status: "completed", output: { n: 3 }, evidence: both },
  ]);
  expect(runs[1]).not.toHaveProperty("output");
  expect(repo.git("status", "--short")).toBe("?? a.txt\n");
  expect(mends.requests[0].system).toContain(JSON.stringify(SCHEMA));
  expect(mends.requests[1].messages.at(-1).text).toContain("/n must be integer");
});
