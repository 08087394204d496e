import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findCycle, formerStatusNote, hasLanded } from "../../src/rules/dependencies.ts";

const graphs = fc
  .integer({ min: 1, max: 7 })
  .chain((size) => fc.array(fc.array(fc.nat(size - 1), { maxLength: 2 }), { minLength: size, maxLength: size }));

test("a cycle is found exactly when some task could never start, and it is a real one", async () => {
  const property = fc.property(graphs, (edges) => {
    const started = new Set<number>();
    for (const _ of edges)
      for (const [task, after] of edges.entries()) if (after.every((one) => started.has(one))) started.add(task);
    const cycle = findCycle(edges);
    expect(cycle === undefined).toBe(started.size === edges.length);
    expect(cycle?.slice(1).at(-1)).toBe(cycle?.[0]);
    for (const [at, next] of cycle?.slice(1).entries() ?? []) expect(edges[cycle[at]]).toContain(next);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test("64 tasks that each wait for all before them are checked at once", () => {
  expect(findCycle(Array.from({ length: 64 }, (_, task) => [...Array(task).keys()]))).toBeUndefined();
});

const RETIRED = [`${formerStatusNote("completed")} it was stopped.`];

test.for([
  [true, "completed", "scout", { state: "none" }],
  [true, "completed", "direct", { state: "applied" }],
  [true, "stopped", "worktree", { state: "applied" }, RETIRED],
  [true, "failed", "worktree", { state: "applied", verbs: 1 }],
  [false, "failed", "worktree", { state: "applied" }],
  [false, "failed", "direct", { state: "applied", verbs: 2 }],
  [false, "paused", "worktree", { state: "applied", verbs: 1 }],
  [false, "running", "worktree", { state: "applied", verbs: 1 }],
  [false, "stopped", "scout", { state: "none" }],
  [false, "stopped", "worktree", { state: "held" }, RETIRED],
  [false, "completed", "worktree", { state: "conflict" }],
  [false, "completed", "worktree", { state: "undone", verbs: 1 }],
  [false, "completed", "worktree", { state: "discarded", verbs: 1 }],
  [false, "completed", "worktree", { state: "none", recovery: "checkpoint" }],
] as const)("landed is %s for a %s %s run with %j", ([expected, status, mode, changes, notes = []]) => {
  expect(hasLanded({ status, plan: { mode }, changes: { files: [], ...changes }, notes })).toBe(expected);
});
