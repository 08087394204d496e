// What a child is told of a conflict whose markers are in its workspace.

import { leftOf, textOf } from "../git/edits.ts";
import { conflictsIn, SIDES_IN_FILES } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { canUndo, landedPart } from "../rules/lifecycle/changes.ts";
import { clip, listed, oneLine } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { editsOf } from "./observe.ts";

const MOST_SHOWN = { files: 10, characters: 6000 };

/** The runs whose lines have come into a file since the child began. Undefined if there are none, so that it was the user. */
async function runsThatWrote(
  { lease, record, project, commits }: IsolatedWork,
  path: RawPath,
): Promise<string | undefined> {
  const { repo } = project;
  const from = record.changes.repair?.from ?? commits;
  const [then, now] = await Promise.all([from, commits].map(({ landed, before }) => repo.files(landed ?? before)));
  const names: string[] = [];
  for (const { id, name, plan, changes } of lease.store.readAll(lease.store.ids())) {
    if (id === record.id || plan.project !== project.root || !changes.files.includes(toText(path))) continue;
    const landed = changes.commits && canUndo(changes, true) ? await editsOf(repo, landedPart(changes.commits)) : [];
    const leftIn = async (files: typeof now): Promise<number> =>
      (
        await leftOf(
          repo,
          landed.flatMap((edit) => (edit.path === path ? { edit, now: files?.get(path) } : [])),
        )
      ).length;
    if ((await leftIn(now)) > (await leftIn(then))) names.push(`run ${id} (${oneLine(name, 40)})`);
  }
  return names.join(" and ") || undefined;
}

export async function conflictMessage(work: IsolatedWork, paths: readonly RawPath[]): Promise<string> {
  const { repo } = work.project;
  const files = await repo.files(work.commits.after);
  const shown: string[] = [];
  for (const path of paths.slice(0, MOST_SHOWN.files)) {
    const text = toText((await textOf(repo, files.get(path)?.blob)) ?? "");
    const author = await runsThatWrote(work, path).catch(() => "someone else");
    shown.push(`${toText(path)}:`, ...conflictsIn(text, `written by ${author ?? "the user"}`, "written by you"));
  }
  return [
    `[Belay] Others changed the same lines meanwhile. Your workspace now has their changes, with conflict markers in: ${listed(paths.map(toText), 50)}.`,
    clip(shown.join("\n"), MOST_SHOWN.characters),
    `${SIDES_IN_FILES} Keep what both sides meant, remove the markers, then answer again with your whole report.`,
  ].join("\n");
}
