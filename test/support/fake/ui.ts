import { randomUUID } from "node:crypto";
import type { Component } from "@earendil-works/pi-tui";

const ROWS = 40;
const plain = (...parts: string[]) => parts.at(-1);
const THEME = { fg: plain, bg: plain, bold: plain };

/** Pi's `ctx.ui`. Notices, widgets and dialogs are the events of Pi's RPC mode. */
export class FakeUi {
  /** The component that `custom` is showing, such as the live view. */
  view?: Component & { dispose?(): void };
  readonly #print: (event: object) => void;
  readonly #dialogs = new Map<string, (response: object) => void>();

  constructor(print: (event: object) => void) {
    this.#print = print;
  }

  notify = (message: string, notifyType?: string) => this.#show({ method: "notify", message, notifyType });
  setWidget = (widgetKey: string, widgetLines) => this.#show({ method: "setWidget", widgetKey, widgetLines });
  confirm = async (title, message) => (await this.#ask({ method: "confirm", title, message })).confirmed ?? false;
  select = async (title, options) => (await this.#ask({ method: "select", title, options })).value;
  getEditorText = () => "";
  onTerminalInput = () => () => {};
  addAutocompleteProvider = () => {};

  custom = async (make) => {
    const closed = Promise.withResolvers();
    this.view = await make({ terminal: { rows: ROWS }, children: [], requestRender() {} }, THEME, {}, closed.resolve);
    const result = await closed.promise;
    this.view.dispose?.();
    this.view = undefined;
    return result;
  };

  answer(response: { id: string }) {
    this.#dialogs.get(response.id)(response);
  }

  #show(request: object, id = randomUUID()) {
    this.#print({ type: "extension_ui_request", id, ...request });
  }

  #ask(request: object): Promise<{ confirmed?: boolean; value?: string }> {
    const id = randomUUID();
    return new Promise((resolve) => {
      this.#dialogs.set(id, resolve);
      this.#show(request, id);
    });
  }
}
