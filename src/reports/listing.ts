// Which runs `ls` shows.

import type { ChangeState } from "../contract/run.ts";
import { hasUnappliedWork, type Status } from "../contract/run.ts";
import { oneOf, optionalTime, wholeNumber, words } from "../contract/values.ts";

const STATUSES: readonly Status[] = ["queued", "running", "paused", "completed", "failed", "stopped"];
const CHANGE_STATES: readonly ChangeState[] = ["held", "applied", "conflict", "undone", "discarded"];

export const LIST_OPTIONS = [
  [
    "--limit <count>",
    "only the newest ones (default for the table: 64, and older ones that are not done with); 0 shows all",
  ],
  [
    "--status <list>",
    `only those with one of these, with commas between: ${[...STATUSES, ...CHANGE_STATES].join(", ")}`,
  ],
  ["--agent <name>", "only this agent's"],
  ["--since <time>", "only those that began within this time: 90m, 12h, 7d"],
] as const;

const MOST_LISTED = 64;

export type ListOptions = Partial<Record<"limit" | "status" | "agent" | "since", string>>;

interface Listed {
  status: Status;
  createdAt: number;
  plan: { agent: string };
  changes: { state: ChangeState };
}

/** `runs` are oldest first. `older` counts those that match, and that only the limit leaves out. */
export function chooseRuns<Run extends Listed>(
  runs: readonly Run[],
  { limit, status, agent, since }: ListOptions,
  isWhole: boolean,
): { shown: Run[]; older: number } {
  const states = status === undefined ? [] : words(status, "--status");
  const wanted = states.map((state) => oneOf([...STATUSES, ...CHANGE_STATES])(state, "--status"));
  const from = Date.now() - (optionalTime(since, "--since") ?? Infinity);
  const most = limit === undefined ? (isWhole ? 0 : MOST_LISTED) : wholeNumber(0)(limit, "--limit");
  const matching = runs.filter(
    (run) =>
      run.createdAt >= from &&
      (!wanted.length || wanted.includes(run.status) || wanted.includes(run.changes.state)) &&
      (agent === undefined || run.plan.agent.toLowerCase() === agent.trim().toLowerCase()),
  );
  const isOpen = (run: Run): boolean => limit === undefined && (run.status === "paused" || hasUnappliedWork(run));
  const shown = matching.filter((run, index) => !most || index >= matching.length - most || isOpen(run));
  return { shown, older: matching.length - shown.length };
}
