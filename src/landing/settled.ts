// What a child has made of a conflict that went back to it.

import { lostOf, textOf } from "../git/edits.ts";
import { type Edit, type Entry, entryOf, same } from "../git/entry.ts";
import { hasMarkers, mergeEdits, withRunsSide } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import type { Changes } from "../rules/lifecycle/changes.ts";
import { listed } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import type { Candidate, Obstacle } from "./attempt.ts";
import { conflictMessage } from "./conflict-message.ts";

type Repair = NonNullable<Changes["repair"]>;

const names = (paths: readonly RawPath[]): string => listed(paths.map(toText), 10);

/** Others' edits that did not conflict, in the files that the child has changed since the merge. */
async function editsAtRisk({ project: { repo }, commits }: IsolatedWork, { from, files, merged }: Repair) {
  if (!merged) return [];
  const rewritten = new Map((await repo.edits(merged, commits.after)).map(({ path, after }) => [path, after]));
  const found: { edit: Edit; now: Entry | undefined }[] = [];
  for (const edit of (await repo.edits(from.after, merged)).filter(({ path }) => rewritten.has(path))) {
    const marked = files.includes(edit.path) && (await textOf(repo, edit.after?.blob));
    const bytes = marked ? Buffer.from(withRunsSide(marked), "latin1") : undefined;
    if (bytes) await repo.commit([], { blobs: [bytes] });
    const after = edit.after && bytes ? entryOf(edit.after.mode, bytes) : edit.after;
    if (!same(edit.before, after)) found.push({ edit: { ...edit, after }, now: rewritten.get(edit.path) });
  }
  return found;
}

/** Puts back those that the child has dropped. Returns the files in which its own lines are in the way of that. */
async function restore(work: IsolatedWork, repair: Repair): Promise<RawPath[]> {
  const { project, commits } = work;
  const { repo } = project;
  const [atRisk, tree] = await Promise.all([editsAtRisk(work, repair), repo.treeOf(commits.after)]);
  const edits = atRisk.map(({ edit }) => edit);
  const restored = await project.exclusively(() => mergeEdits(repo, tree, edits));
  const lost = await lostOf(
    repo,
    atRisk.filter(({ edit }) => restored.stuck.includes(edit)),
  );
  if (!lost.length && restored.tree !== tree) await moveTo(work, commits, "Put back others' edits", restored.tree);
  return lost.map(({ path }) => path);
}

async function moveTo(work: IsolatedWork, onto: Repair["from"], message: string, tree: string): Promise<void> {
  const commits = await work.history.add({ ...onto, after: work.commits.after }, message, { tree });
  const checkpoint = { ...(await work.history.describe(commits)), repair: undefined };
  if (work.isCurrent) await work.checkOut(checkpoint);
  else work.keep({ ...checkpoint, generation: undefined });
}

/** What keeps the child's settling from landing. With no repair left, markers that remain are given up on. */
export async function unsettledConflict({ work, canRepair }: Candidate): Promise<Obstacle | undefined> {
  const { project, record, commits, lease } = work;
  const { repair } = record.changes;
  if (!repair) return undefined;
  const marked = await hasMarkers(project.repo, commits.after, repair.files);
  if (marked.length && canRepair)
    return {
      kind: "conflict",
      files: marked.map(toText),
      inWorkspace: true,
      message: await conflictMessage(work, marked),
    };
  // Back to the child's own version, which a later merge can take. The attempt stays in the run's history.
  const giveUp = async (): Promise<void> =>
    moveTo(work, repair.from, "Leave the conflict unsettled", await project.repo.treeOf(repair.from.after));
  if (marked.length) return giveUp().then(() => undefined);

  const stuck = await restore(work, repair);
  const settled = `The child settled a conflict with someone else's edits in ${names(repair.files)}`;
  if (!stuck.length)
    return void lease.warn("merged-conflict", `${settled}. Check that what they meant is still there.`);
  await giveUp();
  lease.warn("merged-conflict", `${settled}, and dropped their other edits to ${names(stuck)}. So that was not taken.`);
  lease.advance({ type: "conflicted" });
  lease.update();
  return { kind: "conflict", files: repair.files.map(toText), inWorkspace: false };
}
