// The screen that `/belay` opens: a list, and a transcript and a diff for each of its runs.
import { diff } from "../changes/apply.ts";
import type { Tui } from "../child/host.ts";
import { isActive } from "../contract/run.ts";
import { liveRunOf } from "../runs/live.ts";
import { recoverCrashed } from "../runs/recovery.ts";
import { messageOf, oneLine } from "../text/plain.ts";
import { ACTIONS, type Action, type Controls } from "./fleet-actions.ts";
import { aboutItem, listPainter } from "./fleet-list.ts";
import { type Block, diffBlocks, outputBlock, sizeOf, transcriptBlocks, wrap } from "./fleet-pages.ts";
import { type Item, isItem, leftByOthers, type TreeNode, treeOf } from "./fleet-tree.ts";
import { type Paint, renderRow, tally } from "./row.ts";

const TICK_MS = 500;
/** Left to Pi's footer and widgets. */
const OTHER_ROWS = 10;
const NAMED_KEYS = ["home", "end", "pageUp", "pageDown"] as const;
const EVENTS = ["news", "busy", "jobEnded", "left"] as const;

interface Screen {
  rows(): number;
  redraw(): void;
  close(): void;
}

interface Page {
  kind: "transcript" | "diff";
  /** The first line shown. `Infinity` follows the end. */
  top: number;
  blocks: Block[];
  /** Names what `blocks` was read from. */
  source?: string;
  drawn?: { width: number; lines: string[] };
}

export class FleetView {
  focused = false;
  /** Page keys scroll this view, not Pi's own transcript. */
  readonly capturesViewportInput = true;
  readonly #controls: Controls;
  readonly #paint: Paint;
  readonly #screen: Screen;
  readonly #others: string[];
  #nodes: TreeNode[] = [];
  #selectedId?: string;
  #listTop = 0;
  #page?: Page;
  /** The body as it was last drawn. */
  #body = { height: 1, lastTop: 0 };
  #asking?: { action: Action; item: Item; input?: InstanceType<Tui["Input"]> };
  #notice?: Block;
  #timer?: NodeJS.Timeout;
  #isClosed = false;

  constructor(controls: Controls, paint: Paint, screen: Screen) {
    this.#controls = controls;
    this.#paint = paint;
    this.#screen = screen;
    this.#others = leftByOthers(controls.fleet);
    for (const event of EVENTS) controls.fleet.on(event, this.#refresh);
    this.#refresh();
  }

  dispose(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const event of EVENTS) this.#controls.fleet.off(event, this.#refresh);
  }

  invalidate(): void {
    if (this.#page) this.#page.drawn = undefined;
  }

  get #selected(): Item | undefined {
    return this.#nodes.filter(isItem).find(({ id }) => id === this.#selectedId);
  }

  readonly #fail = (error: unknown): void => {
    this.#notice = { text: messageOf(error), colour: "error" };
    this.#screen.redraw();
  };

  /** Reads the fleet again, and goes on doing so only while something is active. */
  readonly #refresh = (): void => {
    const { fleet } = this.#controls;
    clearTimeout(this.#timer);
    if (this.#isClosed || fleet.isClosed) return;
    try {
      this.#nodes = treeOf(fleet, this.#others);
      const items = this.#nodes.filter(isItem);
      const active = items.filter(({ record }) => isActive(record));
      if (!this.#selected) {
        this.#selectedId = (active.find(({ kind }) => kind === "run") ?? items[0])?.id;
        this.#page = undefined;
      }
      if (fleet.isBusy || active.length) this.#timer = setTimeout(this.#tick, TICK_MS).unref();
      this.#readPage().catch(this.#fail);
    } catch (error) {
      this.#fail(error);
    }
    this.#screen.redraw();
  };

  /** A run whose process has died would otherwise be shown as running for ever. */
  readonly #tick = (): void => void recoverCrashed(this.#controls.fleet.store).then(this.#refresh, this.#fail);

  async #readPage(): Promise<void> {
    const [page, item, { store }] = [this.#page, this.#selected, this.#controls.fleet];
    if (!page || item?.kind !== "run") return;
    const file = store.transcriptFile(item.id);
    const size = sizeOf(file);
    const source = JSON.stringify(page.kind === "diff" ? [item.record.changes.commits] : size);
    if (source === page.source) return;
    page.source = source;
    const blocks =
      page.kind === "diff" ? diffBlocks(await diff(store, item.record, false), item.id) : transcriptBlocks(file, size);
    if (source !== page.source) return;
    Object.assign(page, { blocks, drawn: undefined });
    this.#screen.redraw();
  }

  handleInput(data: string): void {
    try {
      if (this.#asking) this.#answer(data);
      else {
        const { matchesKey, parseKey } = this.#paint.tui;
        this.#press(NAMED_KEYS.find((key) => matchesKey(data, key)) ?? parseKey(data) ?? data);
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#screen.redraw();
  }

  #press(key: string): void {
    const item = this.#selected;
    const { height } = this.#body;
    const moves = { up: -1, k: -1, down: 1, j: 1, pageUp: -height, pageDown: height, home: -1e9, end: 1e9 };
    const action = ACTIONS.find((candidate) => candidate.key === key);
    this.#notice = undefined;
    if (key === "q" || key === "ctrl+c" || (key === "escape" && !this.#page)) this.#screen.close();
    else if (key === "escape") this.#page = undefined;
    else if (Object.hasOwn(moves, key)) this.#move(moves[key as keyof typeof moves]);
    else if (item && (key === "enter" || key === "d")) this.#open(item, key === "d" ? "diff" : "transcript");
    else if (item && action) this.#begin(action, item);
  }

  #move(by: number): void {
    const { lastTop } = this.#body;
    if (this.#page) {
      const top = Math.max(0, Math.min(this.#page.top, lastTop) + by);
      this.#page.top = top >= lastTop ? Infinity : top;
      return;
    }
    const items = this.#nodes.filter(isItem);
    const index = items.findIndex(({ id }) => id === this.#selectedId) + by;
    this.#selectedId = items[Math.max(0, Math.min(items.length - 1, index))]?.id;
  }

  #open(item: Item, kind: Page["kind"]): void {
    if (item.kind !== "run") throw new Error(`A workflow has no ${kind} of its own. Select one of its steps.`);
    this.#page = { kind, top: kind === "diff" ? 0 : Infinity, blocks: [] };
    this.#refresh();
  }

  #begin(action: Action, item: Item): void {
    if (!action.takesText && !action.question) this.#perform(action, item);
    else if (!action.suits(item)) throw new Error(`There is nothing to ${action.name} here.`);
    else if (!action.takesText) this.#asking = { action, item };
    else {
      const input = new this.#paint.tui.Input({ prompt: `${action.name} › ` });
      input.onEscape = () => {
        this.#asking = undefined;
      };
      input.onSubmit = (text) => {
        this.#asking = undefined;
        if (text.trim()) this.#perform(action, this.#selected?.id === item.id ? this.#selected : item, text);
      };
      this.#asking = { action, item, input };
    }
  }

  #answer(data: string): void {
    if (!this.#asking) return;
    const { action, item, input } = this.#asking;
    if (input) {
      input.handleInput(data);
      return;
    }
    this.#asking = undefined;
    if (this.#paint.tui.matchesKey(data, "y")) this.#perform(action, item);
    else this.#notice = { text: "Nothing was changed.", colour: "muted" };
  }

  #perform(action: Action, item: Item, text = ""): void {
    const name = oneLine(item.record.name, 24);
    this.#notice = { text: `${name}: ${action.name}…`, colour: "muted" };
    void action
      .perform(item, this.#controls, text)
      .then(
        (said): Block => ({ text: `${name}: ${said}`, colour: "success" }),
        (error: unknown): Block => ({ text: `${name}: ${messageOf(error)}`, colour: "error" }),
      )
      .then((notice) => {
        this.#notice = notice;
        this.#refresh();
      });
  }

  render(width: number): string[] {
    const { tui, theme } = this.#paint;
    const [item, page] = [this.#selected, this.#page];
    const head =
      page && item?.kind === "run" ? [renderRow(liveRunOf(this.#controls.fleet, item.record), width, this.#paint)] : [];
    const foot = [...this.#status(width), ...this.#keys(width)];
    const height = Math.max(3, this.#screen.rows() - OTHER_ROWS - head.length - foot.length - 2);
    const { lines, place } = page ? this.#pageBody(page, width, height) : this.#listBody(width, height);
    const rule = (left: string, right: string): string => {
      const title = tui.truncateToWidth(left, Math.max(0, width - right.length - 3), "…");
      const fill = "─".repeat(Math.max(0, width - tui.visibleWidth(title) - right.length - 2));
      return (
        theme.fg("border", "─") + title + theme.fg("border", fill) + theme.fg("dim", right) + theme.fg("border", "─")
      );
    };
    const runs = this.#nodes.flatMap((node) => (node.kind === "run" ? node.record : []));
    const title = ` ${theme.bold(theme.fg("accent", "Belay"))} ${theme.fg("muted", page?.kind ?? (tally(runs) || "no runs"))} `;
    return [rule(title, ""), ...head, ...lines, rule("", place), ...foot].map((line) =>
      tui.truncateToWidth(line, width, "…"),
    );
  }

  #window(top: number, height: number, total: number): { from: number; place: string } {
    const lastTop = Math.max(0, total - height);
    const from = Math.max(0, Math.min(top, lastTop));
    this.#body = { height, lastTop };
    return { from, place: lastTop ? ` ${from + 1}–${from + height} of ${total} ` : "" };
  }

  #listBody(width: number, height: number): { lines: string[]; place: string } {
    const nodes = this.#nodes;
    const { theme } = this.#paint;
    if (!nodes.length) return { lines: [theme.fg("muted", ' Start one with "/belay run AGENT TASK".')], place: "" };
    const at = nodes.findIndex((node) => isItem(node) && node.id === this.#selectedId);
    // One line above the selection stays in sight, since it may be its phase.
    const top = Math.max(at - height + 1, Math.min(this.#listTop, at - 1));
    const { from, place } = this.#window(top, height, nodes.length);
    this.#listTop = from;
    const draw = listPainter(this.#controls.fleet, nodes, width - 2, this.#paint);
    const lines = nodes
      .slice(from, from + height)
      .map((node, index) => (from + index === at ? theme.fg("accent", "❯ ") : "  ") + draw(node));
    return { lines, place };
  }

  #pageBody(page: Page, width: number, height: number): { lines: string[]; place: string } {
    if (page.drawn?.width !== width)
      page.drawn = { width, lines: page.blocks.flatMap((block) => wrap(block, width, this.#paint)) };
    const output =
      page.kind === "transcript" && this.#controls.fleet.supervisorOf(this.#selectedId ?? "")?.currentOutput;
    const lines = page.drawn.lines.concat(output ? wrap(outputBlock(output, "muted"), width, this.#paint) : []);
    const { from, place } = this.#window(page.top, height, lines.length);
    return { lines: lines.slice(from, from + height), place };
  }

  #status(width: number): readonly string[] {
    const [asking, item] = [this.#asking, this.#selected];
    if (asking?.input) {
      asking.input.focused = this.focused;
      return asking.input.render(width);
    }
    const notice: Block | undefined = asking
      ? { text: asking.action.question?.(asking.item) ?? "", colour: "warning" }
      : this.#notice;
    if (notice) return wrap(notice, width, this.#paint).slice(0, 6);
    return item ? [this.#paint.theme.fg("muted", aboutItem(item))] : [];
  }

  #keys(width: number): string[] {
    const { theme } = this.#paint;
    const item = this.#selected;
    const isRun = item?.kind === "run";
    const asked: [string, string, boolean][] = this.#asking?.input
      ? [
          ["enter", "send", true],
          ["esc", "cancel", true],
        ]
      : [
          ["y", "yes", true],
          ["n", "no", true],
        ];
    const usual: typeof asked = [
      ["↑↓", this.#page ? "scroll" : "move", Boolean(item)],
      ["enter", "transcript", isRun],
      ["d", "diff", isRun],
      ...ACTIONS.map(({ key, name, suits }): (typeof asked)[0] => [key, name, Boolean(item && suits(item))]),
      ["esc", this.#page ? "back" : "close", true],
    ];
    const lines: string[] = [];
    let used = Infinity;
    for (const [key, name, isLit] of this.#asking ? asked : usual) {
      const hint = isLit ? `${theme.fg("accent", key)} ${theme.fg("text", name)}` : theme.fg("dim", `${key} ${name}`);
      const length = key.length + name.length + 1;
      const fits = used + 2 + length <= width;
      lines.push(fits ? `${lines.pop()}  ${hint}` : hint);
      used = fits ? used + 2 + length : length;
    }
    return lines;
  }
}
