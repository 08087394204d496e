// On Pi's start-up path, because a restored session is drawn before Belay is first used.

import { isActive, type Run, type Warning } from "../../contract/run.ts";
import { isObject } from "../../contract/values.ts";
import type { Sdk } from "../../pi/host.ts";
import { warningLine, withItsEnd } from "../../reports/words.ts";
import type { LiveRun } from "../../runs/service.ts";
import { clip, counted, inert, listed, oneLine } from "../../text/plain.ts";
import { type Paint, type Row, renderRows } from "./row.ts";

type Theme = Paint["theme"];
type Component = InstanceType<Paint["tui"]["Container"]>["children"][number];

/** The `details` of a call that is still running. */
export interface Progress {
  live: LiveRun[];
  /** The key that sends it to the background, while that works. */
  key?: string;
}

interface Shown {
  content: string | readonly { type: string; text?: string }[];
  details?: unknown;
}

const COLLAPSED_ROWS = 8;
const COLLAPSED_LINES = 6;
const COLLAPSED_WARNINGS = 3;
const RUN_BLOCK = /<run id="(\w+)">\n(.*?)\n<\/run>/gs;
const ANSWER = /\n<child-answer>\n(.*?)\n<\/child-answer>/s;

// This file is built into both the start-up code and the runtime, and the two copies must share one map.
const LATEST = Symbol.for("pi-belay.latestRows");
const shared = globalThis as { [LATEST]?: Map<string, LiveRun> };
shared[LATEST] ??= new Map();

/** How the runs that went to the background stand now, by id. The monitor keeps this up to date. */
export const latestRows: Map<string, LiveRun> = shared[LATEST];

/** The rows of a call that has returned. Those of runs that had not ended by then go on moving. */
function resultRows(rows: readonly Row[], most: number, paint: Paint): Component {
  let shown: readonly Row[] = [];
  const view = drawn((width) => renderRows(shown, most, width, paint));
  return {
    invalidate: view.invalidate,
    render(width) {
      const now = rows.map((row) => (row.isStale && latestRows.get(row.id)) || row);
      if (now.some((row, index) => row !== shown[index])) view.invalidate();
      shown = now;
      return view.render(width);
    },
  };
}

/** Draws once for each width: Pi asks every entry of the conversation for its lines at every frame. */
export function drawn(draw: (width: number) => string[]): Component {
  let last: { width: number; lines: string[] } | undefined;
  return {
    render(width) {
      if (last?.width !== width) last = { width, lines: draw(width) };
      return last.lines;
    },
    invalidate() {
      last = undefined;
    },
  };
}

/** The arguments may be half streamed, or wrong. */
export function callView({ tui }: Sdk, theme: Theme, label: string, args: unknown): Component {
  const { tasks, background, action, id, name, resume, input, message } = isObject(args) ? args : {};
  const [first] = Array.isArray(tasks) ? tasks : [];
  const work = Array.isArray(tasks) && (tasks.length > 1 ? counted(tasks.length, "task") : first?.task);
  const words = [background === true && "(background)", work, action, id, name, resume, input, message];
  const subject = oneLine(words.filter((word) => typeof word === "string").join(" "), 300);
  const line = `${theme.fg("toolTitle", theme.bold(label))} ${theme.fg("accent", subject)}`;
  return drawn((width) => [tui.truncateToWidth(line, width, "…")]);
}

/** A stored session may hold anything, and a fault while drawing would end Pi. */
function isDrawable(run: Partial<Run> | null): run is Run {
  return (
    [run?.id, run?.name, run?.status, run?.answer].every((text) => typeof text === "string") &&
    isObject(run?.usage) &&
    Array.isArray(run?.changes?.files) &&
    Array.isArray(run?.evidence)
  );
}

/** A result from an earlier release has no warnings. */
function withWarnings<Stored extends { warnings?: unknown }>(run: Stored): Stored & { warnings: Warning[] } {
  const isWarning = (item: unknown): item is Warning =>
    isObject(item) && typeof item.code === "string" && typeof item.text === "string";
  return { ...run, warnings: Array.isArray(run.warnings) ? run.warnings.filter(isWarning) : [] };
}

/** What a report tells the model, less what the rows show and the marks that are only for the model. */
function readReport(
  text: string,
  runs: readonly Run[],
): { lines: string[]; answer?: string; blocks: Map<string, string> } {
  const blocks = new Map([...text.matchAll(RUN_BLOCK)].map(([, id = "", block = ""]) => [id, block]));
  const rest = text.replace(RUN_BLOCK, "").replace(/^<workflow .*?>\n(.*)\n<\/workflow>$/s, "$1");
  const isRow = (line: string): boolean => runs.some(({ id }) => line.startsWith(`${id} `));
  const lines = rest.replace(ANSWER, "").split("\n");
  return {
    lines: lines.filter((line) => line && !isRow(line) && !line.startsWith("Report from Belay")),
    answer: ANSWER.exec(rest)?.[1],
    blocks,
  };
}

function factsOf(run: Run, block: string, theme: Theme): string[] {
  const notes = block.replace(ANSWER, "").match(/^(Note|Cut short): .*|^Cut\. .*/gm) ?? [];
  return [
    theme.fg("dim", oneLine(`${run.id} · ${run.agent} · ${run.mode} · ${run.model}`, 200)),
    ...run.warnings.map((warning) => theme.fg("warning", warningLine(warning))),
    run.error ? theme.fg("error", inert(run.error)) : "",
    run.changes.files.length ? theme.fg("muted", inert(`${run.changes.state}: ${listed(run.changes.files, 20)}`)) : "",
    ...run.evidence.map(({ check, ok, detail }) =>
      theme.fg(ok ? "success" : "warning", withItsEnd(`${ok ? "✓" : "✗"} ${check}: ${detail}`, 400)),
    ),
    ...notes.map((note) => theme.fg("muted", note)),
  ].filter(Boolean);
}

/** A call's progress or its result, or a result that came as a message. */
export function resultView(sdk: Sdk, theme: Theme, { content, details }: Shown, expanded: boolean): Component {
  const { tui } = sdk;
  const paint = { tui, theme };
  const view = new tui.Container();
  const addText = (text: string, indent = 0): void => view.addChild(new tui.Text(text, indent, 0));
  const addLine = (text: string): void => view.addChild(drawn((width) => [tui.truncateToWidth(text, width, "…")]));
  const addRows = (rows: readonly Row[]): void =>
    view.addChild(resultRows(rows, expanded ? Infinity : COLLAPSED_ROWS, paint));
  const addAnswer = (text: string, indent: number): void =>
    view.addChild(new tui.Markdown(inert(text), indent, 0, sdk.getMarkdownTheme()));

  const { live, key, runs: stored } = (isObject(details) ? details : {}) as Partial<Progress> & { runs?: Run[] };
  if (live) {
    addRows(live.map(withWarnings));
    if (key) addLine(theme.fg("dim", `${key} to background · ${sdk.keyText("app.interrupt")} to pause`));
    return view;
  }

  const runs = Array.isArray(stored) ? stored.filter(isDrawable).map(withWarnings) : [];
  const text = typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n");
  const { lines, answer, blocks } = readReport(inert(text), runs);
  const isPatch = text.startsWith("diff --git ");
  const colourOf = (line: string) =>
    isPatch && line[0] === "+" ? "toolDiffAdded" : isPatch && line[0] === "-" ? "toolDiffRemoved" : "toolOutput";
  const shown = expanded ? lines : lines.slice(0, COLLAPSED_LINES);
  addText(shown.map((line) => theme.fg(colourOf(line), expanded ? line : clip(line, 400))).join("\n"));
  const rows = runs.map((run) => ({
    ...run,
    question: /<child-question>(.*?)<\/child-question>/s.exec(blocks.get(run.id) ?? "")?.[1],
    call: "in the background",
    isStale: isActive(run),
  }));
  const warned = runs.flatMap(({ name, warnings }) =>
    warnings.map((one) => `${oneLine(name, 40)}: ${warningLine(one)}`),
  );
  if (!expanded) {
    addRows(rows);
    for (const line of warned.slice(0, COLLAPSED_WARNINGS)) addLine(theme.fg("warning", line));
    const failed = runs.find(({ error }) => error);
    const gist = answer ?? (runs.length === 1 && blocks.size ? runs[0]?.answer : "");
    if (failed) addLine(theme.fg("error", withItsEnd(`${failed.name}: ${failed.error}`, 300)));
    else if (gist) addLine(theme.fg("toolOutput", oneLine(gist, 300)));
    if (answer || lines.length > shown.length || !runs.every(isActive) || runs.length > COLLAPSED_ROWS)
      addLine(theme.fg("dim", `${sdk.keyText("app.tools.expand")} to expand`));
    return view;
  }
  if (answer) {
    // A workflow's result comes before its steps, so their warnings must too.
    for (const line of warned) addText(theme.fg("warning", line));
    addAnswer(answer, 0);
  }
  for (const run of rows) {
    if (view.children.length > 1 || lines.length) view.addChild(new tui.Spacer(1));
    addRows([run]);
    addText(factsOf(run, blocks.get(run.id) ?? "", theme).join("\n"), 2);
    if (run.question) addText(theme.fg("warning", run.question), 2);
    if (run.answer.trim()) addAnswer(run.answer, 2);
  }
  return view;
}

export function messageView(sdk: Sdk, theme: Theme, message: Shown, expanded: boolean, pad = 1): Component {
  const box = new sdk.tui.Box(pad, 1, (text) => theme.bg("customMessageBg", text));
  box.addChild(callView(sdk, theme, "Background result", {}));
  box.addChild(resultView(sdk, theme, message, expanded));
  return box;
}
