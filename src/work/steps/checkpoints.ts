// What the checkpoints of a run's steps hold.

import { sideOf } from "../../git/edits.ts";
import { type Edit, same } from "../../git/entry.ts";
import { type RawPath, toRaw } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import type { Changes, Checkpoint, Commits } from "../../rules/lifecycle/changes.ts";
import type { Files, Origin } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import type { History } from "../isolated/history.ts";
import type { Project } from "../project.ts";

/** A retry has landed nothing, so whatever this run has landed is part of the retry's changes. */
const unlanded = ({ before, after }: Commits): Commits => ({ before, after });

export const filesOf = (commits: Commits, { repair, reverted }: Changes): Files => ({
  ...unlanded(commits),
  repair: repair && { ...repair, from: unlanded(repair.from) },
  reverted,
});

/** Those of `commits` that the repository still holds. */
export async function stillKept(repo: Repository, commits: readonly string[]): Promise<Set<string>> {
  if (!commits.length) return new Set();
  const input = Buffer.from(`${commits.join("\n")}\n`);
  const types = String(await repo.git(["cat-file", "--batch-check=%(objecttype)"], { input })).split("\n");
  return new Set(commits.filter((_, at) => types[at] === "commit"));
}

/** What several checkpoints in a row come to. A file that ends as it began is no edit. */
export function sumOf(edits: readonly Edit[]): Edit[] {
  const sum = new Map<RawPath, Edit>();
  for (const edit of edits) sum.set(edit.path, { ...edit, before: (sum.get(edit.path) ?? edit).before });
  return [...sum.values()].filter(({ before, after }) => !same(before, after));
}

export async function patchOf(repo: Repository, edits: readonly Edit[], binary: boolean): Promise<Buffer> {
  if (!edits.length) return Buffer.alloc(0);
  const sides = (["before", "after"] as const).map((side) => ({ message: side, files: sideOf(edits, side) }));
  const [before = "", after = ""] = await repo.commit(sides);
  return repo.patch(before, after, binary);
}

/** A snapshot of the checkout may hold ignored files that other runs wrote, and changes that are not surely this run's. */
async function asWorkspaces(project: Project, trees: [string, string], shared: readonly string[]): Promise<string[]> {
  const { repo } = project;
  const [edits, ignored] = await Promise.all([repo.edits(...trees), project.ignoredIn(trees[1])]);
  const others = new Set(shared.map(toRaw));
  const own = new Set(edits.map(({ path }) => path)).difference(others);
  const hidden = ignored.filter((path) => !own.has(path)).map((path) => [path, undefined] as const);
  const theirs = edits.filter(({ path }) => others.has(path));
  const commits = await repo.commit([
    { message: "Without", tree: trees[0], files: new Map([...sideOf(theirs, "after"), ...hidden]) },
    { message: "With", tree: trees[1], files: hidden },
  ]);
  return Promise.all(commits.map((commit) => repo.treeOf(commit)));
}

/** The first checkpoint of a retry. Needs the project's lock. */
export async function checkpointFrom(project: Project, history: History, origin: Origin): Promise<Checkpoint> {
  const { files, shared } = origin;
  const { repo } = project;
  const trees = await Promise.all([repo.treeOf(files.before), repo.treeOf(files.after)]).catch((error: unknown) => {
    throw new Error(`The checkpoint from before its step cannot be read. Try another step. ${messageOf(error)}`);
  });
  const [base = "", tree = ""] = shared ? await asWorkspaces(project, trees, shared) : trees;
  const commits = await history.branch(base, tree, files.after);
  return { ...(await history.describe(commits)), repair: files.repair, reverted: files.reverted };
}
