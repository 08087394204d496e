// A round, from its seed. The seed fixes what is done and on which cue; the machine decides how it interleaves.
import { Dice } from "./dice.ts";
import { readingOf, STEPS, type Step } from "./steps.ts";

const FILE_STEPS = ["create", "replace", "share"] as const;
const SHELL_STEPS = ["slowCommand", "remove", "leaveJobs"] as const;
const STEPS_OF = {
  scout: ["read"],
  fork: ["read"],
  inspect: ["read", "build", "scribble"],
  worktree: [...FILE_STEPS, "contest"],
  sandbox: [...FILE_STEPS, ...SHELL_STEPS, "contest", "build"],
  direct: [...FILE_STEPS, ...SHELL_STEPS],
} as const;
export type Mode = keyof typeof STEPS_OF;
const MODES: readonly Mode[] = [
  "scout",
  "fork",
  "inspect",
  "worktree",
  "worktree",
  "sandbox",
  "sandbox",
  "direct",
  "direct",
];
const STEP_MODES = MODES.filter((mode) => mode !== "fork");
const REMOTE_MODES: readonly Mode[] = ["scout", "worktree", "worktree", "sandbox"];

export const isIsolated = (mode: Mode): boolean => mode === "worktree" || mode === "sandbox";
export const isReader = (mode: Mode): boolean => !isIsolated(mode) && mode !== "direct";

const CUED = [
  "Escape",
  "/reload",
  "SIGTERM",
  "kill -9",
  "provider error",
  "provider silence",
  "full disk",
  "user edit",
  "user commit",
  "git gc",
] as const;
/** Only rounds that are set up for these have them. */
const SPECIAL = ["usage limit", "SIGTERM of a worker", "kill -9 of a worker"] as const;
export const FAULTS = ["deadline", ...CUED, ...SPECIAL, "second Pi"] as const;
export type FaultKind = (typeof FAULTS)[number];

export interface Child {
  name: string;
  mode: Mode;
  steps: Step[];
  /** Children with equal ones have the same command. */
  verify?: { label: string; seconds: number };
  /** More fields of its task. */
  options: { timeoutMs?: number; apply?: boolean; after?: string[]; remote?: boolean };
}

export interface Parent {
  name: string;
  children: Child[];
  /** Set if its children are the steps of a workflow. */
  workflow?: "file" | "script";
  /** How it gets its results: from the launch, from a `wait`, or as messages. */
  hears: "foreground" | "wait" | "message";
}

/** The parent's call, a child's request, a child's final answer, or the first file of a landing. */
export type Cue = "call" | "request" | "answer" | "landing";

export interface Fault {
  kind: (typeof CUED)[number] | (typeof SPECIAL)[number];
  cue: Cue;
  /** Which time that the cue comes. */
  nth: number;
  delayMs: number;
  /** From 0 to 9: how long it lasts, or how hard it strikes. */
  size: number;
  /** The parent whose Pi it strikes. */
  target: number;
}

export interface Plan {
  seed: number;
  parents: Parent[];
  settings: {
    concurrency: number;
    maxWorktrees: number;
    graceMs: number;
    hibernateMs: number;
    workspaceView: "auto" | "copy";
    quotaWaitMs?: number;
    fallbackModels?: string[];
  };
  isRemote: boolean;
  isCrowded: boolean;
  /** How many runs are undone at the end, at most. */
  undos: number;
  /** The faults of the launch, and perhaps those of a first resume. A calm resume follows. */
  waves: Fault[][];
  recoverer: "Pi" | "CLI";
}

function planChild(dice: Dice, name: string, hasDeadlines: boolean, mode: Mode, isRemote = false): Child {
  const kinds = dice.several(2, 4, () => dice.pick<keyof typeof STEPS>(STEPS_OF[mode]));
  const steps = kinds
    // Of the ignored files, a worker shows only dependency folders.
    .map((kind) => (isRemote && kind === "build" ? "slowCommand" : kind))
    .filter((kind, index) => kind !== "contest" || kinds.indexOf(kind) === index)
    .map((kind, index) => STEPS[kind](`${name}-${index}`));
  const options = {
    timeoutMs: hasDeadlines && !dice.oneIn(3) ? dice.between(20, 700) : undefined,
    apply: isIsolated(mode) && dice.oneIn(6) ? false : undefined,
  };
  const verify = !isReader(mode) && dice.oneIn(4) ? { label: name, seconds: 0.05 } : undefined;
  return { name, mode, steps, verify, options };
}

/** Writers with one mode and one slow `verify`, which meet in the landing queue and go through it in batches. */
function planCrowd(dice: Dice, parent: string, hasDeadlines: boolean): Child[] {
  const mode = dice.pick<Mode>(["worktree", "sandbox"]);
  const children = dice.several(4, 6, (index) => planChild(dice, `${parent}${index}`, hasDeadlines, mode));
  return children.map((child) => ({ ...child, verify: { label: parent, seconds: 0.3 } }));
}

/**
 * Makes some children wait for earlier ones, and read a file of each. A contested line may never land, so no one waits
 * for it. A dependent goes on by itself, so it has no deadline and no review that the parent would have to see to.
 */
function withDependents(dice: Dice, children: readonly Child[], mayAwait: (child: Child) => boolean): Child[] {
  return children.map((child, index) => {
    const sure = children.slice(0, index).filter(({ steps }) => !steps.some(({ isContested }) => isContested));
    const after = sure.filter(mayAwait).filter(() => dice.oneIn(2));
    if (!after.length) return child;
    const steps = [...after.flatMap(({ steps }) => readingOf(steps)), ...child.steps];
    return { ...child, steps, options: { after: after.map(({ name }) => name) } };
  });
}

function planFault(dice: Dice, children: readonly Child[], parents: number): Fault {
  const lands = children.some(({ mode, options }) => isIsolated(mode) && options.apply !== false);
  const cue = dice.pick<Cue>(["call", "request", "request", "request", "answer", lands ? "landing" : "request"]);
  const requests = children.flatMap(({ steps }) => steps).length;
  return {
    kind: dice.pick([...CUED, "kill -9", "full disk"]),
    cue,
    nth: dice.between(1, { call: 1, request: requests, answer: children.length, landing: 1 }[cue]),
    delayMs: dice.between(0, { call: 200, request: 60, answer: 100, landing: 8 }[cue]),
    size: dice.between(0, 9),
    target: dice.between(0, parents - 1),
  };
}

/** A fault that comes while a child is at work, and so cannot keep the launch from happening. */
const atRequest = (dice: Dice, kind: Fault["kind"]): Fault => ({
  kind,
  cue: "request",
  nth: dice.between(1, 5),
  delayMs: 0,
  size: dice.between(0, 9),
  target: 0,
});

/** A resumed workflow gives a step its old time limit again, and leaves held work to its own code. */
const asStep = (child: Child): Child => ({ ...child, options: {} });
const asRemote = (child: Child): Child => ({ ...child, options: { ...child.options, remote: true } });

/** Less than the minute that Belay waits after a limit with no stated end, so that such a run fails and is resumed. */
const QUOTA_WAIT_MS = 20_000;

/** Whether a fault may keep a batch from being stored at all. */
export const mayPreventLaunch = ({ waves: [first = []] }: Plan): boolean =>
  first.some(({ kind }) => ["Escape", "SIGTERM", "kill -9", "full disk"].includes(kind));

/** Without `mayBeRemote`, a round that would be remote is a local one. */
export function planRound(seed: number, mayBeRemote: boolean): Plan {
  const dice = new Dice(seed);
  const isRemote = dice.oneIn(25) && mayBeRemote;
  const workflow = !isRemote && dice.oneIn(5) ? dice.pick(["file", "script"] as const) : undefined;
  const atLimit = !isRemote && dice.oneIn(5) ? dice.pick(["wait", "wait", "fallback"]) : undefined;
  const hasDeadlines = dice.oneIn(4);
  const isCrowded = !isRemote && dice.oneIn(6);
  const modes = isRemote ? REMOTE_MODES : workflow ? STEP_MODES : MODES;
  const batches = (!isRemote && !workflow && dice.oneIn(6) ? ["a", "b"] : ["a"]).map((name, _, all) => {
    const most = all.length > 1 || isRemote ? 2 : 4;
    let children = isCrowded
      ? planCrowd(dice, name, hasDeadlines)
      : dice.several(2, most, (index) => planChild(dice, `${name}${index}`, hasDeadlines, dice.pick(modes), isRemote));
    if (workflow) children = children.map(asStep);
    // A resumed workflow may run a reader again, and then starts its dependents afresh.
    if (dice.oneIn(3)) children = withDependents(dice, children, ({ mode }) => !workflow || !isReader(mode));
    return { name, workflow, children: isRemote ? children.map(asRemote) : children };
  });
  const everyone = batches.flatMap(({ children }) => children);
  const wave = (): Fault[] => dice.several(1, 4, () => planFault(dice, everyone, batches.length));
  const waves = dice.oneIn(4) ? [wave(), wave()] : [wave()];
  if (atLimit) waves[0]?.push(atRequest(dice, "usage limit"));
  if (isRemote && !dice.oneIn(3))
    waves[0]?.push(atRequest(dice, dice.pick(["SIGTERM of a worker", "kill -9 of a worker", "kill -9 of a worker"])));
  const meets = (kind: FaultKind, index: number): boolean =>
    waves[0]?.some((fault) => fault.kind === kind && fault.target === index) ?? false;
  // Pi reloads only while the parent is idle, and Escape reaches only the runs that it waits for.
  const hears = (index: number): Parent["hears"] =>
    meets("/reload", index)
      ? "message"
      : dice.pick(meets("Escape", index) ? ["foreground", "wait"] : ["foreground", "wait", "message"]);
  return {
    seed,
    parents: batches.map((batch, index) => ({ ...batch, hears: hears(index) })),
    settings: {
      concurrency: dice.pick([2, 16, 16]),
      maxWorktrees: dice.pick([1, 2, 4]),
      graceMs: dice.pick([30, 1000]),
      hibernateMs: dice.pick([1, 30_000]),
      workspaceView: dice.pick(["auto", "copy"]),
      quotaWaitMs: atLimit === "wait" ? QUOTA_WAIT_MS : undefined,
      fallbackModels: atLimit === "fallback" ? ["other/spare"] : undefined,
    },
    isRemote,
    isCrowded,
    undos: dice.pick([0, 0, 0, 2]),
    waves,
    // A remote run goes on without its Pi, and only a Pi collects it.
    recoverer: isRemote ? "Pi" : dice.pick(["Pi", "CLI"]),
  };
}
