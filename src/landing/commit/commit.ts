// `commit`: one commit in the user's repository for each run. All are made first, on no branch, and then the branch moves.

import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { CommitRequest, Committed } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { reversed } from "../../git/edits.ts";
import type { Edit } from "../../git/entry.ts";
import { type RawPath, toText } from "../../git/paths.ts";
import { stepText } from "../../reports/words.ts";
import { type Commits, landedPart } from "../../rules/lifecycle/changes.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted, oneLine } from "../../text/plain.ts";
import { Project } from "../../work/project.ts";
import { differingFiles, editsOf, namesOf } from "../observe.ts";
import { titleOf } from "../other-runs.ts";
import { findBranch, moveBranch } from "./branch.ts";
import { carryEdits, isInOtherRepository } from "./carry.ts";
import { type Files, UsersGit } from "./users-git.ts";

const MOST_REMEMBERED = 10;

export interface RunToCommit {
  lease: Lease;
  message: string;
}

/** A new branch gets all of a run's work, and the current one only what has landed. */
function workOf(record: RunRecord, toCurrent: boolean, withBranch: string): Commits {
  const { state, commits, marked, repair } = record.changes;
  const lead = `The changes of run ${titleOf(record)} are "${state}"`;
  if (!commits || state === "none" || state === "discarded") throw new Refusal(`${lead}, so it has nothing to commit.`);
  if (!toCurrent) return repair?.from ?? commits;
  if (marked)
    throw new Refusal(`${lead}, with conflict markers. Settle them and commit with git, or use ${withBranch}.`);
  if (state !== "applied" && !commits.landed) throw new Refusal(`${lead}. Apply them first, or use ${withBranch}.`);
  return landedPart(commits);
}

/** The run's own edits to files that belong in this repository. `notes` gets what is left out. */
async function editsToCommit(project: Project, record: RunRecord, work: Commits, notes: string[]): Promise<Edit[]> {
  const edits = await editsOf(project.repo, work);
  const { shared = [], alsoOwn = [] } = record.changes;
  const ignored = new Set(await project.ignoredIn(work.after));
  const paths = [...new Set(edits.map(({ path }) => path))];
  const wanted = paths.filter((path) => !ignored.has(path) && (!shared.includes(path) || alsoOwn.includes(path)));
  const refuse = (files: RawPath[], why: string): void => {
    if (files.length) throw new Error(`run ${titleOf(record)} changed ${namesOf(files)}, ${why}`);
  };
  refuse(
    wanted.filter((path) => shared.includes(path)),
    "where its work cannot be told from someone else's. Commit it with git",
  );
  refuse(
    wanted.filter((path) => isInOtherRepository(project.root, path)),
    "in a submodule or another repository. Commit it there with git",
  );
  const kept = new Set(wanted);
  const left = paths.filter((path) => !kept.has(path));
  if (left.length) notes.push(`Left out of ${record.id}, as ignored or not known to be its work: ${namesOf(left)}.`);
  return edits.filter(({ path }) => kept.has(path));
}

/** If the branch has an earlier commit of the run, its edits give way to those of now, where they differ. */
async function beyondCommitted(git: UsersGit, { repo }: Project, record: RunRecord, edits: Edit[], parent?: string) {
  for (const { commit, work } of parent ? (record.changes.committed ?? []) : []) {
    if ((await git.ask("merge-base", "--is-ancestor", commit, `${parent}`)) === undefined) continue;
    const earlier = Map.groupBy(await editsOf(repo, work), ({ path }) => path);
    const byPath = Map.groupBy(edits, ({ path }) => path);
    // The run may have put a file back as it was since, and then has no edit to it.
    const stillChanged = new Set([...record.changes.files, ...(record.changes.shared ?? []).map(toText)]);
    for (const path of earlier.keys()) if (!stillChanged.has(toText(path)) && !byPath.has(path)) byPath.set(path, []);
    return [...byPath].flatMap(([path, steps]) => {
      const made = earlier.get(path) ?? [];
      return JSON.stringify(made) === JSON.stringify(steps) ? [] : [...made.toReversed().map(reversed), ...steps];
    });
  }
  return edits;
}

/** Throws if it commits nothing because something is in the way. The runs are of one project. */
export async function commitRuns(
  runs: readonly [RunToCommit, ...RunToCommit[]],
  request: CommitRequest,
  signal: AbortSignal,
): Promise<Committed> {
  const project = Project.of(runs[0].lease);
  const git = new UsersGit(project.root);
  const withBranch = stepText(request.surface, "commit", "ID", "branch");
  const branch = await findBranch(git, request.branch, withBranch);
  const notes: string[] = [];
  const planned = [];
  const absent = new Set<RawPath>();
  for (const { lease, message } of runs) {
    const { record } = lease;
    const work = workOf(record, branch.isCurrent, withBranch);
    const own = await editsToCommit(project, record, work, notes);
    const edits = await beyondCommitted(git, project, record, own, branch.parent);
    const differing = branch.isCurrent ? await differingFiles(project, record.changes) : undefined;
    // Only the last run that changed a file need still show in it.
    for (const { path } of edits) differing?.has(path) ? absent.add(path) : absent.delete(path);
    planned.push({ lease, message, work, edits });
  }
  if (absent.size)
    throw new Error(`the changes to ${namesOf(absent)} are not in the checkout now. Apply them, or use ${withBranch}`);

  const index = join(project.folder, `index-${randomUUID()}`);
  const all: Files = new Map();
  const made = [];
  let { parent } = branch;
  for (const { lease, message, work, edits } of planned) {
    const title = titleOf(lease.record);
    const { changed, stuck } = await carryEdits({ git, repo: project.repo, signal }, edits, await git.files(parent));
    if (stuck.length)
      throw new Error(
        `what run ${title} did to ${namesOf(stuck)} builds on work that the branch lacks. If that is another run's, name that run before it. Otherwise commit that work first`,
      );
    if (!changed.size) {
      notes.push(`Run ${title} has nothing that the branch lacks.`);
      continue;
    }
    parent = await git.commit(parent, changed, message, index, signal).finally(() => rmSync(index, { force: true }));
    for (const [path, entry] of changed) all.set(path, entry);
    made.push({ lease, work, commit: parent, subject: oneLine(message.split("\n")[0] ?? "", 72) });
  }
  signal.throwIfAborted();
  if (parent && made.length) notes.push(...(await moveBranch(git, branch, parent, all)), "No git hooks were run.");
  for (const { lease, work, commit } of made) {
    const committed = [{ commit, work }, ...(lease.record.changes.committed ?? [])].slice(0, MOST_REMEMBERED);
    lease.advance({ type: "noted", facts: { committed } });
    lease.tryTo(() => lease.update());
  }
  const lines = made.map(({ lease, commit, subject }) => `  ${commit.slice(0, 10)}  ${lease.record.id}  ${subject}`);
  return {
    branch: branch.name,
    commits: made.map(({ lease, commit }) => ({ run: lease.record.id, commit })),
    text: [`Made ${counted(made.length, "commit")} on ${branch.name}.`, ...lines, ...notes].join("\n"),
  };
}
