// How every view words these. It is on Pi's start-up path, so it stays apart from the reports.

import type { Surface } from "../contract/manage.ts";
import { isActive, type Report, type Run, type Warning } from "../contract/run.ts";
import { oneLine } from "../text/plain.ts";

export function statusOf({ status, reason }: { status: string; reason?: string }): string {
  return reason ? `${status} (${reason})` : status;
}

/** "Held" would read as if a child that is at work were waiting for the user. */
export const changesStateOf = (run: Pick<Run, "status" | "changes">): string =>
  isActive(run) && run.changes.state === "held" ? "so far" : run.changes.state;

export const warningLine = ({ code, text }: Warning, room = 600): string =>
  `WARNING (${oneLine(code, 40)}): ${oneLine(text, room)}`;

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

/** Local time: "03:10" within a day of now, and else "2026-03-01 03:10". */
export function timeOf(
  time: string | number,
  withDate = Math.abs(new Date(time).getTime() - Date.now()) > 20 * 3_600_000,
): string {
  const date = new Date(time);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString();
  return local.slice(withDate ? 0 : 11, 16).replace("T", " ");
}

/** What becomes of a run that has met a usage limit, or that will be woken. */
export function wakeText({ run: { retryAt }, waker }: Pick<Report, "run" | "waker">): string | undefined {
  const leftMs = Date.parse(retryAt ?? "") - Date.now();
  const when =
    retryAt && leftMs > 0 ? (leftMs < 90_000 ? ` in ${Math.ceil(leftMs / 1000)} s` : ` at ${timeOf(retryAt)}`) : "";
  if (waker === "process") return `It goes on by itself${when}.`;
  if (waker) return `It goes on${when} if a timer runs "belay schedule tick".`;
  if (retryAt && !when) return `Its provider's usage limit should have ended at ${timeOf(retryAt)}.`;
  return retryAt && `Its provider's usage limit is expected to end${when}.`;
}

/** A verb with one of its options, as it is asked for on a surface. */
export function stepText(surface: Surface | undefined, action: string, id: string, option?: string): string {
  if (!surface || surface === "tool") return `"${action}"${option ? ` with "${option}"` : ""}`;
  const flag = option ? ` --${option}${option === "branch" ? " NAME" : ""}` : "";
  return `"${surface === "cli" ? "belay" : "/belay"} ${action} ${id}${flag}"`;
}

/** One line of a failure. It keeps the start of the first line, and the end, where a command's output says what went wrong. */
export function withItsEnd(text: string, room: number): string {
  const line = oneLine(text, Infinity);
  if (line.length <= room) return line;
  const head = oneLine(text.split("\n", 1).join(), Infinity).slice(0, Math.floor(room / 3));
  const tail = line.slice(head.length + 3 - room).replace(/^\S{0,30} /, "");
  return `${head} … ${tail}`.toWellFormed();
}
