// One round: launch under faults, judge, resume, and judge again.
import { watch } from "node:fs";
import { join } from "node:path";
import { call, type Reply, ScriptedModel, say } from "../src/testing/index.ts";
import { Actor, taskOf } from "./actor.ts";
import { Faults, type Scene } from "./faults.ts";
import { confirmedMarks, judgeCheckout, judgeWrites } from "./oracle/files.ts";
import { judgeProcesses, processesOf } from "./oracle/processes.ts";
import { judgeEnd, judgeRequest, judgeResults } from "./oracle/results.ts";
import { Pi } from "./pi.ts";
import { type Fault, type FaultKind, mayPreventLaunch, type Parent, type Plan } from "./plan.ts";
import { isActive, type Run, Stage } from "./stage.ts";
import { startingFiles } from "./steps.ts";
import { until } from "./until.ts";
import { User } from "./user.ts";

const STALL_MS = 700;
const NO_LIMIT_MS = 600_000;

export interface Outcome {
  complaints: string[];
  /** The folder with a failed round's log and files. */
  kept?: string;
  runs: number;
  resumes: number;
  dependents: number;
  writes: number;
  usersEdits: number;
  struck: FaultKind[];
}

function launchOf({ children, hears }: Parent): Reply[] {
  const tasks = children.map((child) => ({
    task: taskOf(child),
    name: child.name,
    mode: child.mode,
    ...child.options,
  }));
  const launch = call("belay_delegate", { tasks, background: hears !== "foreground" });
  return hears === "wait" ? [launch, call("belay_manage", { action: "wait" })] : [launch];
}

/** A blocked run must go on by itself. */
const needsResume = ({ status, reason }: Run): boolean => status !== "completed" && reason !== "blocked";

/** Resumes what is unfinished. In the calm, where all will finish, it then applies what was held for review. */
function followUpOf({ children }: Parent, runs: readonly Run[], isCalm: boolean): Reply[] {
  const own = children.flatMap(({ name, options }) =>
    runs.filter((run) => run.name === name).map((run) => ({ run, isReviewed: options.apply === false })),
  );
  const resumes = own.flatMap(({ run }) =>
    needsResume(run) ? { action: "resume", id: run.id, timeoutMs: NO_LIMIT_MS } : [],
  );
  const applies = own.flatMap(({ run, isReviewed }) =>
    isCalm && isReviewed && run.changes.state !== "applied" ? { action: "apply", id: run.id } : [],
  );
  return [resumes, applies]
    .filter((all) => all.length)
    .map((all) => ({ calls: all.map((args) => ({ name: "belay_manage", args })) }));
}

class Round implements Scene {
  readonly stage: Stage;
  readonly user: User;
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

  constructor(plan: Plan, model: ScriptedModel) {
    this.#plan = plan;
    this.#model = model;
    this.stage = new Stage(model);
    this.user = new User(this.stage);
    this.#actors = plan.parents.flatMap(({ children }) => children.map((child) => new Actor(child)));
    for (const actor of this.#actors) {
      model.on(taskOf(actor.child), (request) => {
        const reply = actor.reply(request);
        this.#complaints.push(...judgeRequest(actor.child, request));
        this.stage.log(`${actor.child.name} hears ${JSON.stringify(request.messages.at(-1)?.text)}`);
        this.#faults.cue(reply.calls ? "request" : "answer");
        return this.#faults.badReply() ?? reply;
      });
    }
  }

  target(index: number): { pi?: Pi; hasActiveRun: boolean } {
    const parent = this.#plan.parents[index];
    const pi = parent && this.#pis.get(parent);
    if (!pi?.isAlive) return { hasActiveRun: false };
    const active = this.stage.activeNames();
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
        const pi = new Pi(this.stage, this.#sessionOf(parent));
        this.#pis.set(parent, pi);
        return pi.command({ type: "get_state" });
      }),
    );
    await this.#quiet();
  }

  #quiet(): Promise<void> {
    return until("every run had ended", () => {
      const busy = this.stage.busyNames();
      return [...this.#pis].every(
        ([{ children }, pi]) => !pi.isAlive || !(pi.isBusy || children.some(({ name }) => busy.includes(name))),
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
    this.stage.configure({ ...settings, stallMs: isSilent ? STALL_MS : NO_LIMIT_MS });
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
    for (const actor of this.#actors) {
      const run = runs.find(({ name }) => name === actor.child.name);
      this.#complaints.push(...(await judgeWrites(this.stage, actor, run)));
    }
    this.#complaints.push(
      ...judgeCheckout(this.stage, this.user.edits),
      ...runs.filter(isActive).map(({ name }) => `still active: ${name}`),
    );
    return runs;
  }

  async #play(): Promise<void> {
    const { stage } = this;
    const { parents, waves, recoverer } = this.#plan;
    await stage.createProject(startingFiles(this.#actors.flatMap(({ child }) => child.steps)));
    const landings = new Set<string>();
    const watcher = watch(stage.checkout, (_, name) => {
      if (name && /^\.belay-\w+$/.test(name) && !landings.has(name) && landings.add(name)) this.#faults.cue("landing");
    });
    let runs: Run[] = [];
    try {
      await this.#startPis();
      for (const [index, faults] of waves.entries()) {
        await this.#wave(faults, (parent) => (index ? followUpOf(parent, runs, false) : launchOf(parent)));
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
      for (const group of [broken, runs.filter((run) => !broken.includes(run))])
        await this.#wave([], (parent) => followUpOf(parent, group, true));
    } finally {
      watcher.close();
    }
    await Promise.all([...this.#pis.values()].map((pi) => pi.end()));
    this.#complaints.push(...(await judgeProcesses(stage.home, /./)));
    runs = await this.#judgeFiles();
    // Otherwise a machine on which every launch is refused would pass.
    if (runs.length < this.#actors.length && !mayPreventLaunch(this.#plan))
      this.#complaints.push("a batch was never launched: see the log");
    for (const { child } of this.#actors)
      this.#complaints.push(...runs.filter(({ name }) => name === child.name).flatMap((run) => judgeEnd(child, run)));
    for (const parent of parents)
      this.#complaints.push(...judgeResults(this.#sessionOf(parent), parent.children, this.#listed));
  }

  async outcome(): Promise<Outcome> {
    const { stage } = this;
    await this.#play().catch((error: unknown) => this.#complaints.push((error as Error).message));
    const complaints = [...new Set(this.#complaints)];
    if (complaints.length) {
      await Promise.all([...this.#pis.values()].map((pi) => pi.end("SIGKILL")));
      for (const { pid } of processesOf(stage.home)) await stage.run("sh", "-c", `kill -KILL ${pid} || true`);
      stage.keep();
    } else stage.remove();
    return {
      complaints,
      kept: complaints.length ? stage.root : undefined,
      runs: new Set(this.#listed.map(({ id }) => id)).size,
      resumes: this.#resumes,
      dependents: this.#actors.filter(({ child, hasBegun }) => child.options.after && hasBegun).length,
      writes: this.#actors.flatMap(confirmedMarks).length,
      usersEdits: this.user.edits.length,
      struck: this.#struck,
    };
  }
}

export async function playRound(plan: Plan): Promise<Outcome> {
  const model = await ScriptedModel.start();
  try {
    return await new Round(plan, model).outcome();
  } finally {
    await model.close();
  }
}
