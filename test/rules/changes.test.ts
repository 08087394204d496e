import * as fc from "fast-check";
import { expect, test } from "vitest";
import { hasUnappliedWork } from "../../src/contract/run.ts";
import {
  type ChangeEvent,
  type Changes,
  canApply,
  canDiscard,
  canUndo,
  NO_CHANGES,
  nextChanges,
} from "../../src/rules/lifecycle/changes.ts";

const files = fc.subarray(["a", "b"]);
const commits = fc.record({
  before: fc.constant("0"),
  after: fc.constantFrom("2", "3"),
  landed: fc.constantFrom(undefined, "1"),
});
const event = fc.oneof(
  fc.record({
    type: fc.constant("checkpointed"),
    replaces: fc.boolean(),
    checkpoint: fc.record({ files, commits, shared: files, isInTree: fc.boolean() }),
  }),
  fc.record({ type: fc.constant("noted"), facts: fc.constantFrom({ recovery: "landing" }, { generation: "g" }) }),
  fc.record({ type: fc.constant("landed"), files, commits: fc.constant({ before: "0", after: "4" }) }),
  fc.record({ type: fc.constant("undone"), all: fc.boolean() }),
  fc.record({ type: fc.constant("discarded"), landedFiles: fc.constantFrom(undefined, ["a"]) }),
  fc.constantFrom({ type: "conflicted" }, { type: "redone" }, { type: "reset" }),
) as fc.Arbitrary<ChangeEvent>;

function isAllowed(changes: Changes, event: ChangeEvent) {
  if (event.type === "undone") return canUndo(changes, event.all);
  if (event.type === "discarded") return canDiscard(changes);
  return !["landed", "redone", "conflicted"].includes(event.type) || canApply(changes);
}

/** Checks each step of random histories, leaving out the events that the verbs would refuse. */
function always(name: string, check: (before: Changes, event: ChangeEvent, after: Changes) => void) {
  test(name, () => {
    const property = fc.property(fc.array(event, { maxLength: 12 }), (events) => {
      let changes = NO_CHANGES;
      for (const event of events) {
        if (!isAllowed(changes, event)) continue;
        const after = nextChanges(Object.freeze(changes), event);
        check(changes, event, after);
        changes = after;
      }
    });
    return fc.assert(property, { seed: 1, numRuns: 1000 });
  });
}

always('the state is "applied" exactly when the last event put the changes in the tree', (before, event, after) => {
  const isInTree = {
    checkpointed: event.checkpoint?.isInTree && event.checkpoint.files.length > 0,
    noted: before.state === "applied",
    landed: true,
    redone: true,
    discarded: Boolean(before.commits?.landed && event.landedFiles),
  };
  expect(after.state === "applied").toBe(isInTree[event.type] ?? false);
});

always("work that is not in the tree can be applied, and work that is can be undone", (_before, event, after) => {
  if (event.type === "checkpointed" && !event.checkpoint.isInTree) expect(after.state).toBe("held");
  expect(canApply(after)).toBe(["held", "conflict", "undone", "discarded"].includes(after.state));
  expect(canDiscard(after)).toBe(["held", "conflict", "undone"].includes(after.state));
  expect(canUndo(after, false)).toBe(after.state === "applied" || after.commits?.landed !== undefined);
});

always("a conflict, an undo and a discard keep the checkpoint, and end a recovery", (before, event, after) => {
  if (!["conflicted", "undone", "discarded"].includes(event.type)) return;
  expect(after.commits.after).toBe(after.state === "applied" ? before.commits.landed : before.commits.after);
  expect(after.recovery).toBeUndefined();
  if (!hasUnappliedWork({ changes: after })) expect(after.generation).toBeUndefined();
});

always('after an undo, only "all" can undo more, and only if shared files were left', (before, event, after) => {
  if (event.type === "redone") expect(after.partlyUndone).toBe(false);
  if (event.type !== "undone") return;
  expect(canUndo(after, false)).toBe(false);
  const wasHeld = hasUnappliedWork({ changes: before }) && before.commits.landed !== undefined;
  expect(after.state).toBe(wasHeld ? "held" : "undone");
  if (!wasHeld) expect(canUndo(after, true)).toBe(!event.all && before.shared?.length > 0);
});

always("a checkpoint keeps what else was known, unless it replaces that", (before, event, after) => {
  if (event.type === "checkpointed") expect(after.generation).toBe(event.replaces ? undefined : before.generation);
  if (event.type === "noted") expect(after).toEqual({ ...before, ...event.facts });
});
