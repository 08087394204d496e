import { lostOf, sideOf } from "../../git/edits.ts";
import { type Edit, type Entry, same } from "../../git/entry.ts";
import { merge, type Side } from "../../git/merge.ts";
import { type RawPath, toText } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import type { Changes, Checkpoint } from "../../rules/lifecycle/changes.ts";

/** The most pairs of files whose lines are compared. */
const MOST_COMPARED = 64;

export interface LedgerEntry {
  message: string;
  edits: readonly Edit[];
  shared?: readonly RawPath[];
  /** Files that the child has surely changed, even if they are shared. */
  own?: readonly RawPath[];
  /** The whole tree after the edits, when a snapshot was taken. */
  tree?: string;
  /** Contents that the repository does not hold yet. */
  blobs?: readonly Buffer[];
}

/**
 * One direct writer's own changes, in a tree that others change too. They are kept as two commits that differ in
 * nothing else: the tree without them, and the tree with them.
 */
export class Ledger {
  readonly #repo: Repository;
  readonly #run: string;
  #edits = new Map<RawPath, Edit>();
  #shared = new Set<RawPath>();
  /** Files that the child is known to have changed, whoever else may have. */
  #own = new Set<RawPath>();
  #earlier: Edit[] = [];
  #tree?: string;
  #head?: string;

  private constructor(repo: Repository, run: string) {
    this.#repo = repo;
    this.#run = run;
  }

  /** Changes that are not in the tree start the ledger afresh. Their commits stay in its history. */
  static async open(repo: Repository, run: string, { state, commits, shared, alsoOwn = [] }: Changes): Promise<Ledger> {
    const ledger = new Ledger(repo, run);
    ledger.#head = commits?.after;
    if (commits && state === "applied") {
      ledger.#edits = new Map((await repo.edits(commits.before, commits.after)).map((edit) => [edit.path, edit]));
      ledger.#shared = new Set(shared);
      ledger.#earlier = [...(commits.earlier ?? [])];
      ledger.#own = new Set([...new Set(ledger.paths()).difference(ledger.#shared), ...alsoOwn]);
    }
    return ledger;
  }

  get hasTree(): boolean {
    return this.#tree !== undefined;
  }

  isShared(path: RawPath): boolean {
    return this.#shared.has(path);
  }

  paths(): RawPath[] {
    return [...new Set([...this.#edits.keys(), ...this.#earlier.map(({ path }) => path)])];
  }

  async record({ message, edits, shared = [], own = [], tree = this.#tree, blobs }: LedgerEntry): Promise<Checkpoint> {
    const next = new Map(this.#edits);
    const nowShared = new Set([...this.#shared, ...shared]);
    const setApart: Edit[] = [];
    for (const edit of edits) {
      const earlier = next.get(edit.path);
      let before = earlier ? earlier.before : edit.before;
      if (earlier && !same(earlier.after, edit.before)) {
        const rebased = await this.#withoutEarlier(earlier, edit.before, blobs);
        // What is missing may come back from a stash or another branch, and is then still the run's.
        const staysApart =
          !rebased.clean || (await lostOf(this.#repo, [{ edit: earlier, now: edit.before }])).length > 0;
        before = staysApart ? edit.before : rebased.entry;
        if (!rebased.clean) nowShared.add(edit.path);
        if (staysApart) setApart.push(earlier);
      }
      if (same(before, edit.after)) next.delete(edit.path);
      else next.set(edit.path, { ...edit, before });
    }

    // A file tool's write moves nothing, and its blobs may not be stored yet.
    const stored = [...next.values()].filter(({ path }) => !blobs || !edits.some((edit) => edit.path === path));
    const all = [...this.#earlier, ...setApart, ...next.values()];
    const sources = all.flatMap(({ path, before }) => (before && nowShared.has(path) ? before : []));
    const added = stored.filter(({ path, before }) => !before && !nowShared.has(path));
    if (!blobs || nowShared.size > this.#shared.size)
      for (const path of await this.#movedOutOf(sources, added)) nowShared.add(path);

    // A file that is back as it was has left the ledger, but `tree` may be older than that.
    const base = sideOf(edits, "after");
    const [, before = "", after = ""] = await this.#repo.commit(
      [
        {
          message: `Before ${message}`,
          tree,
          files: new Map([...sideOf(this.#edits.values(), "after"), ...sideOf(edits.toReversed(), "before")]),
          parents: [this.#head],
        },
        { message: "Without this run", tree, files: new Map([...base, ...sideOf(next.values(), "before")]) },
        { message, tree, files: new Map([...base, ...sideOf(next.values(), "after")]), parents: [0, 1] },
      ],
      { run: this.#run, blobs },
    );
    this.#edits = next;
    this.#earlier.push(...setApart);
    const paths = new Set(this.paths());
    const sure = new Set(edits.map(({ path }) => path)).difference(new Set(shared).difference(new Set(own)));
    this.#shared = nowShared.intersection(paths);
    this.#own = this.#own.union(sure).intersection(paths);
    // Not `tree`, which may still have an edit that has just been taken back, and that no later checkpoint lays over.
    this.#tree = await this.#repo.treeOf(after);
    this.#head = after;
    return {
      isInTree: true,
      files: this.paths().sort().map(toText),
      commits: { before, after, earlier: this.#earlier.length ? [...this.#earlier] : undefined },
      shared: [...this.#shared],
      alsoOwn: [...this.#shared.intersection(this.#own)],
    };
  }

  /** Files that hold what a shared one held before. `undo` does not restore that one, so it must leave these too. */
  async #movedOutOf(sources: readonly Entry[], added: readonly Edit[]): Promise<RawPath[]> {
    const blobs = new Set(sources.map(({ blob }) => blob));
    const few = sources.length * added.length <= MOST_COMPARED ? added : [];
    const pairs = few.flatMap(({ path, after: now }) => sources.map((after) => ({ edit: { path, after }, now })));
    const lost = new Set(await lostOf(this.#repo, pairs));
    return [
      ...added.flatMap(({ path, after }) => (after && blobs.has(after.blob) ? path : [])),
      ...pairs.flatMap(({ edit }) => (lost.has(edit) ? [] : edit.path)),
    ];
  }

  /** Someone edited a file between two of the child's writes. What would it be with their edit alone? */
  async #withoutEarlier(
    earlier: Edit,
    theirs: Entry | undefined,
    blobs?: readonly Buffer[],
  ): Promise<{ entry?: Entry; clean: boolean }> {
    if (blobs?.length) await this.#repo.commit([], { blobs });
    const only = (entry: Entry | undefined): Side => ({ files: [["file", entry]] });
    const { tree, conflicts } = await merge(this.#repo, only(earlier.after), only(theirs), only(earlier.before));
    if (conflicts.length) return { entry: theirs, clean: false };
    return { entry: (await this.#repo.files(tree)).get("file"), clean: true };
  }
}
