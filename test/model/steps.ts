// What can happen in a history. A step that makes no sense at its moment is skipped.
import * as fc from "fast-check";
import { hasSandbox } from "../support/sandbox.ts";

/** Few and short files, so that steps meet. Those that end in .env are ignored. */
const file = fc.constantFrom("a", "a", "a", "b", "b", "c");
const anyFile = fc.oneof(file, fc.constant("key.env"));
const line = fc.nat(5);
const who = fc.nat(2);
const sometimes = fc.constantFrom(false, false, false, true);

const kind = (does: string, fields: object = {}) =>
  fc.record({ does: fc.constant(does), ...fields }, { noNullPrototype: true });
const weighted = (...pairs: [number, fc.Arbitrary<unknown>][]) =>
  fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));

const userEdit = kind("user edits", { file, line, breaks: fc.constant(false) });
const user = weighted(
  [8, userEdit],
  [1, kind("user edits", { file: anyFile, line, breaks: fc.boolean() })],
  [1, kind("user moves", { file: anyFile, to: fc.constantFrom("c", "d", "e.env") })],
  [1, kind("user ignores", { file: fc.constantFrom("c", "d"), inTree: fc.boolean() })],
  [3, kind("user stashes or pops")],
  [2, kind("user commits")],
  [2, kind("user switches branch")],
  [1, kind("user starts or ends a rebase")],
);

const uncovering = kind("move", { file: fc.constant("key.env"), to: fc.constant("d") });
const writing = weighted(
  [3, kind("edit", { file, line, breaks: sometimes })],
  [3, kind("write", { file, line })],
  [2, kind("append", { file })],
  [1, kind("move", { file: anyFile, to: fc.constantFrom("c", "d") })],
  [1, uncovering],
  [1, kind("remove", { file })],
  [1, kind("commit")],
);
const reading = kind("read", { file });
const finish = kind("finish", { settles: fc.boolean() });

const verb = weighted(
  [6, kind("undo", { all: sometimes })],
  [4, kind("apply", { verifies: fc.boolean() })],
  ...["discard", "pause", "stop", "steer", "ask", "wait", "diff", "status"].map((does) => [1, kind(does)]),
);

const MODES = ["direct", "direct", "direct", "worktree", "worktree", hasSandbox ? "sandbox" : "worktree"];
const task = fc.record({
  mode: fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(...MODES) },
    { weight: 1, arbitrary: fc.constantFrom("scout", "fork", hasSandbox ? "inspect" : "scout") },
  ),
  verifies: fc.boolean(),
  holds: sometimes,
});

const anyone = weighted([5, user], [3, verb], [3, writing], [1, finish], [1, kind("gc")], [1, kind("crash")]);
const meanwhile = fc.array(
  fc.tuple(anyone, who).map(([step, who]) => ({ ...step, who })),
  { maxLength: 2, size: "max" },
);

const maybe = (step: fc.Arbitrary<unknown>) => fc.option(step, { freq: 3 });
const ending = weighted([5, finish], [1, kind("pause")]);
const inFocus = (step: fc.Arbitrary<unknown>) => step.map((drawn) => ({ ...drawn, inFocus: true }));
const slow = (step: fc.Arbitrary<unknown>) => step.map((drawn) => ({ ...drawn, isSlow: true }));
const byAnother = (step: fc.Arbitrary<unknown>) => step.map((drawn) => ({ ...drawn, byAnother: true }));
const edit = kind("edit", { file, line, breaks: fc.constant(false) });

/** A few steps about one child and mostly one file. A child that is not at work starts or resumes. */
const scene = (...parts: fc.Arbitrary<unknown>[]) =>
  fc.tuple(who, file, ...parts).map(([who, focus, ...steps]) =>
    steps
      .flat()
      .filter(Boolean)
      .map(({ inFocus, byAnother, ...step }) => ({
        who: byAnother ? who + 1 : who,
        ...step,
        ...(inFocus && { file: focus }),
      })),
  );

/** Chance alone seldom lines up five steps on one file, so most scenes lead towards a place where work is easily lost. */
const scenes = fc.oneof(
  scene(maybe(reading), meanwhile, writing, maybe(meanwhile), ending, meanwhile, maybe(verb)),
  scene(meanwhile, slow(writing), meanwhile, byAnother(writing), ending, maybe(verb)),
  // The user edits what the child has read.
  scene(
    inFocus(reading),
    maybe(inFocus(edit)),
    inFocus(userEdit),
    inFocus(userEdit),
    inFocus(kind("write", { line })),
    finish,
    maybe(verb),
  ),
  // The child goes on after it has landed.
  scene(
    inFocus(edit),
    finish,
    fc.oneof(inFocus(userEdit), kind("user stashes or pops")),
    fc.oneof(inFocus(edit), writing),
    fc.oneof(finish, kind("pause"), kind("stop")),
    maybe(kind("user stashes or pops")),
    kind("undo", { all: fc.boolean() }),
    maybe(kind("gc")),
  ),
  // The user works with git around the child.
  scene(
    fc.oneof(writing, uncovering),
    fc.oneof(user, kind("user switches branch"), kind("user starts or ends a rebase")),
    ending,
    maybe(user),
    verb,
    maybe(user),
    maybe(verb),
  ),
);

const mixed = fc.record({
  tasks: fc.array(task, { minLength: 1, maxLength: 3 }),
  steps: fc.array(scenes, { minLength: 3, maxLength: 6, size: "max" }).map((all) => all.flat()),
});

/** Three verified writers finish at once, so that two of them land as a batch. A reader waits for one of them. */
const queued = fc.record({
  tasks: fc.constantFrom(...MODES.slice(3)).map((mode) => Array(3).fill({ mode, verifies: true, holds: false })),
  steps: fc
    .tuple(
      fc.array(fc.tuple(kind("edit", { file, line, breaks: sometimes }), maybe(user)), { minLength: 3, maxLength: 3 }),
      who,
      fc.array(scenes, { maxLength: 2 }),
    )
    .map(([turns, followed, later]) => [
      ...turns.flatMap((steps, who) => steps.flatMap((step) => (step ? { who, ...step } : []))),
      { does: "follow", who: followed },
      { does: "finish together", who: 0 },
      ...later.flat(),
    ]),
});

/** Every fifth seed is about the landing queue. */
export const historiesFor = (seed: number) => (seed % 5 ? mixed : queued);
