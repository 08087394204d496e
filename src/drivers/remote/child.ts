import type { Remote } from "../../contract/remote.ts";
import type { Usage } from "../../contract/run.ts";
import type { Outcome } from "../../rules/lifecycle/state.ts";
import type { Lease } from "../../store/lease.ts";
import type { RemoteState } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import { Project } from "../../work/project.ts";
import type { ToolCall } from "../child.ts";
import type { DrivenChild, DriverContext, Ending } from "../driver.ts";
import { type Mirrored, mirror } from "./inbound.ts";
import { releaseSharedBase, send } from "./outbound.ts";
import type { Ticket } from "./protocol.ts";
import { checkRemoteStore, Overtaken, type RemoteStore, remoteStoreOf } from "./remote-store.ts";
import { Temporal } from "./temporal.ts";
import { sendMessages } from "./transfer.ts";
import { Watch } from "./watch.ts";

export { peek } from "./inbound.ts";

interface Returned {
  outcome?: Outcome;
  /** Messages that the child never read. */
  unheard: string[];
}

export async function checkWorkers(remote: Remote, cwd: string): Promise<void> {
  const temporal = await Temporal.at(remote);
  await Promise.all([checkRemoteStore(remote.git, cwd), temporal.checkWorker()]);
}

/** A child on a worker, seen from here: this sends the run out, watches it, and takes it back. */
export class RemoteChild implements DrivenChild {
  readonly #context: DriverContext;
  readonly #lease: Lease;
  readonly #remote: Remote;
  readonly #project: Project;
  readonly #remoteStore: RemoteStore;
  /** The usage from which its limits count, through repairs and changes of worker. */
  readonly #from: Usage;
  readonly #watch = new Watch();
  /** The messages for the stretch that is out, or about to be. Unset while this is not running. */
  #steers?: readonly string[];

  constructor(context: DriverContext, remote: Remote) {
    const { store, record } = context.lease;
    this.#context = context;
    this.#lease = context.lease;
    this.#remote = remote;
    this.#project = new Project(store, record.plan.project);
    this.#remoteStore = remoteStoreOf(this.#project.repo, remote.git, record.id);
    this.#from = record.remoteState?.from ?? record.usage;
  }

  /** Set while the run is out. */
  get #state(): RemoteState | undefined {
    return this.#lease.record.remoteState;
  }

  #amend(change: Partial<RemoteState>): void {
    if (this.#state) this.#lease.set({ remoteState: { ...this.#state, ...change } });
  }

  async run(text: string): Promise<Ending> {
    const { store, record } = this.#lease;
    const outcome = await this.#runStretches(text).catch(async (error: unknown): Promise<Outcome> => {
      this.#amend({ trouble: messageOf(error) });
      if (this.#context.listener.outcome?.status === "stopped") await this.#abandon();
      return { status: "failed", reason: "error", error: messageOf(error) };
    });
    return { outcome, answer: store.readAnswer(record.id), hasLeft: this.#state !== undefined };
  }

  async #runStretches(text: string): Promise<Outcome | undefined> {
    const { listener, allowance } = this.#context;
    this.#steers = this.#state?.steers ?? [];
    let inbox = text ? [text] : [];
    let unheard: string[] = [];
    try {
      // A run that was left to go on alone has its earlier messages with it.
      if (this.#state && text) this.tell(text);
      for (;;) {
        const wasOut = this.#state !== undefined;
        const { stretch } = this.#state ?? (await this.#send(inbox));
        listener.heard();
        const back = await this.#follow({ run: this.#lease.record.id, stretch }, wasOut);
        if (!back) return undefined;
        const { outcome } = back;
        const hasRoom = Object.values(allowance()).every((share) => share === undefined || share > 0);
        const wantsMore = outcome?.status === "paused" && outcome.reason === "budget";
        unheard = inbox = back.unheard;
        if (!wantsMore || !hasRoom || this.#watch.isHalted) return outcome;
      }
    } catch (error) {
      // Though its work cannot be fetched now, a run that is to pause must not go on spending.
      if (this.#watch.isHalted) await this.#tellServer((temporal, ticket) => temporal.order(ticket, "pause"));
      throw error;
    } finally {
      if (!this.#state) listener.unheard([...unheard, ...this.#steers]);
      this.#steers = undefined;
      listener.currentCall = undefined;
      releaseSharedBase(this.#project, this.#lease.record.id);
    }
  }

  async #send(inbox: string[]): Promise<RemoteState> {
    const sent = await send(this.#context, this.#project, this.#remoteStore, inbox, this.#from);
    const remoteState = { ...sent, remote: this.#remote, from: this.#from, steers: this.#steers ?? [] };
    // Stored before the workflow starts, so that no crash leaves one that no record knows of.
    this.#lease.update({ remoteState, inbox: [], status: "queued" });
    return remoteState;
  }

  /** Undefined if the run is still out. */
  async #follow(ticket: Ticket, wasOut: boolean): Promise<Returned | undefined> {
    if (wasOut) await this.#remoteStore.check();
    // A result in git needs neither a server nor a worker.
    const found = wasOut ? await this.#mirror() : undefined;
    if (found?.progress.outcome) return this.#takeBack(found);

    const temporal = await Temporal.at(this.#remote);
    if (this.#steers?.length) this.#watch.order("steer");
    const { ending, failure } = await this.#watch.follow(temporal, ticket, {
      mustAnswer: wasOut,
      beforeSteer: () => sendMessages(this.#remoteStore, ticket.stretch, this.#steers ?? []),
      checkpointed: async (signal) => (await this.#mirror(signal)).commit,
      saw: (status, usage, trouble) => this.#saw(status, usage, trouble),
    });
    if (ending === "left") return undefined;
    // If the server cannot be told, the refs' removal stops the worker at its next checkpoint.
    if (ending === "recalled") await this.#tellServer(() => temporal.terminate(ticket));
    if (this.#watch.isHalted) await this.#remoteStore.check();
    const back = await this.#takeBack();
    if (back.outcome || ending === "recalled") return back;
    const error = `Its workflow in Temporal ended without a result: ${failure ?? "no reason was given"}`;
    return { ...back, outcome: { status: "failed", reason: "error", error } };
  }

  async #mirror(signal?: AbortSignal): Promise<Mirrored> {
    const { store, record } = this.#lease;
    const mirrored = await mirror(this.#lease, this.#remoteStore, signal);
    this.#count(mirrored.progress.usage);
    const last = mirrored.progress.outcome ? undefined : store.journal(record.id).calls().at(-1);
    this.#context.listener.currentCall = last?.result ? undefined : last?.summary;
    this.#lease.update();
    return mirrored;
  }

  /** Usage only grows: what a worker spent before it died was spent. */
  #count(seen: Usage): void {
    const { usage } = this.#lease.record;
    const most = (key: keyof Usage): number => Math.max(usage[key] ?? 0, seen[key] ?? 0);
    this.#lease.set({ usage: { ...usage, turns: most("turns"), toolCalls: most("toolCalls"), ms: most("ms") } });
    if (seen.tokens > usage.tokens || seen.cost > usage.cost)
      this.#context.listener.spent(
        most("tokens") - usage.tokens,
        most("cost") - usage.cost,
        most("cachedTokens") - (usage.cachedTokens ?? 0),
      );
  }

  #saw(status: "queued" | "running" | undefined, usage?: Usage, trouble?: string): void {
    const { record } = this.#lease;
    const look = (): string => JSON.stringify([record.status, this.#state?.trouble, record.usage.tokens]);
    const before = look();
    if (usage) this.#count(usage);
    if (status) this.#lease.set({ status });
    this.#amend({ trouble });
    if (trouble) this.#context.warn(`Remote runs are held up, and nothing is lost. ${trouble}`);
    if (look() !== before) this.#lease.update();
  }

  /** Takes the last checkpoint, and removes the refs in the same step that keeps any worker from pushing again. */
  async #takeBack(last?: Mirrored): Promise<Returned> {
    const { commit, progress } = last ?? (await this.#mirror());
    try {
      await this.#remoteStore.clear(commit);
    } catch (error) {
      if (error instanceof Overtaken) return this.#takeBack();
      if (!progress.outcome) throw error;
      this.#lease.note(`refs/belay/${this.#lease.record.id} is still in the git remote. ${messageOf(error)}`);
    }
    const unheard = [...progress.inbox, ...(this.#steers ?? []).slice(progress.steers)];
    this.#lease.update({ remoteState: undefined, status: "running", inbox: unheard });
    this.#steers = [];
    await this.#remoteStore.forget();
    return { outcome: progress.outcome, unheard };
  }

  /** False if the server could not be told. */
  async #tellServer(tell: (temporal: Temporal, ticket: Ticket) => Promise<void>): Promise<boolean> {
    if (!this.#state) return false;
    const ticket = { run: this.#lease.record.id, stretch: this.#state.stretch };
    const told = Temporal.at(this.#remote).then((temporal) => tell(temporal, ticket));
    return told.then(
      () => true,
      () => false,
    );
  }

  /** Gives up on a run that cannot be taken back, and keeps what has come of it. */
  async #abandon(): Promise<void> {
    if (!this.#state) return;
    const isEnded = await this.#tellServer((temporal, ticket) => temporal.terminate(ticket));
    const worker = isEnded ? "" : " Temporal could not be told, so a worker may go on until a limit.";
    this.#lease.note(
      `It was stopped with the last checkpoint that had come here. Later ones may be at refs/belay/${this.#lease.record.id} in ${this.#remote.git}.${worker} ${this.#state.trouble}`,
    );
    this.#lease.set({ remoteState: undefined });
  }

  tell(text: string): void {
    if (!this.#steers) return void this.#context.listener.unheard([text]);
    this.#steers = [...this.#steers, text];
    this.#amend({ steers: this.#steers });
    if (this.#state) this.#watch.order("steer");
  }

  warnOfSpend(): void {
    this.#watch.order("warn");
  }

  /** A shutdown here does not concern a worker. */
  get #isLeaving(): boolean {
    const { outcome } = this.#context.listener;
    return outcome?.status === "paused" && outcome.reason === "shutdown";
  }

  halt(): void {
    if (this.#isLeaving) this.#watch.leave();
    else this.#watch.order("pause");
  }

  cut(): ToolCall[] {
    if (!this.#isLeaving) this.#watch.order("cut");
    return [];
  }
}
