import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn, textIfExists, writeAtomically } from "../base/files.ts";
import { type Holder, holderOf, tryLock, unlock } from "../base/lock.ts";
import { fields, optional, texts } from "../base/shape.ts";
import { appendStored, type Kind, readEach, readStored, readStoredLines, withId } from "../base/stored.ts";
import { isActive } from "../contract/run.ts";
import { Journal } from "./journal.ts";
import { claimsFolder, sessionIndex, stateFolder } from "./layout.ts";
import type { RunRecord } from "./record.ts";
import { fromStored, RUN } from "./record-shape.ts";
import { WakeStore } from "./wakes.ts";
import { WorkflowStore } from "./workflows.ts";

const isId = (name: string): boolean => /^[a-z0-9]{10}$/.test(name);

interface SessionLine {
  runs: readonly string[];
  workflows?: readonly string[];
}

export const SESSION_INDEX: Kind<SessionLine> = {
  name: "session index",
  format: 1,
  shape: fields<SessionLine>({ runs: texts, workflows: optional(texts) }),
};

/** Runs on disk, shared by every Pi and CLI process of one user. A run is written through its `Lease`. */
export class Store {
  readonly agentDir: string;
  readonly folder: string;
  readonly workflows: WorkflowStore;
  readonly wakes: WakeStore;

  constructor(agentDir: string) {
    this.agentDir = agentDir;
    this.folder = stateFolder(agentDir);
    this.workflows = new WorkflowStore(this.folder);
    this.wakes = new WakeStore(this.folder);
  }

  #file(id: string, name: string): string {
    return join(this.folder, "runs", id, name);
  }

  #claimFile(id: string): string {
    return join(claimsFolder(this.folder), id);
  }

  claim(id: string): boolean {
    return tryLock(this.#claimFile(id));
  }

  release(id: string): void {
    unlock(this.#claimFile(id));
  }

  /** Claims a run, and returns the way to give it back. A claim that marked a crash does so again afterwards. */
  borrow(id: string): (() => void) | undefined {
    const file = this.#claimFile(id);
    const crashed = this.ownerOf(id).state === "dead" && textIfExists(file);
    if (!this.claim(id)) return undefined;
    return () => (crashed ? writeAtomically(file, crashed) : this.release(id));
  }

  ownerOf(id: string): Holder {
    return holderOf(this.#claimFile(id));
  }

  /** Runs whose owner died while it held them. */
  orphans(): string[] {
    return namesIn(claimsFolder(this.folder)).filter((id) => isId(id) && this.ownerOf(id).state === "dead");
  }

  ids(): string[] {
    return namesIn(join(this.folder, "runs")).filter(isId);
  }

  read(id: string): RunRecord | undefined {
    if (!isId(id)) return undefined;
    const stored = readStored(withId(RUN, id), this.recordFile(id));
    const record = stored && fromStored(stored);
    const progress = record && isActive(record) ? this.journal(id).lastProgress() : undefined;
    if (!record || !progress || progress.revision !== record.revision) return record;
    return { ...record, status: "running", inbox: [], usage: progress.usage };
  }

  /** Oldest first. A record that cannot be read costs only itself. */
  readAll(ids: readonly string[], onProblem?: (message: string) => void): RunRecord[] {
    return readEach(ids, (id) => this.read(id), onProblem);
  }

  remove(id: string): void {
    rmSync(this.#file(id, ""), { recursive: true, force: true });
  }

  recordFile(id: string): string {
    return this.#file(id, "run.json");
  }

  answerFile(id: string): string {
    return this.#file(id, "answer.md");
  }

  readAnswer(id: string): string {
    return textIfExists(this.answerFile(id)) ?? "";
  }

  /** Makes sure that `answerFile` exists. */
  touchAnswer(id: string): void {
    appendFileSync(this.answerFile(id), "", { mode: 0o600 });
  }

  writeAnswer(id: string, answer: string): void {
    writeAtomically(this.answerFile(id), answer);
  }

  transcriptFile(id: string): string {
    return this.#file(id, "session.jsonl");
  }

  journalFile(id: string): string {
    return this.#file(id, "journal.jsonl");
  }

  journal(id: string): Journal {
    return new Journal(this.journalFile(id));
  }

  #linesOfSession(session: string): SessionLine[] {
    return readStoredLines(SESSION_INDEX, sessionIndex(this.folder, session));
  }

  /** The runs that a Pi session launched or resumed. */
  idsOfSession(session: string): string[] {
    return [...new Set(this.#linesOfSession(session).flatMap(({ runs }) => runs))];
  }

  workflowsOfSession(session: string): string[] {
    return [...new Set(this.#linesOfSession(session).flatMap(({ workflows = [] }) => workflows))];
  }

  addToSession(session: string, runs: readonly string[], workflows?: readonly string[]): void {
    appendStored(SESSION_INDEX, sessionIndex(this.folder, session), { runs, workflows });
  }
}
