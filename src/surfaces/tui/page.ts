import { statSync } from "node:fs";
import { warningLine } from "../../reports/words.ts";
import { noSignal, type Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { type Block, diffBlocks, outputBlock, transcriptBlocks, wrap } from "./blocks.ts";
import { type Body, windowOf } from "./frame.ts";
import type { Paint } from "./row.ts";

/** One run's transcript or diff, and how far it is scrolled. */
export class RunPage {
  readonly kind: "transcript" | "diff";
  readonly #runs: Runs;
  readonly #run: string;
  /** The first line shown. `Infinity` follows the end. */
  #top: number;
  #lastTop = 0;
  #blocks: Block[] = [];
  #warnings: string[] = [];
  /** Names what the blocks were read from. */
  #source?: string;
  #drawn?: { width: number; lines: string[] };

  constructor(runs: Runs, run: string, kind: RunPage["kind"]) {
    this.#runs = runs;
    this.#run = run;
    this.kind = kind;
    this.#top = kind === "diff" ? 0 : Infinity;
  }

  /** Reads the page again if it has changed, and says whether it did. */
  async read(record: RunRecord): Promise<boolean> {
    const { store } = this.#runs;
    const file = store.transcriptFile(this.#run);
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    this.#warnings = this.#runs.live(record).warnings.map((warning) => warningLine(warning));
    const source = JSON.stringify([this.kind === "diff" ? record.changes.commits : size, this.#warnings]);
    if (source === this.#source) return false;
    this.#source = source;
    const { patch } =
      this.kind === "diff" ? await this.#runs.act(this.#run, { action: "diff" }, { signal: noSignal() }) : {};
    const blocks = patch ? diffBlocks(patch, this.#run) : transcriptBlocks(file, size);
    if (source !== this.#source) return false;
    this.#blocks = blocks;
    this.invalidate();
    return true;
  }

  invalidate(): void {
    this.#drawn = undefined;
  }

  move(by: number): void {
    const top = Math.max(0, Math.min(this.#top, this.#lastTop) + by);
    this.#top = top >= this.#lastTop ? Infinity : top;
  }

  draw(width: number, height: number, paint: Paint): Body {
    if (this.#drawn?.width !== width)
      this.#drawn = { width, lines: this.#blocks.flatMap((block) => wrap(block, width, paint)) };
    const output = this.kind === "transcript" && this.#runs.session.supervisorOf(this.#run)?.currentOutput;
    const lines = this.#drawn.lines.concat(output ? wrap(outputBlock(output, "muted"), width, paint) : []);
    // The warnings stay above the page, however it is scrolled.
    const warned = this.#warnings.flatMap((text) => wrap({ text, colour: "warning" }, width, paint));
    const pinned = warned.slice(0, Math.floor(height / 2));
    const room = height - pinned.length;
    const { from, lastTop, place } = windowOf(this.#top, room, lines.length);
    this.#lastTop = lastTop;
    return { lines: [...pinned, ...lines.slice(from, from + room)], place };
  }
}
