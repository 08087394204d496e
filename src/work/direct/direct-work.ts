import { rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside, realTarget } from "../../base/paths.ts";
import { draftIn, replaceFile } from "../../git/atomic-file.ts";
import { entryOf, REGULAR, readEntry, same } from "../../git/entry.ts";
import { isGitData, type RawPath, toRaw, toText } from "../../git/paths.ts";
import { skippedNote } from "../../git/snapshot.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { attempt, oneLine } from "../../text/plain.ts";
import { Project } from "../project.ts";
import type { Verified, Verify, Work } from "../work.ts";
import { Ledger, type LedgerEntry } from "./ledger.ts";

/** A child that works in the checkout. Until it writes, this costs nothing. */
export class DirectWork implements Work {
  readonly #lease: Lease;
  readonly #record: RunRecord;
  readonly #project: Project;
  #ledger?: Ledger;
  /** Files of the run that snapshots are known to cover, whether ignored or not. */
  readonly #covered = new Set<RawPath>();
  #depth = 0;
  /** The tree at the start of the last command. */
  #commandTree?: string;
  #stopPulse?: () => void;
  /** Whether a command is waiting to start. */
  #isWanted = false;

  constructor(lease: Lease) {
    this.#lease = lease;
    this.#record = lease.record;
    this.#project = new Project(lease.store, lease.record.plan.project);
  }

  #exclusively(work: (ledger: Ledger) => Promise<unknown>): Promise<void> {
    return this.#project.exclusively(async () => {
      this.#ledger ??= await Ledger.open(this.#project.repo, this.#record.id, this.#record.changes);
      await work(this.#ledger);
    });
  }

  async #snapshot(ledger: Ledger, cover: boolean): Promise<string> {
    const include = cover ? ledger.paths().filter((path) => !this.#covered.has(path)) : [];
    const { tree, skipped } = await this.#project.snapshot(include);
    for (const path of include) this.#covered.add(path);
    if (skipped.length) this.#lease.note(skippedNote(skipped));
    return tree;
  }

  async #keep(ledger: Ledger, entry: LedgerEntry): Promise<void> {
    const { commits, state } = this.#record.changes;
    if (commits && !entry.edits.length) return;
    if (commits && state !== "applied" && state !== "none") {
      this.#lease.note(
        `Its earlier changes were ${state} when it wrote again. They remain in commit ${commits.after}.`,
      );
    }
    this.#lease.advance({ type: "checkpointed", checkpoint: await ledger.record(entry), replaces: true });
    this.#lease.update();
  }

  async open(): Promise<void> {}

  /** `verify` runs in the checkout, so what it changes is checkpointed like any command of the run. */
  async verify(verify: Verify, signal: AbortSignal): Promise<Verified> {
    await this.commandStarting();
    const tree = this.#commandTree;
    const verified = await verify().finally(() => this.commandEnded("verify").then(() => this.save()));
    signal.throwIfAborted();
    this.#lease.addEvidence({ check: "verify", ok: verified.ok, detail: verified.detail, tree });
    return verified;
  }

  async writeFile(path: string, content: string, basis?: Buffer): Promise<void> {
    const { root, commands } = this.#project;
    const file = realTarget(path);
    const bytes = Buffer.from(content);
    const inner = toRaw(relative(root, file));
    const agentDir = realTarget(this.#lease.store.agentDir);
    if (!isInside(root, file) || isGitData(inner) || (isInside(agentDir, file) && !isInside(agentDir, root))) {
      replaceFile(file, bytes, this.#record.id, basis);
      return this.#lease.note(`Written outside the project's files, so undo does not cover it: ${oneLine(file, 200)}`);
    }
    await this.#exclusively(async (ledger) => {
      // The ledger needs changes in their order, and a command whose checkpoint failed came before this.
      if (!this.#depth) await this.#closeCommand(ledger, "An interrupted command");
      const tree = ledger.hasTree ? undefined : await this.#snapshot(ledger, false);
      const old = readEntry(file);
      const edit = { path: inner, before: old?.entry, after: entryOf(old?.entry.mode ?? REGULAR, bytes) };
      if (same(edit.before, edit.after)) return;
      await this.#keep(ledger, {
        message: `write ${toText(inner)}`,
        edits: [edit],
        tree,
        blobs: old ? [old.bytes, bytes] : [bytes],
      });
      try {
        replaceFile(file, bytes, this.#record.id, basis);
      } catch (error) {
        await this.#keep(ledger, {
          message: "The write failed",
          edits: [{ path: inner, before: edit.after, after: edit.before }],
        });
        throw error;
      }
      commands.noteKnown([edit]);
    });
  }

  async commandStarting(): Promise<void> {
    if (!this.#depth) {
      this.#isWanted = true;
      await this.#exclusively(async (ledger) => {
        if (this.#stopPulse) return;
        await this.#closeCommand(ledger, "An interrupted command");
        await this.#openCommand(await this.#snapshot(ledger, true));
      }).finally(() => {
        this.#isWanted = false;
      });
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
    void this.#exclusively(async (ledger) => {
      const tree = await this.#closeCommand(ledger, summary, false);
      // A command that is waiting already starts from the same snapshot.
      if (tree && this.#isWanted) await this.#openCommand(tree);
    })
      .catch(() => undefined)
      .finally(stopPulse);
  }

  async #openCommand(tree: string): Promise<void> {
    this.#commandTree = tree;
    this.#stopPulse = await this.#project.commands.open(this.#record.id, tree);
  }

  /** Gives the tree after the command, if one was open. `late` says that it did not just end. */
  async #closeCommand(ledger: Ledger, message: string, late = !this.#stopPulse): Promise<string | undefined> {
    const { commands } = this.#project;
    const { id } = this.#record;
    this.#stopPulse?.();
    this.#stopPulse = undefined;
    if (!commands.isOpen(id)) return undefined;
    const tree = await this.#snapshot(ledger, false);
    const result = await commands.result(id, tree, late);
    await this.#keep(ledger, { ...result, message, tree });
    for (const { path } of result.edits) this.#covered.add(path);
    commands.close(id);
    return tree;
  }

  async save(): Promise<void> {
    const { id, changes, plan } = this.#record;
    this.#depth = 0;
    if (!this.#ledger) {
      // After a crash: the last write may have left its draft behind.
      const folders = new Set(changes.files.map((file) => dirname(join(plan.project, file))));
      // A folder may since have become a file.
      for (const folder of folders) attempt(() => rmSync(draftIn(folder, id), { force: true }));
    }
    if (this.#ledger || this.#project.commands.isOpen(id)) {
      await this.#exclusively((ledger) => this.#closeCommand(ledger, "An interrupted command"));
    }
  }
}
