// What has moved in the user's repository, and how a report says so.

import { listed, shellWord } from "../text/plain.ts";

/**
 * "HEAD" leads to a branch's full name or to a commit, each branch to its commit, and "stash ID" to ID for each entry
 * of the stash. A branch that has no commit yet leads to "".
 */
export type Refs = Record<string, string | undefined>;

/** Stands for the commit of a branch that another worktree has checked out, and may move at any time. */
export const ELSEWHERE = "elsewhere";

export interface MovedRef {
  name: string;
  from?: string;
  to?: string;
}

/** Where a checkout stands. */
export interface Position {
  /** A branch's full name, or a commit. */
  head: string;
  /** Empty on a branch that has no commit yet. */
  commit: string;
  /** A rebase, merge or the like that has begun and not ended. Its `id` tells it from the next one. */
  operation?: { name: string; id: string };
}

const short = (value: string): string => (value.startsWith("refs/heads/") ? value.slice(11) : value.slice(0, 10));

/** Adds what one command moved to what the earlier ones did. A ref that is back where it began has not moved. */
export function withMoves(earlier: readonly MovedRef[], before: Refs, after: Refs): MovedRef[] {
  const moves = new Map(earlier.map((move) => [move.name, move]));
  for (const name of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [from, to] = [before[name], after[name]];
    if (from !== to && from !== ELSEWHERE && to !== ELSEWHERE) moves.set(name, { name, from, ...moves.get(name), to });
  }
  return [...moves.values()].filter(({ from, to }) => (from ?? "") !== (to ?? ""));
}

/** Whether the checkout went to another branch, or a stash was made or taken. Git changes many files when it does that. */
export const hasSwitched = (before: Refs = {}, after: Refs = {}): boolean =>
  withMoves([], before, after).some(({ name }) => !name.startsWith("refs/"));

/** What happened, and the command that reverses it. A new branch takes nothing from the user, so it has neither. */
function describe({ name, from, to }: MovedRef): [string, string][] {
  if (name === "HEAD")
    return [
      [`HEAD went from ${short(from ?? "")} to ${short(to ?? "")}`, `git checkout ${shellWord(short(from ?? ""))}`],
    ];
  if (name.startsWith("stash "))
    return [from ? ["a stash was dropped", `git stash store ${from}`] : ["a stash was made", "git stash pop"]];
  if (from === undefined) return [];
  // With the present commit at its end, git refuses once the branch has moved again.
  const back = `git update-ref ${from ? "" : "-d "}${[shellWord(name), from, to].filter(Boolean).join(" ")}`;
  return [[`${short(name)} ${to ? `went from ${short(from) || "nothing"} to ${short(to)}` : "was deleted"}`, back]];
}

export function movedRefsText(moves: readonly MovedRef[]): string | undefined {
  const order = ({ name }: MovedRef): number => ["refs", "HEAD", "stas"].indexOf(name.slice(0, 4));
  const described = moves.toSorted((a, b) => order(a) - order(b)).flatMap(describe);
  if (!described.length) return undefined;
  const what = listed(
    described.map(([happened]) => happened),
    4,
  );
  const back = described.map(([, command]) => command).join("; ");
  const caveats = [
    back.includes("update-ref") && 'What it committed then stays staged until you run "git reset".',
    back.includes("stash pop") && 'Use either the pop or "undo", which restores the same files.',
  ];
  return [`While its commands ran, ${what}. "undo" restores only files. To put that back: \`${back}\``, ...caveats]
    .filter(Boolean)
    .join(" ");
}

/** How a checkout differs from where a run began. Undefined if a landing has nothing to say of it. */
export function branchText(start: Position | undefined, now: Position): string | undefined {
  if (now.operation) return `The checkout is in the middle of a ${now.operation.name}.`;
  if (!start || start.head === now.head) return undefined;
  return `The checkout is on ${short(now.head)}, and was on ${short(start.head)} when the run began.`;
}
