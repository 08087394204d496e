import {
  accessSync,
  chmodSync,
  constants,
  linkSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { boolean, fields, listOf, type Shape, text, texts } from "../base/shape.ts";
import { type Kind, readStored, writeStored } from "../base/stored.ts";
import { codeOf, messageOf } from "../text/plain.ts";
import { type Edit, type Entry, isEdit, modeOf, readEntry, SYMLINK, same, statOf } from "./entry.ts";
import { onDisk, parentsOf, type RawPath, toText } from "./paths.ts";
import type { Permissions } from "./permissions.ts";
import type { Repository } from "./repository.ts";

/** A write of several files, and what it makes true of a run once it is whole. */
export interface Transaction<Changes = unknown> {
  run: string;
  changes: Changes;
  edits: Edit[];
}

interface WriteJournal<Changes = unknown> extends Transaction<Changes> {
  /** Folders that the write has to make, and that a roll-back removes. */
  newFolders: RawPath[];
  /** Empty folders in whose place it puts a file. */
  oldFolders: RawPath[];
  whole: boolean;
}

/** `changes` is the shape of what a write carries for its caller. */
const journalKind = <Changes>(changes: Shape): Kind<WriteJournal<Changes>> => ({
  name: "write journal",
  format: 1,
  shape: fields<WriteJournal<Changes>>({
    run: text,
    changes,
    edits: listOf(isEdit),
    newFolders: texts,
    oldFolders: texts,
    whole: boolean,
  }),
});

/** Someone changed a file between the merge and the write. Merging again will take their change in. */
export class TreeMoved extends Error {}

function removeIfEmpty(folder: Buffer): boolean {
  try {
    rmdirSync(folder);
    return true;
  } catch {
    return false;
  }
}

/** Moves a file into place, and fails if someone has put another there meanwhile. */
function placeNew(source: string, target: Buffer): void {
  try {
    // On macOS a hard link to a symlink follows it.
    if (statOf(source)?.isFile()) {
      linkSync(source, target);
      return;
    }
  } catch (error) {
    if (codeOf(error) === "EEXIST") throw new TreeMoved();
    // The file system has no hard links.
  }
  if (statOf(target)) throw new TreeMoved();
  renameSync(source, target);
}

/**
 * Writes a set of files whole or not at all. New files are staged inside the tree first, so a full disk strikes
 * before anything has changed. Old files are moved aside and only then checked, so an edit made at any moment
 * survives, and going back needs no space. Every method needs the project's lock.
 */
export class JournaledWriter<Changes> {
  readonly #repo: Repository;
  readonly #root: string;
  readonly #journal: string;
  readonly #permissions: Permissions;
  readonly #kind: Kind<WriteJournal<Changes>>;

  constructor(repo: Repository, root: string, journal: string, permissions: Permissions, changes: Shape) {
    this.#kind = journalKind(changes);
    this.#repo = repo;
    this.#root = root;
    this.#journal = journal;
    this.#permissions = permissions;
  }

  #at(path: RawPath): Buffer {
    return onDisk(this.#root, path);
  }

  #staging(run: string, name = ""): string {
    return join(this.#root, `.belay-${run}`, name);
  }

  /** `record` is called once the tree is whole, and again by the next start if a crash comes between. */
  async write(transaction: Transaction<Changes>, record: (whole: Transaction<Changes>) => void): Promise<void> {
    const { edits } = transaction;
    const isFolder = (path: RawPath): boolean => statOf(this.#at(path))?.isDirectory() ?? false;
    const added = edits.filter(({ after }) => after).map(({ path }) => path);
    const journal: WriteJournal<Changes> = {
      ...transaction,
      newFolders: [...new Set(added.flatMap(parentsOf))].filter((folder) => !isFolder(folder)),
      oldFolders: added.filter(isFolder),
      whole: false,
    };
    writeStored(this.#kind, this.#journal, journal, true);
    try {
      this.#openStaging(journal.run);
      await this.#stage(journal, "after");
      this.#swap(journal);
      writeStored(this.#kind, this.#journal, { ...journal, whole: true }, true);
    } catch (error) {
      await this.#rollBack(journal);
      throw error;
    }
    try {
      this.#finish(journal, record);
    } catch {
      // The tree is whole, so the write has not failed. If this fails too, the lock's next holder finishes it.
      await this.recover(record).catch(() => undefined);
    }
  }

  /** Whether a write has left something for `recover` to do. */
  get isUnfinished(): boolean {
    return statOf(this.#journal) !== undefined;
  }

  /** Puts an interrupted write wholly forward or wholly back. Returns the files that it had to leave. */
  async recover(record: (whole: Transaction<Changes>) => void): Promise<{ run: string; left: RawPath[] } | undefined> {
    const journal = readStored(this.#kind, this.#journal);
    if (!journal) return undefined;
    if (!journal.whole) return { run: journal.run, left: await this.#rollBack(journal) };
    this.#finish(journal, record);
    return undefined;
  }

  /** Refuses to replace a file that its owner has made read-only. */
  checkWritable(edits: readonly Edit[]): void {
    for (const { path } of edits) {
      const stats = statOf(this.#at(path));
      if (!stats?.isFile()) continue;
      if (!(stats.mode & 0o222)) throw new Error(`${toText(path)} is read-only`);
      accessSync(this.#at(path), constants.W_OK);
    }
  }

  /** While its .gitignore is there, the staging folder holds every file that was moved aside. */
  #openStaging(run: string): void {
    mkdirSync(this.#staging(run), { recursive: true });
    writeFileSync(this.#staging(run, ".gitignore"), "*\n");
  }

  async #stage({ run, edits }: Transaction, side: "before" | "after", only?: Set<Edit>): Promise<void> {
    const wanted = edits.flatMap((edit, index) => {
      const entry = edit[side];
      return entry && (only?.has(edit) ?? true) ? { path: edit.path, entry, name: `${side}-${index}` } : [];
    });
    const bitsFor = this.#permissions.chooser();
    const next = wanted.values();
    for await (const bytes of this.#repo.read(wanted.map(({ entry }) => entry.blob))) {
      const { path, entry, name } = next.next().value as (typeof wanted)[number];
      const file = this.#staging(run, name);
      if (entry.mode === SYMLINK) {
        symlinkSync(bytes, file);
      } else {
        writeFileSync(file, bytes, { mode: 0o600 });
        chmodSync(file, bitsFor(path, entry, statOf(this.#at(path))));
      }
    }
  }

  /** Synchronous, so that nothing else in this process sees the tree half written. */
  #swap({ run, edits, newFolders, oldFolders }: WriteJournal): void {
    const step = (path: RawPath, act: () => void): void => {
      try {
        act();
      } catch (error) {
        if (error instanceof TreeMoved) throw new TreeMoved(`${toText(path)} changed while it was being written`);
        throw new Error(`${toText(path)} could not be written (${codeOf(error) ?? messageOf(error)})`);
      }
    };
    const moveAside = ({ path, before }: Edit, index: number): void => {
      if (!before) return;
      const aside = this.#staging(run, `before-${index}`);
      if (!this.#holds(path, before)) throw new TreeMoved();
      renameSync(this.#at(path), aside);
      if (!same(readEntry(aside)?.entry, before)) throw new TreeMoved();
    };

    for (const [index, edit] of edits.entries()) if (!edit.after) step(edit.path, () => moveAside(edit, index));
    for (const folder of oldFolders) {
      this.#prune(edits, `${folder}/`);
      step(folder, () => statOf(this.#at(folder)) && rmdirSync(this.#at(folder)));
    }
    const bitsFor = this.#permissions.folderChooser();
    for (const folder of newFolders) step(folder, () => this.#makeFolder(folder, bitsFor(folder)));
    for (const [index, edit] of edits.entries()) {
      if (!edit.after) continue;
      step(edit.path, () => {
        if (this.#isBehindLink(edit.path)) throw new Error("a folder above it is a link");
        moveAside(edit, index);
        placeNew(this.#staging(run, `after-${index}`), this.#at(edit.path));
      });
    }
  }

  #makeFolder(folder: RawPath, mode: number): void {
    if (statOf(this.#at(folder))?.isDirectory()) return;
    mkdirSync(this.#at(folder), { mode });
    // The umask may have taken bits away. Those that the folder inherited, such as setgid, stay.
    const made = statOf(this.#at(folder))?.mode ?? mode;
    if ((made & 0o777) !== mode) chmodSync(this.#at(folder), (made & 0o7000) | mode);
  }

  #isBehindLink(path: RawPath): boolean {
    return parentsOf(path).some((folder) => statOf(this.#at(folder))?.isSymbolicLink());
  }

  #holds(path: RawPath, entry: Entry | undefined): boolean {
    return !this.#isBehindLink(path) && same(readEntry(this.#at(path))?.entry, entry);
  }

  /** Removes the folders that deletions left empty, as git does. */
  #prune(edits: readonly Edit[], under = ""): void {
    for (const { path } of edits.filter(({ path, after }) => !after && path.startsWith(under))) {
      if (!this.#isBehindLink(path))
        parentsOf(path)
          .filter((folder) => folder.startsWith(under))
          .reverse()
          .every((folder) => removeIfEmpty(this.#at(folder)));
    }
  }

  #finish(journal: WriteJournal<Changes>, record: (whole: Transaction<Changes>) => void): void {
    record(journal);
    this.#prune(journal.edits);
    this.#clear(journal);
  }

  #clear({ run }: WriteJournal): void {
    rmSync(this.#staging(run), { recursive: true, force: true });
    rmSync(this.#journal, { force: true });
  }

  /** Can itself be cut and run again. A file that matches neither side is someone's edit, and stays. */
  async #rollBack(journal: WriteJournal): Promise<RawPath[]> {
    const { run, edits, newFolders, oldFolders } = journal;
    const aside = (index: number): string => this.#staging(run, `before-${index}`);
    const taken = (index: number): string => this.#staging(run, `taken-${index}`);
    const written = new Set(edits.filter(({ path, after }) => after && this.#holds(path, after)));
    if (!statOf(this.#staging(run, ".gitignore"))) {
      // Someone may have cleaned the staged files away since a crash. The repository has them too.
      const lost = edits.filter((edit) => edit.before && (written.has(edit) || !modeOf(statOf(this.#at(edit.path)))));
      if (lost.length || written.size) {
        rmSync(this.#staging(run), { recursive: true, force: true });
        mkdirSync(this.#staging(run));
        await this.#stage(journal, "before", new Set(lost));
        this.#openStaging(run);
      }
    }

    const bitsFor = this.#permissions.folderChooser();
    const makeFolders = (folders: readonly RawPath[]): boolean =>
      folders.every((folder) => {
        if (!statOf(this.#at(folder))) this.#makeFolder(folder, bitsFor(folder));
        return statOf(this.#at(folder))?.isDirectory();
      });
    const putBack = (source: string, path: RawPath): boolean => {
      if (!makeFolders(parentsOf(path)) || statOf(this.#at(path))) return false;
      try {
        placeNew(source, this.#at(path));
        return true;
      } catch (error) {
        if (error instanceof TreeMoved) return false;
        throw error;
      }
    };

    for (const [index, edit] of edits.entries()) {
      // As on the way forward, a file is checked again once it is out of the user's reach.
      if (written.has(edit) && statOf(this.#at(edit.path))) renameSync(this.#at(edit.path), taken(index));
      const found = readEntry(taken(index));
      if (found && !same(found.entry, edit.after)) putBack(taken(index), edit.path);
    }
    for (const folder of newFolders.toReversed()) if (!this.#isBehindLink(folder)) removeIfEmpty(this.#at(folder));
    for (const folder of oldFolders) makeFolders([...parentsOf(folder), folder]);
    const left: RawPath[] = [];
    for (const [index, { path, before }] of edits.entries())
      if (statOf(aside(index)) && !putBack(aside(index), path) && !this.#holds(path, before)) left.push(path);
    this.#clear(journal);
    return left;
  }
}
