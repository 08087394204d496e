// Reports for a person at a shell.

import type { Surface } from "../contract/manage.ts";
import { isActive, isIsolated, type Report, type Run } from "../contract/run.ts";
import { clip, counted, inert, oneLine, shellWord } from "../text/plain.ts";
import { changesOf, usageOf } from "./report.ts";
import { changesStateOf, dollars, statusOf, timeOf, wakeText, withItsEnd } from "./words.ts";

export function nextCommands({ run, waker, rival }: Report, surface: Surface): string[] {
  const { id, status, reason, mode, changes, warnings, question, retryAt } = run;
  const program = surface === "slash" ? "/belay" : "belay";
  if (isActive({ status })) return question ? [`${program} steer ${id} ANSWER`] : [];
  if (question && status === "paused") return [`${program} resume ${id} ANSWER`];
  const elsewhere = `${program} resume ${id} --model MODEL`;
  if (waker) return [elsewhere, `${program} pause ${id}`];
  if (reason === "blocked")
    return [`once the runs that it comes after have landed, ${program} resume ${id}`, `${program} stop ${id}`];
  const isInTree = (changes.state === "applied") !== warnings.some(({ code }) => code === "tree-differs");
  return [
    ...(status === "paused" || status === "failed" ? ["resume"] : []),
    ...(retryAt ? ["resume --model MODEL"] : []),
    ...(reason === "verify" && isIsolated(mode) && changes.state === "held" ? ["shell"] : []),
    ...(changes.state === "none"
      ? []
      : ["diff", isInTree ? "undo" : changes.state === "conflict" ? "apply --markers" : "apply"]),
  ].map((command) => {
    const [verb, ...flags] = command.split(" ");
    if (verb === "apply" && rival) return `${program} undo ${rival}, then ${program} apply ${id}`;
    // In Pi, a shell takes one command.
    return [program, verb, id, ...flags, ...(verb === "shell" && surface === "slash" ? ["COMMAND"] : [])].join(" ");
  });
}

export function rows(pairs: readonly (readonly [string, string | undefined])[]): string[] {
  return pairs.flatMap(([label, value]) =>
    value ? `  ${label.padEnd(11)}${value.replace(/\n+/g, `\n${" ".repeat(13)}`)}` : [],
  );
}

/** How a run stands and what can be done next. */
export function summary(report: Report, surface: Surface = "cli"): string {
  const { run, notes } = report;
  const lines = rows([
    ["error", run.error],
    ...run.warnings.map(({ code, text }) => ["warning", `${text} (${code})`] as const),
    ["cut short", run.interrupted],
    ["asks", run.question],
    ["limit", wakeText(report)],
    ["changes", changesOf(run, 20, report.landed) ?? (isIsolated(run.mode) ? "none" : undefined)],
    ...run.evidence.map(
      ({ check, detail }) =>
        [check, run.error?.includes(detail) ? "failed, as the error says" : withItsEnd(detail, 600)] as const,
    ),
    ...notes.map((note) => ["note", note] as const),
    ["next", nextCommands(report, surface).join("  |  ")],
  ]);
  return inert([`${run.id}  ${statusOf(run)}  ${run.name}  (${usageOf(run)})`, ...lines].join("\n"));
}

export function details(report: Report, recentCalls: readonly string[], surface?: Surface): string {
  const { run } = report;
  const { checkpoint } = run;
  const lines = rows([
    ["agent", `${run.agent}, ${run.mode} mode, ${run.model}`],
    ["task", run.task === run.name ? undefined : oneLine(run.task, 500)],
    ["started", timeOf(run.startedAt, true)],
    ["workspace", run.workspace],
    ["tools", run.tools.join(" ") || "none"],
    ["checkpoint", checkpoint && `git --git-dir=${shellWord(checkpoint.repo)} show ${checkpoint.commit}:FILE`],
    ...recentCalls.map((call, index) => [index ? "" : "last calls", call] as const),
  ]);
  return [summary(report, surface), inert(lines.join("\n"))].join("\n");
}

export function table(runs: readonly Run[]): string {
  const changes = (run: Run): string =>
    run.changes.state === "none" ? "-" : `${changesStateOf(run)}, ${counted(run.changes.files.length, "file")}`;
  const cells = [
    ["ID", "STATUS", "MODE", "CHANGES", "NAME", "STARTED", "COST"],
    ...runs.map((run) => [
      run.id,
      statusOf(run) + (run.warnings.length ? " !" : ""),
      run.mode,
      changes(run),
      clip(inert(run.name), 60),
      timeOf(run.startedAt, true),
      run.usage.cost ? dollars(run.usage.cost) : "-",
    ]),
  ];
  const key = runs.some(({ warnings }) => warnings.length)
    ? '\n"!" marks a run with a warning, which "show" prints.'
    : "";
  return columns(cells) + key;
}

export function columns(cells: readonly (readonly string[])[]): string {
  const widths = cells.reduce<number[]>(
    (most, row) => row.map((cell, column) => Math.max(cell.length, most[column] ?? 0)),
    [],
  );
  const padded = (cell: string, column: number): string => cell.padEnd(widths[column] ?? 0);
  return cells.map((row) => row.map(padded).join("  ").trimEnd()).join("\n");
}

export function crashNotice(runs: readonly { id: string; name: string; workflow?: string }[]): string {
  const ways = runs.map(({ id, name, workflow }) =>
    workflow ? `  belay workflow resume ${workflow}` : `  belay resume ${id}   # ${name}`,
  );
  const lines = [...new Set(ways)].slice(0, 10);
  return inert([`Belay paused ${counted(runs.length, "run")} after a crash. The work is kept:`, ...lines].join("\n"));
}

export function unappliedNotice(runs: readonly Run[]): string {
  const line = ({ id, name, changes, workspace }: Run): string =>
    `  ${id}  ${changes.state}  ${name}  ${workspace ?? "(in its checkpoint)"}`;
  const lead = 'Belay keeps work that is not in your tree. "belay status" gives the next command for each run:';
  return inert([lead, ...runs.map(line)].join("\n"));
}

export const unattendedNotice = (runs: number): string =>
  `Belay has left ${counted(runs, "run")} with the workers. "belay collect" takes the results.`;

/** What a quit has paused, and how to go on with it. */
export function pausedNotice(
  paused: readonly { id: string; name: string; question?: string }[],
  surface: Surface,
): string {
  const program = surface === "slash" ? "/belay" : "belay";
  const lines = paused
    .slice(0, 10)
    .map(({ id, name, question }) => `  ${id}  ${oneLine(name, 40)}${question ? "  (waits for your answer)" : ""}`);
  const more = paused.length > 10 ? [`  and ${paused.length - 10} more`] : [];
  const answer = paused.some(({ question }) => question) ? ` To answer: ${program} resume ID ANSWER.` : "";
  const way = `To go on: ${program} resume --all.${answer} To see how they stand: ${program} status.`;
  return inert([`Belay paused ${counted(paused.length, "run")}. The work is kept:`, ...lines, ...more, way].join("\n"));
}
