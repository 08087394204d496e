import type { Settings } from "../../config/settings.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Child } from "../child.ts";

/** Changes whenever the run goes on, in any process, or its rights change. */
const versionOf = ({ results, usage, plan, fallback }: RunRecord, rules: unknown): string =>
  JSON.stringify([results, usage.ms, plan, fallback, rules]);

/** Keeps a child in memory for a while after its result, so that a quick resume finds its extensions as they were. */
export class IdleChildren {
  readonly #idle = new Map<string, { child: Child; version: string; timer: NodeJS.Timeout }>();

  keep(record: RunRecord, child: Child, { hibernateMs, sandbox, policy }: Settings): void {
    const timer = setTimeout(() => this.hibernate(record.id), hibernateMs).unref();
    this.#idle.set(record.id, { child, version: versionOf(record, [sandbox, policy]), timer });
  }

  #remove(id: string): Child | undefined {
    const idle = this.#idle.get(id);
    clearTimeout(idle?.timer);
    this.#idle.delete(id);
    return idle?.child;
  }

  async take(record: RunRecord, { sandbox, policy }: Settings): Promise<Child | undefined> {
    if (this.#idle.get(record.id)?.version === versionOf(record, [sandbox, policy])) return this.#remove(record.id);
    await this.hibernate(record.id);
    return undefined;
  }

  async hibernate(id: string): Promise<void> {
    await this.#remove(id)?.close();
  }

  async hibernateAll(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((id) => this.hibernate(id)));
  }
}
