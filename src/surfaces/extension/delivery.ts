import type {
  AgentBeforeSettleEvent,
  BoundaryResult,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { isActive, type Report, type Run } from "../../contract/run.ts";
import { textOf } from "../../pi/child/gate.ts";
import { withCommandNote } from "../../reports/command.ts";
import { CALL_LIMIT, fullReports, openingOf } from "../../reports/report.ts";
import { ceilingOfDependent, NO_ANSWER, noSignal, type RunHandle, type Runs, resultKeyOf } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { attempt } from "../../text/plain.ts";
import { watchVerbsByHand } from "./by-hand.ts";

const MESSAGE_TYPE = "belay-result";
const INTRO = "Report from Belay on background runs:\n";
const MOST_A_MESSAGE = 64;

/** What a report carries beside its text, as a tool's result or as a message. */
export interface ReportDetails {
  runs: Run[];
  /** The keys of the results that it gives in full. */
  delivered?: string[];
  /** Set if the user asked for these results, so that no reply of the parent's will pass them on. */
  isForUser?: true;
}

export function detailsOf(given: readonly Report[], runs = given.map(({ run }) => run)): ReportDetails {
  const delivered = given.flatMap(({ resultKey }) => resultKey ?? []);
  return delivered.length ? { runs, delivered } : { runs };
}

/** An entry that is one of Belay's reports. */
function reportIn(entry: SessionEntry): ({ text: string } & ReportDetails) | undefined {
  const result = entry.type === "message" && entry.message.role === "toolResult" ? entry.message : undefined;
  const holder = entry.type === "custom_message" ? entry : result;
  const details = holder?.details as ReportDetails | undefined;
  if (!holder || !Array.isArray(details?.runs)) return undefined;
  return { ...details, text: typeof holder.content === "string" ? holder.content : textOf(holder.content) };
}

/** The results that a session holds. Its transcript is the only record, so no crash can lose or repeat one. */
function resultsIn(entries: readonly SessionEntry[]): string[] {
  // The first release stored no keys, so there the text says which runs it gave in full.
  const named = (text: string, runs: Run[]): string[] =>
    runs.filter((run) => run?.usage && !isActive(run) && text.includes(openingOf(run.id))).map(resultKeyOf);
  return entries
    .flatMap((entry) => reportIn(entry) ?? [])
    .flatMap(({ text, runs, delivered }) => delivered ?? named(text, runs));
}

/**
 * Brings each result to the parent once. A tool call that reports it comes first; what is left goes in as a message
 * when the parent is idle or about to be. Nothing waits in Pi's own queue, which Escape would empty.
 */
export class Delivery {
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #runs: Runs;
  readonly #delivered: Set<string>;
  readonly #noticeOfVerbs: ReturnType<typeof watchVerbsByHand>;
  readonly #owed = new Map<string, RunRecord>();
  /** Reports that are not about one run, such as a workflow's. */
  readonly #texts: { content: string; details: ReportDetails }[] = [];
  /** Results that were still owed when a resume replaced them in the store. */
  #replaced: Report[] = [];
  /** Runs whose present question the parent has seen. */
  readonly #asked = new Set<string>();
  /** The session's runs that are active in another process. */
  readonly #followed = new Set<string>();
  /** Runs whose next result the user has asked for. The parent is not waiting for it, so it starts no turn. */
  readonly #forUser = new Set<string>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, runs: Runs) {
    this.#pi = pi;
    this.#ctx = ctx;
    this.#runs = runs;
    const { session } = runs;
    this.#delivered = new Set(resultsIn(ctx.sessionManager.getEntries()));
    this.#noticeOfVerbs = watchVerbsByHand(pi, ctx, runs);
    session.on("news", (record) => {
      // A step reports to its workflow, unless the user has spoken to it.
      if (record.workflow && !this.#forUser.has(record.id)) return;
      // A run that will be woken has no result yet, and the parent's own model is likely over the same limit.
      if (record.asideOf || runs.store.wakes.wakerOf(record)) return;
      this.#asked.delete(record.id);
      this.#owed.set(record.id, record);
      // A scheduled run that was blocked ends after its firing. As then, its result starts no turn.
      const startsTurn = !attempt(() => ceilingOfDependent(runs.store, record.id));
      // After those who wait for this run have had their turn, and together with others that end now.
      setImmediate(() => this.#sendIfIdle(startsTurn));
    });
    session.on("changed", (record) => this.#owed.has(record.id) && this.#owed.set(record.id, record));
    session.on("resumed", (id) => this.#replaced.push(...this.hand(this.owed().filter((record) => record.id === id))));
    session.on("left", (id) => void this.#follow(id));
    pi.on("agent_before_settle", (event) => this.#beforeSettle(event));
    // After Escape the user has the floor: results go into the conversation, but start no turn.
    pi.on("agent_settled", ({ aborted }) => void setImmediate(() => this.#sendIfIdle(!aborted)));
  }

  isDelivered(record: RunRecord): boolean {
    return !isActive(record) && this.#delivered.has(resultKeyOf(record));
  }

  /** The runs with a result or a question that the parent has not seen. */
  owed(): RunRecord[] {
    return [...this.#owed.values()].filter((record) =>
      isActive(record) ? record.question : !this.isDelivered(record),
    );
  }

  oweText(content: string, details: ReportDetails, startsTurn: boolean): void {
    this.#texts.push({ content: withCommandNote(content), details });
    this.#sendIfIdle(startsTurn);
  }

  /** Owes the parent the next result of a run that the user has spoken to, in whichever process it is. */
  oweWithoutTurn(id: string): void {
    this.#forUser.add(id);
    if (!this.#runs.session.supervisorOf(id)) void this.#follow(id);
  }

  holdsText(opening: string): boolean {
    return this.#ctx.sessionManager.getEntries().some((entry) => reportIn(entry)?.text.includes(opening));
  }

  get #owesAny(): boolean {
    return this.#texts.length + this.#replaced.length > 0 || this.owed().length > 0;
  }

  get #owesTurn(): boolean {
    const owed = [...this.#replaced.map(({ run }) => run), ...this.owed()];
    return this.#texts.length > 0 || owed.some(({ id }) => !this.#forUser.has(id));
  }

  /** The caller gives the parent the results that a resume of this run has replaced. */
  takeReplaced(id: string): Report[] {
    const taken = this.#replaced.filter(({ run }) => run.id === id);
    this.#replaced = this.#replaced.filter((report) => !taken.includes(report));
    return taken;
  }

  /** The caller gives these reports to the parent in full. */
  hand(records: readonly RunRecord[]): Report[] {
    return records.map((known) => {
      // Another process may have applied or undone the changes since the run ended.
      const [stored] = isActive(known) ? [] : this.#runs.store.readAll([known.id]);
      const isLater =
        stored && resultKeyOf(stored) === resultKeyOf(known) && stored.changes.verbs !== known.changes.verbs;
      const record = isLater ? stored : known;
      this.#owed.delete(record.id);
      if (!isActive(record)) {
        this.#delivered.add(resultKeyOf(record));
        this.#forUser.delete(record.id);
      } else if (record.question) this.#asked.add(record.id);
      return this.#runs.report(record);
    });
  }

  /** At the start of a session: results from before a reload, a quit or a crash. */
  catchUp(): void {
    for (const record of this.#runs.session.records().filter(({ workflow }) => !workflow)) {
      if (isActive(record) || this.#runs.store.wakes.wakerOf(record)) void this.#follow(record.id);
      else this.#owed.set(record.id, record);
    }
    this.#sendIfIdle(false);
  }

  /** Watches a run that is active in another process until it has a result. That does not keep Pi open. */
  async #follow(id: string): Promise<void> {
    const { session } = this.#runs;
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    try {
      for await (const record of this.#runs.watch(id, noSignal(), true)) {
        if (session.isClosed || session.supervisorOf(id)) return;
        if (!isActive(record)) session.tell("news", record);
      }
    } catch {
      // The store cannot be read now. The session's next start delivers the result.
    } finally {
      this.#followed.delete(id);
    }
  }

  #nextMessage(): { customType: string; content: string; display: true; details: ReportDetails } | undefined {
    const written = this.#texts.shift();
    if (written) return { customType: MESSAGE_TYPE, display: true, ...written };
    const isForUser = !this.#owesTurn;
    const replaced = this.#replaced.splice(0, MOST_A_MESSAGE);
    const reports = [...replaced, ...this.hand(this.owed().slice(0, MOST_A_MESSAGE - replaced.length))];
    if (!reports.length) return undefined;
    const content = withCommandNote(INTRO + fullReports(reports, CALL_LIMIT - INTRO.length));
    const details = { ...detailsOf(reports), ...(isForUser && { isForUser }) };
    return { customType: MESSAGE_TYPE, content, display: true, details };
  }

  #sendIfIdle(triggerTurn: boolean): void {
    if (this.#runs.session.isClosed || !this.#owesAny) return;
    try {
      // A compaction ends without an event of its own that would bring us back here.
      if (!this.#ctx.isIdle()) return void setTimeout(() => this.#sendIfIdle(triggerTurn), 1000).unref();
      // A turn that a message starts has no `before_agent_start`.
      const notice = this.#noticeOfVerbs();
      if (notice) this.#pi.sendMessage(notice, { triggerTurn: false });
      const startsTurn = triggerTurn && this.#owesTurn;
      for (let message = this.#nextMessage(); message; message = this.#nextMessage()) {
        this.#pi.sendMessage(message, { triggerTurn: startsTurn && !this.#owesAny });
      }
    } catch {
      // A host disposed of the session without shutting it down. Its next start delivers these.
    }
  }

  async #beforeSettle({ entries }: AgentBeforeSettleEvent): Promise<BoundaryResult | undefined> {
    // Print mode exits when the parent settles, so there the parent is held while children run.
    const holds = this.#ctx.mode === "print" || this.#ctx.mode === "json";
    if (holds) await this.#runs.blocked?.resumeReady();
    while (holds && !this.#owesAny && this.#runs.session.isBusy) {
      const ignored = ({ isAsking, record }: RunHandle): boolean => isAsking && this.#asked.has(record.id);
      for (const supervisor of this.#runs.session.supervisors().filter(ignored)) supervisor.steer(NO_ANSWER);
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          this.#runs.session.off("news", wake).off("jobEnded", wake);
          resolve();
        };
        this.#runs.session.on("news", wake).on("jobEnded", wake);
      });
    }
    const message = this.#owesTurn ? this.#nextMessage() : undefined;
    if (!message) return undefined;
    const added = [this.#noticeOfVerbs() ?? [], message].flat();
    return {
      continue: true,
      entries: [...entries, ...added.map((one) => ({ type: "custom_message" as const, ...one }))],
    };
  }
}

/** The runs of a Pi session that has a parent model, and the way to that model. */
export interface Reporting {
  runs: Runs;
  delivery: Delivery;
}

/** What a call needs to know, and to record, of the results that its caller has had. */
export type Receipts = Pick<Delivery, "isDelivered" | "owed" | "takeReplaced" | "hand">;
