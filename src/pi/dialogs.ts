import { addAbortListener } from "node:events";
import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import { Mutex } from "../base/mutex.ts";
import type { Choice } from "../drivers/child.ts";

export interface Asker {
  name: string;
  /** Aborts when the child is halted, which withdraws its question. */
  signal(): AbortSignal;
  wait<T>(answer: Promise<T>): Promise<T>;
}

/** Puts the questions of children's extensions to the user, one at a time: a second dialog would replace the first. */
export class Dialogs {
  readonly #ui: () => ExtensionUIContext;
  readonly #screen = new Mutex();

  constructor(ui: () => ExtensionUIContext) {
    this.#ui = ui;
  }

  #ask<T>(asker: Asker, declined: T, show: (ui: ExtensionUIContext, signal: AbortSignal) => Promise<T>): Promise<T> {
    const signal = asker.signal();
    const answer = this.#screen.run(() => (signal.aborted ? declined : show(this.#ui(), signal)));
    const withdrawn = Promise.withResolvers<T>();
    const listener = addAbortListener(signal, () => withdrawn.resolve(declined));
    return asker.wait(Promise.race([answer, withdrawn.promise]).finally(() => listener[Symbol.dispose]()));
  }

  /** A question of Belay's own. */
  confirm(title: string, message: string): Promise<boolean> {
    return this.#screen.run(() => this.#ui().confirm(title, message));
  }

  choose({ title, choices, signal, timeoutMs, isSettled }: Choice): Promise<string | undefined> {
    const asker: Asker = { name: "Belay", signal: () => signal, wait: (answer) => answer };
    return this.#ask(asker, undefined, async (ui) =>
      isSettled() ? undefined : ui.select(title, choices, { signal, timeout: timeoutMs, blockedKind: "permission" }),
    );
  }

  /** `silent` supplies the rest: a child's copy of an extension must not redraw the parent's footer or editor. */
  uiFor(asker: Asker, silent: ExtensionUIContext): ExtensionUIContext {
    const titled = (title: string): string => `[${asker.name}] ${title}`;
    const until = (signal: AbortSignal, options?: ExtensionUIDialogOptions): ExtensionUIDialogOptions => ({
      ...options,
      signal: options?.signal ? AbortSignal.any([signal, options.signal]) : signal,
    });
    return {
      ...silent,
      confirm: (title, message, options) =>
        this.#ask(asker, false, (ui, signal) => ui.confirm(titled(title), message, until(signal, options))),
      select: (title, choices, options) =>
        this.#ask(asker, undefined, (ui, signal) => ui.select(titled(title), choices, until(signal, options))),
      input: (title, placeholder, options) =>
        this.#ask(asker, undefined, (ui, signal) => ui.input(titled(title), placeholder, until(signal, options))),
      editor: (title, prefill) => this.#ask(asker, undefined, (ui) => ui.editor(titled(title), prefill)),
      custom: (factory, options) =>
        // Undefined is what Pi's own `custom` gives where there is no terminal.
        this.#ask(asker, undefined as never, (ui) => {
          ui.notify(titled("asks:"), "info");
          return ui.custom(factory, options);
        }),
      notify: (message, type) => {
        if (type === "warning" || type === "error") this.#ui().notify(titled(message), type);
      },
    };
  }
}
