import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import { joined, sideOf } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { toText } from "../git/paths.ts";
import type { Repository } from "../git/repository.ts";
import { type Commits, canApply, canDiscard, landedPart } from "../rules/lifecycle/changes.ts";
import type { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Project } from "../work/project.ts";
import type { Candidate, Obstacle } from "./attempt.ts";
import { differingFiles, editsOf } from "./observe.ts";
import { LandingQueue } from "./queue.ts";
import { transfer } from "./transfer.ts";

/** What an action did. If it is not `ok`, the tree is as it was. */
export interface Attempt {
  ok: boolean;
  message: string;
}

/** The two sides of these edits as commits, with all other files as in `around`. No ref keeps them. */
async function commitsOf(repo: Repository, edits: readonly Edit[], around?: string): Promise<Commits> {
  const tree = around && (await repo.treeOf(around));
  const [before = "", after = ""] = await repo.commit([
    { message: "Before", tree, files: sideOf(edits, "before") },
    { message: "After", tree, files: sideOf(edits, "after"), parents: [around] },
  ]);
  return { before, after };
}

/** Redoes a direct writer's changes. */
async function redo(lease: Lease, commits: Commits, edits: Edit[], markers: boolean, signal: AbortSignal) {
  const event = async () => ({ type: "redone" }) as const;
  const { conflicts } = await transfer(lease, {
    direction: "apply",
    around: commits.before,
    edits,
    event,
    markers,
    signal,
  });
  if (conflicts.length)
    return { kind: "conflict", files: conflicts.map(toText), inWorkspace: false } satisfies Obstacle;
  // It ran on the checkout as that was then.
  lease.dropEvidence(({ check }) => check === "verify");
  return undefined;
}

/** Lands those of an applied run's edits that have left the tree. The run keeps all of its changes either way. */
async function landAgain(candidate: Candidate, edits: Edit[], signal: AbortSignal): Promise<Obstacle | undefined> {
  const { lease, project, record, commits } = candidate.work;
  const { changes, evidence } = record;
  const checkpoint = {
    commits: await commitsOf(project.repo, edits, commits.after),
    files: changes.files,
    isInTree: false,
  };
  lease.advance({ type: "checkpointed", checkpoint, replaces: true });
  try {
    return await new LandingQueue(project).submit(candidate, signal);
  } finally {
    const { state, marked } = record.changes;
    if (state !== "applied") lease.set({ evidence });
    lease.commit({ ...changes, marked, generation: undefined });
  }
}

async function putInTree(
  lease: Lease,
  candidate: Partial<Candidate>,
  signal: AbortSignal,
): Promise<Obstacle | undefined> {
  const { id, changes } = lease.record;
  const { commits, state, partlyUndone, shared = [] } = changes;
  const { work, markers = false } = candidate;
  const project = Project.of(lease);
  const missing = state === "applied" ? await differingFiles(project, changes) : undefined;
  if (!commits || !(canApply(changes) || missing?.size)) {
    const there = state === "applied" ? ", and are in the checkout" : "";
    throw new Refusal(`Run ${id} has nothing to apply: its changes are "${state}"${there}.`);
  }
  if (work && !missing) return new LandingQueue(work.project).submit({ ...candidate, work }, signal);
  const isWanted = ({ path }: Edit): boolean => missing?.has(path) ?? !(partlyUndone && shared.includes(path));
  const edits = joined(await editsOf(project.repo, commits)).filter(isWanted);
  if (work) return landAgain({ ...candidate, work }, edits, signal);
  const obstacle = await redo(lease, commits, edits, markers, signal);
  if (obstacle && !missing) lease.advance({ type: "conflicted" });
  return obstacle;
}

function notAppliedText(id: string, obstacle: Obstacle): string {
  switch (obstacle.kind) {
    case "conflict":
      return `The changes conflict with the tree in ${listed(obstacle.files, 20)}. Nothing was applied, and they are kept. "belay apply ${id} --markers" writes the conflict into the files.`;
    case "branch":
      return `${obstacle.text} Nothing was applied, and the changes are kept. "belay apply ${id}" lands them all the same.`;
    case "verify":
      return `Nothing was applied, and the changes are kept; "belay apply ${id} --no-verify" skips the check.\n${obstacle.verified.detail}`;
  }
}

/** Puts changes that are not in the tree into it, whole or not at all. Only an isolated writer's have `work`. */
export async function apply(lease: Lease, candidate: Partial<Candidate>, signal: AbortSignal): Promise<Attempt> {
  const { record } = lease;
  const { work, verify, markers } = candidate;
  const obstacle = await putInTree(lease, candidate, signal);
  if (obstacle) {
    lease.update();
    return { ok: false, message: notAppliedText(record.id, obstacle) };
  }
  const { marked } = record.changes;
  if (work && record.plan.verify && (marked || !verify)) {
    lease.dropEvidence(({ check, ok }) => check === "verify" && ok);
    lease.note('It was applied without a "verify" of the result.');
  }
  // Its answer had passed, and its `verify` was all that it lacked.
  if (record.reason === "verify" && verify && !marked)
    lease.set({ status: "completed", reason: undefined, error: undefined });
  lease.tryTo(() => lease.update());
  const where = marked ? listed(marked.files, 20) : "any files that conflicted";
  const settle =
    marked || (markers && !work)
      ? ` Settle the markers in ${where}. Where a conflict cannot be marked, as in a binary file, yours stays.`
      : "";
  return { ok: true, message: `The changes are applied.${settle}` };
}

/** Drops unapplied changes and their workspace. The checkpoint stays until `gc`. */
export async function discard(lease: Lease): Promise<Attempt> {
  const { record } = lease;
  const { state, commits, recovery } = record.changes;
  if (!commits || !canDiscard(record.changes)) {
    const way = state === "applied" ? ' "undo" takes applied changes back.' : "";
    throw new Refusal(`Run ${record.id} has nothing to discard: its changes are "${state}".${way}`);
  }
  const work = isIsolated(record.plan.mode) ? new IsolatedWork(lease) : undefined;
  const landed = commits.landed ? await work?.history.paths(landedPart(commits)) : undefined;
  lease.advance({ type: "discarded", landedFiles: landed?.map(toText) });
  lease.update();
  work?.workspace.remove();
  const kept = recovery === "checkpoint" ? "those that could be checkpointed are" : "they are";
  return {
    ok: true,
    message: `The unapplied changes are discarded. Until "belay gc" removes the run, ${kept} in commit ${commits.after}.`,
  };
}

/** The run's changes as a patch. With `binary`, `git apply` takes it whole. */
export async function diff(store: Store, { plan, changes: { commits } }: RunRecord, binary: boolean): Promise<Buffer> {
  if (!commits) return Buffer.alloc(0);
  const { repo } = new Project(store, plan.project);
  const steps: Commits[] = [];
  for (const edit of commits.earlier ?? []) steps.push(await commitsOf(repo, [edit]));
  return Buffer.concat(
    await Promise.all([...steps, commits].map(({ before, after }) => repo.patch(before, after, binary))),
  );
}
