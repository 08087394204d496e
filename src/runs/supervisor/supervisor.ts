import type { Clock } from "../../base/clock.ts";
import type { Blocker } from "../../base/waiting.ts";
import type { PauseReason, Usage } from "../../contract/run.ts";
import type { Isolation, ToolCall } from "../../drivers/child.ts";
import type { DrivenChild, DriverListener, WorkingDirectory } from "../../drivers/driver.ts";
import {
  type Effect,
  type Event,
  hasChild,
  isFinishing,
  type Outcome,
  type State,
  type Timer,
} from "../../rules/lifecycle/state.ts";
import { transition } from "../../rules/lifecycle/transition.ts";
import { ASK_TOOL } from "../../rules/rights/capability.ts";
import type { Journal } from "../../store/journal.ts";
import type { Lease } from "../../store/lease.ts";
import type { RunRecord } from "../../store/record.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import { withBlock } from "../after/dependencies.ts";
import { retryUntilStored } from "../overdue.ts";
import { earlierTextFile, withEarlierText } from "./earlier-text.ts";
import { type Miss, needsEvidence } from "./evidence.ts";
import { checkWork, type FinishStep, landWork, missed } from "./finish.ts";
import type { ViewListener } from "./workspace-directory.ts";

export const NO_ANSWER = "No one can answer here. Decide for yourself, and state your assumption in your final answer.";

/** A call that takes this long may be waiting for something, so repeating it is no loop. */
const SLOW_CALL_MS = 1000;

const failure = (error: unknown): Outcome => ({ status: "failed", reason: "error", error: messageOf(error) });

export interface SupervisorDeps {
  clock: Clock;
  /** `signal` aborts when a `setup` or `verify` must end. */
  directory(signal: AbortSignal, listener: ViewListener): WorkingDirectory;
  /** Missing in a recovery, which starts no child. */
  startChild?(directory: WorkingDirectory, listener: DriverListener): DrivenChild;
  /** Records what an answer shows, and gives what it must show and does not. */
  examine?(answer: string, directory: WorkingDirectory): Promise<Miss | undefined>;
  /** Set where a parent can answer the child's questions. */
  onQuestion?(): void;
  onSpend?(tokens: number, cost: number): void;
  /** The run has begun to wait in the landing queue, where it takes no place of a working child. */
  onPlaceFreed?(): void;
  /** May turn a failure at a usage limit into a wait. Must not throw. */
  atLimit?(outcome: Outcome): Outcome;
  /** Must not throw. */
  onSettled?(child: DrivenChild | undefined): void;
}

/** An active run of this process, as surfaces and clients see it. */
export type RunHandle = Pick<Supervisor, "record" | "settled" | "isAsking" | "currentOutput" | "steer" | "pause">;

/** Takes one run from its queue to its result, by performing what the lifecycle decides. It holds the run's lease. */
export class Supervisor implements DriverListener {
  readonly lease: Lease;
  readonly record: RunRecord;
  readonly #ended = Promise.withResolvers<void>();
  readonly settled = this.#ended.promise;
  /** The running tool and its main argument. */
  currentCall?: string;
  /** How far a long copy for its view has come, or whom it waits for. */
  preparing?: string;
  /** The end of what that tool has printed. */
  currentOutput = "";
  /** How full the child's context was at its last reply, from 0 to 1. */
  contextShare?: number;
  /** Whether its `verify` command is running. */
  isVerifying = false;
  /** Whether the child has given its final answer, and has not been sent back. */
  hasAnswered = false;
  /** Called where the run could go on elsewhere and repeat nothing: before a request, and before a `verify`. */
  onMilestone?: (milestone: "request" | "verify") => Promise<void>;
  readonly #deps: SupervisorDeps;
  readonly #directory: WorkingDirectory;
  readonly #cutting = new AbortController();
  readonly #journal: Journal;
  readonly #earlierMs: number;
  readonly #timers = new Map<Timer, () => void>();
  #state: State;
  #child?: DrivenChild;
  #words?: string;
  #answer = "";
  /** The longest text that the child has written since it was last set going. */
  #longest = "";
  /** The calls of the present turn: their digests, whether one was slow, and when each running one began. */
  #turn = { digests: "", isSlow: false, began: new Map<string, number>() };
  #cancelWaitLimit?: () => void;
  #answerQuestion?: (answer: string) => void;

  constructor(lease: Lease, state: State, deps: SupervisorDeps) {
    this.lease = lease;
    this.record = lease.record;
    this.#state = state;
    this.#deps = deps;
    lease.waiter = { signal: this.#cutting.signal, onWait: (blocker) => this.#waitsFor(blocker) };
    lease.set({ waitsFor: undefined, landingBroke: undefined, waitsToLand: undefined });
    this.#directory = deps.directory(this.#cutting.signal, {
      progress: (text) => {
        this.preparing = text;
      },
      broke: (error) => this.broke(error),
      verifying: (isRunning) => {
        this.isVerifying = isRunning;
        this.#storeWait(isRunning ? 'its "verify"' : undefined);
      },
    });
    this.#journal = lease.store.journal(this.record.id);
    this.#earlierMs = this.record.usage.ms;
  }

  get phase(): State["phase"] {
    return this.#state.phase;
  }

  /** Messages that the child's transcript does not hold yet. */
  get inbox(): readonly string[] {
    return this.#state.inbox;
  }

  /** How often the child has been sent back since it was launched or resumed, and how often it may be. */
  get repairs(): { used: number; allowed: number } {
    return { used: this.#state.repairs, allowed: this.#state.limits.repairs };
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
    const { spentMs, clockFrom, childKeepsLimits } = this.#state;
    if (childKeepsLimits) return this.record.usage.ms;
    return Math.round(this.#earlierMs + spentMs + (clockFrom === undefined ? 0 : this.#deps.clock.now() - clockFrom));
  }

  send(event: Event): void {
    const [state, effects] = transition(this.#state, event, this.#deps.clock.now());
    this.#state = state;
    for (const effect of effects) this.#perform(effect);
    // A save has no grace to run out, but it may be waiting for a lock.
    if (this.phase === "saving" && (event.type === "pause" || event.type === "stop")) this.#cutting.abort();
  }

  /** To other processes, a run that waits without a word looks hung. */
  #storeWait(waitsFor: string | undefined): void {
    this.lease.set({ waitsFor });
    if (this.phase !== "settled") this.#store();
  }

  /** A wait for a suspended process counts against the run's limits, also once the child has answered. */
  #waitsFor(blocker: Blocker | undefined): void {
    this.preparing = blocker && `waiting for ${blocker.text}`;
    this.#storeWait(blocker?.text);
    this.#cancelWaitLimit?.();
    if (!blocker?.isSuspended) return;
    const { stallMs } = this.#state.limits;
    const leftMs = Math.max(0, (this.deadlineMs ?? Infinity) - this.elapsedMs);
    const pause = (): void => this.pause(leftMs < stallMs ? "timeout" : "stalled", 0);
    this.#cancelWaitLimit = this.#deps.clock.after(Math.min(leftMs, stallMs), pause);
  }

  /** `graceMs` can only shorten the grace that the limits give. */
  pause(reason: PauseReason, graceMs?: number): void {
    this.send({ type: "pause", reason, graceMs });
  }

  /** Answers the child's question, or else goes into its next turn. */
  steer(text: string): void {
    if (this.#answerQuestion) {
      this.lease.set({ question: undefined });
      this.#answerQuestion(text);
    } else {
      this.send({ type: "steer", text });
    }
    this.#store();
  }

  /** Its dependencies have landed. One write stores that and their answers, so no crash loses or repeats these. */
  endWait(answers: string): void {
    this.lease.set({ after: undefined });
    this.steer(answers);
  }

  #perform(effect: Effect): void {
    switch (effect.type) {
      case "run":
        void this.#run(effect.text);
        break;
      case "tell":
        this.#child?.tell(effect.text);
        break;
      case "warnOfSpend":
        this.#child?.warnOfSpend?.();
        break;
      case "halt":
        this.#answerQuestion?.("The run is pausing, and no answer has come. One may come when you are resumed.");
        this.#child?.halt();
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
      case "land":
        void this.#finish(landWork, effect.canRepair);
        break;
      case "settle":
        this.#settle(withBlock(this.lease.store, this.record, effect.outcome));
        break;
      case "setTimer":
        this.#timers.get(effect.timer)?.();
        this.#timers.set(
          effect.timer,
          this.#deps.clock.after(effect.ms, () => this.send({ type: "timer", timer: effect.timer })),
        );
        break;
      case "clearTimer":
        this.#timers.get(effect.timer)?.();
        break;
    }
  }

  async #run(text: string): Promise<void> {
    this.hasAnswered = false;
    this.#longest = "";
    try {
      this.#child ??= this.#deps.startChild?.(this.#directory, this);
      if (!this.#child) throw new Error("This run has no child to start.");
      const { outcome, answer, hasLeft, again } = await this.#child.run(text);
      if (hasLeft) return this.send({ type: "left" });
      if (again) return this.send({ type: "ended", again });
      this.hasAnswered = outcome?.status === "completed";
      this.#answer = answer;
      // A failure's answer is its last reply, never the words of an earlier turn.
      if (this.phase === "working" && !this.hasAnswered) this.#words = answer;
      if (this.hasAnswered && !this.record.plan.schema)
        this.#answer = withEarlierText(answer, this.#longest, earlierTextFile(this.lease.store, this.record.id));
      if (this.#answer !== answer) this.#words = this.#answer;
      this.send({ type: "ended", outcome });
    } catch (error) {
      if (this.phase === "working") this.#words = "";
      this.send({ type: "ended", outcome: failure(error) });
    }
  }

  #cut(): void {
    this.#cutting.abort();
    const calls = isFinishing(this) ? [] : (this.#child?.cut() ?? []).filter(({ tool }) => tool !== ASK_TOOL);
    if (calls.length) this.lease.set({ interrupted: calls.map(({ summary }) => summary).join("; ") });
  }

  async #save(): Promise<void> {
    const cutShort = this.#state.outcome?.status !== "completed";
    // A set-up that is still running is not the child's work, and runs again on resume.
    if (cutShort) this.#cutting.abort();
    try {
      await this.#child?.endProcesses?.();
      await this.#directory.work.save();
      // With no check to come, nothing is required, and only a claim can be flagged.
      if (!cutShort && !this.#state.checks) await this.#deps.examine?.(this.#answer, this.#directory);
      this.send({ type: "saved" });
    } catch (error) {
      const where = `What it wrote is in ${this.#directory.cwd}; "resume", "stop" or "apply" tries the checkpoint again.`;
      this.send({ type: "saved", error: `The last checkpoint failed: ${messageOf(error)} ${where}` });
    }
  }

  async #check(canRepair: boolean): Promise<void> {
    const { verify } = this.#directory;
    const { signal } = this.#cutting;
    try {
      // The answer must outlast a crash during a long check.
      if (verify || needsEvidence(this.record.plan)) this.#store("progress");
      if (verify) await this.onMilestone?.("verify");
      const miss = await this.#deps.examine?.(this.#answer, this.#directory);
      signal.throwIfAborted();
      if (miss) this.send(missed(miss, canRepair));
      else await this.#finish(checkWork, canRepair);
    } catch (error) {
      this.send({ type: "checked", outcome: signal.aborted ? undefined : failure(error) });
    }
  }

  /** Performs a step that may run `verify`. */
  async #finish(step: FinishStep, canRepair: boolean): Promise<void> {
    const { signal } = this.#cutting;
    const { verify } = this.record.plan;
    const onWaiting = (): void => {
      this.lease.set({ waitsToLand: true });
      this.#store();
      this.#deps.onPlaceFreed?.();
    };
    const event = await step(this.#directory, canRepair, signal, onWaiting).catch((error: unknown): Event => {
      if (signal.aborted && verify) this.lease.set({ interrupted: oneLine(`verify: ${verify}`, 300) });
      return { type: "checked", outcome: signal.aborted ? undefined : failure(error) };
    });
    this.lease.set({ waitsToLand: undefined });
    this.send(event);
  }

  #settle(given: Outcome | undefined): void {
    const { lease, record } = this;
    const { clock, atLimit } = this.#deps;
    this.#cancelWaitLimit?.();
    const outcome = given && (atLimit?.(given) ?? given);
    const { limit, ...ending } = { limit: undefined, ...outcome };
    // A guess is shown only where it is acted on.
    const retryAt = limit && (!limit.isGuess || outcome?.status === "paused") ? limit.retryAt : undefined;
    const result = outcome && { ...ending, endedAt: clock.wallTime(), results: (record.results ?? 0) + 1 };
    lease.set({ reason: undefined, error: undefined, retryAt, ...result });
    // A crash loses the time of its stretch, but programs tell a run's results apart by their times.
    this.#count({ ms: Math.max(this.elapsedMs, record.usage.ms, outcome ? this.#earlierMs + 1 : 0) });
    const letGo = (): boolean => this.#store() && lease.tryTo(() => lease.release());
    if (!letGo()) retryUntilStored(record.id, letGo);
    this.#deps.onSettled?.(this.#child);
    this.#ended.resolve();
  }

  /** A full disk must not end Pi, nor keep the result from the parent. */
  #store(extent: "all" | "progress" = "all"): boolean {
    const { lease, record } = this;
    const { inbox, childKeepsLimits } = this.#state;
    return lease.tryTo(() => {
      if (this.#words !== undefined) lease.store.writeAnswer(record.id, this.#words);
      else if (this.phase === "settled") lease.store.touchAnswer(record.id);
      this.#words = undefined;
      lease.set({ inbox });
      // Journaled progress says that the child is running and has read all, which only this lifecycle's child shows.
      if (extent === "progress" && !inbox.length && !childKeepsLimits) this.#journal.progressed(record);
      else lease.update();
    });
  }

  #count(change: Partial<Usage>): void {
    this.lease.set({ usage: { ...this.record.usage, ...change } });
  }

  #checkIsActive(): void {
    if (!hasChild(this)) throw new Error("The run has ended.");
  }

  get outcome(): Outcome | undefined {
    return this.#state.outcome;
  }

  broke(error: string): void {
    if (this.phase === "working") this.send({ type: "broke", error });
  }

  unheard(texts: readonly string[]): void {
    this.send({ type: "unheard", texts });
  }

  get isolation(): Isolation | undefined {
    return this.#directory.isolation;
  }

  async extensionCommand(summary: string): Promise<() => Promise<void>> {
    this.#checkIsActive();
    const { work } = this.#directory;
    await work.commandStarting({});
    // One that outlasts the run's turn must not write the run's record.
    return async () => (hasChild(this) ? work.commandEnded(summary) : undefined);
  }

  folderReady(): Promise<void> {
    return this.#directory.open();
  }

  beforeRequest(lastEntry: string): Promise<void> | undefined {
    this.#directory.work.markRequest?.(lastEntry);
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

  contextFilled(share: number | undefined): void {
    this.contextShare = share;
  }

  said(text: string): void {
    if (text.trim()) this.#words = text;
    if (text.length > this.#longest.length) this.#longest = text;
  }

  spent(tokens: number, cost: number, cachedTokens = 0): void {
    // A model with a price missing gives NaN, which would spoil every sum and so every cap.
    const known = { tokens: tokens || 0, cost: cost || 0 };
    if (Number.isNaN(cost)) this.lease.set({ isCostUnknown: true });
    this.#count({ tokens: this.record.usage.tokens + known.tokens, cost: this.record.usage.cost + known.cost });
    if (cachedTokens) this.#count({ cachedTokens: (this.record.usage.cachedTokens ?? 0) + cachedTokens });
    this.#deps.onSpend?.(known.tokens, known.cost);
  }

  turnEnded(more: boolean): void {
    if (this.phase === "settled") return;
    const { turns, ms } = this.record.usage;
    this.#count({ turns: turns + 1, ms: Math.max(this.elapsedMs, ms) });
    const { digests, isSlow, began } = this.#turn;
    this.#turn = { digests: "", isSlow: false, began };
    this.send({ type: "turnEnded", more, turn: isSlow ? undefined : digests || undefined });
    if (more) this.#store("progress");
  }

  async callStarting(call: ToolCall): Promise<void> {
    const { tool, summary, opaque, targets = [] } = call;
    const { work } = this.#directory;
    this.#checkIsActive();
    for (const file of tool === "read" ? targets : []) work.noteRead(file);
    for (const file of tool === "write" && opaque ? targets : []) work.checkIsSeen?.(file);
    if (opaque) {
      if (this.#words !== undefined) this.#store("progress");
      await work.commandStarting(call).catch((error: unknown) => {
        const cause = `No checkpoint could be made before a command: ${messageOf(error)}`;
        this.send({ type: "broke", error: cause });
        throw new Error(cause);
      });
    }
    this.#checkIsActive();
    // A pause may have come during the checkpoint, which takes seconds in a large project.
    if (this.phase === "halting") {
      if (opaque) await work.commandEnded(summary);
      throw new Error("the run is pausing.");
    }
    this.#journal.started(call);
    this.#count({ toolCalls: this.record.usage.toolCalls + 1 });
    this.currentCall = summary;
    this.#turn.began.set(call.id, this.#deps.clock.now());
  }

  callAnswered(digest: string): void {
    this.#turn.digests += digest;
  }

  async callEnded({ id, summary, opaque }: ToolCall, ok: boolean, text: string): Promise<void> {
    this.#checkIsActive();
    this.currentCall = undefined;
    this.currentOutput = "";
    this.#turn.isSlow ||= this.#deps.clock.now() - (this.#turn.began.get(id) ?? 0) >= SLOW_CALL_MS;
    this.#turn.began.delete(id);
    try {
      this.#journal.ended(id, ok, text);
    } finally {
      if (opaque) {
        await this.#directory.work.commandEnded(summary).catch((error: unknown) => {
          this.send({ type: "broke", error: `No checkpoint could be made after a command: ${messageOf(error)}` });
        });
      }
    }
  }

  async writeFile(path: string, content: string, basis?: Buffer): Promise<void> {
    this.#checkIsActive();
    await this.#directory.work.writeFile(path, content, basis);
  }

  async askParent(question: string): Promise<string> {
    if (!this.#deps.onQuestion || this.phase !== "working") return NO_ANSWER;
    const { promise, resolve } = Promise.withResolvers<string>();
    this.#answerQuestion = (answer) => {
      this.#answerQuestion = undefined;
      resolve(answer);
    };
    this.lease.set({ question: oneLine(question, 2000) });
    this.#store();
    this.#deps.onQuestion();
    return this.waitForUser(promise);
  }

  waitForUser<T>(answer: Promise<T>): Promise<T> {
    this.send({ type: "waiting" });
    return answer.finally(() => this.send({ type: "answered" }));
  }

  note(text: string): void {
    if (this.record.notes.length < 20) this.lease.note(oneLine(text, 400));
  }
}
