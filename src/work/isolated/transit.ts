// A run's files on their way to another machine, and back.

import { type Entry, SYMLINK } from "../../git/entry.ts";
import { isGitData, type RawPath, toText } from "../../git/paths.ts";
import type { RemoteState } from "../../store/record.ts";
import { quoted } from "../../text/plain.ts";
import type { IsolatedWork } from "./isolated-work.ts";

export type Trees = {
  before: string;
  after: string;
};

/**
 * The user's files that the run builds on, and those with its work. A merge brings an ignored file of the user's into
 * them if the child wrote one at the same path. Those stay here, as `withheld`.
 */
export async function treesToSend(work: IsolatedWork): Promise<{ trees: Trees; withheld: RemoteState["withheld"] }> {
  const isAfresh = await work.leaveWorkspace();
  const { project, commits } = work;
  const { repo } = project;
  const [before, after] = await Promise.all([
    repo.treeOf(commits.landed ?? commits.before),
    repo.treeOf(commits.after),
  ]);
  const kept = isAfresh ? [] : await project.ignoredIn(before);
  if (!kept.length) return { trees: { before, after }, withheld: [] };

  const own = await repo.files(after);
  return {
    trees: { before: await repo.treeWithout(before, kept), after: await repo.treeWithout(after, kept) },
    withheld: kept.map((path) => ({ path, entry: own.get(path) })),
  };
}

/** Makes a worker's checkpoint the run's. */
export async function receiveTree(work: IsolatedWork, tree: string, withheld: RemoteState["withheld"]): Promise<void> {
  const { history, project } = work;
  // Git would never write such a tree, but whoever can push to the remote could.
  const isUnsafe = (path: string): boolean => isGitData(path) || /(^|[\\/])\.{0,2}([\\/]|$)/.test(path);
  const edits = await project.repo.edits(work.commits.after, tree);
  const unsafe = edits.find(({ path, after }) => after && isUnsafe(path));
  if (unsafe)
    throw new Error(`The worker's checkpoint holds ${quoted(toText(unsafe.path))}, which is not a project's file.`);
  if (!edits.length) return;

  const mode = project.onlyMode;
  const files = edits.flatMap(({ path, after }): [RawPath, Entry][] =>
    mode && after && after.mode !== SYMLINK ? [[path, { ...after, mode }]] : [],
  );
  let commits = await history.add(work.commits, "A worker's checkpoint", { tree, files });
  if (withheld.length)
    commits = await history.add(commits, "Ignored files", { files: withheld.map(({ path, entry }) => [path, entry]) });
  work.keep(await history.describe(commits));
}
