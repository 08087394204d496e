import type { Clock } from "../../base/clock.ts";
import type { Child, ChildListener, Isolation, ToolCall } from "../../drivers/child.ts";
import type { Effect, Event, Outcome, State, Timer } from "../../rules/lifecycle/state.ts";
import { transition } from "../../rules/lifecycle/transition.ts";
import { type Reply, verdict } from "../../rules/lifecycle/verdict.ts";
import type { Journal } from "../../store/journal.ts";
import { addNote, type RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { listed, messageOf, oneLine } from "../../text/plain.ts";
import type { Relay, RelayListener } from "../away.ts";
import { retryUntilStored } from "../overdue.ts";
import { type Miss, needsEvidence } from "./evidence.ts";
import { checked, missed } from "./repair.ts";
import type { Site } from "./site.ts";
import type { ViewListener } from "./workspace-site.ts";

/** How long a tool that was cut has to return, before the run goes on without it. */
const ABANDON_MS = 2000;
const NOT_STORED = "Its state could not be stored";
export const NO_ANSWER = "No one can answer here. Decide for yourself, and state your assumption in your final answer.";

export interface Surroundings {
  store: Store;
  clock: Clock;
  /** `signal` aborts when a `setup` or `verify` must end. */
  site(signal: AbortSignal, listener: ViewListener): Site;
  openChild(site: Site): Promise<Child>;
  /** Set in the child's place for a remote run. */
  relay?: Relay;
  /** Records what an answer shows, and gives what it must show and does not. */
  examine?(answer: string, site: Site): Promise<Miss | undefined>;
  /** Set where a parent can answer the child's questions. */
  onQuestion?(): void;
  onSpend?(tokens: number, cost: number): void;
  /** `child` is given if it is fit to run again. */
  onSettled(child: Child | undefined): void;
}

/** Takes one run from its queue to its result, by performing what the lifecycle decides. It holds the run's claim. */
export class Supervisor implements ChildListener, RelayListener {
  readonly record: RunRecord;
  readonly settled: Promise<void>;
  /** The running tool and its main argument. */
  currentCall?: string;
  /** How far a long copy for its view has come. */
  preparing?: string;
  /** The end of what that tool has printed. */
  currentOutput = "";
  /** Whether the child has given its final answer, and has not been sent back. */
  hasAnswered = false;
  /** Called where the run could go on elsewhere and repeat nothing: before a request, and before a `verify`. */
  onMilestone?: (milestone: "request" | "verify") => Promise<void>;
  readonly #around: Surroundings;
  readonly #site: Site;
  readonly #cutting = new AbortController();
  readonly #journal: Journal;
  readonly #earlierMs: number;
  readonly #timers = new Map<Timer | "abandon", () => void>();
  readonly #resolve: () => void;
  #state: State;
  #child?: Child;
  #words?: string;
  #answer = "";
  #answerQuestion?: (answer: string) => void;

  constructor(record: RunRecord, state: State, around: Surroundings) {
    this.record = record;
    this.#state = state;
    this.#around = around;
    this.#site = around.site(this.#cutting.signal, {
      progress: (text) => {
        this.preparing = text;
      },
      broke: (error) => this.phase === "working" && this.send({ type: "broke", error }),
    });
    this.#journal = around.store.journal(record.id);
    this.#earlierMs = record.usage.ms;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.settled = promise;
    this.#resolve = resolve;
  }

  get phase(): State["phase"] {
    return this.#state.phase;
  }

  /** Messages that the child's transcript does not hold yet. */
  get inbox(): readonly string[] {
    return this.#state.inbox;
  }

  get isAsking(): boolean {
    return this.#answerQuestion !== undefined;
  }

  /** The value of `elapsedMs` at which it will be paused. */
  get deadlineMs(): number | undefined {
    const { timeoutMs } = this.#state.limits;
    return timeoutMs && this.#earlierMs + timeoutMs;
  }

  get elapsedMs(): number {
    const { spentMs, clockFrom, isRemote } = this.#state;
    if (isRemote) return this.record.usage.ms;
    return Math.round(this.#earlierMs + spentMs + (clockFrom === undefined ? 0 : this.#around.clock.now() - clockFrom));
  }

  send(event: Event): void {
    if (event.type === "budgetLow") this.#around.relay?.order("warn");
    const [state, effects] = transition(this.#state, event, this.#around.clock.now());
    this.#state = state;
    for (const effect of effects) this.#perform(effect);
  }

  /** Answers the child's question, or else goes into its next turn. */
  steer(text: string): void {
    if (this.#answerQuestion) {
      this.record.question = undefined;
      this.#answerQuestion(text);
    } else if (!this.#around.relay?.steer(text)) {
      this.send({ type: "steer", text });
    }
    this.#store();
  }

  #perform(effect: Effect): void {
    switch (effect.type) {
      case "run":
        void this.#run(effect.text);
        break;
      case "tell":
        this.#child?.tell(effect.text);
        break;
      case "halt":
        this.#halt();
        break;
      case "cut":
        this.#cut();
        break;
      case "save":
        void this.#save();
        break;
      case "check":
        void this.#check(effect.canRepair);
        break;
      case "settle":
        this.#settle(effect.outcome);
        break;
      case "setTimer":
        this.#setTimer(effect.timer, effect.ms, () => this.send({ type: "timer", timer: effect.timer }));
        break;
      case "clearTimer":
        this.#timers.get(effect.timer)?.();
        break;
    }
  }

  #setTimer(name: Timer | "abandon", ms: number, fire: () => void): void {
    this.#timers.get(name)?.();
    this.#timers.set(name, this.#around.clock.after(ms, fire));
  }

  #fail(error: unknown): void {
    this.send({ type: "ended", outcome: { status: "failed", reason: "error", error: messageOf(error) } });
  }

  async #runRemotely(relay: Relay, text: string): Promise<void> {
    try {
      const outcome = await relay.run(text, this);
      this.#answer = this.#around.store.readAnswer(this.record.id);
      this.send({ type: "ended", outcome });
    } catch (error) {
      if (this.record.away) this.record.away.trouble = messageOf(error);
      if (this.#state.outcome?.status === "stopped") await relay.abandon();
      this.#fail(error);
    }
  }

  async #run(text: string): Promise<void> {
    if (this.#around.relay) return this.#runRemotely(this.#around.relay, text);
    try {
      this.record.status = "running";
      this.hasAnswered = false;
      // What an earlier answer showed says nothing of the next one.
      this.record.evidence = this.record.evidence.filter(({ check }) => check === "verify");
      // The folder is prepared while the first request is in flight.
      this.#site.work.open().catch((error: unknown) => {
        if (this.phase === "working") this.send({ type: "broke", error: messageOf(error) });
      });
      if (!this.#child && text) {
        const child = await this.#around.openChild(this.#site);
        if (this.phase !== "working") return await child.close();
        this.#child = child;
      }
      // A run with no message has come from another worker with its answer.
      const stored = async (): Promise<Reply> => ({
        text: this.#around.store.readAnswer(this.record.id),
        stopReason: "stop",
      });
      const reply = await (this.#child?.run(text, this) ?? stored());
      const outcome = verdict(reply);
      this.hasAnswered = outcome?.status === "completed";
      this.#answer = reply?.text ?? "";
      // A failure's answer is its last reply, never the words of an earlier turn.
      if (this.phase === "working" && outcome?.status !== "completed") this.#words = reply?.text ?? "";
      this.send({ type: "ended", outcome });
    } catch (error) {
      if (this.phase === "working") this.#words = "";
      this.#fail(error);
    }
  }

  /** A shutdown here does not concern a worker. */
  get #isLeaving(): boolean {
    const { outcome } = this.#state;
    return outcome?.status === "paused" && outcome.reason === "shutdown";
  }

  #halt(): void {
    this.#answerQuestion?.("The run is pausing, and no answer has come. One may come when you are resumed.");
    const { relay } = this.#around;
    if (relay) this.#isLeaving ? relay.leave() : relay.order("pause");
    else if (this.#child) this.#child.halt();
    else queueMicrotask(() => this.send({ type: "ended" }));
  }

  #cut(): void {
    this.#cutting.abort();
    if (this.phase === "halting" && !this.#isLeaving) this.#around.relay?.order("cut");
    const child = this.#child;
    if (!child || this.phase === "checking") return;
    const calls = child.cut().filter((call) => !call.startsWith("belay_ask:"));
    if (calls.length) this.record.interrupted = calls.join("; ");
    this.#setTimer("abandon", ABANDON_MS, () => {
      this.#child = undefined;
      void child.close().finally(() => this.send({ type: "ended" }));
    });
  }

  async #save(): Promise<void> {
    this.#timers.get("abandon")?.();
    const cutShort = this.#state.outcome?.status !== "completed";
    // A set-up that is still running is not the child's work, and runs again on resume.
    if (cutShort) this.#cutting.abort();
    try {
      await this.#child?.endProcesses();
      await this.#site.work.save();
      // With no check to come, nothing is required, and only a claim can be flagged.
      if (!cutShort && !this.#state.checks) await this.#around.examine?.(this.#answer, this.#site);
      this.send({ type: "saved" });
    } catch (error) {
      const where = `What it wrote is in ${this.#site.cwd}; "resume", "stop" or "apply" tries the checkpoint again.`;
      this.send({ type: "saved", error: `The last checkpoint failed: ${messageOf(error)} ${where}` });
    }
  }

  async #check(canRepair: boolean): Promise<void> {
    const { work, verify } = this.#site;
    const { signal } = this.#cutting;
    let isExamined = false;
    try {
      // The answer must outlast a crash during a long check.
      if (verify || needsEvidence(this.record.plan)) this.#store("progress");
      if (verify) await this.onMilestone?.("verify");
      const miss = await this.#around.examine?.(this.#answer, this.#site);
      signal.throwIfAborted();
      if (miss) return this.send(missed(miss, canRepair));
      isExamined = true;
      const obstacle = await work.check({ verify, canRepair, signal });
      if (obstacle?.kind === "conflict" && !obstacle.inWorkspace)
        this.note(`The merge conflicted in ${listed(obstacle.files, 20)}.`);
      this.send(checked(obstacle, canRepair));
    } catch (error) {
      if (signal.aborted && verify && isExamined)
        this.record.interrupted = oneLine(`verify: ${this.record.plan.verify}`, 300);
      const outcome = { status: "failed", reason: "error", error: messageOf(error) } as const;
      this.send({ type: "checked", outcome: signal.aborted ? undefined : outcome });
    }
  }

  #settle(outcome: Outcome): void {
    const { record } = this;
    // One that is still with the workers has no result yet.
    Object.assign(record, { reason: undefined, error: undefined }, record.away ? {} : outcome);
    // The time always grows, so that a run's id and time name one result.
    record.usage.ms = Math.max(this.elapsedMs, record.usage.ms + 1);
    const letGo = (): boolean => {
      if (!this.#store()) return false;
      this.#around.store.release(record.id);
      return true;
    };
    if (!letGo()) retryUntilStored(record.id, letGo);
    this.#around.onSettled(this.#child);
    this.#resolve();
  }

  /** A full disk must not end Pi, nor keep the result from the parent. */
  #store(extent: "all" | "progress" = "all"): boolean {
    const { record } = this;
    try {
      if (this.#words !== undefined) this.#around.store.writeAnswer(record.id, this.#words);
      else if (this.phase === "settled") this.#around.store.touchAnswer(record.id);
      this.#words = undefined;
      record.inbox = this.#state.inbox;
      record.notes = record.notes.filter((note) => !note.startsWith(NOT_STORED));
      if (extent === "progress" && !record.inbox.length && !record.away) this.#journal.progressed(record);
      else this.#around.store.write(record);
      return true;
    } catch (error) {
      this.note(`${NOT_STORED}: ${messageOf(error)}`);
      return false;
    }
  }

  #checkIsActive(): void {
    if (this.phase !== "working" && this.phase !== "halting") throw new Error("The run has ended.");
  }

  get isolation(): Isolation | undefined {
    return this.#site.isolation;
  }

  async extensionCommand(summary: string): Promise<() => Promise<void>> {
    this.#checkIsActive();
    const { work } = this.#site;
    await work.commandStarting();
    // One that outlasts the run's turn must not write the run's record.
    return async () => (this.phase === "working" || this.phase === "halting" ? work.commandEnded(summary) : undefined);
  }

  folderReady(): Promise<void> {
    return this.#site.work.open();
  }

  beforeRequest(): Promise<void> | undefined {
    if (this.onMilestone) this.#store("progress");
    return this.onMilestone?.("request");
  }

  modelBusy(): void {
    this.send({ type: "modelBusy" });
  }

  modelIdle(): void {
    this.send({ type: "modelIdle" });
  }

  heard(): void {
    this.send({ type: "heard" });
    if (this.phase !== "settled") this.#store("progress");
  }

  printed(text: string): void {
    if (this.currentCall) this.currentOutput = text.slice(-4000);
  }

  said(text: string): void {
    if (text.trim()) this.#words = text;
  }

  spent(tokens: number, cost: number): void {
    this.record.usage.tokens += tokens;
    this.record.usage.cost += cost;
    this.#around.onSpend?.(tokens, cost);
  }

  turnEnded(more: boolean): void {
    if (this.phase === "settled") return;
    this.record.usage.turns++;
    this.record.usage.ms = Math.max(this.elapsedMs, this.record.usage.ms);
    this.send({ type: "turnEnded", more });
    if (more) this.#store("progress");
  }

  async callStarting({ id, summary, opaque, targets }: ToolCall): Promise<void> {
    this.#checkIsActive();
    if (opaque) {
      if (this.#words !== undefined) this.#store("progress");
      await this.#site.work.commandStarting(targets).catch((error: unknown) => {
        const cause = `No checkpoint could be made before a command: ${messageOf(error)}`;
        this.send({ type: "broke", error: cause });
        throw new Error(cause);
      });
    }
    this.#checkIsActive();
    // A pause may have come during the checkpoint, which takes seconds in a large project.
    if (this.phase === "halting") {
      if (opaque) await this.#site.work.commandEnded(summary);
      throw new Error("the run is pausing.");
    }
    this.#journal.started(id, summary);
    this.record.usage.toolCalls++;
    this.currentCall = summary;
  }

  async callEnded({ id, summary, opaque }: ToolCall, ok: boolean, text: string): Promise<void> {
    this.#checkIsActive();
    this.currentCall = undefined;
    this.currentOutput = "";
    try {
      this.#journal.ended(id, ok, text);
    } finally {
      if (opaque) {
        await this.#site.work.commandEnded(summary).catch((error: unknown) => {
          this.send({ type: "broke", error: `No checkpoint could be made after a command: ${messageOf(error)}` });
        });
      }
    }
  }

  async writeFile(path: string, content: string, basis?: Buffer): Promise<void> {
    this.#checkIsActive();
    await this.#site.work.writeFile(path, content, basis);
  }

  async askParent(question: string): Promise<string> {
    if (!this.#around.onQuestion || this.phase !== "working") return NO_ANSWER;
    const { promise, resolve } = Promise.withResolvers<string>();
    this.#answerQuestion = (answer) => {
      this.#answerQuestion = undefined;
      resolve(answer);
    };
    this.record.question = oneLine(question, 2000);
    this.#store();
    this.#around.onQuestion();
    return this.waitForUser(promise);
  }

  waitForUser<T>(answer: Promise<T>): Promise<T> {
    this.send({ type: "waiting" });
    return answer.finally(() => this.send({ type: "answered" }));
  }

  note(text: string): void {
    if (this.record.notes.length < 20) addNote(this.record, oneLine(text, 400));
  }
}
