// Pi writes a command's long output to a log in the temp folder, and never removes it. A run keeps a list of its own.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fields, text } from "../base/shape.ts";
import { appendStored, type Kind, readStoredLines } from "../base/stored.ts";

const OUTPUT_LOG: Kind<{ file: string }> = { name: "list of output logs", format: 1, shape: fields({ file: text }) };

const listIn = (runFolder: string): string => join(runFolder, "output-logs.jsonl");

export const noteOutputLog = (runFolder: string, file: string): void =>
  appendStored(OUTPUT_LOG, listIn(runFolder), { file });

export function removeOutputLogs(runFolder: string): void {
  for (const { file } of readStoredLines(OUTPUT_LOG, listIn(runFolder))) rmSync(file, { force: true });
  rmSync(listIn(runFolder), { force: true });
}
