import type { Theme } from "@earendil-works/pi-coding-agent";
import type { Tui } from "../../pi/host.ts";
import { dollars, statusOf } from "../../reports/words.ts";
import type { LiveRun } from "../../runs/service.ts";
import { counted, oneLine } from "../../text/plain.ts";
import { countsOf, MARKS, rankOf, standingOf } from "./marks.ts";

/** Pi's own terminal library and the user's theme. */
export interface Paint {
  tui: Tui;
  theme: Theme;
}

/** Pi ends a cut text with this, which would also end the background of the box around it. */
const RESET = "\x1b[0m";

function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60 ? `${seconds % 60}s` : ""}`;
}

function stateOf(run: LiveRun): string {
  const { status, question, call, stage, changes, warnings, wakes } = run;
  if (status === "running") return question ? `asks: ${question}` : [stage, call].filter(Boolean).join(" · ") || status;
  if (stage && (wakes || status === "queued")) return stage;
  const unapplied = changes.state === "none" || changes.state === "applied" ? "" : changes.state;
  const warned = warnings.map(({ code }) => `! ${code}`);
  return [statusOf(run), stage, unapplied, ...warned].filter(Boolean).join(", ");
}

/** The most useful come first. */
function figuresOf({ usage, timeoutMs, changes, contextShare }: LiveRun): string[] {
  return [
    duration(usage.ms) + (timeoutMs ? `/${duration(timeoutMs)}` : ""),
    contextShare === undefined ? "" : `${Math.ceil(contextShare * 100)}% ctx`,
    changes.files.length ? counted(changes.files.length, "file") : "",
    usage.cost ? dollars(usage.cost) : "",
    usage.turns ? counted(usage.turns, "turn") : "",
    usage.tokens ? `${usage.tokens < 1000 ? usage.tokens : `${(usage.tokens / 1000).toFixed(1)}k`} tok` : "",
  ].filter(Boolean);
}

/** A run as a row shows it. One that `isStale` has gone on since, so its figures are left out. */
export type Row = LiveRun & { isStale?: boolean };

/** One line for a run, exactly as wide as `width` or less. The figures that do not fit are left out, last first. */
export function renderRow(run: Row, width: number, { tui, theme }: Paint, indent = 0): string {
  const fit = (text: string, room: number): string => {
    const cut = tui.truncateToWidth(oneLine(text, 300), Math.max(0, room), "…").replaceAll(RESET, "");
    return cut + " ".repeat(Math.max(0, room - tui.visibleWidth(cut)));
  };
  const figures = run.isStale ? [] : figuresOf(run);
  const nameRoom = Math.min(24, Math.floor((width + indent) / 5)) - indent;
  const words = stateOf(run);
  // A command or a question can be of any length. The words for a state are short, and are no use when cut.
  const stateRoom = Math.min(words.length, run.call || run.question ? Math.floor(width / 3) : Math.floor(width / 2));
  while (figures.length && figures.join(" · ").length > width - nameRoom - stateRoom - 4) figures.pop();
  const right = figures.join(" · ");
  const [mark, colour] = MARKS[standingOf(run)];
  const stateColour = colour === "accent" ? "text" : colour === "success" && run.warnings.length ? "warning" : colour;
  const state = fit(words, width - nameRoom - right.length - 4);
  const line = `${theme.fg(colour, mark)} ${theme.bold(fit(run.name, nameRoom))} ${theme.fg(stateColour, state)} ${theme.fg("dim", right)}`;
  return tui.truncateToWidth(line, width, "");
}

/** How many runs are in each state. */
export function tally(runs: readonly LiveRun[]): string {
  return countsOf(runs.map(standingOf))
    .map(({ words }) => words)
    .join(", ");
}

/** Lower for the runs that the user would sooner see. */
const rank = (run: LiveRun): number =>
  Math.min(rankOf(standingOf(run)), run.warnings.length ? rankOf("failed") : Infinity);

/** At most `most` lines. Runs that need the user or are at work keep their rows, and the last line counts the rest. */
export function renderRows(runs: readonly Row[], most: number, width: number, paint: Paint): string[] {
  const hidden = runs.length > most ? runs.toSorted((a, b) => rank(a) - rank(b)).slice(most - 1) : [];
  const rows = runs.filter((run) => !hidden.includes(run)).map((run) => renderRow(run, width, paint));
  const rest = paint.theme.fg("dim", `… ${hidden.length} more: ${tally(hidden)}`);
  return hidden.length ? [...rows, paint.tui.truncateToWidth(rest, width, "…")] : rows;
}
