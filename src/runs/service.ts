// All that a surface or a client knows of runs.

import type { Catalog } from "../agents/load.ts";
import { systemClock } from "../base/clock.ts";
import { loadSettings } from "../config/settings.ts";
import type { Detachable, Detached, ShellResult, Woken } from "../contract/cli.ts";
import type { CommitRequest, Committed, Verb } from "../contract/manage.ts";
import { Refusal } from "../contract/refusal.ts";
import type { Overview, Report } from "../contract/run.ts";
import type { Ceiling } from "../contract/schedule.ts";
import type { ProjectCode, Task } from "../contract/task.ts";
import { DAY_MS } from "../contract/values.ts";
import type { Parent } from "../drivers/child.ts";
import { isUnattended } from "../drivers/choose.ts";
import { type ConflictedFile, conflictsOf, heldFiles } from "../landing/preview.ts";
import type { RunRecord } from "../store/record.ts";
import { Store } from "../store/store.ts";
import { BlockedRuns } from "./after/blocked-runs.ts";
import { type Caller, checkNotCancelled } from "./caller.ts";
import { type Collected, collect, collectIfDue } from "./gc.ts";
import { detachRun, detachWaker, runDetached } from "./launch/detach.ts";
import type { AsStep } from "./launch/draft.ts";
import { checkTasks, launch, relaunch } from "./launch/launch.ts";
import { approve, catalogOf, ceilingOf, type Launcher, launcherOf } from "./launch/launcher.ts";
import { type LiveRun, liveRunOf } from "./live.ts";
import { belongsTo, findRun, runsOfProject } from "./lookup.ts";
import { adoptFolder, followMove, strandedNotice } from "./moved/follow.ts";
import type { Moved } from "./moved/move.ts";
import { overviewOf } from "./overview.ts";
import { type Recovered, recoverCrashed } from "./recovery.ts";
import { recentCalls, reportOf } from "./report.ts";
import { Session } from "./session.ts";
import { openShell, type ShellRequest } from "./shell.ts";
import { pauseOnSignals } from "./signals.ts";
import type { RunHandle, Supervisor } from "./supervisor/supervisor.ts";
import { type Begun, type Result, requireSession } from "./verbs/call.ts";
import { commit } from "./verbs/commit.ts";
import { VERBS } from "./verbs/table.ts";
import { actOnSteps, stepsWithChanges } from "./verbs/workflow.ts";
import { blockersOf, waitFor, watch } from "./wait.ts";

export { troubleOf } from "../drivers/choose.ts";
export type { ConflictedFile } from "../landing/preview.ts";
export { ceilingOfDependent } from "./after/dependents.ts";
export { type Caller, noSignal } from "./caller.ts";
export { retire } from "./launch/admit.ts";
export type { Launcher } from "./launch/launcher.ts";
export { GO_ON } from "./launch/resume-message.ts";
export { warmUp } from "./launch/warm-up.ts";
export type { LiveRun } from "./live.ts";
export { retryUntilStored } from "./overdue.ts";
export { hooksOf, worksInPlace } from "./quota/waiting.ts";
export { resultKeyOf } from "./report.ts";
export type { Job } from "./session.ts";
export { checkHasView } from "./shell.ts";
export { NO_ANSWER, type RunHandle, type Supervisor } from "./supervisor/supervisor.ts";
export type { Begun, Result } from "./verbs/call.ts";
export { suits } from "./verbs/table.ts";

/** The verbs that can put a run's changes into the tree, or take them out. */
export const CHANGE_VERBS: readonly Verb["action"][] = ["apply", "undo", "discard", "stop"];

/** The runs of one user, seen from one folder. Without a parent, whatever needs Pi throws `NeedsPi`. */
export class Runs {
  readonly store: Store;
  readonly cwd: string;
  readonly packageRoot: string;
  readonly #session?: Session;
  /** Missing in a Pi that serves one command, until it calls `goOnAfterLandings`. */
  blocked?: BlockedRuns;

  constructor({ agentDir, cwd }: Pick<Parent, "agentDir" | "cwd">, packageRoot: string, parent?: Parent) {
    this.store = new Store(agentDir);
    this.cwd = cwd;
    this.packageRoot = packageRoot;
    this.#session = parent && new Session(parent, this.store);
    if (parent?.canAnswer) this.blocked = new BlockedRuns(this.session);
  }

  /** The runs of this Pi session, with their events. */
  get session(): Session {
    return requireSession(this.#session);
  }

  /** Has the session's blocked runs go on once what they wait for has landed. */
  goOnAfterLandings(): void {
    this.blocked ??= new BlockedRuns(this.session);
    this.blocked.watch(this.session.records());
  }

  /** Queues all of the tasks, or none. */
  start(tasks: readonly Task[], caller: Caller, step?: AsStep): Promise<RunHandle[]> {
    return launch(this.session, tasks, caller, step);
  }

  /**
   * Resolves once the verb is over, or all that is left of it is to wait for a run. The parent is told what a verb does
   * to a run's changes, unless `isParent` says that it asked, or its workflow did.
   */
  async begin(reference: string, verb: Verb, caller: Caller, isParent = caller.isScript): Promise<Begun> {
    await this.recover();
    // A wait that is cancelled pauses its run, however early that comes.
    if (verb.action !== "wait") checkNotCancelled(caller);
    const steps = stepsWithChanges(this.store, reference, verb.action);
    if (steps && verb.step !== undefined)
      throw new Refusal(`${reference} is a run of a workflow. For the changes of one step, name one of its runs.`);
    if (steps)
      return { done: actOnSteps(steps, verb, async (id) => (await this.begin(id, verb, caller, isParent)).done) };
    const call = { store: this.store, session: this.#session, record: this.find(reference), verb, caller };
    const perform = (): Promise<Result | Begun> => VERBS[verb.action].perform(call);
    const isOwn = isParent && CHANGE_VERBS.includes(verb.action);
    const begun = await (isOwn ? this.session.asOwnVerb(call.record, perform) : perform());
    return "done" in begun ? begun : { done: Promise.resolve(begun) };
  }

  async act(reference: string, verb: Verb, caller: Caller): Promise<Result> {
    return (await this.begin(reference, verb, caller)).done;
  }

  async commit(request: CommitRequest, caller: Caller): Promise<Committed> {
    await this.recover();
    return commit({ store: this.store, find: (reference) => this.find(reference) }, request, caller);
  }

  waitFor(runs: readonly RunHandle[], signal: AbortSignal, timeoutMs?: number): Promise<void> {
    return waitFor(this.session, runs, signal, timeoutMs);
  }

  blockersOf(waited: readonly RunRecord[]): RunRecord[] {
    return blockersOf(this.session, waited);
  }

  watch(id: string, signal: AbortSignal, inBackground?: boolean): AsyncIterable<RunRecord> {
    return watch(this.store, id, signal, inBackground);
  }

  /** The run that an id, a prefix of one, a name or "last" means: one of this session's, or else of the project's. */
  find(reference: string): RunRecord {
    const scopes = [() => this.#session?.records() ?? [], () => this.ofProject()];
    const found = findRun(this.store, reference, scopes, () => this.listing().stranded);
    return this.#session?.supervisorOf(found.id)?.record ?? found;
  }

  ofProject(onProblem?: (message: string) => void): RunRecord[] {
    const records = runsOfProject(this.store, this.cwd, onProblem);
    return records.map((record) => this.#session?.supervisorOf(record.id)?.record ?? record);
  }

  /** The project's runs, with a notice of any unfinished work whose folder has gone. */
  listing(onProblem?: (message: string) => void): { records: RunRecord[]; stranded: string } {
    const all = this.store.readAll(this.store.ids(), onProblem);
    const records = all.filter(belongsTo(this.cwd)).map((own) => this.#session?.supervisorOf(own.id)?.record ?? own);
    return { records, stranded: strandedNotice(this.store, this.cwd, all) };
  }

  /** `among` are the runs to look at, in place of all of the project's. */
  overview(sinceMs = DAY_MS, among?: readonly RunRecord[]): Overview<Report> {
    const isHere = belongsTo(this.cwd);
    // Side questions cost money too.
    const records =
      among ?? this.store.readAll(this.store.ids()).filter((one) => isHere({ ...one, asideOf: undefined }));
    const current = records.map((record) => this.#session?.supervisorOf(record.id)?.record ?? record);
    return overviewOf(this.store, current, systemClock.wallTime() - sinceMs);
  }

  /** Makes the runs, workflows and schedules of a folder that was at `path` this project's. */
  adoptFolder(path: string): Promise<Moved> {
    return adoptFolder(this.store, this.cwd, path);
  }

  report(record: RunRecord): Report {
    const report = reportOf(this.store, record);
    const supervisor = this.#session?.supervisorOf(record.id);
    if (supervisor?.record === record) report.run.usage.ms = supervisor.elapsedMs;
    return report;
  }

  live(record: RunRecord): LiveRun {
    return liveRunOf(this.store, record, this.#session?.supervisorOf(record.id));
  }

  heldFiles(record: RunRecord): Promise<string[]> {
    return heldFiles(this.store, record);
  }

  conflicts(record: RunRecord): Promise<ConflictedFile[]> {
    return conflictsOf(this.store, record);
  }

  recentCalls(id: string): string[] {
    return recentCalls(this.store, id);
  }

  isUnattended(record: RunRecord): boolean {
    return isUnattended(this.store, record);
  }

  /** Puts the store in order after a crash, or a move of the project's folder. */
  async recover(): Promise<Recovered> {
    // First, since a crashed run's work is saved against its project.
    const unmoved = await followMove(this.store, this.cwd);
    const recovered = await recoverCrashed(this.store);
    // So that a "wait" right after a landing finds the runs that it has unblocked.
    await this.blocked?.resumeReady();
    return { ...recovered, problems: [...unmoved, ...recovered.problems] };
  }

  collectGarbage(): Promise<Collected> {
    return collect(this.store);
  }

  /** The session's own runs stay: their results may still be owed, and their workspaces are its warm pool. */
  collectGarbageIfDue(signal?: AbortSignal): Promise<void> {
    return collectIfDue(this.store, (id) => this.session.has(id), signal);
  }

  launcher(ceiling?: Ceiling): Promise<Launcher> {
    return launcherOf(this.session.parent, ceiling);
  }

  /** The parent's rights at this moment, for a launch that comes later. */
  ceiling(): Ceiling {
    return ceilingOf(this.session.parent);
  }

  /** Refuses what `start` would refuse, and gets the approvals. Starts nothing. */
  async check(tasks: readonly Task[], caller: Caller): Promise<void> {
    await checkTasks(this.session, tasks, caller);
  }

  approve(codes: readonly ProjectCode[], approved?: boolean): Promise<void> {
    return approve(this.store, this.session.parent, codes, approved);
  }

  /** Only the user's own settings have a say in agents, so a fault in the project's hides none. */
  async agents(): Promise<Catalog["agents"]> {
    const { parent } = this.session;
    const settings = await loadSettings(parent.agentDir, undefined);
    return (await catalogOf({ parent, isTrusted: parent.isTrusted(), settings })).agents;
  }

  detach(request: Detachable): Promise<Report> {
    return detachRun(this.#session, this.packageRoot, request, this.cwd);
  }

  runDetached(request: Detached): Promise<Report> {
    return runDetached(this.session, request);
  }

  detachWaker(): Promise<Woken[]> {
    return detachWaker(this.session, this.packageRoot);
  }

  /** Resumes a run that goes on by itself, unless someone has done something else with it meanwhile. */
  wake(id: string, caller: Caller, isStillWanted: (record: RunRecord) => boolean): Promise<RunHandle> {
    return relaunch(this.session, id, { action: "resume" }, { ...caller, isWake: true }, isStillWanted);
  }

  /** Resumes a run for a worker, which needs more of it than a handle gives. */
  host(id: string, caller: Caller): Promise<Supervisor> {
    return relaunch(this.session, id, { action: "resume" }, caller);
  }

  shell(id: string, request: ShellRequest, caller: Caller): Promise<ShellResult> {
    return openShell(this.session, id, request, caller);
  }

  pauseOnSignals(beforeDeath: () => Promise<void>): void {
    pauseOnSignals(this.session, beforeDeath);
  }
}
