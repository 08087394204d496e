// Lands some of an isolated run's files. Only `landed` moves, in the same write, so the rest is held at every moment.

import { relative, resolve } from "node:path";
import { realTarget } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { sideOf } from "../git/edits.ts";
import type { Edit } from "../git/entry.ts";
import { TreeMoved } from "../git/journaled-write.ts";
import { merge } from "../git/merge.ts";
import { toRaw, toText } from "../git/paths.ts";
import { quoted } from "../text/plain.ts";
import type { IsolatedWork } from "../work/isolated/isolated-work.ts";
import { type Candidate, mergeWithTree, type Obstacle } from "./attempt.ts";
import { namesOf } from "./observe.ts";

const MOST_ATTEMPTS = 3;

/** Files or folders, from `cwd` or else from the project's top, as reports give them. */
export interface Selection {
  paths: readonly string[];
  cwd: string;
}

/** The run's edits that have not landed, by whether they are selected. */
export async function select({ project, commits, record }: IsolatedWork, { paths, cwd }: Selection) {
  const held = await project.repo.edits(commits.landed ?? commits.before, commits.after);
  const under = (folder: string, given: string): Edit[] => {
    const inner = toRaw(relative(project.root, resolve(folder, given)));
    return held.filter(({ path }) => !inner || `${path}/`.startsWith(`${inner}/`));
  };
  const chosen = new Set(
    paths.flatMap((given) => {
      const found = [realTarget(cwd), project.root].map((folder) => under(folder, given)).find(({ length }) => length);
      if (given && found) return found;
      const files = namesOf(held.map(({ path }) => path));
      throw new Refusal(`Run ${record.id} holds no change to ${quoted(given)}. Choose from ${files}.`);
    }),
  );
  return { chosen: [...chosen], rest: held.filter((edit) => !chosen.has(edit)) };
}

export async function landPart(
  { work, verify }: Candidate,
  edits: readonly Edit[],
  signal: AbortSignal,
): Promise<Obstacle | undefined> {
  const { project, history, lease } = work;
  const { repo } = project;
  const paths = edits.map(({ path }) => path);
  const wasInConflict = work.record.changes.state === "conflict";
  if (verify) await work.open();
  const from = work.commits.landed ?? work.commits.before;
  const tree = await repo.treeOf(from);
  const part = { tree, files: sideOf(edits, "after") };
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const { now, merged, lastLanding } = await project.exclusively(async () => {
      const { tree: now } = await project.baseline(paths);
      return { now, merged: await merge(repo, { tree }, { tree: now }, part), lastLanding: project.lastLanding() };
    });
    if (merged.conflicts.length) return { kind: "conflict", files: merged.conflicts.map(toText), inWorkspace: false };
    const trial = verify && (await work.tryTree(merged.tree, paths, verify, signal));
    if (trial && !trial.verified.ok) return { kind: "verify", verified: trial.verified };
    const write = async (): Promise<boolean> => {
      if (project.lastLanding() !== lastLanding) return false;
      // The part merges cleanly, so any conflict is in the rest.
      const conflicts = wasInConflict && (await mergeWithTree({ work })).conflicts.length > 0;
      const commits = await history.withLanded(work.commits, part);
      const checkpoint = { ...(await history.describe(commits)), last: { before: from, after: commits.landed } };
      const made = await repo.edits(now, merged.tree);
      project.writer.checkWritable(made);
      signal.throwIfAborted();
      await project.write([{ lease, event: { type: "checkpointed", checkpoint, conflicts } }], made);
      return true;
    };
    try {
      if (await project.withLandingLock(() => project.exclusively(write), signal)) return undefined;
    } catch (error) {
      if (!(error instanceof TreeMoved)) throw error;
    }
  }
  throw new Error("Nothing was applied, since the checkout keeps changing. The work is held, so you can try again.");
}
