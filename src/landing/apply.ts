import type { Surface } from "../contract/manage.ts";
import { Refusal } from "../contract/refusal.ts";
import { isIsolated } from "../contract/run.ts";
import { inRounds, sideOf } from "../git/edits.ts";
import type { Edit, Entry } from "../git/entry.ts";
import { mergeEdits } from "../git/merge.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { stepText } from "../reports/words.ts";
import { type Commits, canApply, canDiscard, landedPart } from "../rules/lifecycle/changes.ts";
import type { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { Project } from "../work/project.ts";
import type { Candidate, Obstacle } from "./attempt.ts";
import { differingFiles, editsOf, namesOf } from "./observe.ts";
import { landPart, type Selection, select } from "./part.ts";
import { LandingQueue } from "./queue.ts";
import { transfer } from "./transfer.ts";

/** What an action did. If it is not `ok`, the tree is as it was. */
export interface Attempt {
  ok: boolean;
  message: string;
}

/** One edit for each file that does what all of its `edits` do, and nothing that others did between them. */
async function asOneEach(project: Project, edits: readonly Edit[]): Promise<Edit[]> {
  const { repo } = project;
  const [first = [], ...later] = inRounds(edits);
  if (!later.length) return first;
  const [start = ""] = await repo.commit([{ message: "The first edits", files: sideOf(first, "after") }]);
  let tree = await repo.treeOf(start);
  // An edit that builds on others' lines cannot do without them.
  const whole = new Map<RawPath, Entry | undefined>();
  for (const round of later) {
    const merged = await project.exclusively(() => mergeEdits(repo, tree, round));
    tree = merged.tree;
    for (const edit of round) if (whole.has(edit.path) || merged.stuck.includes(edit)) whole.set(edit.path, edit.after);
  }
  const files = new Map([...(await repo.files(tree)), ...whole]);
  return first.map((edit) => ({ ...edit, after: files.get(edit.path) }));
}

/** Redoes a direct writer's changes. */
async function redo(
  lease: Lease,
  project: Project,
  commits: Commits,
  edits: Edit[],
  markers: boolean,
  signal: AbortSignal,
) {
  const event = async () => ({ type: "redone" }) as const;
  const { conflicts } = await transfer(lease, project, {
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

/** Lands those of an applied run's edits that have left the tree. Until then they are held, beside what is there. */
async function landAgain(candidate: Candidate, edits: Edit[], signal: AbortSignal): Promise<Obstacle | undefined> {
  const { lease, project, record, commits, history } = candidate.work;
  const { changes, evidence } = record;
  const paths = new Set(edits.map(({ path }) => path));
  const earlier = commits.earlier?.filter(({ path }) => !paths.has(path));
  const held = await history.add({ ...commits, landed: commits.after, earlier }, "Edits that have left the tree", {
    files: sideOf(edits, "after"),
    found: sideOf(edits, "before"),
  });
  lease.advance({ type: "checkpointed", checkpoint: await history.describe(held), replaces: true });
  try {
    return await new LandingQueue(project).submit(candidate, signal);
  } finally {
    if (record.changes.state !== "applied") {
      lease.set({ evidence });
      lease.commit({ ...changes, generation: undefined });
    }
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
  const edits = await asOneEach(project, (await editsOf(project.repo, commits)).filter(isWanted));
  if (work) return landAgain({ ...candidate, work }, edits, signal);
  const obstacle = await redo(lease, project, commits, edits, markers, signal);
  if (obstacle && !missing) lease.advance({ type: "conflicted" });
  return obstacle;
}

function notAppliedText(id: string, obstacle: Obstacle, surface: Surface | undefined): string {
  switch (obstacle.kind) {
    case "conflict":
      return `The changes conflict with the tree in ${listed(obstacle.files, 20)}. Nothing was applied, and they are kept. ${stepText(surface, "apply", id, "markers")} writes the conflict into the files.`;
    case "branch":
      return `${obstacle.text} Nothing was applied, and the changes are kept. ${stepText(surface, "apply", id)} lands them all the same.`;
    case "verify": {
      const skip = surface === "cli" ? ` ${stepText(surface, "apply", id, "no-verify")} skips the check.` : "";
      return `Nothing was applied, and the changes are kept. Once the cause has gone, ${stepText(surface, "apply", id)} tries again.${skip}\n${obstacle.verified.detail}`;
    }
  }
}

/** Undefined if the selection is all that the run holds, which lands as usual. */
async function applyPart(
  { record: { id, changes } }: Lease,
  { work, ...candidate }: Partial<Candidate>,
  { selection, surface }: { selection: Selection; surface?: Surface },
  signal: AbortSignal,
): Promise<Attempt | undefined> {
  if (!work) throw new Refusal(`Run ${id} did not work in a workspace, so it cannot hold a part. Give no paths.`);
  if (candidate.markers) throw new Refusal("Conflict markers are written for a whole run. Give no paths with them.");
  if (!canApply(changes) || changes.repair) {
    const why = changes.repair ? "its child is settling a conflict" : `its changes are "${changes.state}"`;
    throw new Refusal(`Run ${id} holds no files to choose from: ${why}. Give no paths.`);
  }
  const { chosen, rest } = await select(work, selection);
  if (!rest.length) return undefined;
  const obstacle = await landPart({ ...candidate, work }, chosen, signal);
  if (obstacle) return { ok: false, message: notAppliedText(id, obstacle, surface) };
  const [applied, held] = [chosen, rest].map((edits) => namesOf(edits.map(({ path }) => path)));
  return {
    ok: true,
    message: `${candidate.verify ? "Verified and applied" : "Applied"}: ${applied}. Still held: ${held}.`,
  };
}

/** Puts changes that are not in the tree into it, whole or not at all. Only an isolated writer's have `work`. */
export async function apply(
  lease: Lease,
  candidate: Partial<Candidate>,
  signal: AbortSignal,
  { selection, surface }: { selection?: Selection; surface?: Surface } = {},
): Promise<Attempt> {
  const part = selection && (await applyPart(lease, candidate, { selection, surface }, signal));
  if (part) return part;
  const { record } = lease;
  const { work, verify, markers } = candidate;
  const obstacle = await putInTree(lease, candidate, signal);
  if (obstacle) {
    lease.update();
    return { ok: false, message: notAppliedText(record.id, obstacle, surface) };
  }
  const { marked } = record.changes;
  if (work && record.plan.verify && (marked || !verify)) {
    lease.dropEvidence(({ check, ok }) => check === "verify" && ok);
    lease.note('It was applied without a "verify" of the result.');
  }
  // Its answer had passed, and this was all that it lacked.
  const lackedOnlyThis = record.status === "failed" && (record.reason === "verify" || record.landingBroke);
  if (work && lackedOnlyThis && !marked && (verify || !record.plan.verify))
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
  const patches: Buffer[] = [];
  for (const round of inRounds(commits.earlier ?? [])) {
    const sides = (["before", "after"] as const).map((side) => ({ message: side, files: sideOf(round, side) }));
    const [before = "", after = ""] = await repo.commit(sides);
    patches.push(await repo.patch(before, after, binary));
  }
  return Buffer.concat([...patches, await repo.patch(commits.before, commits.after, binary)]);
}
