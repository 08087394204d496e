// A look into Belay's own folder. It times a round and counts what happened, and judges nothing.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isActive, type Run } from "./stage.ts";

type StoredRun = Pick<Run, "id" | "name" | "status" | "reason" | "changes"> & { after?: string[]; workflow?: string };
type StoredWorkflow = Pick<Run, "id" | "status" | "reason"> & { attempt: number; replayed: number };

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

function read<T>(file: string): T[] {
  try {
    return [JSON.parse(readFileSync(file, "utf8"))];
  } catch {
    // It is missing, or just being made.
    return [];
  }
}

export class Stored {
  /** The names of the runs that have been seen waiting for a usage limit. */
  readonly limited = new Set<string>();
  readonly #folder: string;
  readonly #crashedAttempts = new Set<number>();

  constructor(agentDir: string) {
    this.#folder = join(agentDir, "belay");
  }

  #all<T>(kind: string, file: string): T[] {
    return namesIn(join(this.#folder, kind)).flatMap((id) => read<T>(join(this.#folder, kind, id, file)));
  }

  runs(): StoredRun[] {
    return this.#all("runs", "run.json");
  }

  /** A round has at most one. */
  workflow(): StoredWorkflow | undefined {
    return this.#all<StoredWorkflow>("workflows", "workflow.json")[0];
  }

  /** Call when the workflow's Pi is down, since its record may go on saying "running". */
  noteCrash(): void {
    this.#crashedAttempts.add(this.workflow()?.attempt ?? 0);
  }

  #willWake({ id, reason }: Pick<Run, "id" | "reason">): boolean {
    if (reason !== "quota" && reason !== "crash") return false;
    return read<{ obstacle?: string }>(join(this.#folder, "wakes", `${id}.json`)).some(({ obstacle }) => !obstacle);
  }

  activeNames(): string[] {
    return this.runs().flatMap((run) => (isActive(run) ? run.name : []));
  }

  /** With the runs that are about to be active: those that will be woken, and those whose dependencies have landed. */
  busyNames(): string[] {
    const runs = this.runs();
    for (const { name, reason } of runs) if (reason === "quota") this.limited.add(name);
    const landed = runs.filter(({ status, changes }) => status === "completed" && /none|applied/.test(changes.state));
    const isReady = ({ reason, workflow, after = [] }: StoredRun): boolean =>
      reason === "blocked" && !workflow && after.every((id) => landed.some((run) => run.id === id));
    return runs.flatMap((run) => (isActive(run) || isReady(run) || this.#willWake(run) ? run.name : []));
  }

  isWorkflowBusy(): boolean {
    const workflow = this.workflow();
    if (workflow?.status !== "running") return workflow !== undefined && this.#willWake(workflow);
    const isClaimed = namesIn(join(this.#folder, "workflows", workflow.id)).includes("claim");
    const isAtWork = isClaimed && !this.#crashedAttempts.has(workflow.attempt);
    return isAtWork || this.#willWake({ id: workflow.id, reason: "crash" });
  }
}
