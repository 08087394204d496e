import { EventEmitter, once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { systemClock } from "../base/clock.ts";
import { lower, settingsForHostedRun } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated, type PauseReason } from "../contract/run.ts";
import type { Parent } from "../drivers/child.ts";
import { driverOf } from "../drivers/choose.ts";
import type { DrivenChild } from "../drivers/driver.ts";
import { IdleChildren } from "../drivers/local/idle-children.ts";
import { readHead } from "../git/refs.ts";
import { nearestCap, type Spend, shareOf } from "../rules/budget.ts";
import { queued, SHORT_GRACE_MS } from "../rules/lifecycle/state.ts";
import { canWrite } from "../rules/rights/capability.ts";
import type { Lease } from "../store/lease.ts";
import type { RunRecord } from "../store/record.ts";
import type { Store } from "../store/store.ts";
import type { Wake } from "../store/wakes.ts";
import { messageOf } from "../text/plain.ts";
import { poolOf } from "../work/isolated/pool.ts";
import { asideDirectory } from "./launch/aside.ts";
import { directoryOrScouts } from "./launch/inspect.ts";
import type { Launcher } from "./launch/launcher.ts";
import { takeOrders } from "./orders.ts";
import { storedLate } from "./overdue.ts";
import { type ActiveRun, queueOf } from "./queue.ts";
import { leaveWake, waitOrFail, worksInPlace } from "./quota/waiting.ts";
import { examine, needsEvidence } from "./supervisor/evidence.ts";
import { networkOf } from "./supervisor/hosts.ts";
import { Supervisor } from "./supervisor/supervisor.ts";

const WARN_AT = 0.8;

/** What counts against a run's own `maxCost`. */
const ownSpend = ({ usage, costAtResume = 0 }: RunRecord): Spend => ({ ...usage, cost: usage.cost - costAtResume });

/** Something that launches runs over time, such as a workflow. It is paused and waited for along with them. */
export interface Job {
  readonly settled: Promise<void>;
  pause(reason: PauseReason): void;
}

interface SessionEvents {
  /** A job is over. */
  jobEnded: [];
  /** A run has a result or a question. */
  news: [record: RunRecord];
  /** A queued run waits for another process, and the queue has looked at the store again. */
  polled: [];
  /** A verb has changed a run that has a result. */
  changed: [record: RunRecord];
  /** A child has used tokens, and its record says so. */
  spent: [];
  /** A run has joined the queue. */
  queued: [record: RunRecord];
  /** A run goes on. Its last answer is still in the store, and will be replaced. */
  resumed: [id: string];
  /** A run's changes have been through `count` more verbs that the parent need not be told of. */
  knownVerbs: [id: string, count: number];
  /** Another process has taken up one of the session's runs. */
  left: [id: string];
  /** A wake has been left for a run or a workflow. */
  wake: [id: string];
  /** Something that the user should hear of, and that is no run's result. */
  warning: [text: string];
  /** The first run became active, or the last one settled. */
  busy: [busy: boolean];
}

/** The children of one Pi session: their supervisors, their total spend, and their end. */
export class Session extends EventEmitter<SessionEvents> {
  readonly parent: Parent;
  readonly store: Store;
  readonly idle = new IdleChildren();
  readonly spend: Spend = { tokens: 0, cost: 0 };
  /** The part of `spend` that is not this session's own runs'. */
  #inherited: Spend = { tokens: 0, cost: 0 };
  readonly #active = new Map<string, ActiveRun>();
  /** The session's runs, in the order of their launch, and whether each is known to be retired. */
  readonly #members = new Map<string, { retired: boolean; isolated: boolean; writes: boolean }>();
  readonly #jobs = new Set<Job>();
  /** A run for each verb that the parent is doing. */
  readonly #acting = new Set<{ id: string }>();
  readonly #leaving = new Set<string>();
  /** Set while a run is active. */
  #stopTakingOrders?: () => void;
  #closed = false;
  readonly #queue: ReturnType<typeof queueOf>;
  /** What the user has been warned of since the session was last idle. */
  readonly #warned = new Set<string>();

  constructor(parent: Parent, store: Store) {
    super();
    this.setMaxListeners(0);
    this.parent = parent;
    this.store = store;
    this.#queue = queueOf(store, this.#active, {
      isLeaving: (id) => this.#leaving.has(id),
      onPolled: () => this.tell("polled"),
    });
    for (const record of store.readAll(store.idsOfSession(parent.session))) this.#enrol(record);
    storedLate.on("stored", this.#onStoredLate);
  }

  /** After a reload, the session that is owed such a result is a new one, which has not heard of it. */
  readonly #onStoredLate = (id: string): void => {
    for (const record of this.has(id) ? this.store.readAll([id]) : []) this.tell("news", record);
  };

  /** Emits an event. A listener that throws is reported, and holds up neither the others nor a run. */
  tell<Name extends keyof SessionEvents>(name: Name, ...args: SessionEvents[Name]): void {
    for (const listener of (this as EventEmitter).rawListeners(name))
      this.#safely(() => listener(...args), name !== "warning");
  }

  #safely(step: () => void, warns = true): void {
    try {
      step();
    } catch (error) {
      if (warns) this.tell("warning", `Belay met an error, and its runs go on: ${messageOf(error)}`);
    }
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  get isBusy(): boolean {
    return this.#active.size + this.#jobs.size > 0;
  }

  /** Resolves once no run and no job is left. */
  async whenIdle(): Promise<void> {
    // What follows from a result, such as a dependent's start, begins a moment after it.
    do {
      while (this.isBusy) await once(this, "busy");
      await nextTurn();
    } while (this.isBusy);
  }

  addJob(job: Job): void {
    if (!this.isBusy) this.tell("busy", true);
    this.#jobs.add(job);
    // After the others who wait for it, so that its result is owed before anyone sees the session idle.
    void job.settled.then(() =>
      setImmediate(() => {
        this.#jobs.delete(job);
        this.tell("jobEnded");
        if (!this.isBusy) this.tell("busy", false);
      }),
    );
  }

  /** Does `work` as a job: a signal or a shutdown aborts it, and waits until it has tidied up. */
  asJob<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const ending = new AbortController();
    const result = work(AbortSignal.any([signal, ending.signal]));
    const over = (): void => {};
    this.addJob({ settled: result.then(over, over), pause: () => ending.abort(new Error("It was interrupted.")) });
    return result;
  }

  has(id: string): boolean {
    return this.#members.has(id);
  }

  supervisorOf(id: string): Supervisor | undefined {
    return this.#active.get(id)?.supervisor;
  }

  supervisors(): Supervisor[] {
    return [...this.#active.values()].map(({ supervisor }) => supervisor);
  }

  read(id: string): RunRecord | undefined {
    return this.supervisorOf(id)?.record ?? this.store.read(id);
  }

  /** The session's runs, oldest first, without side questions. */
  records(): RunRecord[] {
    return this.#read([...this.#members.keys()]);
  }

  /** The session's runs that can have changes. */
  writers(): RunRecord[] {
    return this.#read([...this.#members].flatMap(([id, { writes }]) => (writes ? id : [])));
  }

  /** Does a verb of the parent's, or of one of its workflows, so that it is not taken for the user's. */
  async asOwnVerb<T>({ id, changes }: RunRecord, perform: () => Promise<T>): Promise<T> {
    const verb = { id };
    this.#acting.add(verb);
    try {
      return await perform();
    } finally {
      this.#acting.delete(verb);
      const [now] = this.store.readAll([id]);
      if (this.has(id) && now && now.changes.verbs !== changes.verbs) this.tell("knownVerbs", id, 1);
    }
  }

  isActingOn(id: string): boolean {
    return [...this.#acting].some((verb) => verb.id === id);
  }

  /** The session's runs with unapplied work, and those of others that have a workspace in the same projects. */
  unapplied(): RunRecord[] {
    const own = this.#read([...this.#members].flatMap(([id, { isolated }]) => (isolated ? id : [])));
    const others = [...new Set(own.map(({ plan }) => plan.project))].flatMap((project) =>
      poolOf(this.store, project).holders(),
    );
    const all = [...own, ...others.filter((record) => !this.has(record.id) && !isActive(record))];
    return all.filter((record) => hasUnappliedWork(record) || record.changes.recovery);
  }

  /** Those that count against `maxSubagents`. Reads nothing from the disk unless there may be more than `unlessAtMost`. */
  unretired(unlessAtMost: number): RunRecord[] {
    const ids = [...this.#members].flatMap(([id, { retired }]) => (retired ? [] : id));
    if (ids.length <= unlessAtMost) return [];
    const records = this.#read(ids).filter(({ status }) => status !== "stopped");
    const left = new Set(records.map(({ id }) => id));
    for (const [id, member] of this.#members) member.retired = !left.has(id);
    return records;
  }

  #read(ids: string[]): RunRecord[] {
    const records = ids.flatMap((id) => this.supervisorOf(id)?.record ?? this.store.readAll([id]));
    return records.filter(({ asideOf }) => !asideOf);
  }

  #enrol({ id, status, usage, plan, changes, hosted }: RunRecord): void {
    if (this.#members.has(id)) return;
    this.#members.set(id, {
      retired: status === "stopped",
      isolated: isIsolated(plan.mode),
      writes: canWrite(plan) || changes.commits !== undefined,
    });
    if (hosted) return;
    this.spend.tokens += usage.tokens;
    this.spend.cost += usage.cost;
  }

  /** Counts against this session's caps what another has spent. */
  inherit(spend: Spend): void {
    this.spend.tokens += spend.tokens - this.#inherited.tokens;
    this.spend.cost += spend.cost - this.#inherited.cost;
    this.#inherited = spend;
  }

  /** Lets a run or a workflow go on by itself, on no better terms than it has now. */
  leaveWake(launcher: Launcher, wake: Partial<Wake> & { id: string }): void {
    leaveWake(this.store, launcher, this.#inherited, wake);
    this.tell("wake", wake.id);
  }

  /** Queues runs that the launch boundary has checked and stored. Each keeps the settings that it was launched with. */
  enqueue(leases: readonly Lease[], launcher: Launcher, askedAt: number): Supervisor[] {
    const wasIdle = !this.isBusy;
    const supervisors = leases.map((lease) => this.#supervise(lease, launcher, askedAt));
    if (wasIdle) this.tell("busy", true);
    for (const { record } of supervisors) this.tell("queued", record);
    this.#queue.startNext();
    return supervisors;
  }

  #supervise(lease: Lease, launcher: Launcher, askedAt: number): Supervisor {
    const { parent, idle } = this;
    const { record } = lease;
    const { id, plan, hosted } = record;
    const driver = driverOf(plan);
    const settings = hosted ? settingsForHostedRun(launcher.settings, hosted) : launcher.settings;
    const limits = {
      ...settings,
      timeoutMs: plan.timeoutMs ?? settings.timeoutMs,
      maxTurns: plan.maxTurns ?? settings.maxTurns,
    };
    const checks = isIsolated(plan.mode) || Boolean(plan.verify) || needsEvidence(plan);
    const sharers = (): number => this.supervisors().filter(({ record }) => driverOf(record.plan) === driver).length;
    const supervisor = new Supervisor(
      lease,
      { ...queued(limits, canWrite(plan), record.inbox, checks), childKeepsLimits: driver.keepsOwnLimits },
      {
        clock: systemClock,
        directory: (signal, listener) =>
          asideDirectory(lease, { parent, settings, signal, listener }) ??
          directoryOrScouts(lease, { parent, settings }, signal, listener),
        startChild: (directory, listener) =>
          driver.start({
            ...{ lease, settings, parent, directory, listener, idle, askedAt, clock: systemClock },
            network: () => networkOf(lease, settings.sandbox),
            allowance: () => {
              const { tokens, cost } = shareOf(this.spend, settings, sharers());
              return { tokens, cost: lower(cost, shareOf(ownSpend(record), plan, 1).cost) };
            },
            warn: (text) => this.#warnOnce(text),
          }),
        examine: (answer, directory) => examine(lease, parent, answer, directory),
        onQuestion: launcher.canAnswer && !record.workflow ? () => this.tell("news", record) : undefined,
        onSpend: (tokens, cost) => this.#spent(tokens, cost),
        onPlaceFreed: () => this.#safely(() => this.#queue.startNext()),
        atLimit: (outcome) =>
          waitOrFail(lease, outcome, settings.quotaWaitMs, () =>
            this.leaveWake(launcher, { id, branch: worksInPlace(plan) ? readHead(plan.project) : undefined }),
          ),
        onSettled: (child) => this.#settled(record, child),
      },
    );
    // What was done to a run before it joined this session is no news to its parent.
    if (!this.has(id) && record.changes.verbs) this.tell("knownVerbs", id, record.changes.verbs);
    this.#enrol(record);
    if (!this.#active.size) this.#stopTakingOrders = takeOrders(this.store, (id) => this.supervisorOf(id));
    this.#active.set(id, { supervisor, settings });
    return supervisor;
  }

  #warnOnce(text: string): void {
    if (!this.#warned.has(text)) this.tell("warning", text);
    this.#warned.add(text);
  }

  #spent(tokens: number, cost: number): void {
    this.spend.tokens += tokens;
    this.spend.cost += cost;
    for (const { supervisor, settings } of [...this.#active.values()]) {
      const { record } = supervisor;
      const share = Math.max(nearestCap(this.spend, settings).share, nearestCap(ownSpend(record), record.plan).share);
      if (share >= WARN_AT) supervisor.send(share >= 1 ? { type: "pause", reason: "budget" } : { type: "budgetLow" });
    }
    this.tell("spent");
  }

  #settled(record: RunRecord, child: DrivenChild | undefined): void {
    this.#active.delete(record.id);
    if (!this.#active.size) {
      this.#stopTakingOrders?.();
      this.#warned.clear();
    }
    this.#safely(() => child?.settled?.());
    this.#safely(() => this.#queue.startNext());
    if (!this.#leaving.has(record.id)) this.tell("news", record);
    if (!this.isBusy) this.tell("busy", false);
  }

  /**
   * Pauses a run for `move` to resume in another process. That pause is news only if the move fails. A run that ends
   * in another way first is not moved.
   */
  async handOver<Moved>(id: string, move: () => Promise<Moved>): Promise<Moved | undefined> {
    if (this.#leaving.has(id)) throw new Refusal(`Run ${id} is being detached already.`);
    const supervisor = this.supervisorOf(id);
    this.#leaving.add(id);
    try {
      supervisor?.pause("user", SHORT_GRACE_MS);
      await supervisor?.settled;
      if (supervisor && supervisor.record.reason !== "user") return undefined;
      await this.idle.hibernate(id);
      const moved = await move();
      supervisor?.lease.reread();
      return moved;
    } finally {
      this.#leaving.delete(id);
      if (supervisor) this.tell("news", supervisor.record);
    }
  }

  /** Makes a run that another process has just launched one of the session's. */
  adopt(id: string): void {
    const record = this.store.read(id);
    if (!record) return;
    if (!this.has(id)) this.store.addToSession(this.parent.session, [id]);
    this.#enrol(record);
    this.tell("left", id);
  }

  /** Lets go of an idle run, so that a session that lives for months does not grow. */
  async forget(id: string): Promise<void> {
    this.#members.delete(id);
    await this.idle.hibernate(id);
  }

  /** Pauses every run with a short grace. */
  async pauseAll(reason: PauseReason): Promise<void> {
    const all = [...this.#jobs, ...this.supervisors()];
    for (const job of this.#jobs) job.pause(reason);
    for (const supervisor of this.supervisors()) supervisor.pause(reason, SHORT_GRACE_MS);
    await Promise.all(all.map(({ settled }) => settled));
  }

  async close(): Promise<void> {
    this.#closed = true;
    storedLate.off("stored", this.#onStoredLate);
    await this.pauseAll("shutdown");
    await this.idle.hibernateAll();
  }
}
