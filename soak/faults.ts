import { setTimeout as sleep } from "node:timers/promises";
import { httpError, type Reply, silence } from "../src/testing/index.ts";
import { canMount, fill } from "./disk.ts";
import type { Pi } from "./pi.ts";
import type { Cue, Fault, FaultKind } from "./plan.ts";
import type { Worker } from "./remote.ts";
import type { Stage } from "./stage.ts";
import { until } from "./until.ts";
import type { User } from "./user.ts";

/** What a fault can reach. */
export interface Scene {
  stage: Stage;
  user: User;
  worker?: Worker;
  /** A parent's Pi, if it is up, and whether a run of that parent is active. */
  target(index: number): { pi?: Pi; hasActiveRun: boolean };
  /** A fault has met an active run. */
  struck(kind: FaultKind): void;
}

/** One wave of faults, each waiting for its cue. */
export class Faults {
  readonly #scene: Scene;
  readonly #cues: Record<Cue, number> = { call: 0, request: 0, answer: 0, landing: 0 };
  readonly #striking: Promise<unknown>[] = [];
  readonly #badReplies: { kind: FaultKind; reply: Reply; isFirst: boolean }[] = [];
  #waiting: readonly Fault[];

  constructor(scene: Scene, faults: readonly Fault[]) {
    this.#scene = scene;
    this.#waiting = faults;
  }

  cue(cue: Cue): void {
    const nth = ++this.#cues[cue];
    for (const fault of this.#waiting.filter((fault) => fault.cue === cue && fault.nth === nth)) {
      const striking = (fault.delayMs ? sleep(fault.delayMs) : Promise.resolve()).then(() => this.#strike(fault));
      // `end` reports it.
      striking.catch(() => {});
      this.#striking.push(striking);
    }
  }

  /** What the provider sends a child in place of its reply, if it is failing. */
  badReply(): Reply | undefined {
    const bad = this.#badReplies.shift();
    if (bad?.isFirst) this.#scene.struck(bad.kind);
    return bad?.reply;
  }

  /** Drops the faults whose cue never came, and waits for the rest to pass. */
  async end(): Promise<void> {
    this.#waiting = [];
    await Promise.all(this.#striking);
    this.#badReplies.length = 0;
  }

  async #strike(fault: Fault): Promise<void> {
    this.#scene.stage.log(`fault: ${JSON.stringify(fault)}`);
    if (await this.#perform(fault)) this.#scene.struck(fault.kind);
  }

  /** True if it happened, and met an active run. */
  async #perform({ kind, size, target }: Fault): Promise<boolean> {
    const { stage, user } = this.#scene;
    const { pi, hasActiveRun } = this.#scene.target(target);
    const isAnyActive = [0, 1].some((index) => this.#scene.target(index).hasActiveRun);
    switch (kind) {
      case "Escape":
        if (!pi?.isBusy) return false;
        await pi.command({ type: "abort" });
        return hasActiveRun;
      case "/reload": {
        // As in the terminal, which refuses it during a turn or another reload.
        await until("the parent was idle", () => !pi?.isBusy);
        if (!pi || pi.isReloading) return false;
        const meets = this.#scene.target(target).hasActiveRun;
        await pi.reload();
        return meets;
      }
      case "SIGTERM":
      case "kill -9":
        await pi?.end(kind === "SIGTERM" ? "SIGTERM" : "SIGKILL");
        return hasActiveRun;
      case "provider error":
        // Pi retries the first few by itself.
        for (let index = 0; index <= size; index++)
          this.#badReplies.push({ kind, reply: httpError([500, 429, 400][size % 3] ?? 500), isFirst: !index });
        return false;
      case "provider silence":
        this.#badReplies.push({ kind, reply: { ...silence(), text: size % 2 ? "I will" : undefined }, isFirst: true });
        return false;
      case "usage limit": {
        // Only one request is refused. A second might be Belay's probe, after which it waits for a minute.
        const headers = { "retry-after-ms": `${500 + size * 80}` };
        const error = { status: 429, message: "Your usage limit is reached.", headers };
        this.#badReplies.unshift({ kind, reply: { error }, isFirst: true });
        return false;
      }
      case "SIGTERM of a worker":
      case "kill -9 of a worker":
        return (
          Boolean(await this.#scene.worker?.replace(kind === "SIGTERM of a worker" ? "SIGTERM" : "SIGKILL")) &&
          isAnyActive
        );
      case "full disk": {
        if (!canMount) return false;
        const free = fill(stage.disk, `filler-${performance.now()}`, size % 5);
        await sleep(100 + size * 60);
        free();
        stage.log("the disk has room again");
        return isAnyActive;
      }
      case "user edit": {
        let hasEdited = user.edit();
        for (let more = 0; more < size; more++) hasEdited = (await sleep(20).then(() => user.edit())) || hasEdited;
        return hasEdited && isAnyActive;
      }
      case "user commit":
        return (await user.commit()) && isAnyActive;
      case "git gc":
        return (await user.collectGarbage()) && isAnyActive;
    }
  }
}
