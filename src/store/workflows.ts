import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../base/files.ts";
import { holderOf, tryLock, unlock } from "../base/lock.ts";
import { among, anything, boolean, fields, number, optional, text, texts } from "../base/shape.ts";
import { appendStored, type Kind, readEach, readStored, readStoredLines, withId, writeStored } from "../base/stored.ts";
import type { Run } from "../contract/run.ts";
import type { Ceiling } from "../contract/schedule.ts";
import type { WorkflowRun, WorkflowStart } from "../contract/workflow.ts";
import { PLAN_FORMATS } from "./record-shape.ts";
import { isCeiling } from "./schedules.ts";

export interface WorkflowTerms extends Pick<WorkflowStart, "verify" | "timeoutMs" | "maxCost" | "failOnFindings"> {
  /** The edition of the bundled workflows that it began with. Missing means the first. */
  edition?: number;
  /** How long it has run since someone last resumed it, and what it had cost by then. The limits count from there. */
  spentMs?: number;
  costAtResume?: number;
}

/** A workflow that a model wrote, and that has no file. */
export interface StoredScript {
  text: string;
  authorsRights: Ceiling;
}

export interface WorkflowRecord extends Omit<WorkflowRun, "runs" | "usage">, WorkflowTerms {
  createdAt: number;
  /** The parent's folder, and its project. */
  cwd: string;
  project: string;
  input?: string;
  script?: StoredScript;
  /** Set if a schedule started it. It holds for every attempt. */
  ceiling?: Ceiling;
  /** Whether its steps run on workers, unless they say otherwise. */
  remote?: boolean;
  model?: string;
  /** How long it may wait for usage limits, if a flag said so, and how much of that it has used. */
  quotaWaitMs?: number;
  quotaWaitedMs?: number;
}

/** A line of a workflow's journal; the last for a `key` counts. `tree` is the project as a read-only step found it. */
export interface StepEntry {
  key: string;
  run: string;
  done: boolean;
  tree?: string;
  phase?: string;
  /** How the step ended, with its whole answer. Set once a later step continues its child, whose record then moves on. */
  result?: Run;
}

const WORKFLOW: Kind<WorkflowRecord> = {
  name: "workflow record",
  ...PLAN_FORMATS,
  // A release that would not enforce these must refuse the run.
  formatFor: (run) => (run.script || run.maxCost || run.timeoutMs || run.verify || run.failOnFindings ? 3 : 1),
  shape: fields({
    id: text,
    name: text,
    file: text,
    createdAt: number,
    cwd: text,
    project: text,
    input: optional(text),
    script: optional(fields({ text, authorsRights: isCeiling })),
    ceiling: optional(isCeiling),
    remote: optional(boolean),
    model: optional(text),
    quotaWaitMs: optional(number),
    quotaWaitedMs: optional(number),
    edition: optional(number),
    verify: optional(text),
    timeoutMs: optional(number),
    spentMs: optional(number),
    maxCost: optional(number),
    costAtResume: optional(number),
    failOnFindings: optional(boolean),
    findings: optional(number),
    retryAt: optional(text),
    status: among<WorkflowRecord["status"]>("running", "paused", "completed", "failed"),
    reason: optional(text),
    error: optional(text),
    result: anything,
    attempt: number,
    replayed: number,
    failed: optional(number),
    log: texts,
  }),
};

const STEPS: Kind<StepEntry> = {
  name: "workflow journal",
  format: 1,
  shape: fields({ key: text, run: text, done: boolean, tree: optional(text), phase: optional(text), result: anything }),
};

/** Runs of workflows on disk: a record, and a journal of steps. */
export class WorkflowStore {
  readonly #folder: string;

  constructor(state: string) {
    this.#folder = join(state, "workflows");
  }

  #file(id: string, name: "claim" | "workflow.json" | "journal.jsonl" | "artifacts"): string {
    return join(this.#folder, id, name);
  }

  claim(id: string): boolean {
    return tryLock(this.#file(id, "claim"));
  }

  release(id: string): void {
    unlock(this.#file(id, "claim"));
  }

  /** One that is running without a live owner has crashed. */
  read(id: string): WorkflowRecord | undefined {
    if (!/^\w+$/.test(id)) return undefined;
    const isOwned = holderOf(this.#file(id, "claim")).state === "alive";
    const record = readStored(withId(WORKFLOW, id), this.#file(id, "workflow.json"));
    return record?.status === "running" && !isOwned ? { ...record, status: "paused", reason: "crash" } : record;
  }

  /** Oldest first. A record that cannot be read is skipped. */
  all(): WorkflowRecord[] {
    return readEach(namesIn(this.#folder), (id) => this.read(id));
  }

  write(record: WorkflowRecord): void {
    writeStored(WORKFLOW, this.#file(record.id, "workflow.json"), record);
  }

  steps(id: string): Map<string, StepEntry> {
    const entries = readStoredLines(STEPS, this.#file(id, "journal.jsonl"));
    return new Map(entries.map((entry) => [entry.key, entry]));
  }

  /** The last step of each child. A step may continue an earlier step's child. */
  children(id: string): StepEntry[] {
    return [...new Map([...this.steps(id).values()].map((step) => [step.run, step])).values()];
  }

  /** The id of every child that it has had, also of one whose step was run again. */
  everyRun(id: string): string[] {
    return [...new Set(readStoredLines(STEPS, this.#file(id, "journal.jsonl")).map(({ run }) => run))];
  }

  /** Keeps a text for as long as the workflow's run is kept, and gives its path. `name` must be a plain file name. */
  addArtifact(id: string, name: string, content: string): string {
    const folder = this.#file(id, "artifacts");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  }

  addStep(id: string, entry: StepEntry): void {
    appendStored(STEPS, this.#file(id, "journal.jsonl"), entry);
  }
}
