import { join } from "node:path";
import type { Ceiling } from "../contract/schedule.ts";
import type { WorkflowRun } from "../contract/workflow.ts";
import { appendStored, namesIn, readStored, readStoredLines, writeStored } from "./files.ts";
import { holderOf, tryLock, unlock } from "./lock.ts";
import type { Store } from "./store.ts";

export interface WorkflowRecord extends Omit<WorkflowRun, "runs"> {
  createdAt: number;
  /** The parent's folder, and its project. */
  cwd: string;
  project: string;
  input?: string;
  /** Set if a schedule started it. It holds for every attempt. */
  ceiling?: Ceiling;
  /** Whether its steps run on workers, unless they say otherwise. */
  remote?: boolean;
}

/** The latest that is known of a step. `tree` is the project as a reader found it. */
export interface StepEntry {
  key: string;
  run: string;
  done: boolean;
  tree?: string;
  phase?: string;
}

/** Runs of workflows on disk: a record, and a journal of steps. */
export class WorkflowStore {
  readonly #folder: string;

  constructor(store: Store) {
    this.#folder = join(store.folder, "workflows");
  }

  folderOf(id: string): string {
    return join(this.#folder, id);
  }

  claim(id: string): boolean {
    return tryLock(join(this.folderOf(id), "claim"));
  }

  release(id: string): void {
    unlock(join(this.folderOf(id), "claim"));
  }

  /** One that is running without a live owner has crashed. */
  read(id: string): WorkflowRecord | undefined {
    if (!/^\w+$/.test(id)) return undefined;
    const isOwned = holderOf(join(this.folderOf(id), "claim")).state === "alive";
    const record = readStored<WorkflowRecord>(join(this.folderOf(id), "workflow.json"));
    return record?.status === "running" && !isOwned ? { ...record, status: "paused", reason: "crash" } : record;
  }

  /** Oldest first. A record that cannot be read costs only itself. */
  all(): WorkflowRecord[] {
    const read = (id: string): WorkflowRecord[] => {
      try {
        return [this.read(id) ?? []].flat();
      } catch {
        return [];
      }
    };
    return namesIn(this.#folder)
      .flatMap(read)
      .sort((a, b) => a.createdAt - b.createdAt);
  }

  write(record: WorkflowRecord): void {
    writeStored(join(this.folderOf(record.id), "workflow.json"), record);
  }

  steps(id: string): Map<string, StepEntry> {
    return new Map(
      readStoredLines<StepEntry>(join(this.folderOf(id), "journal.jsonl")).map((entry) => [entry.key, entry]),
    );
  }

  addStep(id: string, entry: StepEntry): void {
    appendStored(join(this.folderOf(id), "journal.jsonl"), entry);
  }
}
