import type { Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import type { Tui } from "../../pi/host.ts";
import { dollars, statusOf } from "../../reports/words.ts";
import type { LiveRun } from "../../runs/service.ts";
import { counted, oneLine } from "../../text/plain.ts";

/** Pi's own terminal library and the user's theme. */
export interface Paint {
  tui: Tui;
  theme: Theme;
}

const MARKS: Record<LiveRun["status"], [mark: string, colour: ThemeColor]> = {
  queued: ["○", "dim"],
  running: ["●", "accent"],
  paused: ["‖", "warning"],
  completed: ["✓", "success"],
  failed: ["✗", "error"],
  stopped: ["■", "muted"],
};

/** Pi ends a cut text with this, which would also end the background of the box around it. */
const RESET = "\x1b[0m";

function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60 ? `${seconds % 60}s` : ""}`;
}

function stateOf({ status, reason, question, call, changes, warnings }: LiveRun): string {
  if (status === "running") return question ? `asks: ${question}` : (call ?? "running");
  const unapplied = changes.state === "none" || changes.state === "applied" ? "" : `, ${changes.state}`;
  const warned = warnings.map(({ code }) => `, ! ${code}`).join("");
  return `${statusOf({ status, reason })}${unapplied}${warned}`;
}

/** One line for a run, exactly as wide as `width` or less. The figures that do not fit are left out, last first. */
export function renderRow(run: LiveRun, width: number, { tui, theme }: Paint): string {
  const { usage, timeoutMs, changes } = run;
  const fit = (text: string, room: number): string => {
    const cut = tui.truncateToWidth(oneLine(text, 300), Math.max(0, room), "…").replaceAll(RESET, "");
    return cut + " ".repeat(Math.max(0, room - tui.visibleWidth(cut)));
  };
  const figures = [
    duration(usage.ms) + (timeoutMs ? `/${duration(timeoutMs)}` : ""),
    changes.files.length ? counted(changes.files.length, "file") : "",
    counted(usage.turns, "turn"),
    `${usage.tokens < 1000 ? usage.tokens : `${(usage.tokens / 1000).toFixed(1)}k`} tok`,
    usage.cost ? dollars(usage.cost) : "",
  ].filter(Boolean);
  const nameRoom = Math.min(24, Math.floor(width / 5));
  while (figures.length && figures.join(" · ").length > width - nameRoom - 24) figures.pop();
  const right = figures.join(" · ");
  const [mark, colour] = MARKS[run.status] ?? MARKS.queued;
  const stateColour =
    run.status === "running" ? "text" : colour === "success" && run.warnings.length ? "warning" : colour;
  const state = fit(stateOf(run), width - nameRoom - right.length - 4);
  const line = `${theme.fg(colour, mark)} ${theme.bold(fit(run.name, nameRoom))} ${theme.fg(stateColour, state)} ${theme.fg("dim", right)}`;
  return tui.truncateToWidth(line, width, "");
}

/** How many runs are in each state. */
export function tally(runs: readonly Pick<LiveRun, "status">[]): string {
  const counts = Object.keys(MARKS).map((status) => [runs.filter((run) => run.status === status).length, status]);
  return counts.flatMap(([count, status]) => (count ? `${count} ${status}` : [])).join(", ");
}

/** Lower for the runs that the user would sooner see. */
function rank({ status, question, changes, warnings }: LiveRun): number {
  if (question || status === "failed" || changes.state === "conflict" || warnings.length) return 0;
  return ["running", "paused", "queued", "stopped", "completed"].indexOf(status) + 1;
}

/** At most `most` lines. Runs that need the user or are at work keep their rows, and the last line counts the rest. */
export function renderRows(runs: readonly LiveRun[], most: number, width: number, paint: Paint): string[] {
  const hidden = runs.length > most ? runs.toSorted((a, b) => rank(a) - rank(b)).slice(most - 1) : [];
  const rows = runs.filter((run) => !hidden.includes(run)).map((run) => renderRow(run, width, paint));
  const rest = paint.theme.fg("dim", `… ${hidden.length} more: ${tally(hidden)}`);
  return hidden.length ? [...rows, paint.tui.truncateToWidth(rest, width, "…")] : rows;
}
