import { EventEmitter } from "node:events";
import type { Child, Parent } from "../child/child.ts";
import type { PauseReason } from "../contract/run.ts";
import { queued } from "../lifecycle/state.ts";
import { isWriter } from "../rights/capability.ts";
import { DEFAULT_SETTINGS, type Settings } from "../settings/settings.ts";
import type { RunRecord } from "../store/record.ts";
import { Store } from "../store/store.ts";
import { systemClock } from "./clock.ts";
import { IdleChildren } from "./idle-children.ts";
import { nearestCap, type Spend } from "./spend.ts";
import { Supervisor } from "./supervisor.ts";
import { workFor } from "./work.ts";

/** The grace that Escape and a shutdown give. */
export const SHORT_GRACE_MS = 5000;
const WARN_AT = 0.8;

interface FleetEvents {
  /** A run has a result or a question. */
  news: [record: RunRecord];
  /** The first run became active, or the last one settled. */
  busy: [busy: boolean];
}

/** The children of one Pi session: their queue, their total spend, and their end. */
export class Fleet extends EventEmitter<FleetEvents> {
  readonly parent: Parent;
  readonly store: Store;
  readonly idle = new IdleChildren();
  readonly spend: Spend = { tokens: 0, cost: 0 };
  /** As the last launch read them. */
  settings: Settings = DEFAULT_SETTINGS;
  readonly #active = new Map<string, Supervisor>();
  /** The session's runs, in the order of their launch, and whether each is known to be retired. */
  readonly #members = new Map<string, { retired: boolean }>();
  #closed = false;

  constructor(parent: Parent) {
    super();
    this.setMaxListeners(0);
    this.parent = parent;
    this.store = new Store(parent.agentDir);
    for (const record of this.store.readAll(this.store.idsOfSession(parent.session))) this.#enrol(record);
  }

  get isClosed(): boolean {
    return this.#closed;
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

  /** Those that count against `maxSubagents`. Reads nothing from the disk unless there may be more than `unlessAtMost`. */
  unretired(unlessAtMost: number): RunRecord[] {
    const ids = [...this.#members].flatMap(([id, { retired }]) => (retired ? [] : id));
    if (ids.length <= unlessAtMost) return [];
    const records = this.#read(ids).filter(({ status }) => status !== "stopped");
    const left = new Set(records.map(({ id }) => id));
    for (const id of ids) this.#members.set(id, { retired: !left.has(id) });
    return records;
  }

  #read(ids: string[]): RunRecord[] {
    const records = ids.flatMap((id) => this.#active.get(id)?.record ?? this.store.readAll([id]));
    return records.filter(({ asideOf }) => !asideOf);
  }

  #enrol({ id, status, usage }: RunRecord): void {
    if (this.#members.has(id)) return;
    this.#members.set(id, { retired: status === "stopped" });
    this.spend.tokens += usage.tokens;
    this.spend.cost += usage.cost;
  }

  /** Queues runs that the launch boundary has checked, claimed and stored. */
  enqueue(records: readonly RunRecord[]): Supervisor[] {
    const wasIdle = !this.#active.size;
    const supervisors = records.map((record) => this.#supervise(record));
    if (wasIdle) this.emit("busy", true);
    this.#startNext();
    return supervisors;
  }

  #supervise(record: RunRecord): Supervisor {
    const { store, parent, settings } = this;
    const { id, name, plan } = record;
    const limits = {
      ...settings,
      timeoutMs: plan.timeoutMs ?? settings.timeoutMs,
      maxTurns: plan.maxTurns ?? settings.maxTurns,
    };
    const spec = { id, name, plan, transcriptFile: store.transcriptFile(id), journal: () => store.journal(id).calls() };
    const supervisor = new Supervisor(record, queued(limits, isWriter(plan.tools), record.inbox), {
      store,
      clock: systemClock,
      work: workFor(store, record),
      openChild: async () => (await this.idle.take(record)) ?? parent.open(spec),
      onQuestion: parent.canAnswer ? () => this.emit("news", record) : undefined,
      onSpend: (tokens, cost) => this.#spent(tokens, cost),
      onSettled: (child) => this.#settled(record, child),
    });
    this.#enrol(record);
    this.#active.set(id, supervisor);
    return supervisor;
  }

  #startNext(): void {
    const all = this.supervisors();
    const waiting = all.filter(({ phase }) => phase === "queued");
    const free = this.settings.concurrency - (all.length - waiting.length);
    for (const supervisor of waiting.slice(0, Math.max(0, free))) supervisor.send({ type: "start" });
  }

  #spent(tokens: number, cost: number): void {
    this.spend.tokens += tokens;
    this.spend.cost += cost;
    const { share } = nearestCap(this.spend, this.settings);
    if (share < WARN_AT) return;
    for (const supervisor of this.supervisors())
      supervisor.send(share >= 1 ? { type: "pause", reason: "budget" } : { type: "budgetLow" });
  }

  #settled(record: RunRecord, child: Child | undefined): void {
    this.#active.delete(record.id);
    const canGoOn = record.status !== "stopped" && !record.asideOf;
    if (child) this.idle.keep(record, child, canGoOn ? this.settings.hibernateMs : 0);
    this.#startNext();
    this.emit("news", record);
    if (!this.#active.size) this.emit("busy", false);
  }

  /** Pauses every run with a short grace. */
  async pauseAll(reason: PauseReason): Promise<void> {
    const all = this.supervisors();
    for (const supervisor of all) supervisor.send({ type: "pause", reason, graceMs: SHORT_GRACE_MS });
    await Promise.all(all.map(({ settled }) => settled));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.pauseAll("shutdown");
    await this.idle.hibernateAll();
  }
}
