import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { RunRecord } from "../../../src/store/record.ts";
import { choicesOf } from "../../../src/surfaces/mention/choices.ts";
import { readMention } from "../../../src/surfaces/mention/syntax.ts";
import { type Known, targetOf } from "../../../src/surfaces/mention/target.ts";
import { PACKAGE } from "../../support/world.ts";

const run = (id: string, name: string, status: string, more = {}) =>
  ({ id, name, status, plan: { agent: "general" }, changes: { state: "none" }, ...more }) as RunRecord;
const knowing = (records: RunRecord[]): Known => ({
  agents: ["scout", "reviewer", "planner", "worker", "docs"].map((name) => ({ name, description: "" })),
  records,
  isOfSession: () => true,
});

/** The folder has `docs` and `README.md`. */
function meaning(prompt: string, known: Known) {
  const mention = readMention(prompt, PACKAGE);
  const target = mention && targetOf(mention, known);
  return target && ["agent" in target ? target.agent : target.record.id, target.text];
}

const KNOWN = knowing([
  run("id1", "fix", "completed"),
  run("id2", "Fix the cart", "running"),
  run("id3", "reviewer", "paused"),
  run("id4", "scout", "completed"),
  run("id5", "plan it", "running", { question: "Which?", plan: { agent: "planner" } }),
  run("id6", "README.md", "running"),
]);

test.for([
  ["@Scout, find it\nand say", ["scout", "find it\nand say"]],
  ["@fix it", ["id1", "it"]],
  ["@fix the cart: now", ["id2", "now"]],
  ["@fix the carts", ["id1", "the carts"]],
  ['@"fix the cart" now', ["id2", "now"]],
  ['@"fix" the cart', ["id1", "the cart"]],
  ["@ID6 go", ["id6", "go"]],
  ["@last", ["id1", ""]],
  ["@reviewer go", ["id3", "go"]],
  ["@agent:reviewer go", ["reviewer", "go"]],
  ["@planner the second", ["id5", "the second"]],
  ["@agent:docs go", ["docs", "go"]],
  ...["@docs go", "@README.md, go", "@id go", "@scouts go", "ask @scout", "@", "@ scout", "@scout/x go"].map(
    (prompt) => [prompt, undefined] as const,
  ),
] as const)("%j means %j", ([prompt, expected]) => expect(meaning(prompt, KNOWN)).toEqual(expected));

test("every completion, once sent, reaches its own run or agent", async () => {
  const name = fc.constantFrom("scout", "docs", "last", "a", "a b", 'a "b"', "a:", "agent:scout", "id1", "worker");
  const runs = fc.array(fc.tuple(name, fc.constantFrom("running", "paused")), { maxLength: 6 });
  const property = fc.property(runs, (drawn) => {
    const known = knowing(drawn.map(([name, status], at) => run(`id${at}`, name, status)));
    const values = choicesOf("", known, PACKAGE, ["@worker"]).map(({ value }) => value);
    const all = [...known.records.map(({ id }) => id), ...known.agents.map(({ name }) => name)];
    expect(values.map((value) => meaning(`${value} go on`, known))).toEqual(all.map((one) => [one, "go on"]));
    expect(values).not.toContain("@worker");
  });
  await fc.assert(property, { seed: 1 });
});
