import type { Mode } from "../../contract/run.ts";
import type { RunRecord } from "../../store/record.ts";

export const GO_ON = "Go on with your task from where you stopped, and end with your report.";

const WHY: Record<string, string> = {
  timeout: "You were paused at your time limit",
  turns: "You were paused at your turn limit",
  budget: "You were paused at the spending limit",
  stalled: "You were paused because the model stopped responding",
  loop: "You were paused for making the same call again and again",
  crash: "You were interrupted by a crash",
};

/**
 * Whether an `inspect` run leaves its view behind as it goes on in `mode`. One that had finished, and is now told
 * "I have fixed it, look again", must see the fix.
 */
export const startsAfresh = ({ plan, status }: RunRecord, mode: Mode): boolean =>
  plan.mode === "inspect" && (status === "completed" || mode !== "inspect");

/** What a child is told as it goes on: what it cannot know from its own transcript, then `message`. */
export function resumeInbox(record: RunRecord, message: string | undefined, mode: Mode): string[] {
  const { status, reason, error, interrupted, changes, inbox, usage } = record;
  const facts: string[] = [];
  const neverBegan = inbox.length > 0 && usage.turns === 0 && !interrupted;
  // A wait for a usage limit changes nothing for the child, and may come many times.
  if (status === "paused" && !neverBegan && reason !== "quota")
    facts.push(`${WHY[reason ?? ""] ?? "You were paused"}, and now have fresh limits.`);
  if (status === "failed" && !neverBegan) facts.push(`Your last attempt failed: ${error}`);
  if (interrupted) facts.push(`This call was cut short, and may have run wholly or in part: ${interrupted}`);
  if (changes.state === "undone" || changes.state === "discarded")
    facts.push(`Your earlier changes to files have been ${changes.state}.`);
  if (startsAfresh(record, mode))
    facts.push("You now see the project as it is at this moment, without any edits of yours.");
  if (!message && !inbox.length) facts.push(GO_ON);
  return [...inbox, ...(facts.length ? [`[Belay] ${facts.join("\n")}`] : []), ...(message ? [message] : [])];
}
