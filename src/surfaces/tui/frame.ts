// What the live view draws around its list or page.
import type { Paint } from "./row.ts";

/** The lines of a list or page that fit, and where they stand in the whole. */
export interface Body {
  lines: string[];
  place: string;
}

/** A key, what it does, and whether it suits the selection. */
export type Hint = [key: string, name: string, isLit: boolean];

/** Which of `total` lines to show. `lastTop` is the furthest that they can be scrolled. */
export function windowOf(top: number, height: number, total: number): { from: number; lastTop: number; place: string } {
  const lastTop = Math.max(0, total - height);
  const from = Math.max(0, Math.min(top, lastTop));
  return { from, lastTop, place: lastTop ? ` ${from + 1}–${from + height} of ${total} ` : "" };
}

export function rule(left: string, right: string, width: number, { tui, theme }: Paint): string {
  const title = tui.truncateToWidth(left, Math.max(0, width - right.length - 3), "…");
  const fill = "─".repeat(Math.max(0, width - tui.visibleWidth(title) - right.length - 2));
  return theme.fg("border", "─") + title + theme.fg("border", fill) + theme.fg("dim", right) + theme.fg("border", "─");
}

export function hintLines(hints: readonly Hint[], width: number, { theme }: Paint): string[] {
  const lines: string[] = [];
  let used = Infinity;
  for (const [key, name, isLit] of hints) {
    const hint = isLit ? `${theme.fg("accent", key)} ${theme.fg("text", name)}` : theme.fg("dim", `${key} ${name}`);
    const length = key.length + name.length + 1;
    const fits = used + 2 + length <= width;
    lines.push(fits ? `${lines.pop()}  ${hint}` : hint);
    used = fits ? used + 2 + length : length;
  }
  return lines;
}
