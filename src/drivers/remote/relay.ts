import type { Remote } from "../../contract/remote.ts";
import { isIsolated, type Usage } from "../../contract/run.ts";
import type { Outcome } from "../../rules/lifecycle/state.ts";
import type { Dispatcher, Relay, RelayHome, RelayListener } from "../../runs/away.ts";
import { type Away, addNote, type RunRecord } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { IsolatedWork } from "../../work/isolated/isolated-work.ts";
import { Project } from "../../work/project.ts";
import { type Mirrored, mirror } from "./inbound.ts";
import { sendMessages } from "./messages.ts";
import { releaseAnchor, send } from "./outbound.ts";
import type { Order, Ticket } from "./protocol.ts";
import { checkDepot, Depot, Overtaken } from "./remote-store.ts";
import { Temporal } from "./temporal.ts";
import { Watch } from "./watch.ts";

/** One run's side of the line to the workers: it sends the run out, watches it, and takes it back. */
class TemporalRelay implements Relay {
  readonly #record: RunRecord;
  readonly #home: RelayHome;
  readonly #remote: Remote;
  readonly #project: Project;
  readonly #depot: Depot;
  /** The usage from which its limits count, through repairs and changes of worker. */
  readonly #from: Usage;
  readonly #watch = new Watch();
  #listener!: RelayListener;
  /** The messages for the stretch that is out, or about to be. Unset while this is not running. */
  #steers?: string[];

  constructor(record: RunRecord, remote: Remote, home: RelayHome) {
    this.#record = record;
    this.#home = home;
    this.#remote = remote;
    this.#project = new Project(home.store, record.plan.project);
    this.#depot = new Depot(this.#project.repo, remote.git, record.id);
    this.#from = record.away?.from ?? { ...record.usage };
  }

  async run(text: string, listener: RelayListener): Promise<Outcome | undefined> {
    this.#listener = listener;
    this.#steers = this.#record.away?.steers ?? [];
    let inbox = text ? [text] : [];
    let unheard: string[] = [];
    try {
      // A run that was left to go on alone has its earlier messages with it.
      if (this.#record.away && text) this.steer(text);
      for (;;) {
        const wasOut = this.#record.away !== undefined;
        const away = this.#record.away ?? (await this.#send(inbox));
        listener.heard();
        const back = await this.#attend(away, wasOut);
        if (!back) return undefined;
        const { outcome } = back;
        const hasRoom = Object.values(this.#home.allowance()).every((share) => share === undefined || share > 0);
        const wantsMore = outcome?.status === "paused" && outcome.reason === "budget";
        unheard = inbox = back.unheard;
        if (!wantsMore || !hasRoom || this.#watch.isHalted) return outcome;
      }
    } catch (error) {
      // Though its work cannot be fetched now, a run that is to pause must not go on spending.
      if (this.#watch.isHalted) await this.#tell((temporal, ticket) => temporal.order(ticket, "pause"));
      throw error;
    } finally {
      const kept = this.#record.away ? [] : [...unheard, ...this.#steers];
      this.#steers = undefined;
      for (const message of kept) listener.steer(message);
      listener.currentCall = undefined;
      releaseAnchor(this.#project, this.#record.id);
    }
  }

  async #send(inbox: string[]): Promise<Away> {
    const record = this.#record;
    const { store } = this.#home;
    const work = isIsolated(record.plan.mode) ? new IsolatedWork(store, record) : undefined;
    const outbound = { record, work, project: this.#project, depot: this.#depot };
    const sent = await send(outbound, this.#home, inbox, this.#from);
    // Stored before the workflow starts, so that no crash leaves one that no record knows of.
    const away = { ...sent, remote: this.#remote, from: this.#from, steers: this.#steers ?? [] };
    store.write(Object.assign(record, { away, inbox: [], status: "queued" }));
    return away;
  }

  /** Undefined if the run is still out. */
  async #attend(away: Away, wasOut: boolean): Promise<{ outcome?: Outcome; unheard: string[] } | undefined> {
    const record = this.#record;
    const ticket: Ticket = { run: record.id, stretch: away.stretch };
    if (wasOut) await this.#depot.check();
    // A result in git needs neither a server nor a worker.
    const found = wasOut ? await this.#mirror(away) : undefined;
    if (found?.progress.outcome) return this.#takeBack(away, found);

    const temporal = await Temporal.at(this.#remote);
    if (away.steers.length) this.#watch.order("steer");
    const { ending, failure } = await this.#watch.follow(temporal, ticket, {
      mustAnswer: wasOut,
      beforeSteer: () => sendMessages(this.#depot, away.stretch, away.steers),
      checkpointed: async (signal) => (await this.#mirror(away, signal)).commit,
      saw: (status, usage, trouble) => this.#saw(away, status, usage, trouble),
    });
    if (ending === "left") return undefined;
    // If the server cannot be told, the refs' removal stops the worker at its next checkpoint.
    if (ending === "recalled") await this.#tell(() => temporal.terminate(ticket));
    if (this.#watch.isHalted) await this.#depot.check();
    const back = await this.#takeBack(away);
    if (back.outcome || ending === "recalled") return back;
    const error = `Its workflow in Temporal ended without a result: ${failure ?? "no reason was given"}`;
    return { ...back, outcome: { status: "failed", reason: "error", error } };
  }

  async #mirror(away: Away, signal?: AbortSignal): Promise<Mirrored> {
    const { store } = this.#home;
    const record = this.#record;
    const mirrored = await mirror(store, record, away, this.#depot, signal);
    this.#count(mirrored.progress.usage);
    const calls = mirrored.progress.outcome ? [] : store.journal(record.id).calls();
    this.#listener.currentCall = calls.at(-1)?.result ? undefined : calls.at(-1)?.summary;
    store.write(record);
    return mirrored;
  }

  /** Usage only grows: what a worker spent before it died was spent. */
  #count({ tokens, cost, ...counts }: Usage): void {
    const { usage } = this.#record;
    for (const key of ["turns", "toolCalls", "ms"] as const) usage[key] = Math.max(usage[key], counts[key]);
    if (tokens > usage.tokens || cost > usage.cost)
      this.#listener.spent(Math.max(0, tokens - usage.tokens), Math.max(0, cost - usage.cost));
  }

  #saw(away: Away, status: "queued" | "running" | undefined, usage?: Usage, trouble?: string): void {
    const record = this.#record;
    const look = (): string => JSON.stringify([record.status, away.trouble, record.usage.tokens]);
    const before = look();
    if (usage) this.#count(usage);
    record.status = status ?? record.status;
    away.trouble = trouble;
    if (trouble) this.#home.warn(`Remote runs are held up, and nothing is lost. ${trouble}`);
    if (look() !== before) this.#home.store.write(record);
  }

  /** Takes the last checkpoint, and removes the refs in the same step that keeps any worker from pushing again. */
  async #takeBack(away: Away, last?: Mirrored): Promise<{ outcome?: Outcome; unheard: string[] }> {
    const record = this.#record;
    const { commit, progress } = last ?? (await this.#mirror(away));
    try {
      await this.#depot.clear(commit);
    } catch (error) {
      if (error instanceof Overtaken) return this.#takeBack(away);
      if (!progress.outcome) throw error;
      addNote(record, `refs/belay/${record.id} is still in the git remote. ${messageOf(error)}`);
    }
    const unheard = [...progress.inbox, ...away.steers.slice(progress.steers)];
    this.#home.store.write(Object.assign(record, { away: undefined, status: "running", inbox: unheard }));
    this.#steers = [];
    await this.#depot.forget();
    return { outcome: progress.outcome, unheard };
  }

  /** False if the server could not be told. */
  async #tell(tell: (temporal: Temporal, ticket: Ticket) => Promise<void>): Promise<boolean> {
    const { id, away } = this.#record;
    if (!away) return false;
    const told = Temporal.at(this.#remote).then((temporal) => tell(temporal, { run: id, stretch: away.stretch }));
    return told.then(
      () => true,
      () => false,
    );
  }

  async abandon(): Promise<void> {
    const record = this.#record;
    if (!record.away) return;
    const isEnded = await this.#tell((temporal, ticket) => temporal.terminate(ticket));
    const worker = isEnded ? "" : " Temporal could not be told, so a worker may go on until a limit.";
    addNote(
      record,
      `It was stopped with the last checkpoint that had come here. Later ones may be at refs/belay/${record.id} in ${this.#remote.git}.${worker} ${record.away.trouble}`,
    );
    record.away = undefined;
  }

  steer(text: string): boolean {
    this.#steers?.push(text);
    if (this.#record.away) this.#watch.order("steer");
    return this.#steers !== undefined;
  }

  order(order: Exclude<Order, "steer">): void {
    this.#watch.order(order);
  }

  leave(): void {
    this.#watch.leave();
  }
}

export const dispatcher: Dispatcher = {
  async check(remote, cwd) {
    const temporal = await Temporal.at(remote);
    await Promise.all([checkDepot(remote.git, cwd), temporal.checkWorker()]);
  },
  relay: (record, remote, home) => new TemporalRelay(record, remote, home),
};
