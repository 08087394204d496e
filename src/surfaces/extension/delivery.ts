import { setTimeout as sleep } from "node:timers/promises";
import type {
  AgentBeforeSettleEvent,
  BoundaryResult,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { isActive, type Report, type Run } from "../../contract/run.ts";
import { textOf } from "../../pi/child/gate.ts";
import { CALL_LIMIT, fullReports, openingOf } from "../../reports/report.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { reportOf } from "../../runs/lookup.ts";
import { storedLate } from "../../runs/overdue.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import { NO_ANSWER, type Supervisor } from "../../runs/supervisor/supervisor.ts";
import type { RunRecord } from "../../store/record.ts";

const MESSAGE_TYPE = "belay-result";
const INTRO = "Report from Belay on background runs:\n";
const MOST_A_MESSAGE = 64;
const WATCH_MS = 500;

const resultKey = ({ id, usage }: Pick<Run, "id" | "usage">): string => `${id} ${usage.ms}`;

/** An entry that is one of Belay's reports, as a tool's result or as a message. */
function reportIn(entry: SessionEntry): { text: string; runs: Run[] } | undefined {
  const result = entry.type === "message" && entry.message.role === "toolResult" ? entry.message : undefined;
  const holder = entry.type === "custom_message" ? entry : result;
  const runs = (holder?.details as { runs?: unknown } | undefined)?.runs;
  if (!holder || !Array.isArray(runs)) return undefined;
  return { text: typeof holder.content === "string" ? holder.content : textOf(holder.content), runs };
}

/** The results that a session holds. Its transcript is the only record, so no crash can lose or repeat one. */
function resultsIn(entries: readonly SessionEntry[]): string[] {
  return entries
    .flatMap((entry) => reportIn(entry) ?? [])
    .flatMap(({ text, runs }) => runs.filter((run) => run?.usage && !isActive(run) && text.includes(openingOf(run.id))))
    .map(resultKey);
}

/**
 * Brings each result to the parent once. A tool call that reports it comes first; what is left goes in as a message
 * when the parent is idle or about to be. Nothing waits in Pi's own queue, which Escape would empty.
 */
export class Delivery {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #fleet: Fleet;
  readonly #delivered: Set<string>;
  readonly #owed = new Map<string, RunRecord>();
  /** Reports that are not about one run, such as a workflow's. */
  readonly #texts: { text: string; runs: Run[] }[] = [];
  /** Runs whose present question the parent has seen. */
  readonly #asked = new Set<string>();
  /** The session's runs that are active in another process. */
  readonly #away = new Set<string>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, fleet: Fleet) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#fleet = fleet;
    this.#delivered = new Set(resultsIn(ctx.sessionManager.getEntries()));
    fleet.on("news", (record) => {
      if (record.asideOf || record.workflow) return;
      this.#asked.delete(record.id);
      this.#owed.set(record.id, record);
      // After those who wait for this run have had their turn, and together with others that end now.
      setImmediate(() => this.#sendIfIdle(true));
    });
    fleet.on("left", (id) => void this.#follow(id));
    pi.on("agent_before_settle", (event) => this.#beforeSettle(event));
    // After Escape the user has the floor: results go into the conversation, but start no turn.
    pi.on("agent_settled", ({ aborted }) => void setImmediate(() => this.#sendIfIdle(!aborted)));
  }

  isDelivered(record: RunRecord): boolean {
    return !isActive(record) && this.#delivered.has(resultKey(record));
  }

  /** The runs with a result or a question that the parent has not seen. */
  owed(): RunRecord[] {
    return [...this.#owed.values()].filter((record) =>
      isActive(record) ? record.question : !this.isDelivered(record),
    );
  }

  oweText(report: { text: string; runs: Run[] }, startsTurn: boolean): void {
    this.#texts.push(report);
    this.#sendIfIdle(startsTurn);
  }

  holdsText(opening: string): boolean {
    return this.#ctx.sessionManager.getEntries().some((entry) => reportIn(entry)?.text.includes(opening));
  }

  get #owesAny(): boolean {
    return this.#texts.length > 0 || this.owed().length > 0;
  }

  /** An action has changed the run, so a result that is still owed must tell of that. */
  update(record: RunRecord): void {
    if (this.#owed.has(record.id)) this.#owed.set(record.id, record);
  }

  /** The caller gives these reports to the parent in full. */
  hand(records: readonly RunRecord[]): Report[] {
    return records.map((record) => {
      this.#owed.delete(record.id);
      if (!isActive(record)) this.#delivered.add(resultKey(record));
      else if (record.question) this.#asked.add(record.id);
      return reportOf(this.#fleet.store, record);
    });
  }

  /** At the start of a session: results from before a reload, a quit or a crash. */
  catchUp(): void {
    for (const record of this.#fleet.records().filter(({ workflow }) => !workflow)) {
      if (isActive(record)) void this.#follow(record.id);
      else this.#owed.set(record.id, record);
    }
    this.#sendIfIdle(false);
  }

  /** Watches a run that is active in another process until it has a result. That does not keep Pi open. */
  async #follow(id: string): Promise<void> {
    const fleet = this.#fleet;
    if (this.#away.has(id)) return;
    this.#away.add(id);
    try {
      while (!fleet.isClosed && !fleet.supervisorOf(id)) {
        const [record] = fleet.store.readAll([id]);
        if (!record) return;
        if (!isActive(record)) return void fleet.emit("news", record);
        // Not by the clock alone: the run may be resumed again before the next look, and its result would be skipped.
        const { promise: stored, resolve } = Promise.withResolvers<void>();
        storedLate.once(id, resolve);
        await Promise.race([stored, sleep(WATCH_MS, undefined, { ref: false })]);
        storedLate.off(id, resolve);
        if (fleet.store.ownerOf(id).state === "dead") await recoverCrashed(fleet.store);
      }
    } catch {
      // The store cannot be read now. The session's next start delivers the result.
    } finally {
      this.#away.delete(id);
    }
  }

  #nextMessage(): { customType: string; content: string; display: true; details: { runs: Run[] } } | undefined {
    const report = this.#texts.shift();
    if (report)
      return { customType: MESSAGE_TYPE, content: report.text, display: true, details: { runs: report.runs } };
    const reports = this.hand(this.owed().slice(0, MOST_A_MESSAGE));
    if (!reports.length) return undefined;
    const content = INTRO + fullReports(reports, CALL_LIMIT - INTRO.length);
    return { customType: MESSAGE_TYPE, content, display: true, details: { runs: reports.map(({ run }) => run) } };
  }

  #sendIfIdle(triggerTurn: boolean): void {
    if (this.#fleet.isClosed || !this.#owesAny) return;
    try {
      // A compaction ends without an event of its own that would bring us back here.
      if (!this.#ctx.isIdle()) return void setTimeout(() => this.#sendIfIdle(triggerTurn), 1000).unref();
      for (let message = this.#nextMessage(); message; message = this.#nextMessage()) {
        this.#pi.sendMessage(message, { triggerTurn: triggerTurn && !this.#owesAny });
      }
    } catch {
      // A host disposed of the session without shutting it down. Its next start delivers these.
    }
  }

  async #beforeSettle({ entries }: AgentBeforeSettleEvent): Promise<BoundaryResult | undefined> {
    // Print mode exits when the parent settles, so there the parent is held while children run.
    const holds = this.#ctx.mode === "print" || this.#ctx.mode === "json";
    while (holds && !this.#owesAny && this.#fleet.isBusy) {
      const ignored = ({ isAsking, record }: Supervisor): boolean => isAsking && this.#asked.has(record.id);
      for (const supervisor of this.#fleet.supervisors().filter(ignored)) supervisor.steer(NO_ANSWER);
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.#fleet.off("news", wake).off("jobEnded", wake);
          resolve();
        };
        this.#fleet.on("news", wake).on("jobEnded", wake);
      });
    }
    const message = this.#nextMessage();
    return message && { continue: true, entries: [...entries, { type: "custom_message", ...message }] };
  }
}

/** What a call needs to know, and to record, of the results that its caller has had. */
export type Receipts = Pick<Delivery, "isDelivered" | "owed" | "update" | "hand">;
