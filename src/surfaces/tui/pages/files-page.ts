import { hasUnappliedWork } from "../../../contract/run.ts";
import type { Runs } from "../../../runs/service.ts";
import type { RunRecord } from "../../../store/record.ts";
import { oneLine } from "../../../text/plain.ts";
import { type Body, type Hint, pointer, windowAround } from "../frame.ts";
import type { Paint } from "../row.ts";
import type { Page } from "./page.ts";

/** The files that a run holds, from which the user chooses those to apply. */
export class FilesPage implements Page {
  readonly title = "apply some files";
  readonly #runs: Runs;
  readonly #chosen = new Set<string>();
  #held?: string[];
  #at = 0;
  #top = 0;
  /** Names what the files were read from. */
  #source?: string;

  constructor(runs: Runs) {
    this.#runs = runs;
  }

  get files(): string[] {
    return this.#held?.filter((file) => this.#chosen.has(file)) ?? [];
  }

  async read(record: RunRecord): Promise<boolean> {
    const source = JSON.stringify([record.changes.commits, record.changes.state]);
    if (source === this.#source) return false;
    this.#source = source;
    const held = hasUnappliedWork(record) ? await this.#runs.heldFiles(record) : [];
    if (source !== this.#source) return false;
    this.#held = held;
    this.move(0);
    return true;
  }

  move(by: number): void {
    this.#at = Math.max(0, Math.min((this.#held?.length ?? 0) - 1, this.#at + by));
  }

  press(key: string): boolean {
    const file = this.#held?.[this.#at];
    if (key === "space" && file !== undefined && !this.#chosen.delete(file)) this.#chosen.add(file);
    return key === "space";
  }

  hints(): Hint[] {
    return [
      ["↑↓", "move"],
      ["space", "choose"],
      ["a", "apply the chosen"],
      ["d", "diff"],
    ];
  }

  draw(_width: number, height: number, paint: Paint): Body {
    const { theme } = paint;
    const held = this.#held;
    if (!held?.length) return { lines: held ? [theme.fg("muted", "It holds no more files.")] : [], place: "" };
    const { from, place } = windowAround(this.#at, this.#top, height, held.length);
    this.#top = from;
    const lines = held.slice(from, from + height).map((file, index) => {
      const box = this.#chosen.has(file) ? theme.fg("success", "[x]") : theme.fg("dim", "[ ]");
      return `${pointer(from + index === this.#at, paint)}${box} ${oneLine(file, 300)}`;
    });
    return { lines, place, label: `${this.files.length} of ${held.length} chosen` };
  }
}
