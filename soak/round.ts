// One round: launch under faults, judge, resume, and judge again.
import { watch } from "node:fs";
import { join } from "node:path";
import { type ModelRequest, type Reply, ScriptedModel, say } from "../src/testing/index.ts";
import { Actor, taskOf } from "./actor.ts";
import { Faults, type Scene } from "./faults.ts";
import { confirmedMarks, judgeCheckout, judgeWrites, placesOf } from "./oracle/files.ts";
import { judgeProcesses, processesOf } from "./oracle/processes.ts";
import { judgeChanges, judgeStatus, judgeVerified } from "./oracle/reports.ts";
import { judgeEnd, judgeRequest, judgeResults } from "./oracle/results.ts";
import { judgeShared } from "./oracle/users-bytes.ts";
import { judgeWorkflow } from "./oracle/workflows.ts";
import { followUpOf, launchOf, NO_LIMIT_MS, needsResume, undoable, undoOf } from "./parent.ts";
import { Pi } from "./pi.ts";
import { type Fault, type FaultKind, isReader, mayPreventLaunch, type Parent, type Plan } from "./plan.ts";
import { type SharedServer, Worker } from "./remote.ts";
import { isActive, type Run, Stage } from "./stage.ts";
import { SHARED, startingFiles } from "./steps.ts";
import { Stored } from "./stored.ts";
import type { Outcome } from "./summary.ts";
import { until } from "./until.ts";
import { User } from "./user.ts";
import { passesIn } from "./verify.ts";

const STALL_MS = 700;

class Round implements Scene {
  readonly stage: Stage;
  readonly user: User;
  readonly worker?: Worker;
  readonly #stored: Stored;
  readonly #start: Record<string, string>;
  readonly #woken = new Set<string>();
  readonly #plan: Plan;
  readonly #model: ScriptedModel;
  readonly #actors: Actor[];
  readonly #pis = new Map<Parent, Pi>();
  /** Every state in which the CLI has shown a run. */
  readonly #listed: Run[] = [];
  readonly #complaints: string[] = [];
  readonly #struck: FaultKind[] = [];
  #faults = new Faults(this, []);
  #prompts = 0;
  #resumes = 0;

  constructor(plan: Plan, model: ScriptedModel, temporal?: string) {
    this.#plan = plan;
    this.#model = model;
    this.stage = new Stage(model);
    this.user = new User(this.stage);
    this.#stored = new Stored(this.stage.agentDir);
    if (temporal) this.worker = new Worker(this.stage, model, temporal);
    this.#actors = plan.parents.flatMap(({ children }) => children.map((child) => new Actor(child)));
    this.#start = startingFiles(this.#actors.flatMap(({ child }) => child.steps));
    for (const actor of this.#actors) {
      model.on(taskOf(actor.child), (request) => {
        const reply = actor.reply(request);
        this.#noteRequest(actor, request);
        this.stage.log(`${actor.child.name} hears ${JSON.stringify(request.messages.at(-1)?.text)}`);
        this.#faults.cue(reply.calls ? "request" : "answer");
        return this.#faults.badReply() ?? reply;
      });
    }
  }

  /** A workflow runs a finished reader again if the files have changed, other than by a landing of its own. */
  #mayRepeat({ child }: Actor): boolean {
    const mayHaveChanged = this.user.hasEdited || this.#actors.some((other) => other.child.mode === "direct");
    return isReader(child.mode) && mayHaveChanged && this.#plan.parents.some(({ workflow }) => workflow);
  }

  #noteRequest(actor: Actor, request: ModelRequest): void {
    const { name } = actor.child;
    this.#complaints.push(...judgeRequest(actor.child, request));
    const isFinished = (run: Run): boolean => run.status === "completed" && run.changes.state !== "conflict";
    if (this.#listed.some((run) => run.name === name && isFinished(run)) && !this.#mayRepeat(actor))
      this.#complaints.push(`paid for twice: ${name} called its model after it had finished`);
    if (this.worker && !request.system.includes(this.worker.root)) this.#complaints.push(`not on the worker: ${name}`);
    if (request.model !== "scripted" && !this.#plan.settings.fallbackModels)
      this.#complaints.push(`another model: ${name} called ${request.model}`);
    if (this.#stored.limited.delete(name)) this.#woken.add(name);
  }

  target(index: number): { pi?: Pi; hasActiveRun: boolean } {
    const parent = this.#plan.parents[index];
    const pi = parent && this.#pis.get(parent);
    if (!pi?.isAlive) return { hasActiveRun: false };
    const active = this.#stored.activeNames();
    return { pi, hasActiveRun: parent?.children.some(({ name }) => active.includes(name)) ?? false };
  }

  struck(kind: FaultKind): void {
    this.#struck.push(kind);
  }

  #sessionOf({ name }: Parent): string {
    return join(this.stage.root, `${name}.jsonl`);
  }

  async #startPis(): Promise<void> {
    const down = this.#plan.parents.filter((parent) => !this.#pis.get(parent)?.isAlive);
    await Promise.all(
      down.map((parent) => {
        if (parent.workflow) this.#stored.noteCrash();
        const pi = new Pi(this.stage, this.#sessionOf(parent));
        this.#pis.set(parent, pi);
        return pi.command({ type: "get_state" });
      }),
    );
    await this.#quiet();
  }

  #quiet(): Promise<void> {
    return until("every run had ended", () => {
      const busy = this.#stored.busyNames();
      return [...this.#pis].every(
        ([{ children, workflow }, pi]) =>
          !pi.isAlive ||
          !(
            pi.isBusy ||
            (workflow && this.#stored.isWorkflowBusy()) ||
            children.some(({ name }) => busy.includes(name))
          ),
      );
    });
  }

  /** The parent makes each of these replies at most once, whatever cuts its turn. */
  async #ask(parent: Parent, replies: Reply[]): Promise<void> {
    if (!replies.length) return;
    const prompt = `Prompt ${++this.#prompts}.`;
    this.#model.on(prompt, () => {
      if (replies.length) this.#faults.cue("call");
      return replies.shift() ?? say("Done.");
    });
    await this.#pis.get(parent)?.prompt(prompt);
    replies.length = 0;
  }

  async #wave(faults: readonly Fault[], repliesOf: (parent: Parent) => Reply[]): Promise<void> {
    const { parents, settings } = this.#plan;
    const isSilent = faults.some(({ kind }) => kind === "provider silence");
    this.stage.configure({ ...settings, remote: this.worker?.setting, stallMs: isSilent ? STALL_MS : NO_LIMIT_MS });
    // From here on, a run that goes on may have been resumed, and not woken.
    this.#stored.limited.clear();
    this.#faults = new Faults(this, faults);
    const targets = (): ReturnType<Scene["target"]>[] => parents.map((_, index) => this.target(index));
    let haveMet = false;
    const meeting = setInterval(() => {
      haveMet ||= parents.length > 1 && targets().every(({ hasActiveRun }) => hasActiveRun);
    }, 50);
    try {
      await Promise.all(parents.map((parent) => this.#ask(parent, repliesOf(parent))));
      await this.#quiet();
    } finally {
      clearInterval(meeting);
      await this.#faults.end();
    }
    await this.#quiet();
    if (haveMet) this.struck("second Pi");
    for (const pi of this.#pis.values())
      if (!pi.isAlive && !pi.isDoomed) this.#complaints.push("Pi ended by itself: see the log");
  }

  async #judgeFiles(): Promise<Run[]> {
    const runs = await this.stage.listRuns();
    this.#listed.push(...runs);
    const judged = [];
    for (const actor of this.#actors) {
      const { name } = actor.child;
      const own = runs.filter((run) => run.name === name);
      if (!own.length && actor.hasBegun) this.#complaints.push(`lost run: ${name} called its model, and is not listed`);
      if (own.length > 1 && !this.#mayRepeat(actor)) this.#complaints.push(`paid for twice: ${name} has two runs`);
      for (const run of own) {
        const places = await placesOf(this.stage, run);
        this.#complaints.push(
          ...judgeWrites(actor, run, places),
          ...judgeStatus(actor, run),
          ...judgeChanges(actor, run, places, this.#start),
        );
        judged.push({ actor, run });
      }
    }
    this.#complaints.push(
      ...judgeVerified(judged, passesIn(this.stage.root)),
      ...judgeCheckout(this.stage, this.user.edits),
      ...judgeShared(this.stage.checkout, this.#start[SHARED] ?? ""),
      ...this.user.complaints(),
      ...runs.filter(isActive).map(({ name }) => `still active: ${name}`),
    );
    return runs;
  }

  async #play(): Promise<void> {
    const { stage } = this;
    const { waves, recoverer } = this.#plan;
    await this.user.createProject(this.#start);
    await this.worker?.install();
    const landings = new Set<string>();
    const watcher = watch(stage.checkout, (_, name) => {
      if (name && /^\.belay-\w+$/.test(name) && !landings.has(name) && landings.add(name)) this.#faults.cue("landing");
    });
    let runs: Run[] = [];
    try {
      await this.#startPis();
      for (const [index, faults] of waves.entries()) {
        await this.#wave(faults, (parent) => (index ? followUpOf(parent, this.#stored) : launchOf(parent, stage)));
        this.#complaints.push(...(await judgeProcesses(stage.home, /^sleep /)));
        if (recoverer === "Pi") await this.#startPis();
        runs = await this.#judgeFiles();
        await this.#startPis();
        this.#resumes += runs.filter(needsResume).length;
        if (!index) for (const { reason } of runs) if (reason === "timeout") this.struck("deadline");
      }
      // A workspace in recovery holds its place against other writers, so those runs go first, as Belay says.
      const broken = runs.filter(
        ({ error, workspace }) => workspace && /checkpoint failed|Nothing was applied/.test(error ?? ""),
      );
      const first = broken.map(({ id }) => id);
      await this.#wave([], (parent) => followUpOf(parent, this.#stored, { only: first }));
      await this.#wave([], (parent) => followUpOf(parent, this.#stored, { isLast: true }));
    } finally {
      watcher.close();
    }
    await this.#finish();
  }

  /** A run's end is on the disk a moment before its parent is told. A quit in between leaves that to the next start. */
  async #letResultsArrive(): Promise<void> {
    for (const pi of [...this.#pis.values()].filter(({ isAlive }) => isAlive)) {
      // The first answer may come in the very turn of the event loop in which the run has ended.
      await pi.command({ type: "get_state" });
      await pi.command({ type: "get_state" });
    }
    await this.#quiet();
  }

  /** Undoes some runs, ends every process, and judges how it all came out. */
  async #finish(): Promise<void> {
    const { worker } = this;
    const { parents, undos, settings } = this.#plan;
    const beforeUndo = undos ? await this.#judgeFiles() : undefined;
    const undone = undoable(this.#actors, beforeUndo ?? []).slice(0, undos);
    if (undone.length) await this.#wave([], (parent) => undoOf(parent, undone));
    await this.#letResultsArrive();
    await Promise.all([...[...this.#pis.values()].map((pi) => pi.end()), worker?.end("SIGTERM")]);
    for (const home of this.#homes) this.#complaints.push(...(await judgeProcesses(home, /./)));
    const atEnd = await this.#judgeFiles();
    for (const { id, name, changes } of atEnd)
      if ((changes.state === "undone") !== undone.some((run) => run.id === id))
        this.#complaints.push(`undo: ${name} has changes "${changes.state}"`);

    const runs = beforeUndo ?? atEnd;
    // Otherwise a machine on which every launch is refused would pass.
    if (runs.length < this.#actors.length && !mayPreventLaunch(this.#plan))
      this.#complaints.push("a batch was never launched: see the log");
    for (const { child } of this.#actors)
      this.#complaints.push(...runs.filter(({ name }) => name === child.name).flatMap((run) => judgeEnd(child, run)));
    if (settings.workspaceView === "copy" && this.#inView("mount"))
      this.#complaints.push("a command ran in the mount view, against the setting");
    // Of a run that is woken, the parent may hear only the later result.
    const owed = this.#listed.filter(
      ({ reason }) => !settings.quotaWaitMs || (reason !== "quota" && reason !== "crash"),
    );
    for (const parent of parents) {
      const session = this.#sessionOf(parent);
      if (!parent.workflow) this.#complaints.push(...judgeResults(session, parent.children, owed));
      else if (this.#stored.workflow()) this.#complaints.push(...judgeWorkflow(session, parent.children, runs));
    }
  }

  get #homes(): string[] {
    return [this.stage.home, ...(this.worker ? [this.worker.home] : [])];
  }

  /** How many local children ran a command in that view. Only a mount puts a sandboxed one at the checkout's path. */
  #inView(view: "mount" | "copy"): number {
    const isThat = (folder: string): boolean => (folder === this.stage.checkout) === (view === "mount");
    const sandboxed = this.#actors.filter(({ child }) => child.mode !== "direct" && !child.options.remote);
    return sandboxed.filter(({ folders }) => [...folders].some(isThat)).length;
  }

  #counts(): Outcome["counts"] {
    const { parents, isCrowded, settings } = this.#plan;
    const begun = this.#actors.filter(({ hasBegun }) => hasBegun);
    const runs = (isSo: (run: Run) => boolean): number => new Set(this.#listed.filter(isSo).map(({ id }) => id)).size;
    const rounds = (isSo: unknown): number => Number(Boolean(isSo) && begun.length > 0);
    return {
      "rounds with a crowd in the landing queue": rounds(isCrowded),
      "rounds with a workflow's file": rounds(parents[0]?.workflow === "file"),
      "rounds with a model's script": rounds(parents[0]?.workflow === "script"),
      "rounds that may wait for a usage limit": rounds(settings.quotaWaitMs),
      "rounds with a fallback model": rounds(settings.fallbackModels),
      "remote rounds": rounds(this.worker),
      runs: runs(() => true),
      "inspect runs": runs(({ mode }) => mode === "inspect"),
      "runs with a command in the mount view": this.#inView("mount"),
      "runs with a command in the copy view": this.#inView("copy"),
      "runs that started after others": begun.filter(({ child }) => child.options.after).length,
      "runs woken after a usage limit": this.#woken.size,
      "runs that a fallback model took over": begun.filter(({ models }) => models.has("spare")).length,
      "runs on a worker": begun.filter(({ child }) => child.options.remote).length,
      "runs undone": runs(({ changes }) => changes.state === "undone"),
      resumes: this.#resumes,
      "steps replayed in a workflow's last attempt": this.#stored.workflow()?.replayed ?? 0,
      "passes of verify recorded": passesIn(this.stage.root).length,
      "writes of children checked": this.#actors.flatMap(confirmedMarks).length,
      "edits of the user checked": this.user.edits.length,
    };
  }

  async outcome(): Promise<Outcome> {
    const { stage } = this;
    await this.#play().catch((error: unknown) => this.#complaints.push((error as Error).message));
    const complaints = [...new Set(this.#complaints)];
    const counts = this.#counts();
    if (complaints.length) {
      await Promise.all([...[...this.#pis.values()].map((pi) => pi.end("SIGKILL")), this.worker?.end("SIGKILL")]);
      for (const { pid } of this.#homes.flatMap(processesOf)) await stage.run("sh", "-c", `kill -KILL ${pid} || true`);
      stage.keep();
    } else stage.remove();
    return { complaints, kept: complaints.length ? stage.root : undefined, counts, struck: this.#struck };
  }
}

export async function playRound(plan: Plan, server: SharedServer): Promise<Outcome> {
  const temporal = plan.isRemote ? await server.address() : undefined;
  const model = await ScriptedModel.start();
  try {
    return await new Round(plan, model, temporal).outcome();
  } finally {
    await model.close();
  }
}
