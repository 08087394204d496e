import type { Run } from "../contract/run.ts";
import { inert } from "../text/plain.ts";

export const EXIT = { done: 0, failed: 1, refused: 2, paused: 3 } as const;

export function exitCodeOf({ status, changes }: Run): number {
  if (status === "failed" || changes.state === "conflict") return EXIT.failed;
  return status === "paused" || status === "stopped" ? EXIT.paused : EXIT.done;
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
