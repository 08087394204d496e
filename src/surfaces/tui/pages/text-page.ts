import { statSync } from "node:fs";
import { warningLine } from "../../../reports/words.ts";
import { landedFiles } from "../../../rules/lifecycle/changes.ts";
import { noSignal, type Runs } from "../../../runs/service.ts";
import type { RunRecord } from "../../../store/record.ts";
import { oneLine } from "../../../text/plain.ts";
import { type Block, outputBlock, wrap } from "../blocks.ts";
import { type Body, type Hint, windowOf } from "../frame.ts";
import type { Paint } from "../row.ts";
import { conflictBlocks, diffBlocks } from "./diff.ts";
import type { Page } from "./page.ts";
import { transcriptBlocks } from "./transcript.ts";

/** One run's transcript or diff, or the diff of one of its steps, and how far it is scrolled. */
export class TextPage implements Page {
  readonly title: string;
  readonly step?: number;
  readonly #kind: "transcript" | "diff";
  readonly #runs: Runs;
  readonly #run: string;
  /** The first line shown. `Infinity` follows the end. */
  #top: number;
  #lastTop = 0;
  #blocks: Block[] = [];
  #pinned: string[] = [];
  /** Names what the blocks were read from. */
  #source?: string;
  #drawn?: { width: number; lines: string[]; files: { file: string; line: number }[] };

  constructor(runs: Runs, run: string, kind: "transcript" | "diff", step?: number) {
    this.#runs = runs;
    this.#run = run;
    this.#kind = kind;
    this.step = step;
    this.title = step ? `diff of step ${step}` : kind;
    this.#top = kind === "diff" ? 0 : Infinity;
  }

  async #diff(record: RunRecord): Promise<Block[]> {
    const { step } = this;
    const { patch } = await this.#runs.act(this.#run, { action: "diff", step }, { signal: noSignal() });
    const none = step ? "This step changed no file." : "No change has been checkpointed.";
    const blocks = patch?.length
      ? diffBlocks(patch, this.#run, step ? [] : landedFiles(record.changes))
      : [{ text: none, colour: "muted" as const }];
    const hasConflict = !step && record.changes.state === "conflict";
    return hasConflict ? [...conflictBlocks(await this.#runs.conflicts(record)), ...blocks] : blocks;
  }

  async read(record: RunRecord): Promise<boolean> {
    const file = this.#runs.store.transcriptFile(this.#run);
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    this.#pinned = this.step ? [] : this.#runs.live(record).warnings.map((warning) => warningLine(warning));
    const source = JSON.stringify(this.#kind === "diff" ? [record.changes.commits, record.changes.state] : size);
    if (source === this.#source) return false;
    this.#source = source;
    const blocks = this.#kind === "diff" ? await this.#diff(record) : transcriptBlocks(file, size);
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
    this.#top = top >= this.#lastTop && this.#kind === "transcript" ? Infinity : top;
  }

  press(key: string): boolean {
    if (key !== "left" && key !== "right") return false;
    const top = Math.min(this.#top, this.#lastTop);
    const starts = this.#drawn?.files.map(({ line }) => line) ?? [];
    const next = key === "right" ? starts.find((line) => line > top) : starts.findLast((line) => line < top);
    if (next !== undefined) this.move(next - top);
    return true;
  }

  hints(): Hint[] {
    const jump: Hint = ["←→", this.#kind === "diff" ? "file" : "edit"];
    return [["↑↓", "scroll"], ...(this.#blocks.some(({ file }) => file) ? [jump] : [])];
  }

  draw(width: number, height: number, paint: Paint): Body {
    if (this.#drawn?.width !== width) {
      this.#drawn = { width, lines: [], files: [] };
      for (const block of this.#blocks) {
        if (block.file) this.#drawn.files.push({ file: block.file, line: this.#drawn.lines.length });
        for (const line of wrap(block, width, paint)) this.#drawn.lines.push(line);
      }
    }
    const { files } = this.#drawn;
    const isDiff = this.#kind === "diff";
    const output = !isDiff && this.#runs.session.supervisorOf(this.#run)?.currentOutput;
    const lines = this.#drawn.lines.concat(output ? wrap(outputBlock(output, "muted"), width, paint) : []);
    // The warnings stay above the page, however it is scrolled.
    const warned = this.#pinned.flatMap((text) => wrap({ text, colour: "warning" }, width, paint));
    const pinned = warned.slice(0, Math.floor(height / 2));
    const room = height - pinned.length;
    const { from, lastTop, place } = windowOf(this.#top, room, lines.length);
    this.#lastTop = lastTop;
    const at = isDiff && lastTop ? files.findLastIndex(({ line }) => line <= from) : -1;
    const label = at < 0 ? undefined : `${oneLine(files[at]?.file ?? "", 200)} (${at + 1} of ${files.length})`;
    return { lines: [...pinned, ...lines.slice(from, from + room)], place, label };
  }
}
