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
import { boolean, fields, listOf, optional, type Shape, text, texts } from "../base/shape.ts";
import { type Kind, readStored, writeStored } from "../base/stored.ts";
import { codeOf, messageOf, succeeds } from "../text/plain.ts";
import { checkSpellings, ignoresCase, isListed, spellerOf } from "./disk/spelling.ts";
import {
  type Edit,
  type Entry,
  entryAt,
  isBehindLink,
  isEdit,
  isMount,
  modeOf,
  SYMLINK,
  same,
  statOf,
} from "./entry.ts";
import { onDisk, parentsOf, type RawPath, toText } from "./paths.ts";
import type { Permissions } from "./permissions.ts";
import type { Repository } from "./repository.ts";

/** A write of several files, and what it makes true of a run once it is whole. */
export interface Transaction<Changes = unknown> {
  run: string;
  changes: Changes;
  /** The same for other runs whose edits are among these. */
  others?: { run: string; changes: Changes }[];
  edits: Edit[];
}

interface WriteJournal<Changes = unknown> extends Transaction<Changes> {
  /** Folders that the write has to make, and that a roll-back removes. */
  newFolders: RawPath[];
  /** Empty folders in whose place it puts a file. */
  oldFolders: RawPath[];
  /** Folders of the tree at which another file system is mounted. */
  mounts?: RawPath[];
  whole: boolean;
}

/** `changes` is the shape of what a write carries for its caller. */
const journalKind = <Changes>(changes: Shape): Kind<WriteJournal<Changes>> => ({
  name: "write journal",
  format: 1,
  shape: fields<WriteJournal<Changes>>({
    run: text,
    changes,
    others: optional(listOf(fields({ run: text, changes }))),
    edits: listOf(isEdit),
    newFolders: texts,
    oldFolders: texts,
    mounts: optional(texts),
    whole: boolean,
  }),
});

/** Told of a write once the tree is whole. */
type OnWhole<Changes> = (whole: Transaction<Changes>) => void;

/** Someone changed a file between the merge and the write. Merging again will take their change in. */
export class TreeMoved extends Error {}

/** A rename cannot leave its mount, so each file is staged at the top of its own. */
function stagingFolderOf({ run, mounts = [] }: WriteJournal, path: RawPath): RawPath {
  const mount = parentsOf(path).findLast((folder) => mounts.includes(folder));
  return `${mount ? `${mount}/` : ""}.belay-${run}`;
}

const removeIfEmpty = (folder: Buffer): boolean => succeeds(() => rmdirSync(folder));

const isTaken = (root: string, path: RawPath): boolean =>
  statOf(onDisk(root, path)) !== undefined && (!ignoresCase(root) || isListed(root, path));

/** Moves a file into place, and fails if someone has put another there meanwhile. */
function placeNew(source: Buffer, root: string, path: RawPath): void {
  const target = onDisk(root, path);
  try {
    // On macOS a hard link to a symlink follows it.
    if (statOf(source)?.isFile()) {
      linkSync(source, target);
      return;
    }
  } catch {
    // The name is taken, or the file system has no hard links.
  }
  if (isTaken(root, path)) throw new TreeMoved();
  renameSync(source, target);
}

/**
 * Writes a set of files whole or not at all. New files are staged inside the tree first, so a full disk strikes
 * before anything has changed. Old files are moved aside and only then checked, so an edit made at any moment
 * survives, and going back needs no space. Every call needs the project's lock.
 */
export function journaledWriter<Changes>(
  repo: Repository,
  root: string,
  journalFile: string,
  permissions: Permissions,
  changes: Shape,
) {
  const kind = journalKind<Changes>(changes);

  const at = (path: RawPath): Buffer => onDisk(root, path);

  const stagingFolders = (journal: WriteJournal): Set<RawPath> =>
    new Set(journal.edits.map(({ path }) => stagingFolderOf(journal, path)));

  /** Where a version of the file of the edit at `index` waits. */
  const staged = (journal: WriteJournal, version: "before" | "after" | "taken", index: number): Buffer =>
    at(`${stagingFolderOf(journal, journal.edits[index]?.path ?? "")}/${version}-${index}`);

  /** `record` is called once the tree is whole, and again by the next start if a crash comes between. */
  async function write(transaction: Transaction<Changes>, record: OnWhole<Changes>): Promise<void> {
    if (!statOf(root)) throw new Error(`${root} no longer exists. If it was moved or unmounted, put it back`);
    const { edits } = transaction;
    const spell = spellerOf(root);
    const isFolder = (path: RawPath): boolean => spell(path) === path && (statOf(at(path))?.isDirectory() ?? false);
    const added = edits.filter(({ after }) => after).map(({ path }) => path);
    const journal: WriteJournal<Changes> = {
      ...transaction,
      newFolders: [...new Set(added.flatMap(parentsOf))].filter((folder) => !isFolder(folder)),
      oldFolders: added.filter(isFolder),
      mounts: [...new Set(edits.flatMap(({ path }) => parentsOf(path)))].filter((folder) => isMount(root, folder)),
      whole: false,
    };
    writeStored(kind, journalFile, journal, true);
    try {
      for (const folder of stagingFolders(journal)) {
        makeStaging(folder);
        openStaging(folder);
      }
      await stage(journal, "after");
      swap(journal);
      writeStored(kind, journalFile, { ...journal, whole: true }, true);
    } catch (error) {
      await rollBack(journal);
      throw error;
    }
    try {
      finish(journal, record);
    } catch {
      // The tree is whole, so the write has not failed. If this fails too, the lock's next holder finishes it.
      await recover(record).catch(() => undefined);
    }
  }

  /** Whether a write has left something for `recover` to do. */
  const isUnfinished = (): boolean => statOf(journalFile) !== undefined;

  /** Puts an interrupted write wholly forward or wholly back. Returns the files that it had to leave. */
  async function recover(record: OnWhole<Changes>): Promise<{ run: string; left: RawPath[] } | undefined> {
    const journal = readStored(kind, journalFile);
    if (!journal) return undefined;
    if (journal.whole) return void finish(journal, record);
    // The half-written files went with the folder, so the journal waits for it to come back.
    if (!statOf(root)) return undefined;
    const isAway = (mount: RawPath): boolean => !isMount(root, mount) && !statOf(at(`${mount}/.belay-${journal.run}`));
    const away = journal.mounts?.find(isAway);
    if (away) {
      const way = `Mount it again, or remove ${journalFile} to leave the files as they are.`;
      throw new Error(`A write to ${at(away)} was cut, and cannot be put back while that is not mounted. ${way}`);
    }
    return { run: journal.run, left: await rollBack(journal) };
  }

  /** Refuses to replace a file that its owner has made read-only. */
  function checkWritable(edits: readonly Edit[]): void {
    for (const { path } of edits) {
      const stats = statOf(at(path));
      if (!stats?.isFile()) continue;
      if (!(stats.mode & 0o222)) throw new Error(`${toText(path)} is read-only`);
      accessSync(at(path), constants.W_OK);
    }
  }

  /** It makes no folder above, so a project that has just been moved is not made again. */
  function makeStaging(folder: RawPath): void {
    rmSync(at(folder), { recursive: true, force: true });
    mkdirSync(at(folder));
  }

  /** While its .gitignore is there, a staging folder holds every file that was moved aside to it. */
  function openStaging(folder: RawPath): void {
    writeFileSync(at(`${folder}/.gitignore`), "*\n");
  }

  async function stage(journal: WriteJournal, side: "before" | "after", only?: Set<Edit>): Promise<void> {
    const wanted = journal.edits.flatMap((edit, index) => {
      const entry = edit[side];
      return entry && (only?.has(edit) ?? true) ? { path: edit.path, entry, file: staged(journal, side, index) } : [];
    });
    const bitsFor = permissions.chooser();
    const next = wanted.values();
    for await (const bytes of repo.read(wanted.map(({ entry }) => entry.blob))) {
      const { path, entry, file } = next.next().value as (typeof wanted)[number];
      if (entry.mode === SYMLINK) {
        symlinkSync(bytes, file);
      } else {
        writeFileSync(file, bytes, { mode: 0o600 });
        chmodSync(file, bitsFor(path, entry, statOf(at(path))));
      }
    }
  }

  /** Synchronous, so that nothing else in this process sees the tree half written. */
  function swap(journal: WriteJournal): void {
    const { edits, newFolders, oldFolders } = journal;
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
      const aside = staged(journal, "before", index);
      if (!holds(path, before)) throw new TreeMoved();
      renameSync(at(path), aside);
      if (!same(entryAt(aside), before)) throw new TreeMoved();
    };

    for (const [index, edit] of edits.entries()) if (!edit.after) step(edit.path, () => moveAside(edit, index));
    for (const folder of oldFolders) {
      prune(edits, `${folder}/`);
      step(folder, () => statOf(at(folder)) && rmdirSync(at(folder)));
    }
    // A folder whose case changes goes, and is made again under its new name.
    const spellOld = spellerOf(root);
    for (const folder of newFolders) if (spellOld(folder) !== folder) prune(edits, `${spellOld(folder)}/`, true);
    const added = edits.flatMap(({ path, before }) => (before ? [] : path));
    checkSpellings(root, [...newFolders, ...added]);
    const bitsFor = permissions.folderChooser();
    for (const folder of newFolders) step(folder, () => makeFolder(folder, bitsFor(folder)));
    for (const [index, edit] of edits.entries()) {
      if (!edit.after) continue;
      step(edit.path, () => {
        if (isBehindLink(root, edit.path)) throw new Error("a folder above it is a link");
        moveAside(edit, index);
        placeNew(staged(journal, "after", index), root, edit.path);
      });
    }
  }

  function makeFolder(folder: RawPath, mode: number): void {
    const isFound = statOf(at(folder))?.isDirectory();
    if (isFound && isTaken(root, folder)) return;
    // A name that Linux only remembers refuses a new folder, but not a rename.
    if (isFound) {
      mkdirSync(at(`${folder}.belay-new`), { mode });
      renameSync(at(`${folder}.belay-new`), at(folder));
    } else mkdirSync(at(folder), { mode });
    // The umask may have taken bits away. Those that the folder inherited, such as setgid, stay.
    const made = statOf(at(folder))?.mode ?? mode;
    if ((made & 0o777) !== mode) chmodSync(at(folder), (made & 0o7000) | mode);
  }

  function holds(path: RawPath, entry: Entry | undefined): boolean {
    return !isBehindLink(root, path) && same(entryAt(at(path)), entry);
  }

  /** Removes the folders that deletions left empty, as git does. */
  function prune(edits: readonly Edit[], under = "", withItself = false): void {
    for (const { path } of edits.filter(({ path, after }) => !after && path.startsWith(under))) {
      if (!isBehindLink(root, path))
        parentsOf(path)
          .filter((folder) => (withItself ? `${folder}/` : folder).startsWith(under))
          .reverse()
          .every((folder) => removeIfEmpty(at(folder)));
    }
  }

  /** The tree is tidied first, which needs no space: a full disk may hold up the record for a long time. */
  function finish(journal: WriteJournal<Changes>, record: OnWhole<Changes>): void {
    try {
      removeStaging(journal);
      prune(journal.edits);
    } finally {
      record(journal);
    }
    rmSync(journalFile, { force: true });
  }

  function removeStaging(journal: WriteJournal): void {
    for (const folder of stagingFolders(journal)) rmSync(at(folder), { recursive: true, force: true });
  }

  /** Can itself be cut and run again. A file that matches neither side is someone's edit, and stays. */
  async function rollBack(journal: WriteJournal): Promise<RawPath[]> {
    const { edits, newFolders, oldFolders } = journal;
    const aside = (index: number): Buffer => staged(journal, "before", index);
    const taken = (index: number): Buffer => staged(journal, "taken", index);
    const spell = spellerOf(root);
    // Under another case, it is the other side of a rename.
    const isMissing = (path: RawPath): boolean =>
      spell(path) !== path || !isTaken(root, path) || !modeOf(statOf(at(path)));
    const written = new Set(edits.filter(({ path, after }) => after && !isMissing(path) && holds(path, after)));
    for (const folder of stagingFolders(journal)) {
      if (statOf(at(`${folder}/.gitignore`))) continue;
      const own = edits.filter(({ path }) => stagingFolderOf(journal, path) === folder);
      // Someone may have cleaned the staged files away since a crash. The repository has them too.
      const lost = own.filter((edit) => edit.before && (written.has(edit) || isMissing(edit.path)));
      if (lost.length || own.some((edit) => written.has(edit))) {
        makeStaging(folder);
        await stage(journal, "before", new Set(lost));
        openStaging(folder);
      }
    }

    const bitsFor = permissions.folderChooser();
    const makeFolders = (folders: readonly RawPath[]): boolean =>
      folders.every((folder) => {
        if (!isTaken(root, folder)) makeFolder(folder, bitsFor(folder));
        return statOf(at(folder))?.isDirectory();
      });
    const putBack = (source: Buffer, path: RawPath): boolean => {
      if (!makeFolders(parentsOf(path)) || isTaken(root, path)) return false;
      try {
        placeNew(source, root, path);
        return true;
      } catch (error) {
        if (error instanceof TreeMoved) return false;
        throw error;
      }
    };

    for (const [index, edit] of edits.entries()) {
      // As on the way forward, a file is checked again once it is out of the user's reach.
      if (written.has(edit) && statOf(at(edit.path))) renameSync(at(edit.path), taken(index));
      const found = entryAt(taken(index));
      if (found && !same(found, edit.after)) putBack(taken(index), edit.path);
    }
    for (const folder of newFolders.toReversed()) if (!isBehindLink(root, folder)) removeIfEmpty(at(folder));
    for (const folder of oldFolders) makeFolders([...parentsOf(folder), folder]);
    const left: RawPath[] = [];
    for (const [index, { path, before }] of edits.entries())
      if (statOf(aside(index)) && !putBack(aside(index), path) && !holds(path, before)) left.push(path);
    removeStaging(journal);
    rmSync(journalFile, { force: true });
    return left;
  }

  return { write, isUnfinished, recover, checkWritable };
}

export type JournaledWriter<Changes> = ReturnType<typeof journaledWriter<Changes>>;
