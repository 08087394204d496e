import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CHECKPOINT, type Dialect, dialectOf, liftLimits } from "../../src/guards/timeouts.ts";

const LONGEST = 2_147_483_647;
const LIMITS = { timeoutMs: 5, maxRuntimeMs: 5, turnBudget: { maxTurns: 1 } };
const reader = { agent: "reader", task: "Look." };
const writer = { agent: "writer", task: "Read-only, really." };
const asked = (task = writer.task) => ({ agent: "writer", task: `${task}\n\n${CHECKPOINT}` });

function lifted(call: object, dialect: Dialect = "flat") {
  const copy = JSON.parse(JSON.stringify(call));
  liftLimits(copy, dialect, (agent) => agent !== "reader");
  return copy;
}

test.for<[string, object, object]>([
  ["a single call", writer, asked()],
  ["a call without a task", { agent: "writer" }, { agent: "writer" }],
  ["tasks", { tasks: [reader, writer] }, { tasks: [reader, asked()] }],
  ["a schedule", { action: "schedule", ...writer }, { action: "schedule", ...asked() }],
  ["a chain's first step", { chain: [writer, reader] }, { task: writer.task, chain: [asked(), reader] }],
  [
    "steps without tasks",
    { task: "Go.", chain: [{ agent: "writer" }, { agent: "writer" }] },
    { task: "Go.", chain: [asked("{task}"), asked("{previous}")] },
  ],
  [
    "a parallel step and a fan-out's template",
    { task: "Go.", chain: [{ parallel: [reader, writer] }, { expand: {}, parallel: { agent: "writer" } }] },
    { task: "Go.", chain: [{ parallel: [reader, asked()] }, { expand: {}, parallel: asked("{previous}") }] },
  ],
  [
    "an appended step",
    { action: "append-step", chain: [{ agent: "writer" }] },
    { action: "append-step", chain: [asked("{previous}")] },
  ],
])("a writer in %s loses its limits", ([, call, expected]) => {
  expect(lifted({ ...call, ...LIMITS })).toEqual(expected);
});

test.for([writer, { workflow: true }, { action: "schedule.create", workflow: "./a.js" }, { action: "resume" }])(
  "where no limit means 30 minutes, %j gets the longest one",
  (call) => {
    const after = lifted({ ...call, ...LIMITS, options: { ...LIMITS, toolTimeoutMs: 5, context: "fork" } }, "options");
    expect(after).toEqual({ ...lifted(call), options: { context: "fork", timeoutMs: LONGEST } });
    expect(lifted(call, "options").options).toEqual({ timeoutMs: LONGEST });
    expect(lifted(call, "flat with a default").timeoutMs).toBe(LONGEST);
  },
);

test.for([
  reader,
  { tasks: [reader, reader] },
  { chain: [reader, { parallel: [reader] }, { parallel: reader }] },
  { action: "get", agent: "writer" },
  { ...writer, options: "wrong" },
])("%j is left as it is", (call) => {
  for (const dialect of ["flat", "options"] as const)
    expect(lifted({ ...call, ...LIMITS }, dialect)).toEqual({ ...call, ...LIMITS });
});

test("the registered schema tells the dialect", () => {
  const common = { agent: {}, action: {} };
  const schemas = [{ timeoutMs: {} }, { timeoutMs: { description: "else 30m" } }, { options: {} }, {}];
  const dialects = schemas.map((more) => dialectOf({ properties: { ...common, ...more } }));
  expect(dialects).toEqual(["flat", "flat with a default", "options", undefined]);
});

test("no call makes the guard throw, and a second pass changes nothing", async () => {
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(writer, [writer], [{ parallel: writer }, null]),
  );
  const keys = fc.constantFrom("agent", "task", "tasks", "chain", "options", "action", "timeoutMs");
  const property = fc.property(fc.dictionary(keys, value), fc.constantFrom("flat", "options"), (call, dialect) => {
    const once = lifted(call, dialect);
    expect(lifted(once, dialect)).toEqual(once);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
