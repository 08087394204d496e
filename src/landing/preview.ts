// What an `apply` would meet, for a user who has yet to decide. Nothing here changes the checkout or the run.

import { conflictsIn, merge } from "../git/merge.ts";
import { toText } from "../git/paths.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { Project } from "../work/project.ts";

export interface ConflictedFile {
  file: string;
  /** Each place where the two differ: the lines in the checkout, and the run's. */
  places: { yours: string[]; runs: string[] }[];
  /** The side that has no such file. */
  missingIn?: "yours" | "runs";
}

/** The files whose changes have not landed. */
export async function heldFiles(store: Store, { plan, changes: { commits } }: RunRecord): Promise<string[]> {
  if (!commits) return [];
  const edits = await new Project(store, plan.project).repo.edits(commits.landed ?? commits.before, commits.after);
  return edits.map(({ path }) => toText(path));
}

function placeOf(conflict: string): ConflictedFile["places"][number] {
  const lines = conflict.split(/\r?\n/).slice(1, -1);
  const middle = lines.findIndex((line) => /^={7,}$/.test(line));
  return { yours: lines.slice(0, middle), runs: lines.slice(middle + 1) };
}

/** Merges the run's changes with the checkout as it is now, and gives both sides of what conflicts. */
export async function conflictsOf(store: Store, { plan, changes: { commits } }: RunRecord): Promise<ConflictedFile[]> {
  if (!commits) return [];
  const project = new Project(store, plan.project);
  const { repo } = project;
  const [base, runs] = await Promise.all([repo.treeOf(commits.landed ?? commits.before), repo.treeOf(commits.after)]);
  const paths = (await repo.edits(base, runs)).map(({ path }) => path);
  const { yours, merged } = await project.exclusively(async () => {
    const { tree } = await project.baseline(paths);
    return { yours: tree, merged: await merge(repo, { tree: base }, { tree }, { tree: runs }) };
  });
  const [inYours, inRuns, inMerged] = await Promise.all([repo.files(yours), repo.files(runs), repo.files(merged.tree)]);
  const found: ConflictedFile[] = [];
  for (const path of merged.conflicts) {
    const blob = inMerged.get(path)?.blob;
    let text = "";
    for await (const bytes of repo.read(blob ? [blob] : [])) text = bytes.toString();
    const missingIn = inYours.has(path) ? (inRuns.has(path) ? undefined : "runs") : "yours";
    found.push({ file: toText(path), places: conflictsIn(text, "", "").map(placeOf), missingIn });
  }
  return found;
}
