// What the live view draws around its list or page.
import type { TUI } from "@earendil-works/pi-tui";
import type { Paint } from "./row.ts";

/** The lines of a list or page that fit, and where they stand in the whole. */
export interface Body {
  lines: string[];
  place: string;
  /** What the lines at the top belong to, such as a file. */
  label?: string;
}

export type Hint = [key: string, name: string];

/** Which of `total` lines to show. `lastTop` is the furthest that they can be scrolled. */
export function windowOf(top: number, height: number, total: number): { from: number; lastTop: number; place: string } {
  const lastTop = Math.max(0, total - height);
  const from = Math.max(0, Math.min(top, lastTop));
  return { from, lastTop, place: lastTop ? ` ${from + 1}–${from + height} of ${total} ` : "" };
}

/** The same for a list, so that line `at` is in sight. So is the one above it, which may be its heading. */
export const windowAround = (at: number, top: number, height: number, total: number): ReturnType<typeof windowOf> =>
  windowOf(Math.max(at - height + 1, Math.min(top, at - 1)), height, total);

export const pointer = (isSelected: boolean, { theme }: Paint): string =>
  isSelected ? theme.fg("accent", "❯ ") : "  ";

export function rule(left: string, right: string, width: number, { tui, theme }: Paint): string {
  const title = tui.truncateToWidth(left, Math.max(0, width - right.length - 3), "…");
  const fill = "─".repeat(Math.max(0, width - tui.visibleWidth(title) - right.length - 2));
  return theme.fg("border", "─") + title + theme.fg("border", fill) + theme.fg("dim", right) + theme.fg("border", "─");
}

export function hintLines(hints: readonly Hint[], width: number, { theme }: Paint): string[] {
  const lines: string[] = [];
  let used = Infinity;
  for (const [key, name] of hints) {
    const hint = `${theme.fg("accent", key)} ${theme.fg("text", name)}`;
    const length = key.length + name.length + 1;
    const fits = used + 2 + length <= width;
    lines.push(fits ? `${lines.pop()}  ${hint}` : hint);
    used = fits ? used + 2 + length : length;
  }
  return lines;
}

/** The rows that Pi leaves to `view`, which stands in the place of its editor. */
export function rowsFor(view: object, screen: TUI, width: number): number {
  // The first part of Pi's screen is the conversation, which shrinks to one row. Its widgets and footer do not.
  const others = screen.children.slice(1).filter((part) => !(part as { children?: object[] }).children?.includes(view));
  return others.reduce((rows, part) => rows - part.render(width).length, screen.terminal.rows - 1);
}
