import type { RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { noSignal } from "../caller.ts";
import { relaunch } from "../launch/launch.ts";
import type { Session } from "../session.ts";
import { isBlocked, unlandedOf } from "./dependencies.ts";
import { ceilingOfDependent } from "./dependents.ts";

/** Another process does not say when it lands a run. */
const POLL_MS = 1000;

/** Resumes a session's blocked runs once their dependencies have landed. That does not keep Pi open. */
export class BlockedRuns {
  readonly #session: Session;
  readonly #ids = new Set<string>();
  #resuming: Promise<unknown> = Promise.resolve();
  #timer?: NodeJS.Timeout;

  constructor(session: Session) {
    this.#session = session;
    session.on("news", (record) => this.watch([record]));
    session.on("changed", () => void this.resumeReady());
  }

  /** A step is resumed by its workflow. */
  watch(records: readonly RunRecord[]): void {
    for (const record of records) if (isBlocked(record) && !record.workflow) this.#ids.add(record.id);
    void this.resumeReady();
  }

  /** Resolves once those that can go on are queued. */
  resumeReady(): Promise<unknown> {
    const { store, isClosed } = this.#session;
    if (isClosed) this.#ids.clear();
    for (const id of this.#ids) {
      // Whoever has it now may be resuming it, or may have yet to store that it is blocked.
      if (store.ownerOf(id).state === "alive") continue;
      const [record] = store.readAll([id]).filter(isBlocked);
      if (record && unlandedOf(store, record).length) continue;
      this.#ids.delete(id);
      if (record) this.#resuming = Promise.all([this.#resuming, this.#resume(id)]).then(() => {});
    }
    clearInterval(this.#timer);
    if (this.#ids.size) this.#timer = setInterval(() => void this.resumeReady(), POLL_MS).unref();
    return this.#resuming;
  }

  /** As a job, so that the session is not idle between a landing and the start that follows from it. */
  #resume(id: string): Promise<void> {
    const session = this.#session;
    const { store } = session;
    return session.asJob(noSignal(), async (signal) => {
      try {
        await relaunch(
          session,
          id,
          { action: "resume" },
          { signal, ceiling: ceilingOfDependent(store, id) },
          isBlocked,
        );
      } catch (error) {
        if (!signal.aborted && store.readAll([id]).some(isBlocked))
          session.tell("warning", `Run ${id} could not go on by itself, and needs a "resume": ${messageOf(error)}`);
      }
    });
  }
}
