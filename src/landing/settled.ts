// What a child has made of a conflict that went back to it.

import { sideOf, textOf } from "../git/edits.ts";
import { type Edit, entryOf } from "../git/entry.ts";
import { hasMarkers, merge, withRunsSide } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import type { Changes } from "../rules/lifecycle/changes.ts";
import { isPartlyLost } from "../rules/lines.ts";
import { listed } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import type { Candidate, Obstacle } from "./attempt.ts";

type Repair = NonNullable<Changes["repair"]>;

const names = (paths: readonly RawPath[]): string => listed(paths.map(toText), 10);

/** Others' edits that did not conflict, and that the child has since taken out of the merged files. */
async function lostEdits(
  { project: { repo }, commits }: IsolatedWork,
  { from, files, merged }: Repair,
): Promise<Edit[]> {
  if (!merged) return [];
  const rewritten = new Map((await repo.edits(merged, commits.after)).map(({ path, after }) => [path, after]));
  const lost: Edit[] = [];
  for (const edit of (await repo.edits(from.after, merged)).filter(({ path }) => rewritten.has(path))) {
    const { path } = edit;
    const marked = await textOf(repo, edit.after?.blob);
    const after = marked && files.includes(path) ? withRunsSide(marked) : marked;
    const [before, now] = [await textOf(repo, edit.before?.blob), await textOf(repo, rewritten.get(path)?.blob)];
    if (!isPartlyLost({ before, after, now })) continue;
    const bytes = Buffer.from(after ?? "", "latin1");
    await repo.commit([], { blobs: [bytes] });
    lost.push({ ...edit, after: edit.after && entryOf(edit.after.mode, bytes) });
  }
  return lost;
}

/** Puts such edits back. Returns the files in which the child's own lines are in the way. */
async function restore(work: IsolatedWork, lost: Edit[]): Promise<RawPath[]> {
  const { project, commits } = work;
  const tree = await project.repo.treeOf(commits.after);
  const restored = await project.exclusively(() =>
    merge(project.repo, { tree, files: sideOf(lost, "before") }, { tree, files: sideOf(lost, "after") }, { tree }),
  );
  if (!restored.conflicts.length) await moveTo(work, commits, "Put back others' edits", restored.tree);
  return restored.conflicts;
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
  if (marked.length && canRepair) return { kind: "conflict", files: marked.map(toText), inWorkspace: true };
  // Back to the child's own version, which a later merge can take. The attempt stays in the run's history.
  const giveUp = async (): Promise<void> =>
    moveTo(work, repair.from, "Leave the conflict unsettled", await project.repo.treeOf(repair.from.after));
  if (marked.length) return giveUp().then(() => undefined);

  const lost = await lostEdits(work, repair);
  const stuck = lost.length ? await restore(work, lost) : [];
  const settled = `The child settled a conflict with someone else's edits in ${names(repair.files)}`;
  if (!stuck.length)
    return void lease.warn("merged-conflict", `${settled}. Check that what they meant is still there.`);
  await giveUp();
  lease.warn("merged-conflict", `${settled}, and dropped their other edits to ${names(stuck)}. So that was not taken.`);
  lease.advance({ type: "conflicted" });
  lease.update();
  return { kind: "conflict", files: repair.files.map(toText), inWorkspace: false };
}
