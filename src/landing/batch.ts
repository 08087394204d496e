// Several candidates as one: merged in their order, verified once in the first one's workspace, and written together.

import { TreeMoved } from "../git/journaled-write.ts";
import { merge } from "../git/merge.ts";
import type { RawPath } from "../git/paths.ts";
import { recordTrial, type Trial } from "../work/isolated/verifying.ts";
import type { RunEvent } from "../work/project.ts";
import type { Verify } from "../work/work.ts";
import { branchObstacle, type Landing, landedEvent } from "./attempt.ts";

/** A member, and the trees before and after its changes. */
interface Part<Member> {
  member: Member;
  now: string;
  tree: string;
  changed: RawPath[];
}

export interface Batch<Member> {
  parts: [Part<Member>, ...Part<Member>[]];
  lastLanding: string | undefined;
}

/** Leaves out each member that conflicts or may not land. Undefined if that is the first, or leaves it alone. Needs the lock. */
export async function mergeBatch<Member extends Landing>(
  members: readonly Member[],
): Promise<Batch<Member> | undefined> {
  const { project } = (members[0] as Member).work;
  const { repo } = project;
  const paths = await Promise.all(members.map(({ work }) => work.history.paths(work.commits)));
  let now = (await project.baseline(paths.flat())).tree;
  const parts: Part<Member>[] = [];
  for (const [nth, member] of members.entries()) {
    const { landed, before, after } = member.work.commits;
    const [base, theirs] = await Promise.all([repo.treeOf(landed ?? before), repo.treeOf(after)]);
    const { tree, conflicts } = await merge(repo, { tree: base }, { tree: now }, { tree: theirs });
    if (conflicts.length || (await branchObstacle(member))) continue;
    parts.push({ member, now, tree, changed: paths[nth] ?? [] });
    now = tree;
  }
  const [first, ...rest] = parts;
  return first && first.member === members[0] && rest.length
    ? { parts: [first, ...rest], lastLanding: project.lastLanding() }
    : undefined;
}

const treeOf = <Member>({ parts }: Batch<Member>): string => parts.at(-1)?.tree ?? "";

export function verifyBatch(batch: Batch<Landing>, verify: Verify): Promise<Trial> {
  const { work, signal } = batch.parts[0].member;
  return work.tryTree(treeOf(batch), [...new Set(batch.parts.flatMap(({ changed }) => changed))], verify, signal);
}

/**
 * Writes all of a batch that has passed, or nothing. Needs both locks. If it writes nothing, it returns the members that
 * stood in the way: none, if another landing did.
 */
export async function writeBatch<Member extends Landing>(
  batch: Batch<Member>,
  trial: Trial,
): Promise<Member[] | undefined> {
  const { parts } = batch;
  const { project } = parts[0].member.work;
  if (project.lastLanding() !== batch.lastLanding) return [];
  const events: RunEvent[] = [];
  const hindered: Member[] = [];
  for (const { member, now, tree } of parts) {
    if (member.signal.aborted || (await branchObstacle(member))) hindered.push(member);
    else events.push(await landedEvent(member.work, { now, tree, conflicts: [] }));
  }
  const edits = await project.repo.edits(parts[0].now, treeOf(batch));
  const moved = new Set(edits.flatMap((edit) => (project.isUntouched([edit]) ? [] : edit.path)));
  for (const { member, changed } of parts)
    if (member.signal.aborted || changed.some((path) => moved.has(path))) hindered.push(member);
  if (hindered.length) return hindered;

  project.writer.checkWritable(edits);
  // Before the write, which stores each run as it then is.
  for (const { member, changed } of parts) recordTrial(member.work.lease, changed, trial);
  try {
    await project.write(events as [RunEvent], edits);
    return undefined;
  } catch (error) {
    for (const { member } of parts) member.work.lease.dropEvidence(({ check }) => check === "verify");
    if (error instanceof TreeMoved) return [];
    throw error;
  }
}
