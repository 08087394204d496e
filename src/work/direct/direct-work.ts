import { rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import { draftIn, replaceFile } from "../../git/atomic-file.ts";
import { reversed } from "../../git/edits.ts";
import { type Edit, entryAt, entryOf, REGULAR, readEntry, same } from "../../git/entry.ts";
import { changedSince } from "../../git/ignores.ts";
import { isGitData, parentsOf, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { readRefs } from "../../git/refs.ts";
import { skippedNote } from "../../git/snapshot.ts";
import { hasSwitched } from "../../rules/refs.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { attempt, oneLine } from "../../text/plain.ts";
import { LastSeen, staleWrite } from "../last-seen.ts";
import { Project } from "../project.ts";
import { StepMarks } from "../steps/marks.ts";
import type { OpaqueCall, Verified, Verify, Work } from "../work.ts";
import { announce, listenerOf } from "./activity.ts";
import { attribute } from "./authorship.ts";
import { type CommandLine, readCommandLine } from "./command-line.ts";
import type { EndedCommand, Look } from "./commands.ts";
import { Ledger, type LedgerEntry } from "./ledger.ts";
import { sideEffectsOf } from "./side-effects.ts";
import { type Span, watchSuspensions } from "./suspensions.ts";
import { UnseenFiles } from "./unseen-files.ts";

/** Long enough for the first request to have left. */
const MEND_AFTER_MS = 150;

/** A command of this process, from its start until its checkpoint. */
interface Running {
  line: CommandLine;
  /** Gives the times during which Belay was stopped. */
  end(): Span[];
  ended?: { at: number; suspensions: Span[] };
}

/** A child that works in the checkout. Until it writes, this costs nothing. */
export class DirectWork implements Work {
  readonly #lease: Lease;
  readonly #record: RunRecord;
  readonly #project: Project;
  readonly #seen: LastSeen;
  readonly #unseen: UnseenFiles;
  readonly #listener: ReturnType<typeof listenerOf>;
  readonly #sideEffects: ReturnType<typeof sideEffectsOf>;
  readonly #marks: StepMarks;
  #hasRequested = false;
  #ledger?: Ledger;
  #mending?: NodeJS.Timeout;
  #isListening = false;
  #running?: Running;
  /** The project's last purge of ignored files that `#covered` allows for. */
  #purge?: string;
  /** Files of the run that snapshots are known to cover, whether ignored or not. */
  readonly #covered = new Set<RawPath>();
  #lookedAt = 0;
  #depth = 0;
  /** The tree at the start of the last command. */
  #commandTree?: string;
  #stopPulse?: () => void;
  /** Whether a command is waiting to start. */
  #isWanted = false;

  constructor(lease: Lease) {
    this.#lease = lease;
    this.#record = lease.record;
    this.#project = Project.of(lease);
    const { id, plan } = lease.record;
    this.#seen = new LastSeen(this.#project.runFolder(id), plan.project);
    this.#marks = new StepMarks(this.#project.runFolder(id));
    this.#listener = listenerOf(lease.store.folder, id, plan.project);
    this.#unseen = new UnseenFiles(this.#project);
    this.#sideEffects = sideEffectsOf(lease, this.#project, this.#unseen);
  }

  #exclusively(work: (ledger: Ledger) => Promise<unknown>): Promise<void> {
    return this.#project.exclusively(async () => {
      this.#ledger ??= await Ledger.open(this.#project.repo, this.#record.id, this.#record.changes);
      await work(this.#ledger);
    });
  }

  async #look(ledger: Ledger, cover: boolean): Promise<Look> {
    const project = this.#project;
    const lookedAt = Date.now();
    this.#lookedAt = lookedAt;
    if (project.lastPurge() !== this.#purge) this.#covered.clear();
    const include = cover ? ledger.paths().filter((path) => !this.#covered.has(path)) : [];
    const [{ tree, skipped }, refs] = await Promise.all([
      project.snapshot(include, ledger.paths()),
      readRefs(project.root),
    ]);
    this.#purge = project.lastPurge();
    for (const path of include) this.#covered.add(path);
    if (skipped.length) this.#lease.note(skippedNote(skipped));
    return { tree, skipped, lookedAt, refs };
  }

  async #keep(ledger: Ledger, entry: LedgerEntry): Promise<void> {
    const { commits, state } = this.#record.changes;
    if (commits && !entry.edits.length && !entry.shared?.length) return;
    if (commits && state !== "applied" && state !== "none") {
      this.#lease.note(
        `Its earlier changes were ${state} when it wrote again. They remain in commit ${commits.after}.`,
      );
    }
    const checkpoint = await ledger.record(entry);
    if (checkpoint.commits) this.#marks.changed(checkpoint.commits);
    this.#lease.advance({ type: "checkpointed", checkpoint, replaces: true });
    this.#lease.update();
  }

  markRequest(lastEntry: string): void {
    const { commits, state } = this.#record.changes;
    const files = commits && { before: commits.before, after: state === "applied" ? commits.after : commits.before };
    this.#marks.requested(lastEntry, this.#hasRequested ? { inPlace: "later" } : { inPlace: "first", files });
    this.#hasRequested = true;
  }

  /** Looks for what a power cut has left while the model thinks, so that the first write need not. */
  async open(): Promise<void> {
    this.#mending ??= setTimeout(() => this.#project.repo.mend().catch(() => {}), MEND_AFTER_MS).unref();
  }

  /** `verify` runs in the checkout, so what it changes is checkpointed like any command of the run. */
  async verify(verify: Verify, signal: AbortSignal): Promise<Verified> {
    await this.commandStarting();
    const tree = this.#commandTree;
    const verified = await verify().finally(() => this.commandEnded("verify").then(() => this.save()));
    signal.throwIfAborted();
    this.#lease.addEvidence({ check: "verify", ok: verified.ok, detail: verified.detail, tree });
    return verified;
  }

  noteRead(path: string): void {
    this.#seen.noteRead(path);
  }

  checkIsSeen(path: string): void {
    const file = realTarget(path);
    if (this.#seen.otherThan(toRaw(relative(this.#project.root, file)), entryAt(file)?.blob)) throw staleWrite(path);
  }

  async writeFile(path: string, content: string, basis?: Buffer): Promise<void> {
    const project = this.#project;
    const { store } = this.#lease;
    const { root } = project;
    const file = realTarget(path);
    const bytes = Buffer.from(content);
    const inner = toRaw(relative(root, file));
    const agentDir = realTarget(store.agentDir);
    project.checkIsThere();

    /** `checkpoint` gets the edit before it is made. */
    const write = async (checkpoint?: (edit: Edit, blobs: Buffer[]) => Promise<void>): Promise<void> => {
      const old = readEntry(file);
      const mode = old?.entry.mode ?? project.onlyMode ?? REGULAR;
      const edit = { path: inner, before: old?.entry, after: entryOf(mode, bytes) };
      // An edit is made from the file as it is, so it loses nothing. It does not show the child the rest, though.
      const isStale = this.#seen.otherThan(inner, old?.entry.blob);
      if (!same(edit.before, edit.after)) {
        if (isStale && !basis) throw staleWrite(path);
        const keeping = checkpoint?.(edit, old ? [old.bytes, bytes] : [bytes]);
        // While git works.
        const [linked, ended] = [project.hardLinked([edit]), announce(store.folder, { root, edits: [edit] })];
        try {
          await keeping;
          replaceFile(file, bytes, this.#record.id, basis ?? old?.bytes ?? null);
        } finally {
          ended();
        }
        if (linked) this.#lease.note(linked);
      }
      if (!isStale || !basis) this.#seen.note(inner, edit.after.blob);
    };

    if (!isInside(root, file) || isGitData(inner) || (isInside(agentDir, file) && !isInside(agentDir, root))) {
      await write();
      return this.#lease.note(`Written outside the project's files, so undo does not cover it: ${oneLine(file, 200)}`);
    }
    await this.#exclusively(async (ledger) => {
      // The ledger needs changes in their order, and a command whose checkpoint failed came before this.
      if (!this.#depth) await this.#closeCommand(ledger, "An interrupted command");
      this.#marks.acting(true);
      // The last tree may hold a file that the user has ignored since.
      const isCurrent = ledger.hasTree && !changedSince(await project.ignores(), this.#lookedAt, root);
      const tree = isCurrent ? undefined : (await this.#look(ledger, false)).tree;
      const { changes } = this.#record;
      const removeMarks = this.#marks.savepoint();
      const kept: Edit[] = [];
      try {
        await write(async (edit, blobs) => {
          kept.push(edit);
          await this.#keep(ledger, { message: `write ${toText(inner)}`, edits: [edit], tree, blobs });
        });
      } catch (error) {
        if (this.#record.changes !== changes) await this.#takeBack(ledger, kept, changes);
        removeMarks();
        throw error;
      }
      project.commands.noteKnown(kept);
    });
  }

  /** The run must not list a write that was checkpointed and then not made, even if the disk has no room to say so. */
  async #takeBack(ledger: Ledger, edits: readonly Edit[], earlier: RunRecord["changes"]): Promise<void> {
    try {
      await this.#keep(ledger, { message: "The write failed", edits: edits.map(reversed) });
    } catch {
      this.#ledger = undefined;
      this.#lease.tryTo(() => this.#lease.commit(earlier));
    }
  }

  async commandStarting(call?: OpaqueCall): Promise<void> {
    if (!this.#depth) {
      if (!this.#isListening) this.#listener.start();
      this.#isListening = this.#isWanted = true;
      await this.#exclusively(async (ledger) => {
        if (this.#stopPulse) return;
        await this.#closeCommand(ledger, "An interrupted command");
        const look = await this.#look(ledger, true);
        await Promise.all([this.#openCommand(look), this.#unseen.list()]);
      }).finally(() => {
        this.#isWanted = false;
      });
      this.#marks.acting(call !== undefined);
      const { cwd, project } = this.#record.plan;
      const [endActivity, endWatch] = [announce(this.#lease.store.folder, { root: project }), watchSuspensions()];
      const line = readCommandLine(call?.command, cwd, project);
      for (const path of line.shown) this.#seen.noteRead(join(project, toText(path)));
      if (call) this.#seen.commandStarting();
      this.#unseen.commandStarting(line.named);
      const end = (): Span[] => {
        endActivity();
        return endWatch();
      };
      this.#running = { line, end };
    }
    this.#depth++;
  }

  /**
   * The child does not wait for this checkpoint: its files are in the checkout, and whatever comes next waits for the
   * lock. If it fails, the command stays open, and the next command or the save tries again and reports that.
   */
  async commandEnded(summary: string): Promise<void> {
    if (!this.#depth || --this.#depth) return;
    const stopPulse = this.#stopPulse;
    this.#stopPulse = undefined;
    this.#endRunning();
    void this.#exclusively(async (ledger) => {
      const look = await this.#closeCommand(ledger, summary);
      // A command that is waiting already starts from the same snapshot.
      if (look && this.#isWanted) await this.#openCommand(look);
    })
      .catch(() => undefined)
      .finally(stopPulse);
  }

  #endRunning(): void {
    if (this.#running) this.#running.ended ??= { at: Date.now(), suspensions: this.#running.end() };
  }

  async #openCommand(look: Look): Promise<void> {
    this.#commandTree = look.tree;
    this.#stopPulse = await this.#project.commands.open(this.#record.id, look);
  }

  /** Gives the checkout after the command, if one was open. */
  async #closeCommand(ledger: Ledger, message: string): Promise<Look | undefined> {
    const { commands } = this.#project;
    const { id } = this.#record;
    this.#stopPulse?.();
    this.#stopPulse = undefined;
    if (!commands.isOpen(id)) return undefined;
    const look = await this.#look(ledger, false);
    const command = await commands.ended(id, look.tree, this.#running?.ended?.at);
    if (command) await this.#keepCommand(ledger, message, command, look);
    else
      this.#lease.note(
        'The record of one of its commands was damaged, so "undo" does not cover what that one changed.',
      );
    commands.close(id);
    this.#running = undefined;
    return look;
  }

  async #keepCommand(ledger: Ledger, message: string, command: EndedCommand, { tree, refs }: Look): Promise<void> {
    const unseen = this.#unseen;
    const line = this.#running?.line;
    const ignores = await this.#project.ignores();
    const { edits, shared, isOthers } = attribute({
      ...{ ...command, root: this.#project.root, line, unseen },
      hasSwitched: hasSwitched(command.refs, refs),
      suspensions: this.#running?.ended?.suspensions ?? [],
      activities: this.#listener.since(command.lookedAt),
      haveRulesChanged: () => changedSince(ignores, command.lookedAt),
    });
    const seen = new Set(command.edits.flatMap(({ path }) => [path, ...parentsOf(path)]));
    const changed = line ? unseen.changed() : [];
    // No checkpoint can bring these back, so whatever holds their contents now must stay.
    const gone = changed.filter(
      ({ path, was, isGone }) => isGone && was?.isFile() && (!seen.has(path) || ledger.isShared(path)),
    );
    const heirs = unseen.heirsOf(
      gone.map(({ path }) => path),
      [...new Set([...ledger.paths(), ...edits.map(({ path }) => path)])],
    );
    this.#sideEffects.noteRefs(command.refs, refs);
    if (line)
      await this.#sideEffects.noteUntracked(
        line,
        changed.filter(({ path }) => !seen.has(path)),
      );
    await this.#keep(ledger, { edits, shared: [...shared, ...heirs], own: line?.written, message, tree });
    for (const { path } of edits) this.#covered.add(path);
    this.#seen.commandEnded(edits, isOthers);
  }

  async save(): Promise<void> {
    const { id, changes, plan } = this.#record;
    clearTimeout(this.#mending);
    this.#depth = 0;
    this.#endRunning();
    if (!this.#ledger) {
      // After a crash: the last write may have left its draft behind.
      const folders = new Set(changes.files.map((file) => dirname(join(plan.project, file))));
      // A folder may since have become a file.
      for (const folder of folders) attempt(() => rmSync(draftIn(folder, id), { force: true }));
    }
    if (this.#ledger || this.#project.commands.isOpen(id)) {
      await this.#exclusively((ledger) => this.#closeCommand(ledger, "An interrupted command"));
    }
    this.#listener.stop();
    this.#isListening = false;
  }
}
