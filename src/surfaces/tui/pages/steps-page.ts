import { noSignal, type Result, type Runs } from "../../../runs/service.ts";
import type { RunRecord } from "../../../store/record.ts";
import { counted, oneLine } from "../../../text/plain.ts";
import { type Body, type Hint, pointer, rule, windowAround } from "../frame.ts";
import type { Paint } from "../row.ts";
import type { Page } from "./page.ts";
import { TextPage } from "./text-page.ts";

/** A run's steps, one for each reply of its model, above the diff of the selected one. */
export class StepsPage implements Page {
  readonly title = "steps";
  readonly #runs: Runs;
  readonly #run: string;
  #steps?: Result["steps"];
  #diff?: TextPage;
  #at = 0;
  #top = 0;
  /** Names what the steps were read from. */
  #source?: string;

  constructor(runs: Runs, run: string) {
    this.#runs = runs;
    this.#run = run;
  }

  get step(): number | undefined {
    return this.#steps?.[this.#at]?.step;
  }

  async read(record: RunRecord): Promise<boolean> {
    const source = JSON.stringify([record.usage.turns, record.status, record.changes.commits]);
    const isNew = source !== this.#source;
    this.#source = source;
    if (isNew) {
      const { steps } = await this.#runs.act(this.#run, { action: "log" }, { signal: noSignal() });
      if (source === this.#source) this.#steps = steps;
    }
    const { step } = this;
    if (step !== this.#diff?.step) this.#diff = new TextPage(this.#runs, this.#run, "diff", step);
    return (await this.#diff?.read(record)) || isNew;
  }

  invalidate(): void {
    this.#diff?.invalidate();
  }

  move(by: number): void {
    this.#at = Math.max(0, Math.min((this.#steps?.length ?? 0) - 1, this.#at + by));
  }

  hints(): Hint[] {
    return [
      ["↑↓", "step"],
      ["d", "its whole diff"],
    ];
  }

  draw(width: number, height: number, paint: Paint): Body {
    const { tui, theme } = paint;
    const steps = this.#steps;
    if (!steps?.length) return { lines: steps ? [theme.fg("muted", "It has taken no step yet.")] : [], place: "" };
    const room = Math.min(steps.length, Math.ceil(height / 2.5));
    const { from } = windowAround(this.#at, this.#top, room, steps.length);
    this.#top = from;
    const digits = `${steps.length}`.length;
    const lines = steps.slice(from, from + room).map(({ step, calls, files }, index) => {
      const changed = files.length ? ` ${counted(files.length, "file")}` : "";
      const words = calls.length ? oneLine(calls.join("; "), 400) : theme.fg("muted", "its answer");
      const fitted = tui.truncateToWidth(words, Math.max(1, width - digits - changed.length - 3), "…", true);
      const number = theme.fg("muted", `${step}`.padStart(digits));
      return `${pointer(from + index === this.#at, paint)}${number} ${fitted}${theme.fg("dim", changed)}`;
    });
    const divider = rule(theme.fg("muted", ` step ${this.step} of ${steps.length} `), "", width, paint);
    const diff = this.#diff?.draw(width, Math.max(0, height - room - 1), paint);
    return { lines: [...lines, divider, ...(diff?.lines ?? [])].slice(0, height), place: diff?.place ?? "" };
  }
}
