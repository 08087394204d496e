import { rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../../base/files.ts";
import { fields, listOf, number, optional, recordOf, text, texts } from "../../base/shape.ts";
import { type Kind, readCache, writeStamp, writeStored } from "../../base/stored.ts";
import { type Edit, isEdit, statOf } from "../../git/entry.ts";
import type { RawPath } from "../../git/paths.ts";
import type { Repository } from "../../git/repository.ts";
import type { Refs } from "../../rules/refs.ts";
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
  /** What the snapshot before it had to skip. */
  skipped?: RawPath[];
  /** When that snapshot began. */
  lookedAt?: number;
  refs?: Refs;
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
    skipped: optional(texts),
    lookedAt: optional(number),
    refs: optional(recordOf(text)),
  }),
};

/** The checkout at the start or the end of a command. */
export type Look = Required<Pick<OpenCommand, "skipped" | "lookedAt">> & Pick<OpenCommand, "refs"> & { tree: string };

/** Keeps track of the commands that run in a checkout. Each of its functions needs the project's lock. */
export function commandsOf(store: Store, repo: Repository, folder: string) {
  const fileOf = (run: string, kind: "json" | "pulse" = "json"): string => join(folder, `${run}.${kind}`);

  function openCommands(): [string, OpenCommand][] {
    return namesIn(folder).flatMap((name) => {
      const command = name.endsWith(".json") && readCache(OPEN_COMMAND, join(folder, name));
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
  async function open(run: string, { tree, ...look }: Look): Promise<() => void> {
    await noteOverlaps(tree);
    const command = { ...look, startedAt: Date.now(), startTree: tree, lastTree: tree, overlapped: [], known: [] };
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

  /** What is known of a command that has ended, with the checkout at `tree`. Without `endedAt`, it did not just end. */
  async function ended(run: string, tree: string, endedAt: number | undefined) {
    if (endedAt) await noteOverlaps(tree);
    const command = readCache(OPEN_COMMAND, fileOf(run));
    if (!command) return undefined;
    const { startedAt, lookedAt = startedAt, overlapped, skipped = [], known, refs } = command;
    return {
      ...{ startedAt, lookedAt, known, refs },
      edits: await repo.edits(command.startTree, tree),
      doubtful: [...overlapped, ...skipped],
      endedAt: endedAt ?? (statOf(fileOf(run, "pulse"))?.mtimeMs ?? 0) + 2 * HEARTBEAT_MS,
      isLate: !endedAt,
    };
  }

  function close(run: string): void {
    rmSync(fileOf(run), { force: true });
    rmSync(fileOf(run, "pulse"), { force: true });
  }

  return { isOpen, anyOpen, open, noteKnown, noteUncovered, ended, close };
}

export type Commands = ReturnType<typeof commandsOf>;

export type EndedCommand = NonNullable<Awaited<ReturnType<Commands["ended"]>>>;
