import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  type Effect,
  type Event,
  isFinishing,
  type Limits,
  type Outcome,
  queued,
  type State,
  type Timer,
} from "../../src/rules/lifecycle/state.ts";
import { transition } from "../../src/rules/lifecycle/transition.ts";
import { verdict } from "../../src/rules/lifecycle/verdict.ts";

interface Step {
  now: number;
  event: Event;
  effects: Effect[];
  before: State;
  after: State;
}

type Move = Event | { type: "pass"; ms: number } | { type: "answer" };

const weighted = (weight: number, ...moves: Move[]) => ({ weight, arbitrary: fc.constantFrom(...moves) });
const move = fc.oneof(
  weighted(12, { type: "start" }, { type: "steer", text: "" }, { type: "heard" }, { type: "turnEnded", more: true }),
  weighted(6, { type: "pass", ms: 7 }, { type: "pass", ms: 40 }, { type: "pass", ms: 300 }),
  weighted(4, { type: "modelBusy" }, { type: "modelIdle" }, { type: "waiting" }, { type: "answered" }),
  weighted(2, { type: "turnEnded", more: false }, { type: "budgetLow" }),
  weighted(
    2,
    { type: "pause", reason: "budget" },
    { type: "pause", reason: "user", graceMs: 20 },
    { type: "pause", reason: "shutdown", graceMs: 20 },
  ),
  weighted(1, { type: "stop" }, { type: "broke", error: "Broke." }, { type: "crash" }),
  weighted(
    2,
    { type: "ended" },
    { type: "ended", outcome: { status: "completed" } },
    { type: "ended", outcome: { status: "failed", reason: "provider", error: "500" } },
  ),
  weighted(2, { type: "saved" }, { type: "saved", error: "Disk full." }),
  weighted(3, { type: "answer" }, { type: "answer" }, { type: "accepted" }),
  weighted(
    4,
    { type: "checked", feedback: "" },
    { type: "checked", feedback: "" },
    { type: "checked" },
    { type: "checked", outcome: { status: "completed" } },
    { type: "checked", outcome: { status: "failed", reason: "verify", error: "Red." } },
  ),
);
/** Most random orders end early, so a run is first given some time at work. */
const calm = fc.constantFrom<Move>(
  { type: "start" },
  { type: "waiting" },
  { type: "answered" },
  { type: "pass", ms: 40 },
);
const scenario = fc.record({
  writer: fc.boolean(),
  checks: fc.boolean(),
  limits: fc.record<Limits>({
    timeoutMs: fc.constantFrom(undefined, 1, 100, 500),
    maxTurns: fc.integer({ min: 1, max: 6 }),
    graceTurns: fc.nat(3),
    graceMs: fc.constantFrom(0, 10, 100),
    stallMs: fc.constantFrom(30, 1000),
    repairs: fc.nat(2),
  }),
  opening: fc.array(calm, { maxLength: 20, size: "max" }),
  moves: fc.array(move, { maxLength: 50, size: "max" }),
});

/** Plays the moves with a clock that fires the timers which were asked for, and then lets the run end. */
function play(limits: Limits, writer: boolean, checks: boolean, moves: Move[]) {
  const steps: Step[] = [];
  const timers = new Map<Timer, number>();
  let state = queued(limits, writer, ["<task>"], checks);
  let canRepair = false;
  let now = 0;
  const send = (event: Event) => {
    const [after, effects] = transition(state, event, now);
    steps.push({ now, event, effects, before: state, after });
    state = after;
    for (const effect of effects) {
      if (effect.type === "setTimer") timers.set(effect.timer, now + effect.ms);
      if (effect.type === "clearTimer") timers.delete(effect.timer);
      if (effect.type === "check") canRepair = effect.canRepair;
    }
  };
  const pass = (until: number) => {
    for (;;) {
      const [due] = [...timers].filter(([, at]) => at <= until).sort((a, b) => a[1] - b[1]);
      if (!due) break;
      timers.delete(due[0]);
      now = due[1];
      send({ type: "timer", timer: due[0] });
    }
    now = until;
  };
  for (const [index, next] of moves.entries()) {
    if (next.type === "pass") pass(now + next.ms);
    else if (next.type === "answer") {
      send({ type: "heard" });
      send({ type: "ended", outcome: { status: "completed" } });
      send({ type: "saved" });
    } else if (next.type === "checked" && next.feedback !== undefined) {
      if (canRepair) send({ type: "checked", feedback: `<${index}>` });
    } else send(next.type === "steer" ? { type: "steer", text: `<${index}>` } : next);
  }
  send({ type: "pause", reason: "shutdown" });
  pass(now + limits.graceMs);
  send({ type: "ended" });
  send({ type: "saved" });
  send({ type: "checked" });
  return { steps, timers, state, limits, writer, checks };
}

function always(name: string, check: (played: ReturnType<typeof play>) => void) {
  test(name, async () => {
    const property = fc.property(
      scenario,
      ({ limits, writer, checks, opening, moves }) => void check(play(limits, writer, checks, [...opening, ...moves])),
    );
    await fc.assert(property, { seed: 1, numRuns: 3000 });
  });
}

const does =
  (...types: Effect["type"][]) =>
  (step: Step) =>
    step.effects.some(({ type }) => types.includes(type));
const isLive = ({ phase }: State) => phase !== "saving" && phase !== "settled";

always("a run settles exactly once, and leaves no timer behind", ({ steps, timers }) => {
  expect(steps.flatMap(({ effects }) => effects).filter(({ type }) => type === "settle")).toHaveLength(1);
  expect(steps.slice(steps.findIndex(does("settle")) + 1).flatMap(({ effects }) => effects)).toEqual([]);
  expect(timers.size).toBe(0);
  expect(steps.filter(({ event, before }) => event.type === "timer" && !isLive(before))).toEqual([]);
});

always("a check or a result comes only when the work before it is in a checkpoint", ({ steps }) => {
  const order = steps.flatMap(({ effects }) => effects.map(({ type }) => type));
  expect(order.filter((type) => ["run", "save", "check", "land", "settle"].includes(type)).join(" ")).toMatch(
    /^((run )+save check (land )?)*((run )*save )?settle$/,
  );
  for (const { event } of steps.filter(does("check"))) expect(event).toEqual({ type: "saved" });
  expect(["saved", "accepted", "checked"]).toContain(steps.find(does("settle")).event.type);
});

always("a run with checks completes only by passing one, and others are never checked", ({ steps, state, checks }) => {
  if (!checks) expect(steps.filter(does("check"))).toEqual([]);
  else if (state.outcome.status === "completed")
    expect(steps.find(does("settle")).event).toEqual({ type: "checked", outcome: { status: "completed" } });
});

always("a child can be sent back as often as its repairs allow, and no more", ({ steps, limits }) => {
  const offers = steps.flatMap(({ effects }) => effects).filter((effect) => effect.type === "check");
  expect(offers.map(({ canRepair }) => canRepair)).toEqual(offers.map((_, round) => round < limits.repairs));
});

always("no check begins after a pause or a stop", ({ steps }) => {
  const at = steps.findIndex(({ event }) => event.type === "pause" || event.type === "stop");
  expect(steps.slice(at).filter(does("check", "run"))).toEqual([]);
});

always("only accepted work lands, and none of a run that was stopped", ({ steps }) => {
  for (const { event, before, after } of steps.filter(does("land")))
    expect([before.phase, event.type, after.phase]).toEqual(["checking", "accepted", "landing"]);
  const at = steps.findIndex(({ event }) => event.type === "stop");
  if (at >= 0) expect(steps.slice(at).filter(does("land"))).toEqual([]);
});

always("a check is cut at once by a stop, and otherwise when its shortest grace is over", ({ steps, limits }) => {
  let due = Infinity;
  for (const step of steps.filter(({ before }) => isFinishing(before))) {
    const { event, now } = step;
    if (event.type === "stop") due = Math.min(due, now);
    if (event.type === "broke") due = Math.min(due, now + limits.graceMs);
    if (event.type === "pause") due = Math.min(due, now + Math.min(limits.graceMs, event.graceMs ?? Infinity));
    if (now > due || does("cut")(step) || event.type === "stop") expect(steps.find(does("cut"))?.now).toBe(due);
  }
});

always("a run whose checkpoint failed says so, and is not completed", ({ steps, state }) => {
  const { event } = steps.find(does("settle"));
  if (event.type !== "saved" || !event.error) return;
  expect(state.outcome).toMatchObject({ error: event.error });
  expect(state.outcome.status).not.toBe("completed");
});

always(
  "a writer is cut when its shortest grace is over and no sooner, a reader at once",
  ({ steps, limits, writer }) => {
    let due = Infinity;
    for (const step of steps.filter(({ after }) => after.phase === "halting")) {
      const { event, now } = step;
      if (does("halt")(step) || ["pause", "stop", "broke"].includes(event.type)) {
        const most = (event.type === "pause" ? event.graceMs : undefined) ?? Infinity;
        due = Math.min(due, now + (writer ? Math.min(limits.graceMs, most) : 0));
      }
      if (now > due || does("cut")(step)) expect(steps.find(does("cut"))?.now).toBe(due);
    }
    for (const { after } of steps.filter(does("cut")))
      expect(["halting", "checking", "landing"]).toContain(after.phase);
  },
);

always("nothing is started or told after a halt", ({ steps }) => {
  const at = steps.findIndex(({ after }) => after.outcome && after.outcome.status !== "completed");
  if (at >= 0) expect(steps.slice(at).filter(does("run", "tell"))).toEqual([]);
  for (const { after } of steps.filter(does("run", "tell"))) expect(after.phase).toBe("working");
});

always("each message is heard or kept for the resume, once and in order", ({ steps, state }) => {
  const sent = ["<task>"];
  const heard: string[] = [];
  let handed: string[] = [];
  for (const { event, effects, before } of steps) {
    if (event.type === "steer" && before.phase !== "settled") sent.push(event.text);
    if (event.type === "checked" && event.feedback && isFinishing(before) && before.outcome?.status !== "stopped")
      sent.push(event.feedback);
    if (event.type === "heard" && ["working", "halting"].includes(before.phase)) heard.push(...handed.splice(0));
    for (const effect of effects) {
      if (effect.type === "run") handed = effect.text.match(/<\w+>/g) ?? [];
      if (effect.type === "tell") handed.push(...(effect.text.match(/<\w+>/g) ?? []));
    }
  }
  expect([...heard, ...state.inbox]).toEqual(sent);
});

always("no run completes with a message that it was never given", ({ steps }) => {
  for (const { before, after } of steps.filter(does("save")))
    if (after.outcome.status === "completed") expect(before.inbox.slice(before.told)).toEqual([]);
});

always("the first reason wins, except that a stop retires the run and a whole answer stands", ({ steps, checks }) => {
  if (checks) return;
  const { outcome } = steps.find(does("settle")).before;
  const first: Outcome = steps.find(does("halt", "save")).after.outcome;
  const stopped = steps.some(({ event, before }) => event.type === "stop" && before.phase !== "settled");
  const { event } = steps.find(does("save"));
  const answered = event.type === "ended" && event.outcome?.status === "completed" && first.status === "paused";
  if (stopped) expect(outcome).toEqual({ status: "stopped" });
  else expect(answered ? [first, { status: "completed" }] : [first]).toContainEqual(outcome);
});

always(
  "with checks too the first reason wins, except that a stop retires the run and a finished check stands",
  ({ steps, state, checks }) => {
    if (!checks) return;
    const { event } = steps.find(does("settle"));
    const first = steps.find(({ after }) => after.outcome && after.outcome.status !== "completed")?.after.outcome;
    if (steps.some(({ event, before }) => event.type === "stop" && before.phase !== "settled"))
      expect(state.outcome.status).toBe("stopped");
    else if (event.type === "checked" && event.outcome) expect(state.outcome).toEqual(event.outcome);
    else expect({ ...state.outcome, error: undefined }).toEqual({ ...first, error: undefined });
  },
);

always("only time at work counts, and no run works past its time or its turns", ({ steps, limits }) => {
  let [worked, waits, last] = [0, 0, 0];
  for (const { now, event, before } of steps) {
    // A question ends with the loop that asked it.
    if (before.phase === "saving") waits = 0;
    if (before.phase === "working") {
      if (!waits) worked += now - last;
      if (event.type === "waiting") waits++;
      if (event.type === "answered") waits = Math.max(0, waits - 1);
      if (event.type === "timer" && event.timer === "deadline") expect(worked).toBeCloseTo(limits.timeoutMs);
    }
    last = now;
  }
  expect(worked).toBeLessThanOrEqual((limits.timeoutMs ?? Infinity) + 1e-6);
  for (const { after } of steps.filter(does("run", "tell")))
    expect(after.turns).toBeLessThan(limits.maxTurns + limits.graceTurns);
});

test("no model request begins after the deadline, even if its timer is late", () => {
  const limits = { timeoutMs: 100, maxTurns: 9, graceTurns: 0, graceMs: 50, stallMs: 1000 };
  const [working] = transition(queued(limits, true, ["task"]), { type: "start" }, 0);
  expect(transition(working, { type: "modelBusy" }, 99)[0].phase).toBe("working");
  const [state, effects] = transition(working, { type: "modelBusy" }, 100);
  expect(state.outcome).toEqual({ status: "paused", reason: "timeout" });
  expect(effects).toContainEqual({ type: "halt" });
});

test("a child that keeps its own limits is told at once, sets no timer here, and can be left to go on", () => {
  const limits = { timeoutMs: 100, maxTurns: 9, graceTurns: 0, graceMs: 50, stallMs: 1000 };
  const waiting = { ...queued(limits, true, ["task"]), childKeepsLimits: true };
  expect(transition(waiting, { type: "steer", text: "early" }, 0)).toMatchObject([{ inbox: ["task", "early"] }, []]);
  expect(transition(waiting, { type: "budgetLow" }, 0)[1]).toEqual([]);
  expect(transition(waiting, { type: "left" }, 0)).toEqual([waiting, []]);

  const [working, effects] = transition(waiting, { type: "start" }, 0);
  expect(effects).toEqual([{ type: "run", text: "task" }]);
  expect(transition(working, { type: "steer", text: "now" }, 1)).toEqual([working, [{ type: "tell", text: "now" }]]);
  expect(transition(working, { type: "budgetLow" }, 1)[1]).toEqual([{ type: "warnOfSpend" }]);
  const [left, last] = transition(working, { type: "left" }, 2);
  expect([left.phase, last.at(-1)]).toEqual(["settled", { type: "settle", outcome: undefined }]);

  // A message that it gives back unread gets a stretch of its own.
  const [heard] = transition(working, { type: "heard" }, 1);
  const [unheard] = transition(heard, { type: "unheard", texts: ["late"] }, 2);
  expect(transition(unheard, { type: "ended", outcome: { status: "completed" } }, 3)[1]).toEqual([
    { type: "run", text: "late" },
  ]);
});

test("a failed check sends the child back while it has turns, and a check with no word fails the run", () => {
  const limits = { maxTurns: 2, graceTurns: 0, graceMs: 50, stallMs: 1000, repairs: 1 };
  const checking = (turns: number): State => ({ ...queued(limits, true, [], true), phase: "checking", turns });
  const red = { type: "checked", feedback: "Red." } as const;
  expect(transition(checking(1), red, 0)[1]).toEqual([{ type: "run", text: "Red." }]);
  expect(transition(checking(2), red, 0)[0]).toMatchObject({
    inbox: ["Red."],
    outcome: { status: "paused", reason: "turns" },
  });
  expect(transition(checking(1), { type: "checked" }, 0)[0].outcome).toMatchObject({
    status: "failed",
    reason: "error",
  });
});

test("a child that never asked its model has failed", () => {
  expect(verdict(undefined)).toMatchObject({ status: "failed", reason: "empty" });
});
