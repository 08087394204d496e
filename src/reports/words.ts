// How every view words these. It is on Pi's start-up path, so it stays apart from the reports.
import type { Warning } from "../contract/run.ts";
import { oneLine } from "../text/plain.ts";

export function statusOf({ status, reason }: { status: string; reason?: string }): string {
  return reason ? `${status} (${reason})` : status;
}

export const warningLine = ({ code, text }: Warning, room = 600): string =>
  `WARNING (${oneLine(code, 40)}): ${oneLine(text, room)}`;

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;
