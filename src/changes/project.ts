import { createHash } from "node:crypto";
import { basename, join } from "node:path";
import { withLock } from "../store/lock.ts";
import { addNote, type RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import { listed } from "../text/plain.ts";
import { Commands } from "./commands.ts";
import { type Ignores, readIgnores } from "./ignores.ts";
import { JournaledWriter, type Transaction } from "./journaled-write.ts";
import { type RawPath, toText } from "./paths.ts";
import { Permissions } from "./permissions.ts";
import { Repository } from "./repository.ts";
import { type Snapshot, Snapshots } from "./snapshot.ts";

function folderOf(store: Store, root: string): string {
  const hash = createHash("sha256").update(root).digest("hex").slice(0, 12);
  return join(
    store.folder,
    "projects",
    `${basename(root)
      .replace(/[^\w-]/g, "")
      .slice(0, 24)}-${hash}`,
  );
}

export const repositoryOf = (store: Store, root: string): string => join(folderOf(store, root), "git");

/** A checkout, and what Belay keeps about it. Made for one run or action, so that it reads the ignore rules afresh. */
export class Project {
  readonly root: string;
  readonly folder: string;
  readonly repo: Repository;
  readonly commands: Commands;
  readonly permissions: Permissions;
  readonly writer: JournaledWriter;
  readonly #store: Store;
  readonly #snapshots: Snapshots;
  #ignores?: Ignores;

  constructor(store: Store, root: string) {
    this.#store = store;
    this.root = root;
    this.folder = folderOf(store, root);
    this.repo = new Repository(repositoryOf(store, root));
    this.commands = new Commands(store, this.repo, root, join(this.folder, "commands"));
    this.permissions = new Permissions(join(this.folder, "permissions.json"), root);
    this.writer = new JournaledWriter(this.repo, root, join(this.folder, "write.json"), this.permissions);
    this.#snapshots = new Snapshots(this.repo, root, join(this.folder, "index"), this.permissions);
  }

  /** Runs `work` with the checkout's lock, on a tree that no crash has left half written. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return withLock(join(this.folder, "lock"), async () => {
      await this.repo.create();
      await this.#recoverWrite();
      return work();
    });
  }

  async #recoverWrite(): Promise<void> {
    const update = (id: string, change: (record: RunRecord) => void): void => {
      const record = this.#store.read(id);
      if (!record) return;
      change(record);
      this.#store.write(record);
    };
    const rolledBack = await this.writer.recover(({ run, changes }: Transaction) => {
      update(run, (record) => Object.assign(record, { changes }));
    });
    if (!rolledBack?.left.length) return;
    const note = `A write of these changes was cut and put back, except in files edited since: ${listed(rolledBack.left.map(toText), 10)}.`;
    update(rolledBack.run, (record) => addNote(record, note));
  }

  /** The checkout as it is now, with `include` even if ignored. Needs the lock. */
  async snapshot(include: readonly RawPath[] = []): Promise<Snapshot> {
    const tracked = this.#ignores ? [] : undefined;
    this.#ignores ??= await readIgnores(this.root, this.#store.agentDir);
    const forced = [...include, ...(tracked ?? this.#ignores.tracked)];
    if (!forced.length || !this.commands.anyOpen()) return this.#snapshots.take(this.#ignores, forced);
    // A running command must not be taken for the maker of the ignored files that come into view here.
    const plain = await this.#snapshots.take(this.#ignores, []);
    const full = await this.#snapshots.take(this.#ignores, forced);
    const named = new Set(forced);
    const edits = await this.repo.edits(plain.tree, full.tree);
    this.commands.noteUncovered(edits.filter(({ path, before }) => !before && named.has(path)));
    return full;
  }
}
