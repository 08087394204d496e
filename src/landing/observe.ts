// A run's record says what the last verb did. The user may have stashed, switched or edited since, so these look.

import { isActive, isKeptOut, type Warning } from "../contract/run.ts";
import { lookFor } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { type RawPath, toText } from "../git/paths.ts";
import { readRefs } from "../git/refs.ts";
import type { Repository } from "../git/repository.ts";
import { type Changes, type Commits, landedPart, missedOf } from "../rules/lifecycle/changes.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed, messageOf } from "../text/plain.ts";
import { Project } from "../work/project.ts";
import { branchChange } from "./branch.ts";

export const namesOf = (paths: Iterable<RawPath>): string => listed([...paths].map(toText), 20);

/** All of the edits, oldest first. */
export async function editsOf(repo: Repository, { before, after, earlier = [] }: Commits): Promise<Edit[]> {
  return [...earlier, ...(await repo.edits(before, after))];
}

/** The files in which the checkout is not as the state of the changes says: applied and not there, or undone and there. */
export async function differingFiles({ repo, root }: Project, changes: Changes): Promise<Set<RawPath>> {
  const { state, commits, marked, partlyUndone, shared } = changes;
  if (!commits || marked || (state !== "applied" && state !== "undone")) return new Set();
  const { present, absent } = await lookFor(repo, root, [
    ...missedOf(changes),
    ...(await editsOf(repo, landedPart(commits))),
  ]);
  return state === "applied" ? absent : present.difference(new Set(partlyUndone ? shared : []));
}

/** Whether the checkout holds any of what a run has landed. */
export async function isInCheckoutNow({ repo, root }: Project, { commits, marked }: Changes): Promise<boolean> {
  if (!commits) return false;
  const edits = await editsOf(repo, marked?.commits ?? landedPart(commits));
  const { absent } = await lookFor(repo, root, edits);
  return edits.some(({ path }) => !absent.has(path));
}

function differsText({ changes }: RunRecord, files: Set<RawPath>): string {
  return changes.state === "applied"
    ? `Its changes were applied, but those to these files are not in the checkout now: ${namesOf(files)}. They may be stashed, on another branch, renamed or written over. "apply" puts them back.`
    : `Its changes were undone, but those to these files are in the checkout again: ${namesOf(files)}. "undo" takes them back.`;
}

/** A copy of the record whose warnings are true of the checkout at this moment. */
export async function observed(store: Store, record: RunRecord): Promise<RunRecord> {
  const project = new Project(store, record.plan.project);
  const refs = record.movedRefs?.length ? await readRefs(project.root) : undefined;
  const movedRefs = record.movedRefs?.filter(({ name, from }) => !refs || refs[name] !== from);
  if (isActive(record)) return refs ? { ...record, movedRefs } : record;
  let warnings: Warning[] = [...(record.warnings ?? [])];
  if (isKeptOut(record) && !(await branchChange(record))?.holds)
    warnings = warnings.filter(({ code }) => code !== "branch-changed");
  const differing = await differingFiles(project, record.changes).catch((error: unknown) => {
    warnings.push({
      code: "tree-differs",
      text: `Its changes could not be compared with the checkout: ${messageOf(error)}`,
    });
    return new Set<RawPath>();
  });
  if (differing.size) warnings.push({ code: "tree-differs", text: differsText(record, differing) });
  return { ...record, warnings, movedRefs };
}
