import { lostOf, sideOf } from "../../git/edits.ts";
import type { Edit, Entry } from "../../git/entry.ts";
import { merge } from "../../git/merge.ts";
import { type RawPath, toText } from "../../git/paths.ts";
import type { Draft, Repository } from "../../git/repository.ts";
import type { Checkpoint, Commits } from "../../rules/lifecycle/changes.ts";

export interface Change {
  /** The whole tree now. Without it, `files` are laid over the last checkpoint. */
  tree?: string;
  files?: [RawPath, Entry | undefined][];
  /** Files that the child's work starts from in another version than the base has, such as ignored ones. */
  found?: [RawPath, Entry | undefined][];
  blobs?: Buffer[];
}

/** The commits of one isolated writer. `after` has the one before it as its first parent, and `before` as its second. */
export function historyOf(repo: Repository, run: string) {
  async function commitAll(
    bases: Draft[],
    next: Omit<Draft, "parents">,
    previous: string | undefined,
    blobs?: Buffer[],
  ): Promise<Commits> {
    const start: Draft[] = previous ? [] : [{ message: "Start", tree: next.tree }];
    const drafts = [...bases, ...start, { ...next, parents: [previous ?? bases.length, ...bases.keys()] }];
    const made = await repo.commit(drafts, { run, blobs });
    return { before: made[0] ?? "", landed: bases.length > 1 ? made[1] : undefined, after: made.at(-1) ?? "" };
  }

  /** Starts from `tree`. Any earlier commits stay reachable. */
  function start(tree: string, earlier: Commits | undefined): Promise<Commits> {
    return commitAll([{ message: "The user's tree", tree }], { message: "No changes yet", tree }, earlier?.after);
  }

  /** Starts with the work that `tree` has over `base`. `from` is the commit that it was taken from. */
  async function branch(base: string, tree: string, from: string): Promise<Commits> {
    const taken = { message: "The work of the earlier steps", tree, parents: [from, 0] };
    const [before = "", after = ""] = await repo.commit([{ message: "The user's tree", tree: base }, taken], { run });
    return { before, after };
  }

  async function add(commits: Commits, message: string, { tree, files, found = [], blobs }: Change): Promise<Commits> {
    const next = { message, tree: tree ?? (await repo.treeOf(commits.after)), files };
    const bases = [commits.before, ...(commits.landed ? [commits.landed] : [])];
    if (found.length) {
      const trees = await Promise.all(bases.map((base) => repo.treeOf(base)));
      const amended = trees.map((base) => ({ message: "The user's tree", tree: base, files: found }));
      return { ...commits, ...(await commitAll(amended, next, commits.after, blobs)) };
    }
    const [after = ""] = await repo.commit([{ ...next, parents: [commits.after, ...bases] }], { run, blobs });
    return { ...commits, after };
  }

  /**
   * `now` without what the run has landed. An edit stays apart if later ones keep it from being taken out, or if it is
   * not all there: it may come back from a stash or another branch.
   */
  async function withoutLanded(before: string, landed: string, now: string): Promise<{ tree: string; apart: Edit[] }> {
    const [tree, edits, files] = await Promise.all([repo.treeOf(landed), repo.edits(before, landed), repo.files(now)]);
    const apart = new Set(
      await lostOf(
        repo,
        edits.map((edit) => ({ edit, now: files.get(edit.path) })),
      ),
    );
    for (;;) {
      const rest = edits.filter((edit) => !apart.has(edit));
      const without = await merge(repo, { tree }, { tree: now }, { tree, files: sideOf(rest, "before") });
      if (!without.conflicts.length) return { tree: without.tree, apart: [...apart] };
      const stuck = rest.filter(({ path }) => without.conflicts.includes(path));
      for (const edit of stuck.length ? stuck : rest) apart.add(edit);
    }
  }

  /**
   * Moves the run onto the user's present tree `now`, where its result is `merged`. What it has landed before stays
   * part of its changes. A run that is there already keeps its commits. Needs the project's lock.
   */
  async function rebase(
    { before, landed, after, earlier = [] }: Commits,
    now: string,
    merged: string,
  ): Promise<Commits> {
    if (!landed && (await repo.treeOf(before)) === now && (await repo.treeOf(after)) === merged)
      return earlier.length ? { before, after, earlier } : { before, after };
    const without = landed ? await withoutLanded(before, landed, now) : undefined;
    const bases = [...(without ? [without.tree] : []), now].map((tree) => ({ message: "The user's tree", tree }));
    const commits = await commitAll(bases, { message: "Merge with the user's tree", tree: merged }, after);
    const setApart = [...earlier, ...(without?.apart ?? [])];
    return setApart.length ? { ...commits, earlier: setApart } : commits;
  }

  /** The same work, of which `part` is what is in the user's tree. */
  async function withLanded(
    commits: Commits,
    part: Pick<Draft, "tree" | "files">,
  ): Promise<Commits & { landed: string }> {
    const { before, after } = commits;
    const whole = { message: "The rest is held", tree: await repo.treeOf(after), parents: [after, before, 0] };
    const [landed = "", next = ""] = await repo.commit([{ ...part, message: "What has landed" }, whole], { run });
    return { ...commits, landed, after: next };
  }

  async function paths({ before, after, earlier = [] }: Commits): Promise<RawPath[]> {
    return [...new Set([...earlier, ...(await repo.edits(before, after))].map(({ path }) => path))].sort();
  }

  async function describe(commits: Commits): Promise<Checkpoint> {
    const files = (await paths(commits)).map(toText);
    const unlanded = commits.landed
      ? (await repo.edits(commits.landed, commits.after)).map(({ path }) => toText(path))
      : undefined;
    return { commits, files, unlanded, isInTree: !(unlanded ?? files).length, tree: await repo.treeOf(commits.after) };
  }

  return { start, branch, add, rebase, withLanded, paths, describe };
}

export type History = ReturnType<typeof historyOf>;
