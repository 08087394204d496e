import type { Report, Run } from "../../contract/run.ts";
import type { Attempt } from "../../landing/apply.ts";
import { summary } from "../../reports/terminal.ts";
import type { Done } from "../../runs/actions.ts";
import { reportOf } from "../../runs/lookup.ts";
import type { Store } from "../../store/store.ts";
import { inert } from "../../text/plain.ts";

export const EXIT = { done: 0, failed: 1, refused: 2, paused: 3 } as const;

/** For a run or a workflow. One that is still active was left with the workers, and counts as paused. */
export function exitCodeOf({ status, changes }: { status: string; changes?: Run["changes"] }): number {
  if (status === "failed" || changes?.state === "conflict") return EXIT.failed;
  return status === "completed" ? EXIT.done : EXIT.paused;
}

export function print(text: string): void {
  if (text) process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
}

/** JSON leaves the C1 controls as they are, and a terminal would act on them. */
export function printJson(value: unknown): void {
  print(inert(JSON.stringify(value, null, 2)));
}

export function warn(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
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
}

/** Says how an action on a run went, and returns the exit code. */
export function printAttempt(report: Report, { ok, message }: Attempt, json: boolean): number {
  if (json) printJson(report.run);
  if (json || !ok) warn(message);
  else print(`${inert(message)}\n${summary(report)}`);
  return ok ? EXIT.done : EXIT.failed;
}

export function printDone({ store, json }: { store: Store; json: boolean }, { record, ...attempt }: Done): number {
  return printAttempt(reportOf(store, record), attempt, json);
}
