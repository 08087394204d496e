// Ties a writer's checkpoints to the replies in its transcript. It only notes commits that are made anyway.

import { truncateSync } from "node:fs";
import { join } from "node:path";
import { among, boolean, fields, number, oneFieldOf, optional, text } from "../../base/shape.ts";
import { appendStored, type Kind, readStoredLines } from "../../base/stored.ts";
import { statOf } from "../../git/entry.ts";
import type { Commits } from "../../rules/lifecycle/changes.ts";
import type { Files } from "../../store/record.ts";
import { isFiles } from "../../store/record-shape.ts";
import { attempt } from "../../text/plain.ts";
import { seenFile } from "../last-seen.ts";

interface RequestLine {
  /** The id of the transcript's last entry when the model was asked. */
  request: string;
  /** How long the list of files that the child has seen was, in bytes. */
  seen: number;
  /** Missing while the workspace is still being made, and for most requests of a direct writer. */
  files?: Files;
  /** Set for a direct writer: whether this is its first request since it was launched or resumed. */
  inPlace?: "first" | "later";
}

/** A checkpoint that differs from its first parent by what the run did. `before` is the same tree without the run. */
type ChangeLine = { commit: string; before: string };

/** `acts` says whether the changes that follow are those of the latest reply, and not of a `verify`. */
type Line = RequestLine | ChangeLine | { opened: Files } | { acts: boolean };

const MARKS: Kind<Line> = {
  name: "list of steps",
  format: 1,
  shape: oneFieldOf<Line>({
    request: fields<RequestLine>({
      request: text,
      seen: number,
      files: optional(isFiles),
      inPlace: optional(among("first", "later")),
    }),
    commit: fields<ChangeLine>({ commit: text, before: text }),
    opened: fields({ opened: isFiles }),
    acts: fields({ acts: boolean }),
  }),
};

export const marksFile = (runFolder: string): string => join(runFolder, "steps.jsonl");

/** Writes a run's marks. A full disk must not fail its child, so a mark may be lost, and its step is then refused. */
export class StepMarks {
  readonly #folder: string;
  #acts?: boolean;

  constructor(runFolder: string) {
    this.#folder = runFolder;
  }

  #append(line: Line): void {
    attempt(() => appendStored(MARKS, marksFile(this.#folder), line));
  }

  requested(request: string, more: Pick<RequestLine, "files" | "inPlace">): void {
    this.#acts = undefined;
    this.#append({ request, seen: statOf(seenFile(this.#folder))?.size ?? 0, ...more });
  }

  opened(files: Files): void {
    this.#append({ opened: files });
  }

  /** Call it once every earlier change is marked: a direct writer's checkpoint may come after its next request. */
  acting(isChild: boolean): void {
    if (this.#acts !== isChild) this.#append({ acts: isChild });
    this.#acts = isChild;
  }

  changed({ before, after }: Commits): void {
    this.#append({ commit: after, before });
  }

  /** Gives a function that removes every mark made after this moment. That needs no room on the disk. */
  savepoint(): () => void {
    const file = marksFile(this.#folder);
    const size = statOf(file)?.size ?? 0;
    return () => void attempt(() => truncateSync(file, size));
  }
}

/** What is known of the files around one request. */
export interface Mark {
  /** As they were before its reply. Missing if no checkpoint had been made, or was made later, that could tell. */
  files?: Files;
  isInPlace: boolean;
  seen: number;
  /** The checkpoints that its reply made. */
  commits: string[];
}

type Request = RequestLine & { changes: (ChangeLine & { isChild: boolean })[] };

/** The requests, in groups that each begin with a launch or a resume of a direct writer. */
function stretchesIn(lines: readonly Line[]): Request[][] {
  const stretches: Request[][] = [];
  let unopened: Request[] = [];
  let actor: { request?: Request; isChild: boolean } | undefined;
  for (const line of lines) {
    if ("request" in line) {
      const request = { ...line, changes: [] };
      if (line.inPlace !== "later") stretches.push([]);
      stretches.at(-1)?.push(request);
      if (!line.files && !line.inPlace) unopened.push(request);
    } else if ("opened" in line) {
      for (const request of unopened) request.files = line.opened;
      unopened = [];
    } else if ("acts" in line) {
      actor = { request: stretches.at(-1)?.at(-1), isChild: line.acts };
    } else {
      actor?.request?.changes.push({ ...line, isChild: actor.isChild });
    }
  }
  return stretches;
}

/** The checkout is read only when a direct writer changes it, so the nearest such moment stands for the others. */
function nearestFiles(stretch: readonly Request[], at: number): Files | undefined {
  const ahead = (change?: ChangeLine): Files | undefined =>
    change && { before: change.before, after: `${change.commit}^1` };
  const last = stretch.findLast(({ changes }, index) => index < at && changes.length)?.changes.at(-1);
  return (
    ahead(stretch[at]?.changes[0]) ??
    (last && { before: last.before, after: last.commit }) ??
    ahead(stretch.find(({ changes }) => changes.length)?.changes[0]) ??
    stretch[0]?.files
  );
}

/** By the id of the entry that each request followed. */
export function readMarks(runFolder: string): Map<string, Mark> {
  const marks = stretchesIn(readStoredLines(MARKS, marksFile(runFolder))).flatMap((stretch) =>
    stretch.map(({ request, seen, files, inPlace, changes }, at): [string, Mark] => [
      request,
      {
        seen,
        isInPlace: Boolean(inPlace),
        files: inPlace ? nearestFiles(stretch, at) : files,
        commits: changes.flatMap(({ commit, isChild }) => (isChild ? commit : [])),
      },
    ]),
  );
  return new Map(marks);
}

/** Commits that lead to all that a run's steps need. */
export function markedCommits(runFolder: string): string[] {
  return readStoredLines(MARKS, marksFile(runFolder)).flatMap((line) => {
    const files = "opened" in line ? line.opened : "request" in line ? line.files : undefined;
    return files ? [files.before, files.after] : "commit" in line ? line.commit : [];
  });
}
