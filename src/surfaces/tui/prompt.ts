// The lines in which the user types what an action needs, below the text that they answer.

import type { Tui } from "../../pi/host.ts";
import { wrap } from "./blocks.ts";
import { type Hint, windowOf } from "./frame.ts";
import type { Paint } from "./row.ts";

export interface Form {
  /** Stays in sight while the user types, such as a child's question. */
  lead?: string;
  fields: string[];
  /** Whether it may be sent with nothing typed. */
  isOptional?: boolean;
}

export class Prompt {
  readonly #form: Form;
  readonly #paint: Paint;
  readonly #inputs: InstanceType<Tui["Input"]>[];
  readonly #labels: string[];
  #at = 0;
  #top = 0;
  #isCut = false;

  /** `end` is given the text of each field, or nothing if the user gave up. */
  constructor(form: Form, paint: Paint, end: (texts?: string[]) => void) {
    this.#form = form;
    this.#paint = paint;
    const room = Math.max(...form.fields.map(({ length }) => length));
    this.#labels = form.fields.map((field) => `${field.padEnd(room)} › `);
    this.#inputs = this.#labels.map((prompt) => {
      const input = new paint.tui.Input({ prompt });
      input.onEscape = () => end();
      input.onSubmit = () => {
        const texts = this.#inputs.map((one) => one.getValue().trim());
        end(form.isOptional || texts[0] ? texts : undefined);
      };
      return input;
    });
  }

  handleInput(data: string): void {
    const { matchesKey } = this.#paint.tui;
    if (matchesKey(data, "tab")) this.#at = (this.#at + 1) % this.#inputs.length;
    else if (matchesKey(data, "up")) this.#top--;
    else if (matchesKey(data, "down")) this.#top++;
    else this.#inputs[this.#at]?.handleInput(data);
  }

  hints(): Hint[] {
    return [
      ["enter", "send"],
      ...(this.#inputs.length > 1 ? [["tab", "next field"] satisfies Hint] : []),
      ...(this.#isCut ? [["↑↓", "scroll the question"] satisfies Hint] : []),
      ["esc", "cancel"],
    ];
  }

  draw(width: number, height: number, isFocused: boolean): string[] {
    const { lead } = this.#form;
    const lines = lead ? wrap({ text: lead, colour: "warning" }, width, this.#paint) : [];
    const room = Math.max(1, height - this.#inputs.length);
    const { from, lastTop } = windowOf(this.#top, room, lines.length);
    this.#top = from;
    this.#isCut = lastTop > 0;
    const fields = this.#inputs.flatMap((input, index) => {
      input.focused = isFocused && index === this.#at;
      if (index === this.#at) return input.render(width);
      // Pi's input draws a cursor even where it has no focus.
      return this.#paint.theme.fg("dim", this.#labels[index] + input.getValue());
    });
    return [...lines.slice(from, from + room), ...fields];
  }
}
