import { Refusal } from "../../contract/refusal.ts";
import type { RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { noSignal } from "../caller.ts";
import { relaunch } from "../launch/launch.ts";
import type { Session } from "../session.ts";
import { isBlocked, unlandedOf } from "./dependencies.ts";
import { ceilingOfDependent } from "./dependents.ts";

/** Another process does not say when it lands a run. */
const POLL_MS = 1000;

interface Watch {
  resuming?: Promise<void>;
  hasWarned?: boolean;
}

/** Resumes a session's blocked runs once their dependencies have landed. That does not keep Pi open. */
export class BlockedRuns {
  readonly #session: Session;
  readonly #watched = new Map<string, Watch>();
  #timer?: NodeJS.Timeout;

  constructor(session: Session) {
    this.#session = session;
    session.on("news", (record) => this.watch([record]));
    session.on("changed", () => void this.resumeReady());
  }

  /** A step is resumed by its workflow. */
  watch(records: readonly RunRecord[]): void {
    for (const record of records) if (isBlocked(record) && !record.workflow) this.#watched.set(record.id, {});
    void this.resumeReady();
  }

  /** Resolves once those that can go on are queued. */
  resumeReady(): Promise<unknown> {
    const { store, isClosed } = this.#session;
    if (isClosed) this.#watched.clear();
    for (const [id, watch] of this.#watched) {
      // Whoever has it now may be resuming it, or may have yet to store that it is blocked.
      if (watch.resuming || store.ownerOf(id).state === "alive") continue;
      const [record] = store.readAll([id]).filter(isBlocked);
      if (!record) this.#watched.delete(id);
      // As a job, so that the session is not idle between a landing and the start that follows from it.
      else if (!unlandedOf(store, record).length)
        watch.resuming = this.#session
          .asJob(noSignal(), (signal) => this.#resume(id, watch, signal))
          .finally(() => (watch.resuming = undefined));
    }
    clearInterval(this.#timer);
    if (this.#watched.size) this.#timer = setInterval(() => void this.resumeReady(), POLL_MS).unref();
    return Promise.all([...this.#watched.values()].map(({ resuming }) => resuming));
  }

  async #resume(id: string, watch: Watch, signal: AbortSignal): Promise<void> {
    const session = this.#session;
    const { store } = session;
    try {
      await relaunch(session, id, { action: "resume" }, { signal, ceiling: ceilingOfDependent(store, id) }, isBlocked);
    } catch (error) {
      if (signal.aborted || !store.readAll([id]).some(isBlocked)) return;
      // A fault such as a full disk may pass. A refusal stands, and asking again could repeat a dialog.
      const isFinal = error instanceof Refusal;
      if (isFinal) this.#watched.delete(id);
      const next = isFinal ? 'and needs a "resume"' : "and Belay keeps trying";
      if (isFinal || !watch.hasWarned)
        session.tell("warning", `Run ${id} could not go on by itself, ${next}: ${messageOf(error)}`);
      watch.hasWarned = true;
    }
  }
}
