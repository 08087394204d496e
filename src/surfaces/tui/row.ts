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

/** The part of a row that its figures leave to the words. At 80 columns, that holds the longest of the states. */
const STATE_SHARE = 0.39;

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

/** A run as a row shows it. One that `isStale` has gone on since, so its figures are left out. */
export type Row = LiveRun & { isStale?: boolean };

/** The columns of figures, with the most useful first. */
const FIGURES: readonly ((run: LiveRun) => string)[] = [
  ({ usage, timeoutMs }) => duration(usage.ms) + (timeoutMs ? `/${duration(timeoutMs)}` : ""),
  ({ contextShare }) => (contextShare === undefined ? "" : `${Math.ceil(contextShare * 100)}% ctx`),
  ({ changes }) => (changes.files.length ? counted(changes.files.length, "file") : ""),
  ({ usage }) => (usage.cost ? dollars(usage.cost) : ""),
  ({ usage }) => (usage.turns ? counted(usage.turns, "turn") : ""),
  ({ usage: { tokens } }) => (tokens ? `${tokens < 1000 ? tokens : `${(tokens / 1000).toFixed(1)}k`} tok` : ""),
];

/**
 * Returns what draws any of `runs` in one line, in line with the others and no wider than `width`. The figures that do
 * not fit are left out, last first. `branch` goes before the mark, and takes its room from the name.
 */
export function rowPainter(
  runs: readonly Row[],
  width: number,
  { tui, theme }: Paint,
): (run: Row, branch?: string) => string {
  const fit = (text: string, room: number): string => {
    const cut = tui.truncateToWidth(oneLine(text, 300), Math.max(0, room), "…").replaceAll(RESET, "");
    return cut + " ".repeat(Math.max(0, room - tui.visibleWidth(cut)));
  };
  const widest = (textOf: (run: Row) => string): number =>
    runs.reduce((most, run) => Math.max(most, tui.visibleWidth(textOf(run))), 0);
  const nameRoom = Math.min(24, Math.floor(width / 5), widest(({ name }) => oneLine(name, 24)) + 3);
  const columns = FIGURES.map((figure) => {
    const textOf = (run: Row): string => (run.isStale ? "" : figure(run));
    return { textOf, room: widest(textOf) };
  }).filter(({ room }) => room);
  const stateRoom = (): number => columns.reduce((left, { room }) => left - room - 2, width - nameRoom - 3);
  while (columns.length && stateRoom() < Math.floor(width * STATE_SHARE)) columns.pop();
  return (run, branch = "") => {
    const [mark, colour] = MARKS[standingOf(run)];
    const stateColour = colour === "accent" ? "text" : colour === "success" && run.warnings.length ? "warning" : colour;
    const name = `${theme.fg("dim", branch)}${theme.fg(colour, mark)} ${theme.bold(fit(run.name, nameRoom - branch.length))}`;
    const figures = columns.map(({ textOf, room }) => textOf(run).padStart(room + 2)).join("");
    const line = `${name} ${theme.fg(stateColour, fit(stateOf(run), stateRoom()))}${theme.fg("dim", figures)}`;
    return tui.truncateToWidth(line, width, "");
  };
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
  const shown = runs.filter((run) => !hidden.includes(run));
  const row = rowPainter(shown, width, paint);
  const rows = shown.map((run) => row(run));
  const rest = paint.theme.fg("dim", `… ${hidden.length} more: ${tally(hidden)}`);
  return hidden.length ? [...rows, paint.tui.truncateToWidth(rest, width, "…")] : rows;
}
