import { setTimeout as sleep } from "node:timers/promises";
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
  InputEvent,
} from "@earendil-works/pi-coding-agent";
import type { Envelope, Outcome } from "../../api/protocol.ts";
import { Mutex } from "../../base/mutex.ts";
import { isActive, waitsForQuota } from "../../contract/run.ts";
import { findHost, type Host, type Sdk } from "../../pi/host.ts";
import { piParent } from "../../pi/parent.ts";
import { withCommandNote } from "../../reports/command.ts";
import { overviewText } from "../../reports/overview.ts";
import { crashNotice, unappliedNotice, unattendedNotice } from "../../reports/terminal.ts";
import { wakeText } from "../../reports/words.ts";
import { noSignal, Runs } from "../../runs/service.ts";
import { outcomeText } from "../../schedules/listing.ts";
import { Waker } from "../../schedules/waker.ts";
import type { RunRecord } from "../../store/record.ts";
import { inert, messageOf, oneLine } from "../../text/plain.ts";
import type { Execution } from "../../workflows/execution.ts";
import { type ApiCalls, apiCalls } from "../api/api-calls.ts";
import { choicesOf } from "../mention/choices.ts";
import { sendMention } from "../mention/send.ts";
import type { Mention } from "../mention/syntax.ts";
import { type Known, knownTo } from "../mention/target.ts";
import { type Completion, complete } from "../slash/completion.ts";
import { fireHere } from "../slash/schedule-calls.ts";
import { slashCommand } from "../slash/slash.ts";
import type { PendingCommand } from "../slash/subcommand.ts";
import type { Call } from "../tool/calls.ts";
import { catchUpWorkflows, oweWhenOver } from "../tool/workflow-calls.ts";
import { Monitor, type OnUpdate } from "../tui/monitor.ts";
import { markIfWaiting, takeUnwatchedRuns, waitingRuns } from "../tui/waiting.ts";
import { Delivery, type Reporting } from "./delivery.ts";
import { afterLeaving, atWork } from "./leaving.ts";
import { sessionToWake } from "./request-file.ts";

/** How long the daily `gc` may go on once the session has ended. Most are over by then. */
const COLLECTION_GRACE_MS = 500;

/** Completion runs at every key, and the keys of one name share one reading of the store. */
const KNOWN_FOR_MS = 2000;
const TAKE_UP_AGAIN_MS = 10_000;

/** Belay in one Pi session, from its first use to the session's end. */
export class BelaySession {
  readonly runs: Runs;
  readonly host: Host;
  readonly waker: Waker;
  /** Settles once the `belay` binary that started this Pi has its reply, which a signal must wait for. */
  replied?: Promise<void>;
  readonly #pi: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  /** Missing under the CLI, where there is no parent model to report to. */
  readonly #parent?: Reporting & { monitor: Monitor; api: ApiCalls };
  readonly #pendingCommands: PendingCommand[] = [];
  readonly #collecting = new Mutex();
  readonly #endCollecting = new AbortController();
  #firing: Promise<unknown> = Promise.resolve();
  #isQuitting = true;
  #known?: { at: number; reading: Promise<Known> };
  #toldOfLimitUntil?: number;
  /** The runs that a shutdown has paused. Pi aborts a tool call, and with it the runs, before it announces one. */
  readonly #cutShort = new Set<string>();

  constructor(pi: ExtensionAPI, sdk: Sdk, ctx: ExtensionContext, cliFolder: string | undefined, packageRoot: string) {
    const hasParentModel = !cliFolder;
    const host = findHost(pi, sdk);
    const parent = piParent(host, hasParentModel, cliFolder && sessionToWake(cliFolder));
    const runs = new Runs(parent, packageRoot, parent);
    const { session } = runs;
    this.#pi = pi;
    this.#ctx = ctx;
    this.host = host;
    this.runs = runs;
    session.on("warning", (text) => this.#tell(inert(text)));
    session.on("news", (record) => this.#noteNews(record));
    this.waker = new Waker(runs, (execution) => this.#parent && oweWhenOver(this.#parent, execution, true));
    this.waker.keepsPiOpen = !ctx.hasUI;
    if (hasParentModel) {
      const monitor = new Monitor(runs, ctx, sdk.tui);
      const delivery = new Delivery(pi, ctx, runs);
      this.#parent = { runs, delivery, monitor, api: apiCalls(pi, ctx, runs, delivery) };
    }
    session.on("busy", (busy) => {
      if (!busy && !session.isClosed)
        void this.#collecting.run(() => runs.collectGarbageIfDue(this.#endCollecting.signal));
    });
    runs.pauseOnSignals(async () => {
      await Promise.all([host.session.abort(), this.replied, this.close()]);
    });
  }

  #noteNews(record: RunRecord): void {
    const { id, name, reason, workflow, asideOf, retryAt } = record;
    markIfWaiting(this.runs.store, record);
    if (reason === "shutdown" && !asideOf) this.#cutShort.add(workflow ?? id);
    if (this.#parent && !workflow && isActive(record) && !this.runs.session.supervisorOf(id)) this.#takeUpLater(id);
    // Once for a limit, however many runs it pauses. A timer's output is mail, and says only how things end.
    if (!waitsForQuota(record) || retryAt === this.#toldOfLimitUntil) return;
    this.#toldOfLimitUntil = retryAt;
    const report = this.runs.report(record);
    if (report.waker && (this.#ctx.hasUI || this.waker.keepsPiOpen))
      this.#tell(inert(`Run ${id} (${oneLine(name, 40)}) has met a usage limit. ${wakeText(report)}`));
  }

  /** A look at a run that no one watches takes it up. */
  #takeUp(id: string): Promise<unknown> {
    return this.runs.act(id, { action: "status" }, { signal: noSignal() });
  }

  /** A fault here, such as a full disk, has left this run with the workers, and the parent is still owed its result. */
  #takeUpLater(id: string): void {
    const { runs } = this;
    const tryNow = async (): Promise<void> => {
      if (runs.session.isClosed) return;
      await runs.recover();
      const record = runs.store.read(id);
      if (record && runs.isUnattended(record)) await this.#takeUp(id);
    };
    setTimeout(() => tryNow().catch(() => this.#takeUpLater(id)), TAKE_UP_AGAIN_MS).unref();
  }

  /** At Pi's start: what has waited for the user, and what has happened with no one watching. */
  greet(): void {
    const { store, cwd } = this.runs;
    const all = [...waitingRuns(store, cwd), ...takeUnwatchedRuns(store, cwd)];
    const overview = this.runs.overview(Infinity, [...new Map(all.map((record) => [record.id, record])).values()]);
    const text = `Belay, in this project:\n${overviewText(overview, "slash", "of these")}`;
    this.#ctx.ui.notify(withCommandNote(text), overview.needsYou.length ? "warning" : "info");
  }

  get #reporting(): Reporting & { monitor: Monitor } {
    if (!this.#parent) throw new Error("This Pi runs a command for the belay binary.");
    return this.#parent;
  }

  toolCall(signal?: AbortSignal, onUpdate?: OnUpdate): Call & Reporting {
    const { runs, delivery, monitor } = this.#reporting;
    const oweWorkflow = (execution: Execution): void => void oweWhenOver({ runs, delivery }, execution, true);
    return { runs, delivery, signal, oweWorkflow, hasUi: this.#ctx.hasUI, follow: monitor.follower(onUpdate) };
  }

  slashCommand(text: string, ctx: ExtensionCommandContext): Promise<void> {
    return slashCommand(text, ctx, { ...this.#reporting, tui: this.host.sdk.tui, pending: this.#pendingCommands });
  }

  complete(typed: string): Promise<Completion[] | null> {
    return complete(typed, this.runs);
  }

  sendMention(event: InputEvent, mention: Mention, ctx: ExtensionContext): Promise<boolean> {
    this.#known = undefined;
    return sendMention(this.#pi, ctx, event, mention, { ...this.#reporting, pending: this.#pendingCommands });
  }

  async completeMention(begun: string, taken: readonly string[]): Promise<Completion[]> {
    const now = performance.now();
    if (!this.#known || now - this.#known.at > KNOWN_FOR_MS) this.#known = { at: now, reading: knownTo(this.runs) };
    return choicesOf(begun, await this.#known.reading, this.runs.cwd, taken);
  }

  api(envelope: Envelope): Promise<Outcome> {
    if (!this.#parent) throw new Error("This Pi runs a command for the belay binary, and serves no extension.");
    return this.#parent.api.call(envelope);
  }

  async fireSchedule(id: string): Promise<void> {
    if (this.runs.session.isClosed) return;
    const firing = fireHere(this.#reporting, id);
    this.#firing = Promise.allSettled([this.#firing, firing]).then(() => {});
    const outcome = await firing;
    if (outcome && "refusal" in outcome) this.#tell(inert(`Schedule ${id}: ${outcomeText(outcome)}`));
  }

  #tell(text: string): void {
    const notice = withCommandNote(text);
    // When Pi quits, its terminal UI has already gone.
    if (this.#ctx.hasUI && !(this.runs.session.isClosed && this.#isQuitting)) this.#ctx.ui.notify(notice, "warning");
    else console.error(notice);
  }

  /** Recovers the runs of processes that died, and delivers what this session is still owed. */
  async catchUp(): Promise<void> {
    const { runs } = this;
    const { paused, unattended, problems } = await runs.recover();
    for (const record of [...paused, ...unattended]) markIfWaiting(runs.store, record);
    const others = unattended.filter(({ id }) => !runs.session.has(id));
    if (others.length) this.#tell(unattendedNotice(others.length));
    for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) this.#tell(notice);
    // A step is taken up by its workflow's resume.
    for (const { id } of runs.session.records().filter((record) => runs.isUnattended(record) && !record.workflow))
      await this.#takeUp(id).catch((error: unknown) => this.#tell(inert(messageOf(error))));
    this.#parent?.api.catchUp();
    this.#parent?.delivery.catchUp();
    if (this.#parent) catchUpWorkflows(this.#parent);
    // Last, since a resume replaces a result that the parent may still be owed.
    runs.goOnAfterLandings();
    await this.waker.takeUp();
  }

  /** The user leaves the session, for this reason of Pi's. */
  async end(reason: string): Promise<void> {
    const before = this.#parent ? atWork(this.runs) : [];
    await this.close(reason === "quit");
    const ids = [...new Set([...before, ...this.#cutShort])];
    if (this.#parent) await afterLeaving(this.runs, this.#ctx, { ids, reason }, (text) => this.#tell(text));
  }

  /** Pauses every run, and names the work that is not in the tree. */
  async close(isQuitting = true): Promise<void> {
    this.#isQuitting = isQuitting;
    await this.runs.session.close();
    this.waker.close();
    if (this.#parent) this.#nameUnapplied();
    await Promise.race([this.#collecting.run(() => {}), sleep(COLLECTION_GRACE_MS, undefined, { ref: false })]);
    this.#endCollecting.abort();
    await this.#collecting.run(() => {});
    // A firing may be waiting in a dialog, which must not hold up the exit.
    await Promise.race([this.#firing, sleep(2000, undefined, { ref: false })]);
  }

  #nameUnapplied(): void {
    const { runs } = this;
    const unattended = runs.session.records().filter((record) => runs.isUnattended(record));
    const unapplied = runs.session.unapplied().filter((record) => !runs.isUnattended(record));
    if (unattended.length) this.#tell(unattendedNotice(unattended.length));
    if (unapplied.length) this.#tell(unappliedNotice(unapplied.map((record) => runs.report(record).run)));
  }
}
