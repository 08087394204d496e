import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../../base/files.ts";
import { fields, listOf, number, text, texts } from "../../base/shape.ts";
import { type Kind, readStored, writeStamp, writeStored } from "../../base/stored.ts";
import { type Edit, isEdit, same, statOf } from "../../git/entry.ts";
import { onDisk, parentsOf, type RawPath } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import type { Store } from "../../store/store.ts";
import { attempt } from "../../text/plain.ts";

const HEARTBEAT_MS = 1000;

/** A command that is running in the checkout, as every process sees it. */
interface OpenCommand {
  startedAt: number;
  startTree: string;
  /** The tree when a command last started or ended. */
  lastTree: string;
  /** Files that changed while another child's command ran too. */
  overlapped: RawPath[];
  /** What Belay itself wrote meanwhile, in order: file tools, `apply` and `undo`. */
  known: Edit[];
}

const OPEN_COMMAND: Kind<OpenCommand> = {
  name: "record of a command",
  format: 1,
  shape: fields<OpenCommand>({
    startedAt: number,
    startTree: text,
    lastTree: text,
    overlapped: texts,
    known: listOf(isEdit),
  }),
};

/** Works out which changes in the checkout are whose. Each of its functions needs the project's lock. */
export function commandsOf(store: Store, repo: Repository, root: string, folder: string) {
  const fileOf = (run: string, kind: "json" | "pulse" = "json"): string => join(folder, `${run}.${kind}`);

  function openCommands(): [string, OpenCommand][] {
    return namesIn(folder).flatMap((name) => {
      const command = name.endsWith(".json") && readStored(OPEN_COMMAND, join(folder, name));
      return command ? [[name.slice(0, -5), command]] : [];
    });
  }

  const isOpen = (run: string): boolean => statOf(fileOf(run)) !== undefined;

  const anyOpen = (): boolean => namesIn(folder).length > 0;

  async function noteOverlaps(tree: string): Promise<void> {
    const running = openCommands().filter(([run]) => store.ownerOf(run).state === "alive");
    const since = running.length > 1 ? running[0]?.[1].lastTree : undefined;
    const overlapped = since ? (await repo.edits(since, tree)).map(({ path }) => path) : [];
    for (const [run, command] of running) {
      const updated = { ...command, lastTree: tree, overlapped: [...command.overlapped, ...overlapped] };
      if (command.lastTree !== tree) writeStored(OPEN_COMMAND, fileOf(run), updated);
    }
  }

  /** Returns a function that stops the heartbeat, which tells a recovery until when the command may have run. */
  async function open(run: string, tree: string): Promise<() => void> {
    await noteOverlaps(tree);
    const command: OpenCommand = { startedAt: Date.now(), startTree: tree, lastTree: tree, overlapped: [], known: [] };
    const heartbeat = fileOf(run, "pulse");
    writeStamp(heartbeat);
    writeStored(OPEN_COMMAND, fileOf(run), command);
    // A missed heartbeat only makes a recovery more careful.
    const timer = setInterval(() => attempt(() => utimesSync(heartbeat, new Date(), new Date())), HEARTBEAT_MS).unref();
    return () => clearInterval(timer);
  }

  /** Tells the open commands of writes that are not theirs. `forget` names files whose earlier writes no longer count. */
  function noteKnown(edits: readonly Edit[], forget = new Set<RawPath>()): void {
    if (!edits.length) return;
    for (const [run, command] of openCommands()) {
      const kept = command.known.filter(({ path }) => !forget.has(path));
      writeStored(OPEN_COMMAND, fileOf(run), { ...command, known: [...kept, ...edits] });
    }
  }

  /** Ignored files that snapshots cover from now on. No snapshot saw their earlier writes, so those explain nothing. */
  function noteUncovered(edits: readonly Edit[]): void {
    noteKnown(edits, new Set(edits.map(({ path }) => path)));
  }

  /**
   * What the command changed, in order: a file appears twice if Belay wrote it between two of the command's changes.
   * Someone else may have changed the `shared` ones. `late` says that it did not just end, so others may have written.
   */
  async function result(run: string, tree: string, late: boolean): Promise<{ edits: Edit[]; shared: RawPath[] }> {
    if (!late) await noteOverlaps(tree);
    const command = readStored(OPEN_COMMAND, fileOf(run));
    if (!command) return { edits: [], shared: [] };
    const all = await repo.edits(command.startTree, tree);
    const unignored = noLongerIgnored(all, command.startedAt);
    const seen = all.filter(({ path }) => unignored.get(path) !== "untouched");
    const known = Map.groupBy(command.known, ({ path }) => path);
    const edits = seen.flatMap((edit) => unexplained(edit, known.get(edit.path) ?? []));

    const overlapped = new Set(command.overlapped);
    const endedAt = late ? (statOf(fileOf(run, "pulse"))?.mtimeMs ?? 0) + 2 * HEARTBEAT_MS : Infinity;
    const isShared = (path: RawPath): boolean =>
      overlapped.has(path) || unignored.has(path) || (late && changedAt(path) > endedAt);
    return { edits, shared: edits.map(({ path }) => path).filter(isShared) };
  }

  function close(run: string): void {
    rmSync(fileOf(run), { force: true });
    rmSync(fileOf(run, "pulse"), { force: true });
  }

  /** A deleted file has no time of its own, so the nearest folder's stands in. */
  function changedAt(path: RawPath): number {
    const outward = [path, ...parentsOf(path).reverse(), ""];
    return outward.map((nearest) => statOf(onDisk(root, nearest))).find(Boolean)?.ctimeMs ?? Infinity;
  }

  /** A file that an edit of .gitignore only brought into view is not new, and `undo` must not delete it. */
  function noLongerIgnored(edits: Edit[], startedAt: number): Map<RawPath, "untouched" | "edited"> {
    const found = new Map<RawPath, "untouched" | "edited">();
    if (!edits.some(({ path }) => /(^|\/)\.gitignore$/.test(path))) return found;
    const moved = new Set(edits.flatMap(({ before, after }) => (after ? [] : before?.blob)));
    // File times lag the clock by a tick.
    const isOld = (time: number): boolean => time <= startedAt - 12;
    for (const { path, before, after } of edits) {
      if (before || moved.has(after?.blob)) continue;
      if (isOld(changedAt(path))) found.set(path, "untouched");
      // A file system that keeps no birth time gives 0.
      else if (isOld(statOf(onDisk(root, path))?.birthtimeMs || Infinity)) found.set(path, "edited");
    }
    return found;
  }

  return { isOpen, anyOpen, open, noteKnown, noteUncovered, result, close };
}

export type Commands = ReturnType<typeof commandsOf>;

/** The parts of a file's change that the known writes do not explain. */
function unexplained({ path, before, after }: Edit, known: readonly Edit[]): Edit[] {
  const starts = [before, ...known.map((edit) => edit.after)];
  const ends = [...known.map((edit) => edit.before), after];
  return starts.flatMap((start, at) => (same(start, ends[at]) ? [] : { path, before: start, after: ends[at] }));
}
