import type { CliResult } from "../../contract/cli.ts";
import { isActive, isKeptOut, type Run } from "../../contract/run.ts";
import { commandNote } from "../../reports/command.ts";
import { summary } from "../../reports/terminal.ts";
import { warningLine } from "../../reports/words.ts";
import type { Store } from "../../store/store.ts";
import { inert } from "../../text/plain.ts";

export const EXIT = { done: 0, failed: 1, refused: 2, paused: 3 } as const;

/** For a run or a workflow. One that is still active was left with the workers, and counts as paused. */
export function exitCodeOf(run: Run | { status: string }): number {
  const { status } = run;
  if (status === "failed" || ("changes" in run && isKeptOut(run))) return EXIT.failed;
  return status === "completed" ? EXIT.done : EXIT.paused;
}

let hasNamedProgram = false;

/** Once, and on standard error, so that a pipe gets what it always got. */
function nameProgram(printed: string): void {
  const note = !hasNamedProgram && commandNote(printed);
  if (!note) return;
  hasNamedProgram = true;
  process.stderr.write(`${note}\n`);
}

export function print(text: string): void {
  if (text) process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
  nameProgram(text);
}

/** JSON leaves the C1 controls as they are, and a terminal would act on them. */
export function printJson(value: unknown): void {
  process.stdout.write(`${inert(JSON.stringify(value, null, 2))}\n`);
}

/** Ends a command that worked: prints `value` for `--json`, and else `text`. */
export function printDone(json: boolean, value: unknown, text: string): number {
  if (json) printJson(value);
  else print(text);
  return EXIT.done;
}

export function warn(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
  nameProgram(text);
}

export const isScreen = (stream: NodeJS.WriteStream): boolean => Boolean(stream.isTTY) && process.env.TERM !== "dumb";

const COLOURS: Record<string, number> = { completed: 32, failed: 31, paused: 33, running: 36 };

/** Writes a summary or a table of runs. A terminal gets the status after each id in colour. */
export function printRuns(text: string, stream: NodeJS.WriteStream = process.stdout): void {
  const paint = (_line: string, id: string, status: string): string => `${id}\x1b[${COLOURS[status]}m${status}\x1b[39m`;
  const plain = inert(text);
  stream.write(
    `${isScreen(stream) && !process.env.NO_COLOR ? plain.replace(/^(\w{10} {2})(completed|failed|paused|running)/gm, paint) : plain}\n`,
  );
  nameProgram(text);
}

/** The answer goes to standard output and the rest to standard error, so that a pipe gets the answer alone. */
export function printResult({ report }: CliResult, { json, store }: { json: boolean; store: Store }): number {
  const { id, reason } = report.run;
  if (json) {
    printJson(report.run);
    if (reason === "user" || reason === "shutdown") warn(`Paused. Go on with: belay resume ${id}`);
    if (isActive(report.run)) warn(report.notes.join("\n"));
  } else {
    for (const warning of report.run.warnings) warn(warningLine(warning, 2000));
    print(inert(store.readAnswer(id)));
    printRuns(summary({ ...report, run: { ...report.run, warnings: [] } }), process.stderr);
  }
  return exitCodeOf(report.run);
}

/** For several runs: a failure outranks a refusal, and that a pause. */
export const worstCode = (codes: readonly number[]): number =>
  codes.some(Boolean) ? Math.min(...codes.filter(Boolean)) : EXIT.done;
