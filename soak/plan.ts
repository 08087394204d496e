// A round, from its seed. The seed fixes what is done and on which cue; the machine decides how it interleaves.
import { Dice } from "./dice.ts";
import { readingOf, STEPS, type Step } from "./steps.ts";

const FILE_STEPS = ["create", "replace", "share"] as const;
const SHELL_STEPS = ["slowCommand", "remove", "leaveJobs"] as const;
const STEPS_OF = {
  scout: ["read"],
  fork: ["read"],
  worktree: [...FILE_STEPS, "contest"],
  sandbox: [...FILE_STEPS, ...SHELL_STEPS, "contest"],
  direct: [...FILE_STEPS, ...SHELL_STEPS],
} as const;
export type Mode = keyof typeof STEPS_OF;
const MODES: readonly Mode[] = ["scout", "fork", "worktree", "worktree", "sandbox", "sandbox", "direct", "direct"];

export const isIsolated = (mode: Mode): boolean => mode === "worktree" || mode === "sandbox";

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
export const FAULTS = ["deadline", ...CUED, "second Pi"] as const;
export type FaultKind = (typeof FAULTS)[number];

export interface Child {
  name: string;
  mode: Mode;
  steps: Step[];
  /** More fields of its task. */
  options: { timeoutMs?: number; verify?: string; apply?: boolean; after?: string[] };
}

export interface Parent {
  name: string;
  children: Child[];
  /** How it gets its results: from the launch, from a `wait`, or as messages. */
  hears: "foreground" | "wait" | "message";
}

/** The parent's call, a child's request, a child's final answer, or the first file of a landing. */
export type Cue = "call" | "request" | "answer" | "landing";

export interface Fault {
  kind: (typeof CUED)[number];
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
  settings: { concurrency: number; maxWorktrees: number; graceMs: number; hibernateMs: number };
  /** The faults of the launch, and perhaps those of a first resume. A calm resume follows. */
  waves: Fault[][];
  recoverer: "Pi" | "CLI";
}

function planChild(dice: Dice, name: string, hasDeadlines: boolean, mode = dice.pick(MODES)): Child {
  const kinds = dice.several(2, 4, () => dice.pick<keyof typeof STEPS>(STEPS_OF[mode]));
  const steps = kinds
    .filter((kind, index) => kind !== "contest" || kinds.indexOf(kind) === index)
    .map((kind, index) => STEPS[kind](`${name}-${index}`));
  const options = {
    timeoutMs: hasDeadlines && !dice.oneIn(3) ? dice.between(20, 700) : undefined,
    verify: mode !== "scout" && mode !== "fork" && dice.oneIn(5) ? "sleep 0.05" : undefined,
    apply: isIsolated(mode) && dice.oneIn(6) ? false : undefined,
  };
  return { name, mode, steps, options };
}

/** Writers with one mode and one slow `verify`, which meet in the landing queue and go through it in batches. */
function planCrowd(dice: Dice, parent: string, hasDeadlines: boolean): Child[] {
  const mode = dice.pick<Mode>(["worktree", "sandbox"]);
  const children = dice.several(4, 6, (index) => planChild(dice, `${parent}${index}`, hasDeadlines, mode));
  return children.map((child) => ({ ...child, options: { ...child.options, verify: "sleep 0.3" } }));
}

/**
 * Makes some children wait for earlier ones, and read a file of each. A contested line may never land, so no one waits
 * for it. A dependent goes on by itself, so it has no deadline and no review that the parent would have to see to.
 */
function withDependents(dice: Dice, children: readonly Child[]): Child[] {
  return children.map((child, index) => {
    const sure = children.slice(0, index).filter(({ steps }) => !steps.some(({ isContested }) => isContested));
    const after = sure.filter(() => dice.oneIn(2));
    if (!after.length) return child;
    const steps = [...after.flatMap(({ steps }) => readingOf(steps)), ...child.steps];
    return { ...child, steps, options: { verify: child.options.verify, after: after.map(({ name }) => name) } };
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

/** Whether a fault may keep a batch from being stored at all. */
export const mayPreventLaunch = ({ waves: [first = []] }: Plan): boolean =>
  first.some(({ kind }) => ["Escape", "SIGTERM", "kill -9", "full disk"].includes(kind));

export function planRound(seed: number): Plan {
  const dice = new Dice(seed);
  const hasDeadlines = dice.oneIn(4);
  const isCrowded = dice.oneIn(4);
  const batches = (dice.oneIn(6) ? ["a", "b"] : ["a"]).map((name, _, all) => {
    const children = isCrowded
      ? planCrowd(dice, name, hasDeadlines)
      : dice.several(2, all.length > 1 ? 2 : 4, (index) => planChild(dice, `${name}${index}`, hasDeadlines));
    return { name, children: dice.oneIn(3) ? withDependents(dice, children) : children };
  });
  const everyone = batches.flatMap(({ children }) => children);
  const wave = (): Fault[] => dice.several(1, 4, () => planFault(dice, everyone, batches.length));
  const waves = dice.oneIn(4) ? [wave(), wave()] : [wave()];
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
    },
    waves,
    recoverer: dice.pick(["Pi", "CLI"]),
  };
}
