import type { Settings } from "../../config/settings.ts";
import { verdict } from "../../rules/lifecycle/verdict.ts";
import { type ExtensionPlan, planExtensions } from "../../rules/rights/extensions.ts";
import type { Plan } from "../../store/record.ts";
import { messageOf } from "../../text/plain.ts";
import type { Child, ParentServices, ToolCall } from "../child.ts";
import type { DrivenChild, Driver, DriverContext, Ending } from "../driver.ts";
import { Models } from "./models.ts";

/** How long a tool that was cut has to return, before the run goes on without it. */
const ABANDON_MS = 2000;

/** Worked out each time that a child starts, since the parent's extensions and the policy change. */
export function extensionsFor(plan: Plan, parent: ParentServices, { policy }: Settings, file?: string): ExtensionPlan {
  const hasRules = plan.extensions || policy.extensions.allow.length || policy.extensions.deny.length;
  return planExtensions(
    { ...plan.extensions, file },
    policy.extensions,
    hasRules ? parent.extensions() : [],
    parent.discoversExtensions,
  );
}

/** A child of the parent's own Pi, in this process. */
class LocalChild implements DrivenChild {
  readonly #context: DriverContext;
  #child?: Child;
  readonly #models: Models;
  readonly #halting = new AbortController();
  /** Ends `run` without waiting for the child. */
  #giveUp = (): void => {};
  #cancelAbandon?: () => void;

  constructor(context: DriverContext) {
    this.#context = context;
    this.#models = new Models(context);
  }

  run(text: string): Promise<Ending> {
    const givenUp = Promise.withResolvers<Ending>();
    this.#giveUp = () => givenUp.resolve({ answer: "" });
    return Promise.race([this.#run(text), givenUp.promise]).finally(() => {
      this.#cancelAbandon?.();
      this.#models.endProbe();
    });
  }

  async #run(text: string): Promise<Ending> {
    const { lease, directory, listener } = this.#context;
    const { signal } = this.#halting;
    // Before anything is made for it, so that a queue behind a usage limit costs nothing.
    if (text && !(await this.#models.mayAsk(signal))) return (await this.#withoutModel()) ?? { answer: "" };
    if (text) this.#models.announce();
    lease.set({ status: "running" });
    // What an earlier answer showed says nothing of the next one.
    lease.dropEvidence(({ check }) => check !== "verify");
    // The folder is prepared while the first request is in flight.
    directory.open().catch((error: unknown) => listener.broke(messageOf(error)));
    const briefing = !this.#child && text ? await directory.briefing?.() : undefined;
    if (!this.#child && text) {
      await this.#context.parent.turnToOpen?.();
      if (signal.aborted) return { answer: "" };
      const child = await this.#open();
      if (signal.aborted) return child.close().then(() => ({ answer: "" }));
      this.#child = child;
    }
    // A run with no message has come from another worker with its answer.
    const reply = this.#child
      ? await this.#child.run(briefing ? `${text}\n\n${briefing}` : text, listener, this.#models)
      : { text: lease.store.readAnswer(lease.record.id), stopReason: "stop" };
    return (await this.#withoutModel()) ?? { outcome: verdict(reply), answer: reply?.text ?? "" };
  }

  /** Set if the model stood in the way. A fallback takes over in a new session, on the same transcript. */
  async #withoutModel(): Promise<Ending | undefined> {
    if (!this.#models.isInTheWay() || this.#halting.signal.aborted) return undefined;
    const outcome = this.#models.giveUp();
    if (outcome) return { outcome, answer: "" };
    const child = this.#child;
    this.#child = undefined;
    await child?.close();
    return { answer: "", again: "[Belay] Your last request did not reach the model. Go on from where you stopped." };
  }

  async #open(): Promise<Child> {
    const { lease, directory, parent, settings, idle } = this.#context;
    const { store, record } = lease;
    const { id, name, hosted } = record;
    // These two read their prompt, or even their mode, from how the folder turns out.
    if (hosted || record.plan.orScout) await directory.open();
    return (
      (await idle.take(record, settings)) ??
      parent.open({
        id,
        name,
        plan: { ...record.plan, model: this.#models.current },
        cwd: directory.cwd,
        isolation: directory.isolation,
        isHosted: Boolean(hosted),
        extensions: extensionsFor(record.plan, parent, settings),
        transcriptFile: store.transcriptFile(id),
        journal: () => store.journal(id).calls(),
      })
    );
  }

  tell(text: string): void {
    this.#child?.tell(text);
  }

  halt(): void {
    this.#halting.abort();
    if (this.#child) this.#child.halt();
    else this.#giveUp();
  }

  cut(): ToolCall[] {
    const child = this.#child;
    if (!child) return [];
    this.#cancelAbandon?.();
    this.#cancelAbandon = this.#context.clock.after(ABANDON_MS, () => {
      this.#child = undefined;
      void child.close().finally(this.#giveUp);
    });
    return child.cut();
  }

  async endProcesses(): Promise<void> {
    await this.#child?.endProcesses();
  }

  settled(): void {
    const { lease, idle, settings } = this.#context;
    const { record } = lease;
    const canGoOn = record.status !== "stopped" && !record.asideOf;
    if (this.#child) idle.keep(record, this.#child, canGoOn ? settings : { ...settings, hibernateMs: 0 });
  }
}

export const localDriver: Driver = {
  takesPlace: true,
  keepsOwnLimits: false,
  hasOwnSetup: false,
  checkReady: (_settings, parent) => parent.checkPi(),
  start: (context) => new LocalChild(context),
};
