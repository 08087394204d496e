import {
  type Effect,
  type Event,
  hasChild,
  isFinishing,
  type Outcome,
  type State,
  type Timer,
  type Warning,
} from "./state.ts";

type Transition = [State, Effect[]];

const WRAP_UP_AT = 0.8;
const RUNNING_OUT: Record<Warning, string> = {
  time: "Your time is nearly up",
  turns: "You have reached your turn limit",
  budget: "The spending limit is nearly reached",
};

const clear = (...timers: Timer[]): Effect[] => timers.map((timer) => ({ type: "clearTimer", timer }));

function wrapUpMessage(warning: Warning): string {
  return `[Belay] ${RUNNING_OUT[warning]}. Wrap up now: leave your work whole, and answer with what is done and what is left.`;
}

function startClock(state: State, now: number): Transition {
  if (state.childKeepsLimits) return [state, []];
  const { timeoutMs } = state.limits;
  const next = { ...state, clockFrom: now };
  if (timeoutMs === undefined) return [next, []];
  const at = (timer: Timer, ms: number): Effect => ({ type: "setTimer", timer, ms: Math.max(0, ms - state.spentMs) });
  return [next, [at("wrapUp", timeoutMs * WRAP_UP_AT), at("deadline", timeoutMs)]];
}

function stopClock(state: State, now: number): State {
  return { ...state, spentMs: state.spentMs + now - (state.clockFrom ?? now), clockFrom: undefined };
}

function warn(state: State, warning: Warning): State {
  return state.warnings[warning] ? state : { ...state, warnings: { ...state.warnings, [warning]: "due" } };
}

function run(state: State): Transition {
  return [{ ...state, phase: "working", told: state.inbox.length }, [{ type: "run", text: state.inbox.join("\n\n") }]];
}

function start(state: State, now: number): Transition {
  const [timed, timers] = startClock(state, now);
  const [next, effects] = run(timed);
  return [next, [...timers, ...effects]];
}

/** The only way to a result, so none comes before its checkpoint. */
function save(state: State, outcome: Outcome, now: number): Transition {
  const next: State = { ...stopClock(state, now), phase: "saving", outcome, told: 0 };
  return [next, [...clear("wrapUp", "deadline", "stall", "grace"), { type: "save" }]];
}

function halt(state: State, wanted: Outcome, now: number, mostGraceMs = Infinity): Transition {
  // A stop also retires the run, so it outranks an earlier reason.
  // An answer that has yet to be checked is no outcome so far.
  const earlier = state.checks && state.outcome?.status === "completed" ? undefined : state.outcome;
  const outcome = wanted.status === "stopped" ? wanted : (earlier ?? wanted);
  if (state.phase === "queued") return save(state, outcome, now);
  if (state.phase === "saving") return [{ ...state, outcome }, []];

  // The changes of a run that is stopped must not land during its grace.
  const hasGrace = isFinishing(state) ? wanted.status !== "stopped" : state.writer;
  const graceMs = hasGrace ? Math.min(state.limits.graceMs, mostGraceMs) : 0;
  if (now + graceMs >= (state.graceEndsAt ?? Infinity)) return [{ ...state, outcome }, []];
  const first: Effect[] = state.phase === "working" ? [...clear("wrapUp", "deadline", "stall"), { type: "halt" }] : [];
  return [
    { ...state, phase: isFinishing(state) ? state.phase : "halting", outcome, graceEndsAt: now + graceMs },
    [...first, graceMs ? { type: "setTimer", timer: "grace", ms: graceMs } : { type: "cut" }],
  ];
}

const isOutOfTurns = ({ turns, limits }: State): boolean => turns >= limits.maxTurns + limits.graceTurns;

const loopWarning = (times: number): string =>
  `[Belay] You have made the same call ${times} times in a row, with the same result. Do something else, or answer with what stands in your way. To wait for something, sleep between your looks.`;

function turnEnded(before: State, { more, turn }: Extract<Event, { type: "turnEnded" }>, now: number): Transition {
  const { repeatLimit } = before.limits;
  const times = turn && turn === before.repeated?.turn ? before.repeated.times + 1 : 1;
  const repeated = turn && repeatLimit ? { turn, times } : undefined;
  let state: State = { ...before, turns: before.turns + 1, repeated };
  const unread = state.inbox.slice(state.told);
  // A child that has just given its answer needs no warning.
  if (!more && !unread.length) return [state, []];
  if (isOutOfTurns(state)) return halt(state, { status: "paused", reason: "turns" }, now);
  // One call is no repetition, however low the limit.
  const repeats = (limit: number): boolean => repeated !== undefined && times === Math.max(2, limit);
  if (repeats(repeatLimit ?? 0)) return halt(state, { status: "paused", reason: "loop" }, now);
  const looping = repeats(Math.ceil((repeatLimit ?? 0) / 2)) ? [loopWarning(times)] : [];
  if (state.turns >= state.limits.maxTurns) state = warn(state, "turns");

  const due = (Object.keys(state.warnings) as Warning[]).filter((warning) => state.warnings[warning] === "due");
  const text = [...unread, ...looping, ...due.slice(0, 1).map(wrapUpMessage)].join("\n\n");
  const warnings = { ...state.warnings, ...Object.fromEntries(due.map((warning) => [warning, "given"])) };
  return [{ ...state, warnings, told: state.inbox.length }, text ? [{ type: "tell", text }] : []];
}

function ended(state: State, { outcome, again }: Extract<Event, { type: "ended" }>, now: number): Transition {
  const answered = outcome?.status === "completed";
  if (state.outcome) {
    // An answer that arrived whole stands, even as a limit falls.
    const stands = answered && state.outcome.status === "paused" && !state.inbox.length && !state.checks;
    return save(state, stands ? outcome : state.outcome, now);
  }
  if (again !== undefined) return run({ ...state, inbox: state.inbox.length ? state.inbox : [again] });
  // A message that came too late for the last turn gets one of its own, if one is left.
  if (answered && state.inbox.length > state.told)
    return isOutOfTurns(state) ? save(state, { status: "paused", reason: "turns" }, now) : run(state);
  return save(state, outcome ?? { status: "failed", reason: "error", error: "An extension aborted the child." }, now);
}

function settle(state: State, outcome: Outcome | undefined): Transition {
  return [{ ...state, phase: "settled", outcome }, [...clear("grace"), { type: "settle", outcome }]];
}

const canRepair = ({ repairs, limits }: State): boolean => repairs < limits.repairs;

function saved(state: State, error: string | undefined): Transition {
  const outcome: Outcome = state.outcome ?? { status: "stopped" };
  if (outcome.status !== "completed") return settle(state, error ? { ...outcome, error } : outcome);
  if (error) return settle(state, { status: "failed", reason: "error", error });
  if (!state.checks) return settle(state, outcome);
  return [{ ...state, phase: "checking", outcome: undefined }, [{ type: "check", canRepair: canRepair(state) }]];
}

/** A run that was stopped during its check lands nothing. One that is pausing may land within its grace. */
function accepted(state: State): Transition {
  if (state.outcome?.status === "stopped") return settle(state, state.outcome);
  return [{ ...state, phase: "landing" }, [{ type: "land", canRepair: canRepair(state) }]];
}

function checked(before: State, outcome: Outcome | undefined, feedback: string | undefined, now: number): Transition {
  if (before.outcome?.status === "stopped") return settle(before, before.outcome);
  // A check that finished within its grace stands.
  if (outcome) return settle(before, outcome);
  const state = {
    ...before,
    inbox: feedback ? [...before.inbox, feedback] : before.inbox,
    repairs: before.repairs + 1,
  };
  if (state.outcome) return settle(state, state.outcome);
  if (!feedback) return settle(state, { status: "failed", reason: "error", error: "The check was cut short." });
  return isOutOfTurns(state) ? settle(state, { status: "paused", reason: "turns" }) : start(state, now);
}

function whileWorking(state: State, event: Event, now: number): Transition {
  switch (event.type) {
    case "turnEnded":
      return turnEnded(state, event, now);
    case "modelBusy":
      // A timer cannot fire while the process is busy, as it is throughout a child's set-up.
      if (stopClock(state, now).spentMs >= (state.limits.timeoutMs ?? Infinity))
        return halt(state, { status: "paused", reason: "timeout" }, now);
      return [state, [{ type: "setTimer", timer: "stall", ms: state.limits.stallMs }]];
    case "modelIdle":
      return [state, clear("stall")];
    case "waiting":
      return [{ ...stopClock(state, now), waits: state.waits + 1 }, clear("wrapUp", "deadline")];
    case "answered": {
      const next = { ...state, waits: Math.max(0, state.waits - 1) };
      return state.waits === 1 ? startClock(next, now) : [next, []];
    }
    case "timer":
      if (event.timer === "wrapUp") return [warn(state, "time"), []];
      return halt(state, { status: "paused", reason: event.timer === "stall" ? "stalled" : "timeout" }, now);
    default:
      return [state, []];
  }
}

/** The whole lifecycle of a run. Effects are data, and `now` is the only clock. */
export function transition(state: State, event: Event, now: number): Transition {
  const { phase } = state;
  if (phase === "settled") return [state, []];
  switch (event.type) {
    case "start":
      return phase === "queued" ? start(state, now) : [state, []];
    case "steer":
      if (state.childKeepsLimits && hasChild(state)) return [state, [{ type: "tell", text: event.text }]];
      return [{ ...state, inbox: [...state.inbox, event.text] }, []];
    case "unheard":
      return [{ ...state, inbox: [...state.inbox, ...event.texts] }, []];
    case "heard":
      return [{ ...state, inbox: state.inbox.slice(state.told), told: 0 }, []];
    case "budgetLow":
      return [warn(state, "budget"), state.childKeepsLimits && hasChild(state) ? [{ type: "warnOfSpend" }] : []];
    case "pause":
      return halt(state, { status: "paused", reason: event.reason }, now, event.graceMs);
    case "stop":
      return halt(state, { status: "stopped" }, now);
    case "broke":
      return halt(state, { status: "failed", reason: "error", error: event.error }, now);
    case "crash":
      return phase === "saving"
        ? [state, []]
        : save(state, state.outcome ?? { status: "paused", reason: "crash" }, now);
    case "ended":
      return hasChild(state) ? ended(state, event, now) : [state, []];
    case "left":
      return hasChild(state) ? settle(state, undefined) : [state, []];
    case "accepted":
      return phase === "checking" ? accepted(state) : [state, []];
    case "saved":
      return phase === "saving" ? saved(state, event.error) : [state, []];
    case "checked":
      return isFinishing(state) ? checked(state, event.outcome, event.feedback, now) : [state, []];
    default:
      if (phase === "working") return whileWorking(state, event, now);
      return [state, phase !== "saving" && event.type === "timer" && event.timer === "grace" ? [{ type: "cut" }] : []];
  }
}
