import { systemClock } from "../base/clock.ts";
import type { Waiter } from "../base/waiting.ts";
import type { Settings } from "../config/settings.ts";
import { CapReached, Refusal, unnumbered } from "../contract/refusal.ts";
import { hasUnappliedWork, isKeptOut, type PauseReason, type Run } from "../contract/run.ts";
import { isObject, word } from "../contract/values.ts";
import type { WorkflowStart } from "../contract/workflow.ts";
import { SHORT_GRACE_MS } from "../rules/lifecycle/state.ts";
import {
  type Caller,
  type Job,
  type Launcher,
  noSignal,
  type RunHandle,
  type Runs,
  retryUntilStored,
} from "../runs/service.ts";
import type { RunRecord } from "../store/record.ts";
import type { WorkflowRecord } from "../store/workflows.ts";
import { attempt, messageOf, oneLine } from "../text/plain.ts";
import { publish } from "./artifacts.ts";
import { dslOf } from "./dsl.ts";
import { Limits } from "./limits.ts";
import { type LoadedWorkflow, locate } from "./load.ts";
import { type Step, Steps } from "./steps.ts";
import { checkReportsFindings, whyFindingsFail } from "./terms.ts";
import type { Dsl } from "./types.ts";

type Ending = Pick<WorkflowRecord, "status" | "reason" | "error" | "result" | "retryAt">;
/** Finds a workflow by its name or path, and loads it once it is approved. */
export type Load = (reference: string) => Promise<{ file: string; workflow: LoadedWorkflow }>;

const LOG_LINES = 40;
/** A step that cannot go on never returns to the script, so that no `catch` or `parallel` can take a pause for a failure. */
const forever = (): Promise<never> => new Promise(() => {});

/** One attempt at a workflow, from its start or a resume to its end. It holds the workflow's claim. */
export class Execution implements Job {
  readonly record: WorkflowRecord;
  readonly #ended = Promise.withResolvers<void>();
  readonly settled = this.#ended.promise;
  readonly #runs: Runs;
  readonly #settings: Settings;
  /** A pause cancels what the script has asked for, such as an `apply` that has yet to land. */
  readonly #pausing = new AbortController();
  readonly #caller: Caller;
  readonly #steps: Steps;
  readonly #limits: Limits;

  readonly #live = new Set<RunHandle>();
  /** Steps that wait for a place. They are no more than their requests until then. */
  readonly #waiting: (() => void)[] = [];
  readonly #width: number;
  #busy = 0;
  #holds = 0;
  #paused: PauseReason[] = [];
  /** The steps that wait for a usage limit to end, each with the way to cancel its timer. */
  readonly #limited = new Map<RunRecord, () => void>();
  /** Set when no more steps may start. */
  #halted?: Ending;
  #returned?: Ending;
  #isOver = false;
  #isOutOfTime = false;
  #hasFannedOut = false;
  #hasSeenAll = true;
  /** The ids of this attempt's children that have a result, and those whose last result is a failure. */
  readonly #results = new Set<string>();
  readonly #failures = new Map<string, Run>();

  constructor(runs: Runs, launcher: Launcher, record: WorkflowRecord, request: WorkflowStart) {
    const { approve, wake } = request;
    const { settings } = launcher;
    checkReportsFindings(record);
    this.#runs = runs;
    this.#limits = new Limits(runs, record);
    this.record = record;
    this.#settings = settings;
    const mayWaitMs = record.quotaWaitMs ?? settings.quotaWaitMs;
    this.#caller = {
      signal: this.#pausing.signal,
      ceiling: wake?.ceiling ?? record.ceiling,
      approved: approve,
      isScript: true,
      isWake: wake !== undefined,
      askedAt: systemClock.wallTime(),
      quotaWaitMs: mayWaitMs ? Math.max(0, mayWaitMs - (record.quotaWaitedMs ?? 0)) : record.quotaWaitMs,
    };
    const onWait: Waiter["onWait"] = (blocker) =>
      blocker && runs.session.tell("warning", `Workflow run ${record.id} waits for ${blocker.text}.`);
    this.#steps = new Steps(runs, launcher, record, { signal: this.#pausing.signal, onWait }, request);
    // Running and paused steps together stay within `maxSubagents`, so that none of them is retired.
    this.#width = Math.max(1, Math.min(settings.concurrency, Math.floor(settings.maxSubagents / 2)));
  }

  /** What the workflow in `file` is given. Only the outermost one has `load`, and so can run others. */
  #dsl(file: string, input: string, load?: Load): Dsl {
    const { store, spend } = this.#runs.session;
    const { maxTokens } = this.#settings;
    return dslOf({
      input,
      step: (task, options, origin, phase) => this.#step(task, options, { file, stack: origin.stack }, phase),
      workflow: (reference, args) => this.#nested(reference, args, load),
      apply: (run) => this.#inPlace(() => this.#apply(run)),
      diff: async ({ id }) =>
        store.read(id) ? String((await this.#runs.act(id, { action: "diff" }, { signal: noSignal() })).patch) : "",
      wholeAnswer: (run) => this.#steps.wholeAnswer(run),
      publishArtifact: (name, text) => {
        const artifact = publish(store.workflows, this.record.id, name, text);
        this.#log(`Saved: ${artifact.path}`);
        return artifact;
      },
      log: (line) => this.#log(line),
      fannedOut: () => {
        this.#hasFannedOut = true;
      },
      found: (count, isComplete) => {
        this.record.findings = (this.record.findings ?? 0) + count;
        this.#hasSeenAll &&= isComplete;
      },
      edition: this.record.edition ?? 1,
      budget: {
        total: maxTokens ?? null,
        spent: () => spend.tokens,
        remaining: () => Math.max(0, (maxTokens ?? Infinity) - spend.tokens),
      },
      cwd: this.record.cwd,
    });
  }

  /** Its steps are this workflow's own, with the same journal, places and ceiling. */
  async #nested(reference: unknown, args: unknown, load?: Load): Promise<unknown> {
    if (!load) throw new Refusal("workflow() goes only one level deep. Call it from the outermost workflow.");
    const name = word(isObject(reference) ? reference.scriptPath : reference, "workflow");
    if (!name) throw new Refusal("workflow() needs the name of a workflow, or { scriptPath }.");
    const { file, workflow } = await this.#inPlace(() => load(name));
    const input = typeof args === "string" ? args : (JSON.stringify(args) ?? "");
    try {
      return await workflow(this.#dsl(file, input), input, args);
    } catch (error) {
      throw new Error(locate(file, error), { cause: error });
    }
  }

  async start(workflow: LoadedWorkflow, load?: Load): Promise<void> {
    const { file, input = "" } = this.record;
    this.#limits.start(() => {
      this.#isOutOfTime = true;
      this.#halt({ status: "paused", reason: "timeout" }, "timeout");
      this.#pausing.abort();
    });
    try {
      const result = await workflow(this.#dsl(file, input, load), input);
      this.#returned = { status: "completed", result: JSON.parse(JSON.stringify(result) ?? "null") ?? undefined };
      this.#endIfQuiet();
    } catch (error) {
      this.#halt({ status: "failed", error: locate(this.record.file, error) }, "user");
    }
  }

  /** The attempt does not end before this does, since the workflow may yet ask for a step. */
  async holdUntil(done: Promise<unknown>): Promise<void> {
    this.#holds++;
    await done;
    this.#holds--;
    this.#endIfQuiet();
  }

  pause(reason: PauseReason): void {
    this.#halt({ status: "paused", reason }, reason, SHORT_GRACE_MS);
    this.#pausing.abort();
  }

  #halt(ending: Ending, childrenPause?: PauseReason, graceMs?: number): void {
    this.#halted ??= ending;
    if (childrenPause) for (const run of this.#live) run.pause(childrenPause, graceMs);
    this.#endIfQuiet();
  }

  #log(line: string): void {
    this.record.log = [...this.record.log.slice(1 - LOG_LINES), oneLine(line, 300)];
  }

  /** A step that waits for a usage limit keeps its place, or every later step would be launched only to wait too. */
  #fillPlaces(): void {
    while (this.#waiting.length && this.#busy + this.#limited.size < this.#width) {
      this.#busy++;
      this.#waiting.shift()?.();
    }
  }

  async #inPlace<T>(work: () => Promise<T | undefined>, isFirst = false): Promise<T> {
    await new Promise<void>((resolve) => {
      if (isFirst) this.#waiting.unshift(resolve);
      else this.#waiting.push(resolve);
      this.#fillPlaces();
    });
    try {
      const result = this.#halted || this.#isOver ? undefined : await work();
      if (result !== undefined && !this.#halted) return result;
    } finally {
      this.#busy--;
      this.#fillPlaces();
      this.#endIfQuiet();
    }
    return forever();
  }

  #step(task: unknown, options: unknown, origin: { file: string; stack?: string }, phase?: string): Promise<Run> {
    // A step that is refused is a fault of the workflow, not of a child, and `parallel` must not turn it into null.
    const refused = (error: unknown): undefined => {
      if (error instanceof CapReached) this.#halt({ status: "paused", reason: "budget", error: error.message });
      else if (this.#runs.session.isClosed) this.pause("shutdown");
      else {
        const located = locate(origin.file, unnumbered(messageOf(error)), origin.stack);
        this.#halt({ status: "failed", error: located }, "user");
      }
      return undefined;
    };
    try {
      const read = this.#steps.read(task, (line) => this.record.log.includes(line) || this.#log(line), options);
      const step = { ...read, phase: phase && oneLine(String(phase), 80) };
      return new Promise((resolve, reject) => {
        const take = (caller: Caller): void => {
          const again = (): void => take({ ...caller, isWake: true });
          const taking = (): Promise<Run | undefined> => this.#take(step, caller, again).catch(refused);
          this.#inPlace(() => taking().finally(() => step.announce(undefined)), caller !== this.#caller).then(
            resolve,
            reject,
          );
        };
        take(this.#caller);
      });
    } catch (error) {
      refused(error);
      return forever();
    }
  }

  /** `again` takes the step once more, if a usage limit ends while other steps keep this attempt going. */
  async #take(step: Step, caller: Caller, again: () => void): Promise<Run | undefined> {
    const started = (run: RunHandle): void => {
      this.#live.add(run);
      void run.settled.then(() => this.#live.delete(run));
      if (this.#halted) run.pause(this.#halted.reason ?? "user");
      this.#limits.count(run);
    };
    const mayLaunch = (): boolean => {
      if (this.#limits.isAtCap) this.#halt({ status: "paused", reason: "budget" });
      return !this.#halted;
    };
    const stored = this.#steps.storedResult(step);
    if (stored) return this.#counted(step, stored);
    const record = await this.#steps.take(step, caller, mayLaunch, started);
    if (!record) return undefined;
    if (record.status === "completed" || record.status === "failed")
      return this.#counted(step, this.#runs.report(record).run);

    const reason = (record.reason ?? "user") as PauseReason;
    if (reason === "quota") {
      const atItsEnd = (): void => void (this.#halted || (this.#limited.delete(record) && again()));
      const leftMs = (record.retryAt ?? 0) - systemClock.wallTime();
      this.#limited.set(record, systemClock.after(Math.min(leftMs, 2 ** 31 - 1), atItsEnd));
    } else this.#paused.push(reason);
    // One step's own limit does not hold up the others.
    if (reason === "budget" || reason === "shutdown") this.#halt({ status: "paused", reason });
    else if (this.#paused.length >= this.#width) this.#halt({ status: "paused", reason });
    return undefined;
  }

  #counted(step: Step, run: Run): Run {
    this.#steps.noteEnd(step, run);
    this.#results.add(run.id);
    if (run.status === "failed" || isKeptOut(run)) this.#failures.set(run.id, run);
    else this.#failures.delete(run.id);
    this.record.failed = this.#failures.size || undefined;
    return run;
  }

  async #apply({ id }: Run): Promise<Run> {
    let record = this.#runs.store.read(id);
    if (!record || !this.#steps.has(id))
      throw new Refusal(`apply() takes a run of this workflow, and ${id} is not one.`);
    // On a resume it has landed already, and the user may have taken it back since.
    if (hasUnappliedWork(record)) {
      const done = await this.#runs.act(id, { action: "apply" }, this.#caller);
      if (!done.ok) this.#log(done.message);
      record = done.record;
      this.#steps.forgetLandings();
    }
    return this.#runs.report(record).run;
  }

  /** A script that catches a failure has dealt with it. One that got only nulls from a fan-out has achieved nothing. */
  #afterReturn(): Ending | undefined {
    const [first] = this.#failures.values();
    if (!this.#returned) return undefined;
    if (!this.#hasFannedOut || !first || this.#failures.size < this.#results.size) {
      const error = whyFindingsFail(this.record, this.#hasSeenAll);
      return error ? { ...this.#returned, status: "failed", error } : this.#returned;
    }
    const cause = first.error ?? "Its changes could not land.";
    return { ...this.#returned, status: "failed", error: `Every step failed. "${first.name}" (${first.id}): ${cause}` };
  }

  /** Set if a step waits for a usage limit. The time until then counts as waited. */
  #untilLimitEnds(): Ending | undefined {
    if (!this.#limited.size) return undefined;
    const end = Math.min(...[...this.#limited.keys()].map(({ retryAt = 0 }) => retryAt));
    this.record.quotaWaitedMs = (this.record.quotaWaitedMs ?? 0) + Math.max(0, end - systemClock.wallTime());
    return { status: "paused", reason: "quota", retryAt: new Date(end).toISOString() };
  }

  #explainTerms({ status, reason }: Ending): void {
    const { verify, maxCost, timeoutMs = 0 } = this.record;
    if (reason === "timeout" && this.#isOutOfTime) {
      const limit = timeoutMs % 60_000 ? `${timeoutMs / 1000}s` : `${timeoutMs / 60_000}m`;
      this.#log(`It has reached its time limit of ${limit}. A resume allows it that long again.`);
    }
    if (reason === "budget" && this.#limits.isAtCap)
      this.#log(`It has reached its cap of $${maxCost}. A resume allows it that much again.`);
    if (!verify || status !== "completed") return;
    if (!this.#runs.store.readAll([...this.#results]).some(({ plan }) => plan.verify === verify))
      this.#log(`Its "verify" has checked nothing: no step was a writer without one of its own.`);
  }

  /** After a turn of the event loop, in which the script may ask for its next steps. */
  #endIfQuiet(): void {
    setImmediate(() => {
      const [reason] = this.#paused;
      if (this.#busy || this.#holds || this.#isOver) return;
      const paused = reason && ({ status: "paused", reason } as const);
      const ending = this.#halted ?? this.#untilLimitEnds() ?? paused ?? this.#afterReturn();
      if (!ending) return;
      this.#isOver = true;
      for (const cancel of this.#limited.values()) cancel();
      this.#limits.end();
      Object.assign(this.record, ending);
      attempt(() => this.#explainTerms(ending));
      this.#storeEnding();
      this.#ended.resolve();
    });
  }

  /** Until this succeeds, others see the workflow as running, and it cannot be resumed. */
  #storeEnding(): void {
    const { workflows } = this.#runs.store;
    const record = { ...this.record };
    const letGo = (): true => {
      workflows.write(record);
      workflows.release(record.id);
      return true;
    };
    try {
      letGo();
    } catch (error) {
      this.#log(`Its state could not be stored: ${messageOf(error)}`);
      retryUntilStored(record.id, letGo);
    }
  }
}
