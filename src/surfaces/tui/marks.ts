// What a run asks of the user, and the mark that shows it. On Pi's start-up path.

import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import type { LiveRun } from "../../runs/service.ts";

/** In the order in which the user should see them. */
export const MARKS = {
  question: ["?", "warning"],
  conflict: ["≠", "error"],
  "failed check": ["!", "error"],
  held: ["◐", "warning"],
  failed: ["✗", "error"],
  paused: ["‖", "warning"],
  running: ["●", "accent"],
  queued: ["○", "dim"],
  waiting: ["◌", "muted"],
  completed: ["✓", "success"],
  stopped: ["■", "muted"],
} as const satisfies Record<string, readonly [mark: string, colour: ThemeColor]>;

export type Standing = keyof typeof MARKS;
const STANDINGS = Object.keys(MARKS) as Standing[];

const CHECKS: readonly LiveRun["reason"][] = ["verify", "evidence", "schema"];

export function standingOf({ status, reason, question, changes, wakes }: LiveRun): Standing {
  if (question && (status === "running" || status === "paused")) return "question";
  if (status === "running" || status === "queued") return status;
  if (changes.state === "conflict") return "conflict";
  if (status === "failed") return CHECKS.includes(reason) ? "failed check" : "failed";
  if (status === "paused") return wakes ? "waiting" : "paused";
  if (changes.state === "held") return "held";
  // A stored session may hold any status.
  return Object.hasOwn(MARKS, status) ? status : "queued";
}

/** Lower for what the user should see sooner. */
export const rankOf = (standing: Standing): number => STANDINGS.indexOf(standing);

export const needsUser = (standing: Standing): boolean => rankOf(standing) <= rankOf("paused");

/** How many there are of each standing, with the words for that, in order. */
export function countsOf(standings: readonly Standing[]): { standing: Standing; count: number; words: string }[] {
  return STANDINGS.flatMap((standing) => {
    const count = standings.filter((one) => one === standing).length;
    const isNoun = rankOf(standing) <= rankOf("failed check");
    return count ? { standing, count, words: `${count} ${standing}${isNoun && count > 1 ? "s" : ""}` } : [];
  });
}
