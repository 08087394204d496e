import { systemClock } from "../base/clock.ts";
import { Refusal } from "../contract/refusal.ts";
import { projectAround } from "../git/paths.ts";
import { readHead } from "../git/refs.ts";
import { hooksOf, noSignal, type Runs, worksInPlace } from "../runs/service.ts";
import { covers, type Wake } from "../store/wakes.ts";
import { attempt, listed, messageOf } from "../text/plain.ts";
import type { Execution } from "../workflows/execution.ts";
import { startWorkflow } from "../workflows/start.ts";
import { standingOf, subjectOf } from "./due-wakes.ts";

/** Looking, rather than one long timer, also notices a machine that has slept and what another process has done. */
const LOOK_MS = 1000;
const RETRY_MS = 60_000;

interface Watch {
  /** Whether this process launched it. If so, its parent still has the rights and hooks that it was launched under. */
  isOwn: boolean;
  hasClaim: boolean;
  isWaking?: boolean;
  notBefore?: number;
  over: PromiseWithResolvers<void>;
}

/** Wakes the runs and workflows of one Pi session when their time has come. */
export class Waker {
  /** Whether a wait keeps the session busy, and so keeps open a Pi that would end with its work. */
  keepsPiOpen = false;
  readonly #runs: Runs;
  readonly #onWorkflow: (execution: Execution) => void;
  readonly #watched = new Map<string, Watch>();
  #timer?: NodeJS.Timeout;
  #isAbandoned = false;

  constructor(runs: Runs, onWorkflow: (execution: Execution) => void) {
    this.#runs = runs;
    this.#onWorkflow = onWorkflow;
    const look = (): void => void this.#look();
    runs.session.on("wake", (id) => this.#watch(id, true));
    runs.session.on("news", () => setImmediate(look)).on("jobEnded", look);
  }

  /** Takes up what the session left waiting in a process that has ended. Resolves, with their ids, once those that are due have been tried. */
  async takeUp(): Promise<string[]> {
    const { store, session } = this.#runs;
    const left = store.wakes
      .all()
      .filter((wake) => wake.session === session.parent.session && !store.wakes.hasKnownClaimer(wake.id));
    const due = left.filter((wake) => standingOf(store, wake) === "due").map(({ id }) => id);
    for (const { id, inherited } of left) {
      session.inherit(inherited);
      this.#watch(id, false);
    }
    await this.#look();
    return due.filter((id) => this.#watched.get(id)?.hasClaim !== false);
  }

  /** Resolves once this process has nothing more to wake for a run or a workflow. */
  async whenOver(id: string): Promise<void> {
    await this.#watched.get(id)?.over.promise;
  }

  /** For a process that must end through no wish of the user's. What may be woken will be, though it pauses for a shutdown. */
  abandon(): void {
    const { wakes } = this.#runs.store;
    for (const id of this.#isAbandoned ? [] : this.#watched.keys()) {
      const wake = wakes.read(id);
      if (wake) attempt(() => wakes.write({ ...wake, afterShutdown: true }));
    }
    this.#isAbandoned = true;
  }

  /** Leaves the wakes to another process. */
  close(): void {
    for (const id of [...this.#watched.keys()]) this.#drop(id);
  }

  #watch(id: string, isOwn: boolean): void {
    const { store, session } = this.#runs;
    if (this.#watched.has(id) || session.isClosed) return;
    const over = Promise.withResolvers<void>();
    this.#watched.set(id, { isOwn, over, hasClaim: attempt(() => store.wakes.claim(id)) ?? false });
    if (this.keepsPiOpen) session.addJob({ settled: over.promise, pause: () => this.#drop(id) });
    this.#timer ??= setInterval(() => void this.#look(), LOOK_MS);
    if (!this.keepsPiOpen) this.#timer.unref();
  }

  #drop(id: string): void {
    const watch = this.#watched.get(id);
    this.#watched.delete(id);
    if (watch?.hasClaim) attempt(() => this.#runs.store.wakes.release(id));
    watch?.over.resolve();
    if (this.#watched.size) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #look(): Promise<unknown> {
    const { store, session } = this.#runs;
    const waking: Promise<void>[] = [];
    for (const [id, watch] of this.#watched) {
      if (watch.isWaking || session.supervisorOf(id) || session.isClosed) continue;
      const wake = store.wakes.read(id);
      const standing = wake?.session === session.parent.session ? standingOf(store, wake) : undefined;
      if (standing === "over") attempt(() => store.wakes.remove(id));
      if (!wake || !standing || standing === "over") this.#drop(id);
      else watch.hasClaim ||= attempt(() => store.wakes.claim(id)) ?? false;
      if (!wake || standing !== "due" || !watch.hasClaim || systemClock.wallTime() < (watch.notBefore ?? 0)) continue;
      watch.isWaking = true;
      const tried = session.asJob(noSignal(), (signal) => this.#wake(wake, watch, signal));
      waking.push(tried.finally(() => (watch.isWaking = false)));
    }
    return Promise.all(waking);
  }

  /** Why going on now would not be what the user left it to do. */
  #obstacleTo({ id, hooks, branch, cwd }: Wake): string | undefined {
    const { store, session } = this.#runs;
    const loaded = hooksOf(session);
    const missing = hooks.filter((path) => !loaded.includes(path));
    if (missing.length) return `the Pi that would wake it does not load ${listed(missing, 6)}, whose hooks held it`;
    const ids = store.read(id) ? [id] : [...store.workflows.steps(id).values()].map(({ run }) => run);
    const direct = store.readAll(ids).find(({ plan }) => worksInPlace(plan));
    const project = direct?.id === id ? direct.plan.project : projectAround(cwd);
    if (!direct || branch === undefined || branch === readHead(project)) return undefined;
    return `it writes in the checkout, which has left ${branch.replace("refs/heads/", "the branch ")}`;
  }

  async #wake(wake: Wake, watch: Watch, signal: AbortSignal): Promise<void> {
    const { store, session } = this.#runs;
    const { id, crashes = 0 } = wake;
    try {
      const obstacle = this.#obstacleTo(wake);
      if (obstacle) throw new Refusal(`${obstacle}.`);
      const hasCrashed = subjectOf(store, id)?.reason === "crash";
      const ceiling = watch.isOwn && session.parent.canAnswer ? undefined : wake.ceiling;
      if (store.read(id)) await this.#runs.wake(id, { signal, ceiling }, (record) => covers(wake, record));
      else this.#onWorkflow(await startWorkflow(this.#runs, { resume: id, wake: { ceiling } }));
      const used = { obstacle: undefined, afterShutdown: undefined, crashes: crashes + Number(hasCrashed) };
      if (store.wakes.read(id)) store.wakes.write({ ...wake, ...used });
    } catch (error) {
      if (signal.aborted || session.isClosed || standingOf(store, wake) !== "due") return;
      const obstacle = `It has not gone on by itself: ${messageOf(error)}`;
      if (store.wakes.read(id)) attempt(() => store.wakes.write({ ...wake, obstacle }));
      if (obstacle !== wake.obstacle && !this.keepsPiOpen && session.parent.canAnswer)
        session.tell("warning", `${id}: ${obstacle}`);
      watch.notBefore = systemClock.wallTime() + RETRY_MS;
      // Its report says why. A timer may still find the obstacle gone.
      if (!this.keepsPiOpen) return;
      this.#drop(id);
      for (const record of store.readAll([id])) session.tell("news", record);
    }
  }
}
