import { setTimeout as sleep } from "node:timers/promises";
import { lower } from "../../config/settings.ts";
import type { Outcome } from "../../rules/lifecycle/state.ts";
import { type Cause, causeOf, type ProviderFailure } from "../../rules/providers/failure.ts";
import { admission, type KnownLimit, withAnswer, withLimit } from "../../rules/providers/limits.ts";
import { chooseModel } from "../../rules/rights/model.ts";
import { ProviderLimitsFile } from "../../store/provider-limits.ts";
import { attempt, oneLine } from "../../text/plain.ts";
import type { RequestGate } from "../child.ts";
import type { DriverContext } from "../driver.ts";

const PROBE_POLL_MS = 50;

const TROUBLE = { limit: "is over its usage limit", outage: "is down", balance: "has no credit left" };

/** Why a model cannot be used. */
interface Obstacle {
  kind: keyof typeof TROUBLE;
  error: string;
  limit?: KnownLimit;
}

/** The models of one stretch of a run: its own, then its fallbacks. Each is used until something stands in its way. */
export class Models implements RequestGate {
  readonly #context: DriverContext;
  readonly #models: string[];
  /** One for each model that has been given up. */
  readonly #obstacles: Obstacle[] = [];
  #obstacle?: Obstacle;
  /** The last request, if it failed in a way that Pi may try again. */
  #failure?: Cause & { error: string };
  #isProbing = false;

  constructor(context: DriverContext) {
    const { lease, settings, parent } = context;
    const { model, fallbackModels = settings.fallbackModels } = lease.record.plan;
    const fallbacks = fallbackModels.flatMap((name) => attempt(() => chooseModel(name, parent.models()).model) ?? []);
    this.#context = context;
    this.#models = [...new Set([model, ...fallbacks])];
  }

  get current(): string {
    return this.#models[this.#obstacles.length] ?? "";
  }

  get #file(): ProviderLimitsFile {
    return new ProviderLimitsFile(this.#context.lease.store.folder, this.current);
  }

  async mayAsk(signal: AbortSignal): Promise<boolean> {
    const { clock, askedAt } = this.#context;
    const asker = { model: this.current, isFallback: this.#obstacles.length > 0, askedAt };
    while (!this.#isProbing && !signal.aborted) {
      const verdict = admission(this.#file.read(), asker, clock.wallTime());
      if (verdict === "send") break;
      if (verdict !== "probe") {
        this.#obstacle = { kind: "limit", error: verdict.error, limit: verdict };
        return false;
      }
      this.#isProbing = this.#file.beginProbe();
      // The last probe may have ended between the reading and the lock.
      if (this.#isProbing && admission(this.#file.read(), asker, clock.wallTime()) !== "probe") this.endProbe();
      else if (!this.#isProbing) await sleep(PROBE_POLL_MS);
    }
    return !signal.aborted;
  }

  endProbe(): void {
    if (this.#isProbing) this.#file.endProbe();
    this.#isProbing = false;
  }

  answered(): void {
    this.#failure = undefined;
    if (this.#isProbing) this.#file.write(withAnswer(this.#file.read(), this.current));
    this.endProbe();
  }

  failed(failure: ProviderFailure): boolean {
    const cause = { ...causeOf(failure, this.#context.clock.wallTime()), error: failure.message };
    this.#failure = cause;
    // A probe that no one is there to repeat must not end the wait, as when the machine is offline for a moment.
    const failedProbe =
      this.#isProbing && (cause.kind === "throttle" || (cause.kind === "outage" && !this.#context.askedAt));
    if (cause.kind === "balance") this.#obstacle = { kind: "balance", error: cause.error };
    else if (cause.kind === "limit" || failedProbe) this.#noteLimit(cause);
    return this.#obstacle !== undefined;
  }

  #noteLimit({ error, endsAt }: { error: string; endsAt?: number }, tellsOthers = true): void {
    const refused = { model: this.current, error: oneLine(error, 1500), endsAt, wasProbe: this.#isProbing };
    const known = withLimit(this.#file.read(), refused, this.#context.clock.wallTime());
    if (tellsOthers) this.#file.write(known);
    this.#obstacle = { kind: "limit", error, limit: known.limits[this.current] };
    this.endProbe();
  }

  /** Once the child's loop is over, and Pi's retries with it: whether the model stood in its way. */
  isInTheWay(): boolean {
    const { lease, settings } = this.#context;
    const failure = this.#obstacle ? undefined : this.#failure;
    const canGoOn = this.#models.length > 1 || (lease.record.plan.quotaWaitMs ?? settings.quotaWaitMs) > 0;
    // A bare 429 may concern that one request, and is no reason to fail runs that cannot wait.
    if (failure?.kind === "throttle") this.#noteLimit(failure, canGoOn || failure.endsAt !== undefined);
    if (failure?.kind === "outage") this.#obstacle = { kind: "outage", error: failure.error };
    this.#failure = undefined;
    return this.#obstacle !== undefined;
  }

  /** Gives the present model up. Returns how the stretch ends, unless there is another to go on with. */
  giveUp(): Outcome | undefined {
    if (this.#obstacle) this.#obstacles.push(this.#obstacle);
    this.#obstacle = undefined;
    if (this.current) return undefined;
    const limits = this.#obstacles.flatMap(({ limit }) => limit ?? []);
    const soonest = limits.reduce<number | undefined>((least, { retryAt }) => lower(least, retryAt), undefined);
    const { retryAt, isGuess = true } = limits.find((limit) => limit.retryAt === soonest) ?? {};
    const [only, another] = this.#obstacles;
    const error = only && !another ? only.error : this.#troubles(300);
    return { status: "failed", reason: "provider", error, limit: retryAt ? { retryAt, isGuess } : undefined };
  }

  #troubles(room: number): string {
    const said = this.#obstacles.map(
      ({ kind, error }, index) => `${this.#models[index]} ${TROUBLE[kind]} (${oneLine(error, room)}).`,
    );
    return said.join(" ");
  }

  /** Records the model that is about to be asked. The warning stays, since that model's work does. */
  announce(): void {
    const { lease } = this.#context;
    const fallback = this.#obstacles.length ? this.current : undefined;
    lease.set({ fallback });
    if (fallback) lease.warn("model-fallback", `${fallback} took over. ${this.#troubles(120)}`);
  }
}
