import { EventEmitter } from "node:events";
import { systemClock } from "../base/clock.ts";
import { asHost, DEFAULT_SETTINGS, type Settings } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated, type PauseReason } from "../contract/run.ts";
import type { Child, Parent } from "../drivers/child.ts";
import { queued } from "../rules/lifecycle/state.ts";
import { canWrite } from "../rules/rights/capability.ts";
import type { RunRecord } from "../store/record.ts";
import { Store } from "../store/store.ts";
import { Pool } from "../work/isolated/pool.ts";
import type { Dispatcher, Relay } from "./away.ts";
import { takeOrders } from "./control.ts";
import { IdleChildren } from "./idle-children.ts";
import { siteOrScouts } from "./launch/inspect.ts";
import { extensionsFor } from "./launch/plan.ts";
import { Queue } from "./queue.ts";
import { nearestCap, type Spend, shareOf } from "./spend.ts";
import { examine, needsEvidence } from "./supervisor/evidence.ts";
import { siteFor } from "./supervisor/site.ts";
import { Supervisor } from "./supervisor/supervisor.ts";

/** The grace that Escape and a shutdown give. */
export const SHORT_GRACE_MS = 5000;
const WARN_AT = 0.8;

/** Something that launches runs over time, such as a workflow. It is paused and waited for along with them. */
export interface Job {
  readonly settled: Promise<void>;
  pause(reason: PauseReason): void;
}

interface FleetEvents {
  /** A job is over. */
  jobEnded: [];
  /** A run has a result or a question. */
  news: [record: RunRecord];
  /** Another process has taken up one of the session's runs. */
  left: [id: string];
  /** Something that the user should hear of, and that is no run's result. */
  warning: [text: string];
  /** The first run became active, or the last one settled. */
  busy: [busy: boolean];
}

const open = new Set<Fleet>();

/** The fleets of this process, newest first. A program that embeds Pi may have several. */
export const openFleets = (): Fleet[] => [...open].reverse();

/** The children of one Pi session: their supervisors, their total spend, and their end. */
export class Fleet extends EventEmitter<FleetEvents> {
  readonly parent: Parent;
  readonly store: Store;
  readonly idle = new IdleChildren();
  readonly spend: Spend = { tokens: 0, cost: 0 };
  /** As the last launch read them. */
  settings: Settings = DEFAULT_SETTINGS;
  readonly #active = new Map<string, Supervisor>();
  /** The session's runs, in the order of their launch, and whether each is known to be retired. */
  readonly #members = new Map<string, { retired: boolean; isolated: boolean }>();
  readonly #jobs = new Set<Job>();
  readonly #leaving = new Set<string>();
  /** Set while a run is active. */
  #stopTakingOrders?: () => void;
  #closed = false;
  readonly #queue: Queue;
  readonly #loadDispatcher: () => Promise<Dispatcher>;
  #dispatcher?: Dispatcher;
  /** What the user has been warned of since the fleet was last idle. */
  readonly #warned = new Set<string>();

  /** `loadDispatcher` is called for the first remote run, so that local ones load none of that. */
  constructor(parent: Parent, loadDispatcher: () => Promise<Dispatcher>) {
    super();
    this.#loadDispatcher = loadDispatcher;
    this.setMaxListeners(0);
    open.add(this);
    this.parent = parent;
    this.store = new Store(parent.agentDir);
    this.#queue = new Queue(this.store, this.#active, () => this.settings);
    for (const record of this.store.readAll(this.store.idsOfSession(parent.session))) this.#enrol(record);
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  get isBusy(): boolean {
    return this.#active.size + this.#jobs.size > 0;
  }

  /** Must have been waited for before a remote run is queued. */
  async dispatcher(): Promise<Dispatcher> {
    this.#dispatcher ??= await this.#loadDispatcher();
    return this.#dispatcher;
  }

  addJob(job: Job): void {
    if (!this.isBusy) this.emit("busy", true);
    this.#jobs.add(job);
    // After the others who wait for it, so that its result is owed before anyone sees the fleet idle.
    void job.settled.then(() =>
      setImmediate(() => {
        this.#jobs.delete(job);
        this.emit("jobEnded");
        if (!this.isBusy) this.emit("busy", false);
      }),
    );
  }

  has(id: string): boolean {
    return this.#members.has(id);
  }

  supervisorOf(id: string): Supervisor | undefined {
    return this.#active.get(id);
  }

  supervisors(): Supervisor[] {
    return [...this.#active.values()];
  }

  read(id: string): RunRecord | undefined {
    return this.#active.get(id)?.record ?? this.store.read(id);
  }

  /** The session's runs, oldest first, without side questions. */
  records(): RunRecord[] {
    return this.#read([...this.#members.keys()]);
  }

  /** The session's runs with unapplied work, and those of others that have a workspace in the same projects. */
  unapplied(): RunRecord[] {
    const own = this.#read([...this.#members].flatMap(([id, { isolated }]) => (isolated ? id : [])));
    const others = [...new Set(own.map(({ plan }) => plan.project))].flatMap((project) =>
      new Pool(this.store, project).holders(),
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
    const records = ids.flatMap((id) => this.#active.get(id)?.record ?? this.store.readAll([id]));
    return records.filter(({ asideOf }) => !asideOf);
  }

  #enrol({ id, status, usage, plan, guest }: RunRecord): void {
    if (this.#members.has(id)) return;
    this.#members.set(id, { retired: status === "stopped", isolated: isIsolated(plan.mode) });
    if (guest) return;
    this.spend.tokens += usage.tokens;
    this.spend.cost += usage.cost;
  }

  /** Queues runs that the launch boundary has checked, claimed and stored. */
  enqueue(records: readonly RunRecord[]): Supervisor[] {
    const wasIdle = !this.isBusy;
    const supervisors = records.map((record) => this.#supervise(record));
    if (wasIdle) this.emit("busy", true);
    this.#queue.startNext();
    return supervisors;
  }

  #relayFor(record: RunRecord, settings: Settings): Relay {
    const { store, parent } = this;
    const remote = record.away?.remote ?? settings.remote;
    if (!this.#dispatcher || !remote) throw new Error("A remote run did not pass the launch boundary.");
    return this.#dispatcher.relay(record, remote, {
      store,
      settings,
      allowance: () =>
        shareOf(this.spend, this.settings, this.supervisors().filter(({ record }) => record.plan.remote).length),
      skillNames: (files) => files.flatMap((file) => parent.skills().find(file)).map(({ name }) => name),
      warn: (text) => this.#warned.has(text) || (this.#warned.add(text) && this.emit("warning", text)),
    });
  }

  #supervise(record: RunRecord): Supervisor {
    const { store, parent } = this;
    const { id, name, plan, guest } = record;
    const settings = guest ? asHost(this.settings, guest) : this.settings;
    const limits = {
      ...settings,
      timeoutMs: plan.timeoutMs ?? settings.timeoutMs,
      maxTurns: plan.maxTurns ?? settings.maxTurns,
    };
    const spec = { id, name, transcriptFile: store.transcriptFile(id), journal: () => store.journal(id).calls() };
    const checks = isIsolated(plan.mode) || Boolean(plan.verify) || needsEvidence(plan);
    const supervisor = new Supervisor(
      record,
      { ...queued(limits, canWrite(plan), record.inbox, checks), isRemote: plan.remote },
      {
        store,
        clock: systemClock,
        site: (signal, listener) =>
          siteOrScouts(record, (heard) => siteFor(store, record, parent, settings, signal, heard), signal, listener),
        openChild: async (site) => {
          if (guest || plan.orScout) await site.work.open();
          const { cwd, isolation } = site;
          return (
            (await this.idle.take(record, settings)) ??
            parent.open({
              ...spec,
              plan: record.plan,
              cwd,
              isolation,
              isGuest: Boolean(guest),
              extensions: extensionsFor(plan, parent, settings),
            })
          );
        },
        relay: plan.remote ? this.#relayFor(record, settings) : undefined,
        examine: (answer, site) => examine(store, parent, record, answer, site),
        onQuestion: parent.canAnswer && !record.workflow ? () => this.emit("news", record) : undefined,
        onSpend: (tokens, cost) => this.#spent(tokens, cost),
        onSettled: (child) => this.#settled(record, child, settings),
      },
    );
    this.#enrol(record);
    if (!this.#active.size) this.#stopTakingOrders = takeOrders(store, this.#active);
    this.#active.set(id, supervisor);
    return supervisor;
  }

  #spent(tokens: number, cost: number): void {
    this.spend.tokens += tokens;
    this.spend.cost += cost;
    const { share } = nearestCap(this.spend, this.settings);
    if (share < WARN_AT) return;
    for (const supervisor of this.supervisors())
      supervisor.send(share >= 1 ? { type: "pause", reason: "budget" } : { type: "budgetLow" });
  }

  #settled(record: RunRecord, child: Child | undefined, settings: Settings): void {
    this.#active.delete(record.id);
    if (!this.#active.size) {
      this.#stopTakingOrders?.();
      this.#warned.clear();
    }
    const canGoOn = record.status !== "stopped" && !record.asideOf;
    if (child) this.idle.keep(record, child, canGoOn ? settings : { ...settings, hibernateMs: 0 });
    this.#queue.startNext();
    if (!this.#leaving.has(record.id)) this.emit("news", record);
    if (!this.isBusy) this.emit("busy", false);
  }

  /**
   * Pauses a run for `move` to resume in another process. That pause is news only if the move fails. A run that ends
   * in another way first is not moved.
   */
  async handOver<Moved>(id: string, move: () => Promise<Moved>): Promise<Moved | undefined> {
    if (this.#leaving.has(id)) throw new Refusal(`Run ${id} is being detached already.`);
    const supervisor = this.#active.get(id);
    this.#leaving.add(id);
    try {
      supervisor?.send({ type: "pause", reason: "user", graceMs: SHORT_GRACE_MS });
      await supervisor?.settled;
      if (supervisor && supervisor.record.reason !== "user") return undefined;
      await this.idle.hibernate(id);
      const moved = await move();
      const record = this.store.read(id);
      if (supervisor)
        Object.assign(supervisor.record, { reason: undefined, interrupted: undefined, question: undefined }, record);
      return moved;
    } finally {
      this.#leaving.delete(id);
      if (supervisor) this.emit("news", supervisor.record);
    }
  }

  /** Makes a run that another process has just launched one of the session's. */
  adopt(id: string): void {
    const record = this.store.read(id);
    if (!record) return;
    if (!this.has(id)) this.store.addToSession(this.parent.session, [id]);
    this.#enrol(record);
    this.emit("left", id);
  }

  /** Lets go of an idle run, so that a fleet that lives for months does not grow. */
  async forget(id: string): Promise<void> {
    this.#members.delete(id);
    await this.idle.hibernate(id);
  }

  /** Pauses every run with a short grace. */
  async pauseAll(reason: PauseReason): Promise<void> {
    const all = [...this.#jobs, ...this.supervisors()];
    for (const job of this.#jobs) job.pause(reason);
    for (const supervisor of this.supervisors()) supervisor.send({ type: "pause", reason, graceMs: SHORT_GRACE_MS });
    await Promise.all(all.map(({ settled }) => settled));
  }

  async close(): Promise<void> {
    this.#closed = true;
    open.delete(this);
    await this.pauseAll("shutdown");
    await this.idle.hibernateAll();
  }
}
