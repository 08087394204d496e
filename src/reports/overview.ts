// `status` as one screen: what needs the user, what has finished, what still runs, and the cost.
import type { Surface } from "../contract/manage.ts";
import { isActive, type Overview, type Report, type Run } from "../contract/run.ts";
import { counted, inert, listed, oneLine } from "../text/plain.ts";
import { nextCommands } from "./terminal.ts";
import { changesStateOf, dollars, statusOf, timeOf, wakeText, withItsEnd } from "./words.ts";

/** So many runs of each part are named. Every question is shown, whatever their number. */
const MOST_NAMED = 8;

export function overviewRuns({ needsYou, running, finished, usage }: Overview<Report>): Overview {
  const runsOf = (reports: readonly Report[]): Run[] => reports.map(({ run }) => run);
  return { needsYou: runsOf(needsYou), running: runsOf(running), finished: runsOf(finished), usage };
}

function headline({ run: { id, name, changes, usage, endedAt, ...run }, landed = [] }: Report): string {
  const rest = [...new Set(changes.files).difference(new Set(landed))];
  const named = rest.join().length > 12 ? counted(rest.length, "file") : listed(rest, 6);
  const files = landed.length ? `${named} (${landed.length} landed)` : named;
  const state = [statusOf(run), changes.state !== "none" && `${changesStateOf({ ...run, changes })}: ${files}`]
    .filter(Boolean)
    .join(", ");
  const facts = [id, oneLine(name, 20), state, endedAt && timeOf(endedAt), usage.cost > 0 && dollars(usage.cost)];
  return `  ${facts.filter(Boolean).join("  ")}`;
}

function nextFor(report: Report, surface: Surface): string {
  const { run, workflow } = report;
  const program = surface === "slash" ? "/belay" : "belay";
  if (isActive(run) && !run.question) return surface === "slash" ? `/belay wait ${run.id}` : `belay collect ${run.id}`;
  if (workflow && (run.status === "paused" || run.status === "failed")) return `${program} workflow resume ${workflow}`;
  // What would wake it has not come.
  return nextCommands({ ...report, waker: undefined }, surface)
    .slice(0, 2)
    .join("  |  ");
}

const indented = (lines: (string | false | undefined)[]): string[] =>
  lines.flatMap((line) => (line ? `      ${line.replaceAll("\n", "\n      ")}` : []));

const warningsOf = ({ warnings }: Run): string[] =>
  warnings.map(({ code, text }) => `! ${code}: ${oneLine(text, 140)}`);

export function overviewText(overview: Overview<Report>, surface: Surface, period: string): string {
  const { needsYou, running, finished, usage } = overview;
  const program = surface === "slash" ? "/belay" : "belay";
  const part = (
    title: string,
    all: readonly Report[],
    shown: readonly Report[],
    more: (report: Report) => string[],
  ) => [
    ...(all.length ? [`${title} (${all.length})`] : []),
    ...shown.flatMap((report) => [headline(report), ...more(report)]),
    ...(all.length > shown.length ? [`  and ${all.length - shown.length} more: ${program} ls`] : []),
  ];
  const need = (report: Report): string[] => {
    const { question, error } = report.run;
    const cause = report.obstacle ?? (error && withItsEnd(error, 140));
    const limit = !report.obstacle && wakeText(report);
    return indented([
      question && `Asks: ${question}`,
      cause,
      limit,
      ...warningsOf(report.run),
      nextFor(report, surface),
    ]);
  };
  // Those with a warning keep their lines, then those that changed the tree, then the newest.
  const weight = ({ run }: Report): number =>
    2 * Math.sign(run.warnings.length) + Number(run.changes.state === "applied");
  const notable = new Set(finished.toSorted((a, b) => weight(a) - weight(b)).slice(-MOST_NAMED));
  const paused = needsYou.filter(({ run }) => run.status === "paused").length;
  const lines = [
    ...part(
      "Needs you",
      needsYou,
      needsYou.filter(({ run }, at) => run.question || at < MOST_NAMED),
      need,
    ),
    ...(paused > 1 ? [`  To go on with all that is paused: ${program} resume --all`] : []),
    ...part(
      "Finished",
      finished,
      finished.filter((one) => notable.has(one)),
      ({ run }) =>
        indented([
          run.changes.files.join().length > 12 ? oneLine(listed(run.changes.files, 3), 72) : oneLine(run.answer, 72),
          ...warningsOf(run),
        ]),
    ),
    ...part("Running", running, running.slice(0, MOST_NAMED), (report) =>
      indented([wakeText(report), report.waitsFor && `It is waiting for ${report.waitsFor}.`]),
    ),
  ];
  if (!lines.length) return `Nothing needs you, nothing is running, and nothing has finished ${period}.`;
  return inert([...lines, `Cost ${period}: ${dollars(usage.cost)}, for ${counted(usage.tokens, "token")}.`].join("\n"));
}
