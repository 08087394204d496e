import { hash } from "node:crypto";
import type { Waiter } from "../base/waiting.ts";
import { Refusal } from "../contract/refusal.ts";
import { isActive, isKeptOut, type Run } from "../contract/run.ts";
import { isObject, wrong } from "../contract/values.ts";
import type { WorkflowStart } from "../contract/workflow.ts";
import type { Commits } from "../rules/lifecycle/changes.ts";
import { canWrite } from "../rules/rights/capability.ts";
import type { Caller, Launcher, RunHandle, Runs } from "../runs/service.ts";
import type { RunRecord } from "../store/record.ts";
import type { StepEntry, WorkflowRecord } from "../store/workflows.ts";
import { nearest } from "../text/nearest.ts";
import { quoted } from "../text/plain.ts";
import { TreeWatch } from "../work/tree-watch.ts";
import { agentTypes, type OptionContext, requestOf, type StepRequest } from "./options.ts";

export interface Step extends Omit<StepRequest, "continues"> {
  /** The hash of its request, and its count among equal ones. */
  key: string;
  /** The id of the run that it continues, if it does not start a child of its own. */
  continues?: string;
  /** Only shown. It is no part of the key, so renaming a phase repeats no step. */
  phase?: string;
  /** The ids of the runs that its `after` names, once those have been launched or replayed. */
  after: Promise<string | undefined>[];
  /** Gives its own run to later steps, or nothing if it has none. */
  announce(run: string | undefined): void;
}

const isFinished = (record: RunRecord): boolean => record.status === "completed" && !isKeptOut(record);

const isInterrupted = (record: RunRecord): boolean =>
  isActive(record) || ["quota", "crash", "shutdown", "blocked"].includes(record.reason ?? "");

/** One workflow's steps against its journal: replayed, continued or launched. */
export class Steps {
  readonly #runs: Runs;
  readonly #options: Omit<OptionContext, "log">;
  readonly #workflow: WorkflowRecord;
  readonly #keep: boolean;
  /** Set if this attempt was asked to go on with another model. */
  readonly #newModel?: string;
  readonly #journal: Map<string, StepEntry>;
  readonly #tree: TreeWatch;
  readonly #counts = new Map<string, number>();
  /** The run of the newest step with each name. */
  readonly #named = new Map<string, Promise<string | undefined>>();
  /** The run of the step with each name that ended last. */
  readonly #ended = new Map<string, string>();
  readonly #stored = new WeakSet<Run>();
  #landings?: Commits[];

  /** With `keep`, a finished reader is replayed even if the tree has changed. */
  constructor(runs: Runs, launcher: Launcher, workflow: WorkflowRecord, waiter: Waiter, request: WorkflowStart) {
    this.#runs = runs;
    this.#options = { agentFor: agentTypes(launcher), agentDir: launcher.parent.agentDir };
    this.#workflow = workflow;
    this.#keep = Boolean(request.keep || request.wake);
    this.#newModel = request.model;
    this.#journal = runs.store.workflows.steps(workflow.id);
    this.#tree = new TreeWatch(runs.store, workflow.project, waiter);
  }

  read(text: unknown, log: OptionContext["log"], options: unknown = {}): Step {
    if (!isObject(options)) throw wrong("options", "an object", options);
    const { task, isolate, continues } = requestOf(text, options, { ...this.#options, log });
    const { verify } = this.#workflow;
    if (verify && task.verify && task.verify !== verify)
      log(`A step has its own "verify", ${quoted(task.verify)}, which it uses in place of the workflow's.`);
    const sorted = Object.entries({ ...task, isolate, ...(continues && { continues }) }).sort(([a], [b]) =>
      a < b ? -1 : 1,
    );
    const request = hash("sha256", JSON.stringify(sorted)).slice(0, 24);
    const count = (this.#counts.get(request) ?? 0) + 1;
    this.#counts.set(request, count);
    const after = (task.after ?? []).map((reference) => this.#dependency(reference));
    const { promise, resolve: announce } = Promise.withResolvers<string | undefined>();
    if (task.name) this.#named.set(task.name.toLowerCase(), promise);
    return {
      key: `${request}-${count}`,
      task: { remote: this.#workflow.remote, model: this.#workflow.model, ...task },
      isolate,
      continues: continues && this.#endedAs(continues),
      after,
      announce,
    };
  }

  #endedAs(name: string): string {
    const id = this.#ended.get(name.toLowerCase());
    if (id) return id;
    throw new Refusal(
      `"resume" names ${quoted(name)}, and no step with that label has ended. Await that step first. ${nearest(name, this.#ended.keys())}`,
    );
  }

  /** Lets later steps continue this one's child. */
  noteEnd({ task }: Step, { id }: Run): void {
    if (task.name) this.#ended.set(task.name.toLowerCase(), id);
  }

  /** A step that continues a child is new if an edit of the script has given it another child. */
  #entryOf({ key, continues }: Step): StepEntry | undefined {
    const entry = this.#journal.get(key);
    return continues && entry?.run !== continues ? undefined : entry;
  }

  /** Replays a step whose child has been continued since, even a failed one: the script went on from that result. */
  storedResult(step: Step): Run | undefined {
    const result = this.#entryOf(step)?.result;
    if (!result) return undefined;
    this.#workflow.replayed++;
    this.#stored.add(result);
    step.announce(result.id);
    return result;
  }

  wholeAnswer(run: Run): string {
    return this.#stored.has(run) ? run.answer : this.#runs.store.readAnswer(run.id);
  }

  /** Stores the result of a child's last step, which its next answer will replace in the child's record. */
  #keepResult(id: string): void {
    const { store } = this.#runs;
    const record = store.read(id);
    if (!record || (record.status !== "completed" && record.status !== "failed")) return;
    const result = { ...this.#runs.report(record).run, answer: store.readAnswer(id) };
    for (const entry of this.#journal.values()) if (entry.run === id && !entry.result) this.#note({ ...entry, result });
  }

  /** A name never means a run outside the workflow: an earlier run of the same workflow has all the same names. */
  #dependency(reference: string): Promise<string | undefined> {
    const wanted = reference.toLowerCase();
    const found = this.#named.get(wanted) ?? this.#runs.store.read(wanted)?.id;
    if (found) return Promise.resolve(found);
    throw new Refusal(
      `"after" names ${quoted(reference)}, which is neither an earlier step's name nor a run's id. Ask for that step first.`,
    );
  }

  /** Call when one of the workflow's runs may have changed the tree. */
  forgetLandings(): void {
    this.#landings = undefined;
  }

  #ownLandings(): Commits[] {
    const records = (): RunRecord[] => this.#runs.store.readAll([...this.#journal.values()].map(({ run }) => run));
    this.#landings ??= records().flatMap(({ changes }) => (changes.state === "applied" && changes.commits) || []);
    return this.#landings;
  }

  #note(entry: StepEntry): void {
    this.#journal.set(entry.key, entry);
    this.#runs.store.workflows.addStep(this.#workflow.id, entry);
  }

  /** A finished writer is always replayed. A reader's answer holds only for the files that it saw. */
  async #stillHolds({ continues }: Step, { tree }: StepEntry, { plan }: RunRecord): Promise<boolean> {
    if (canWrite(plan) || this.#keep || continues) return true;
    return this.#tree.isExplained(tree, () => this.#ownLandings(), this.#workflow.file);
  }

  /** `started` is told of a child that is really launched. It is not called for a step that is replayed. */
  async take(
    step: Step,
    caller: Caller,
    mayLaunch: () => boolean,
    started: (run: RunHandle) => void,
  ): Promise<RunRecord | undefined> {
    const { key, task, isolate, continues, phase, after: dependencies, announce } = step;
    const entry = this.#entryOf(step);
    const earlier = entry && this.#runs.store.read(entry.run);
    const finished = earlier && (entry.done || isFinished(earlier));
    if (finished && (await this.#stillHolds(step, entry, earlier))) {
      if (!entry.done) this.#note({ ...entry, done: true });
      this.#workflow.replayed++;
      announce(earlier.id);
      // It may have been retired since.
      return { ...earlier, status: "completed" };
    }

    // No one is there to decide that a step which failed, or met a limit of its own, deserves another try.
    if (caller.isWake && earlier && !finished && !isInterrupted(earlier)) {
      announce(earlier.id);
      return earlier;
    }
    const after = (await Promise.all(dependencies)).filter((id) => id !== undefined);
    if (after.length < dependencies.length) return undefined;
    // A dependency that was launched anew has another id, which the earlier run would never see land.
    const isOutdated = !continues && earlier?.status !== "stopped" && earlier?.after?.some((id) => !after.includes(id));
    if (earlier && isOutdated) await this.#runs.act(earlier.id, { action: "stop" }, caller);
    const goesOn = earlier && !finished && !isOutdated && earlier.status !== "stopped";
    const tree = goesOn ? entry.tree : await this.#tree.now();
    if (!mayLaunch()) return undefined;
    if (continues && !goesOn) this.#keepResult(continues);
    const resumed = goesOn ? earlier.id : continues;
    const message = goesOn ? undefined : task.task;
    const [run] = resumed
      ? [(await this.#runs.begin(resumed, { action: "resume", message, model: this.#newModel }, caller)).run]
      : await this.#runs.start([{ ...task, after }], caller, {
          workflow: this.#workflow.id,
          isolate,
          verify: this.#workflow.verify,
        });
    if (!run) return undefined;
    const { record } = run;
    this.#note({ key, run: record.id, done: false, tree, phase });
    announce(record.id);
    started(run);
    await run.settled;
    if (record.changes.commits) this.forgetLandings();
    if (isFinished(record)) this.#note({ key, run: record.id, done: true, tree, phase });
    // No one resumes a step soon, and a wide fan-out must not fill the memory.
    if (!isActive(record)) await this.#runs.session.idle.hibernate(record.id);
    return record;
  }

  has(run: string): boolean {
    return [...this.#journal.values()].some((entry) => entry.run === run);
  }
}
