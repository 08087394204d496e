// What a child is told of a conflict whose markers are in its workspace.

import { leftOf, textOf } from "../git/edits.ts";
import { conflictsIn, SIDES_IN_FILES } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { clip, listed } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { editsOf } from "./observe.ts";
import { othersLanded, titleOf } from "./other-runs.ts";

const MOST_SHOWN = { files: 10, characters: 6000 };

/** Returns a function that names who has written in a file since the child began: some runs, or else the user. */
async function authorsSinceStart({ lease, record, project: { repo }, commits }: IsolatedWork) {
  const from = record.changes.repair?.from ?? commits;
  const [then, now] = await Promise.all([from, commits].map(({ landed, before }) => repo.files(landed ?? before)));
  const others = othersLanded(lease);
  return async (path: RawPath): Promise<string> => {
    const names: string[] = [];
    for (const { other, landed } of others.filter(({ other }) => other.changes.files.includes(toText(path)))) {
      const edits = (await editsOf(repo, landed)).filter((edit) => edit.path === path);
      const leftIn = async (files: typeof now): Promise<number> => {
        const versions = edits.map((edit) => ({ edit, now: files?.get(path) }));
        return (await leftOf(repo, versions)).length;
      };
      if ((await leftIn(now)) > (await leftIn(then))) names.push(`run ${titleOf(other)}`);
    }
    return names.join(" and ") || "the user";
  };
}

export async function conflictMessage(work: IsolatedWork, paths: readonly RawPath[]): Promise<string> {
  const { repo } = work.project;
  const files = await repo.files(work.commits.after);
  const authorOf = await authorsSinceStart(work).catch(() => undefined);
  const shown: string[] = [];
  for (const path of paths.slice(0, MOST_SHOWN.files)) {
    const text = toText((await textOf(repo, files.get(path)?.blob)) ?? "");
    const author = (await authorOf?.(path).catch(() => undefined)) ?? "someone else";
    shown.push(`${toText(path)}:`, ...conflictsIn(text, `written by ${author}`, "written by you"));
  }
  return [
    `[Belay] Others changed the same lines meanwhile. Your workspace now has their changes, with conflict markers in: ${listed(paths.map(toText), 50)}.`,
    clip(shown.join("\n"), MOST_SHOWN.characters),
    `${SIDES_IN_FILES} Keep what both sides meant, remove the markers, then answer again with your whole report.`,
  ].join("\n");
}
