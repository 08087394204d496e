import { boolean, fields, number, oneFieldOf, optional, text } from "../base/shape.ts";
import { appendStored, type Kind, readStoredLines, storedLine } from "../base/stored.ts";
import type { RunRecord } from "./record.ts";
import { isUsage } from "./record-shape.ts";

export interface JournaledCall {
  id: string;
  /** The tool and its main argument, as they are shown. */
  summary: string;
  tool: string;
  argument: string;
  /** When it began, by the clock that dates the transcript. */
  at?: number;
  /** Missing while the call runs, or if its owner died first. */
  result?: { ok: boolean; text: string };
}

/** How a running child stands, once it has heard every message. Appending this costs far less than replacing its record. */
export type Progress = Pick<RunRecord, "revision" | "usage">;

type Start = { start: string; summary: string; tool?: string; argument?: string; at?: number };

type Line = Start | { end: string; ok: boolean; text: string } | { progress: Progress };

const isLine = oneFieldOf<Line>({
  start: fields({ start: text, summary: text, tool: optional(text), argument: optional(text), at: optional(number) }),
  end: fields({ end: text, ok: boolean, text }),
  progress: fields({ progress: fields<Progress>({ revision: optional(number), usage: isUsage }) }),
});

const JOURNAL: Kind<Line & { at?: number }> = { name: "run journal", format: 1, shape: isLine };

/** Each tool call's start and result. Pi's transcript alone cannot say which calls had begun at a crash. */
export class Journal {
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
  }

  #lines(): Line[] {
    return readStoredLines(JOURNAL, this.#file);
  }

  started({ id, summary, tool, argument }: Omit<JournaledCall, "result" | "at">): void {
    appendStored(JOURNAL, this.#file, { start: id, summary, tool, argument, at: Date.now() });
  }

  ended(id: string, ok: boolean, text: string): void {
    appendStored(JOURNAL, this.#file, { end: id, ok, text, at: Date.now() });
  }

  progressed({ revision, usage }: Progress): void {
    appendStored(JOURNAL, this.#file, { progress: { revision, usage } });
  }

  lastProgress(): Progress | undefined {
    return this.#lines().findLast((line) => "progress" in line)?.progress;
  }

  /** The file's text for another store, whose record counts its revisions afresh. */
  withoutProgress(): string {
    return this.#lines()
      .flatMap((line) => ("progress" in line ? [] : storedLine(JOURNAL, line)))
      .join("");
  }

  /** The file's text for a retry: the calls that were over before `time`, by the clock that dates the transcript. */
  before(time: number): string {
    const lines = readStoredLines(JOURNAL, this.#file).filter((line) => !("progress" in line));
    const end = lines.findIndex((line) => "start" in line && (line.at ?? 0) >= time);
    return lines
      .slice(0, end < 0 ? undefined : end)
      .map((line) => storedLine(JOURNAL, line))
      .join("");
  }

  calls(): JournaledCall[] {
    const calls: JournaledCall[] = [];
    for (const line of this.#lines()) {
      if ("start" in line) {
        // The first release stored only the summary.
        const { start: id, summary, at, tool = summary.split(": ", 1).join() } = line;
        calls.push({ id, summary, at, tool, argument: line.argument ?? summary.slice(tool.length + 2) });
      } else if ("end" in line) {
        // Some providers use a call's id again in later turns.
        const call = calls.findLast(({ id }) => id === line.end);
        if (call) call.result = { ok: line.ok, text: line.text };
      }
    }
    return calls;
  }
}
