import { hash, randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isFolder } from "../base/files.ts";
import { fields, text } from "../base/shape.ts";
import { type Kind, readCache, writeStored } from "../base/stored.ts";
import { readTextFile } from "../base/text-file.ts";
import { type Waiter, waitForLock } from "../base/waiting.ts";
import { onlyModeIn } from "../git/disk/modes.ts";
import { spellerOf } from "../git/disk/spelling.ts";
import { type Edit, entryAt, same, statOf } from "../git/entry.ts";
import { type Ignores, readIgnores, wholeIgnored } from "../git/ignores.ts";
import { type JournaledWriter, journaledWriter } from "../git/journaled-write.ts";
import { onDisk, parentsOf, type RawPath, toText } from "../git/paths.ts";
import { type Permissions, permissionsOf } from "../git/permissions.ts";
import { Repository } from "../git/repository.ts";
import { type Snapshot, Snapshots } from "../git/snapshot.ts";
import { type ChangeEvent, type Changes, nextChanges } from "../rules/lifecycle/changes.ts";
import { Lease } from "../store/lease.ts";
import { isChanges } from "../store/record-shape.ts";
import type { Store } from "../store/store.ts";
import { listed, shellWord } from "../text/plain.ts";
import { announce } from "./direct/activity.ts";
import { type Commands, commandsOf } from "./direct/commands.ts";

const LANDED: Kind<{ mark: string }> = { name: "landing mark", format: 1, shape: fields({ mark: text }) };

export function folderOf(store: Store, root: string): string {
  const name = basename(root).replace(/[^\w-]/g, "");
  return join(store.folder, "projects", `${name.slice(0, 24)}-${hash("sha256", root).slice(0, 12)}`);
}

export const repositoryOf = (store: Store, root: string): string => join(folderOf(store, root), "git");

export const checkoutLock = (folder: string) => ({ file: join(folder, "lock"), name: "the checkout's lock" });

export interface RunEvent {
  lease: Lease;
  event: ChangeEvent;
}

/** A checkout, and what Belay keeps about it. Made for one run or action, so that it reads the ignore rules afresh. */
export class Project {
  readonly root: string;
  readonly folder: string;
  readonly repo: Repository;
  readonly commands: Commands;
  readonly permissions: Permissions;
  readonly writer: JournaledWriter<Changes>;
  readonly #store: Store;
  readonly #user: { waiter?: Waiter };
  readonly #snapshots: Snapshots;
  #ignores?: Promise<Ignores>;
  #hasTracked = false;
  /** The ignored files of the last baseline's snapshot. */
  #ignored?: { tree: string; paths: RawPath[] };

  static of(lease: Lease): Project {
    return new Project(lease.store, lease.record.plan.project, lease);
  }

  constructor(store: Store, root: string, user: { waiter?: Waiter } = {}) {
    this.#user = user;
    this.#store = store;
    this.root = root;
    this.folder = folderOf(store, root);
    this.repo = new Repository(repositoryOf(store, root));
    this.commands = commandsOf(store, this.repo, join(this.folder, "commands"));
    this.permissions = permissionsOf(join(this.folder, "permissions.json"), root);
    this.writer = journaledWriter(this.repo, root, join(this.folder, "write.json"), this.permissions, isChanges);
    this.#snapshots = new Snapshots(this.repo, root, join(this.folder, "index"), this.permissions);
  }

  /** The folder that lasts as long as a run does. */
  runFolder(run: string): string {
    return dirname(this.#store.answerFile(run));
  }

  /** Runs `work` with the checkout's lock, on a tree that no crash has left half written. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return waitForLock(checkoutLock(this.folder), this.#user.waiter, async () => {
      await this.repo.create();
      await this.#recoverWrite();
      return work();
    });
  }

  async #recoverWrite(): Promise<void> {
    // The writer died or failed, and no one can use its run before this is done. So its lease passes to whoever finishes.
    const leaseOf = (id: string): Lease | undefined => {
      const record = this.#store.read(id);
      return record && new Lease(this.#store, record);
    };
    const rolledBack = await this.writer.recover((whole) => {
      for (const { run, changes } of [whole, ...(whole.others ?? [])]) leaseOf(run)?.commit(changes);
    });
    if (!rolledBack?.left.length) return;
    const note = `A write of these changes was cut and put back, except in files edited since: ${listed(rolledBack.left.map(toText), 10)}.`;
    const lease = leaseOf(rolledBack.run);
    lease?.note(note);
    lease?.update();
  }

  /** The lock that landings and undos take turns on. One may hold it during its `verify`; checkpoints do not wait for it. */
  withLandingLock<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const lock = { file: join(this.folder, "landing.lock"), name: "the landing lock" };
    return waitForLock(lock, this.#user.waiter, work, signal);
  }

  /** Changes with every landing and undo. */
  lastLanding(): string | undefined {
    return readCache(LANDED, join(this.folder, "landed.json"))?.mark;
  }

  /** Writes `edits` whole or not at all, and with them each event becomes true of its run. Needs both locks. */
  async write([first, ...rest]: readonly [RunEvent, ...RunEvent[]], edits: Edit[]): Promise<void> {
    this.checkIsThere();
    const outcomeOf = ({ lease, event }: RunEvent) => ({
      run: lease.record.id,
      changes: nextChanges(lease.record.changes, event),
    });
    const all = [first, ...rest].map((one) => {
      const { changes } = outcomeOf(one);
      const own = new Set(rest.length ? changes.files : []);
      return {
        lease: one.lease,
        changes,
        linked: this.hardLinked(edits.filter(({ path }) => !rest.length || own.has(toText(path)))),
      };
    });
    const record = (): void => {
      for (const { lease, changes, linked } of all) {
        if (linked) lease.note(linked);
        lease.commit(changes);
      }
    };
    writeStored(LANDED, join(this.folder, "landed.json"), { mark: randomUUID() });
    const ended = announce(this.#store.folder, { root: this.root, edits });
    await this.writer.write({ ...outcomeOf(first), others: rest.map(outcomeOf), edits }, record).finally(ended);
    this.commands.noteKnown(edits);
  }

  /** A write would make the folder again, and no one would look for the work there. */
  checkIsThere(): void {
    if (!isFolder(this.root))
      throw new Error(
        `the project's folder is gone. If it has moved, run "belay adopt ${shellWord(this.root)}" in its new place`,
      );
  }

  /** What to say if these edits are made, since Belay replaces a file and never writes into it. */
  hardLinked(edits: readonly Edit[]): string | undefined {
    const linked = edits.flatMap(({ path, before, after }) =>
      before && after && (statOf(onDisk(this.root, path))?.nlink ?? 1) > 1 ? toText(path) : [],
    );
    if (!linked.length) return undefined;
    return `These were hard links and are now files of their own, so their other names keep the old contents: ${listed(linked, 8)}.`;
  }

  /** The mode of all of its files, if the checkout's disk has no executable bit. */
  get onlyMode(): string | undefined {
    return onlyModeIn(this.root, this.repo.folder);
  }

  ignores(): Promise<Ignores> {
    this.#ignores ??= readIgnores(this.root, this.#store.agentDir);
    return this.#ignores;
  }

  /**
   * The checkout as a workspace gets it: without the ignored files that earlier runs brought into snapshots. Of
   * `include`, the ignored ones are kept, and named. Needs the lock.
   */
  async baseline(include: readonly RawPath[]): Promise<Snapshot & { ignored: RawPath[] }> {
    const snapshot = await this.snapshot(include);
    const ignores = await this.ignores();
    const [tracked, wanted] = [new Set(ignores.tracked), new Set(include)];
    if (this.#ignored?.tree !== snapshot.tree)
      this.#ignored = { tree: snapshot.tree, paths: await this.#snapshots.ignoredPaths(ignores) };
    const ignored = this.#ignored.paths.filter((path) => !tracked.has(path));
    const unwanted = ignored.filter((path) => !wanted.has(path));
    const tree = await this.repo.treeWithout(snapshot.tree, unwanted);
    return { ...snapshot, tree, ignored: ignored.filter((path) => wanted.has(path)) };
  }

  /** Whether the checkout has each of these files as it was before its edit, with nothing in the way of the edit. */
  isUntouched(edits: readonly Edit[]): boolean {
    const at = (path: RawPath): Buffer => onDisk(this.root, path);
    const folders = new Set(edits.flatMap(({ path }) => parentsOf(path)));
    const spell = spellerOf(this.root);
    return (
      edits.every(({ path }) => spell(path) === path) &&
      [...folders].every((folder) => statOf(at(folder))?.isDirectory() ?? true) &&
      edits.every(({ path, before }) => (before ? same(entryAt(at(path)), before) : !statOf(at(path))))
    );
  }

  /** The files of `tree` that the user's rules ignore, and their repository does not track. */
  async ignoredIn(tree: string): Promise<RawPath[]> {
    const index = join(this.folder, `index-${randomUUID()}`);
    try {
      await this.repo.git(["read-tree", tree], { env: { GIT_INDEX_FILE: index } });
      const ignores = await this.ignores();
      const paths = await new Snapshots(this.repo, this.root, index, this.permissions).ignoredPaths(ignores);
      return [...new Set(paths).difference(new Set(ignores.tracked))];
    } finally {
      rmSync(index, { force: true });
    }
  }

  /** The checkout's ignored files and folders, and those that .worktreeinclude lists. */
  async ignoredFiles(): Promise<{ ignored: RawPath[]; included: RawPath[] }> {
    const patterns = readTextFile(join(this.root, ".worktreeinclude"))?.replace(/^[ \t]+|[ \t]+$/gm, "");
    const ignores = await this.ignores();
    const included = async (): Promise<RawPath[]> => {
      // Git reads patterns from a file, and only in UTF-8.
      const file = join(this.folder, `worktreeinclude-${randomUUID()}`);
      writeFileSync(file, `${patterns}\n`);
      return this.#snapshots.matching(file).finally(() => rmSync(file, { force: true }));
    };
    // An ignored file that an earlier run wrote is in the snapshots, so git does not list it with the others.
    const [others, known, matches] = await Promise.all([
      this.#snapshots.ignored(ignores),
      this.#ignored?.paths ?? this.#snapshots.ignoredPaths(ignores),
      patterns ? included() : [],
    ]);
    const untracked = new Set(known).difference(new Set(ignores.tracked));
    return { ignored: [...wholeIgnored(others), ...untracked], included: matches };
  }

  /** Changes whenever snapshots may have stopped covering an ignored file. */
  lastPurge(): string {
    return this.#snapshots.lastPurge();
  }

  /** The checkout as it is now, with `include` even if ignored. Those of `keep` stay covered. Needs the lock. */
  async snapshot(include: readonly RawPath[] = [], keep: readonly RawPath[] = []): Promise<Snapshot> {
    this.checkIsThere();
    const ignores = await this.ignores();
    const forced = [...include, ...(this.#hasTracked ? [] : ignores.tracked)];
    this.#hasTracked = true;
    // A running command would be taken to have deleted the files that a snapshot lets go of.
    if (!this.commands.anyOpen()) return this.#snapshots.take(ignores, forced, keep);
    if (!forced.length) return this.#snapshots.take(ignores, forced);
    // A running command must not be taken for the maker of the ignored files that come into view here.
    const plain = await this.#snapshots.take(ignores, []);
    const full = await this.#snapshots.take(ignores, forced);
    const named = new Set(forced);
    const edits = await this.repo.edits(plain.tree, full.tree);
    this.commands.noteUncovered(edits.filter(({ path, before }) => !before && named.has(path)));
    return full;
  }
}
