// The screen that `/belay` opens. It takes the keys, and shows the list of runs or a page about one of them.

import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import type { Tui } from "../../pi/host.ts";
import { table } from "../../reports/terminal.ts";
import type { Runs } from "../../runs/service.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import type { Reporting } from "../extension/delivery.ts";
import type { PendingCommand } from "../slash/subcommand.ts";
import { cancellable } from "../slash/subcommand.ts";
import { ACTIONS, type Action } from "./actions.ts";
import { type Block, wrap } from "./blocks.ts";
import { type Hint, hintLines, rule } from "./frame.ts";
import { aboutItem, RunList, workflowState } from "./list.ts";
import { RunPage } from "./page.ts";
import { type Paint, renderRow } from "./row.ts";
import { type Item, leftByOthers, treeOf } from "./tree.ts";

const TICK_MS = 500;
/** Left to Pi's footer and widgets. */
const OTHER_ROWS = 10;
const NAMED_KEYS = ["home", "end", "pageUp", "pageDown"] as const;
const EVENTS = ["news", "busy", "jobEnded", "left", "changed"] as const;

interface ViewContext extends Reporting {
  tui: Tui;
  pending: PendingCommand[];
  /** Shows text to the user outside the view. */
  say(text: string): void;
}

class LiveView {
  focused = false;
  /** Page keys scroll this view, not Pi's own transcript. */
  readonly capturesViewportInput = true;
  readonly #context: ViewContext;
  readonly #paint: Paint;
  readonly #screen: TUI;
  readonly #close: () => void;
  readonly #list: RunList;
  #page?: RunPage;
  /** Of the body as it was last drawn. */
  #height = 1;
  #asking?: { action: Action; item: Item; input?: InstanceType<Tui["Input"]> };
  #notice?: Block;
  #timer?: NodeJS.Timeout;
  #isClosed = false;

  constructor(context: ViewContext, paint: Paint, screen: TUI, close: () => void) {
    this.#context = context;
    this.#paint = paint;
    this.#screen = screen;
    this.#close = close;
    this.#list = new RunList(context.runs);
    for (const event of EVENTS) context.runs.session.on(event, this.#refresh);
    this.#refresh();
  }

  /** The newest action that is at work, which may be from before the view was last closed. */
  get #pending(): PendingCommand | undefined {
    return this.#context.pending.findLast(({ isFromKey }) => isFromKey);
  }

  dispose(): void {
    if (this.#pending) this.#context.say(`"${this.#pending.text}" goes on. "/belay cancel" cancels it.`);
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const event of EVENTS) this.#context.runs.session.off(event, this.#refresh);
  }

  invalidate(): void {
    this.#page?.invalidate();
  }

  readonly #fail = (error: unknown): void => {
    this.#notice = { text: messageOf(error), colour: "error" };
    this.#screen.requestRender();
  };

  /** Reads the runs again, and goes on doing so only while something is active. */
  readonly #refresh = (): void => {
    const { session } = this.#context.runs;
    clearTimeout(this.#timer);
    if (this.#isClosed || session.isClosed) return;
    try {
      const before = this.#list.selected?.id;
      this.#list.read();
      const item = this.#list.selected;
      if (item?.id !== before) this.#page = undefined;
      if (session.isBusy || this.#list.hasActive) this.#timer = setTimeout(this.#tick, TICK_MS).unref();
      if (item?.kind === "run")
        this.#page?.read(item.record).then((isNew) => isNew && this.#screen.requestRender(), this.#fail);
    } catch (error) {
      this.#fail(error);
    }
    this.#screen.requestRender();
  };

  /** A run whose process has died would otherwise be shown as running for ever. */
  readonly #tick = (): void => void this.#context.runs.recover().then(this.#refresh, this.#fail);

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
    this.#screen.requestRender();
  }

  #press(key: string): void {
    const item = this.#list.selected;
    const height = this.#height;
    const moves = { up: -1, k: -1, down: 1, j: 1, pageUp: -height, pageDown: height, home: -1e9, end: 1e9 };
    const action = ACTIONS.find((candidate) => candidate.key === key);
    this.#notice = undefined;
    if (key === "ctrl+c" && this.#pending) this.#pending.cancel();
    else if (key === "q" || key === "ctrl+c" || (key === "escape" && !this.#page)) this.#close();
    else if (key === "escape") this.#page = undefined;
    else if (Object.hasOwn(moves, key)) (this.#page ?? this.#list).move(moves[key as keyof typeof moves]);
    else if (item && (key === "enter" || key === "d")) this.#open(item, key === "d" ? "diff" : "transcript");
    else if (item && action) this.#begin(action, item);
  }

  #open(item: Item, kind: RunPage["kind"]): void {
    if (item.kind !== "run") throw new Error(`A workflow has no ${kind} of its own. Select one of its steps.`);
    this.#page = new RunPage(this.#context.runs, item.id, kind);
    this.#refresh();
  }

  #begin(action: Action, item: Item): void {
    const takesText = action.takesText?.(item);
    if (!takesText && !action.question) this.#perform(action, item);
    else if (!action.suits(item)) throw new Error(`There is nothing to ${action.name} here.`);
    else if (!takesText) this.#asking = { action, item };
    else {
      const input = new this.#paint.tui.Input({ prompt: `${action.name} › ` });
      input.onEscape = () => {
        this.#asking = undefined;
      };
      input.onSubmit = (text) => {
        this.#asking = undefined;
        const now = this.#list.selected;
        if (text.trim()) this.#perform(action, now?.id === item.id ? now : item, text);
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
    const about = { text: `${action.name} ${name}`, isFromKey: true };
    void cancellable(this.#context.pending, about, (signal) => action.perform({ ...this.#context, item, text, signal }))
      .then(
        (said): Block => ({ text: `${name}: ${said}`, colour: "success" }),
        (error: unknown): Block => ({ text: `${name}: ${messageOf(error)}`, colour: "error" }),
      )
      .then((notice) => {
        if (this.#isClosed) this.#context.say(notice.text);
        this.#notice = notice;
        this.#refresh();
      });
  }

  render(width: number): string[] {
    const paint = this.#paint;
    const { tui, theme } = paint;
    const [item, page] = [this.#list.selected, this.#page];
    const head = page && item?.kind === "run" ? [renderRow(this.#context.runs.live(item.record), width, paint)] : [];
    const foot = [...this.#status(width), ...hintLines(this.#hints(), width, paint)];
    this.#height = Math.max(3, this.#screen.terminal.rows - OTHER_ROWS - head.length - foot.length - 2);
    const { lines, place } = (page ?? this.#list).draw(width, this.#height, paint);
    const title = ` ${theme.bold(theme.fg("accent", "Belay"))} ${theme.fg("muted", page?.kind ?? this.#list.tally)} `;
    return [rule(title, "", width, paint), ...head, ...lines, rule("", place, width, paint), ...foot].map((line) =>
      tui.truncateToWidth(line, width, "…"),
    );
  }

  #status(width: number): readonly string[] {
    const [asking, item] = [this.#asking, this.#list.selected];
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

  #hints(): Hint[] {
    const lit = (key: string, name: string): Hint => [key, name, true];
    if (this.#asking?.input) return [lit("enter", "send"), lit("esc", "cancel")];
    if (this.#asking) return [lit("y", "yes"), lit("n", "no")];
    const item = this.#list.selected;
    const isRun = item?.kind === "run";
    return [
      ["↑↓", this.#page ? "scroll" : "move", Boolean(item)],
      ["enter", "transcript", isRun],
      ["d", "diff", isRun],
      ...ACTIONS.map(({ key, name, suits }): Hint => [key, name, Boolean(item && suits(item))]),
      ...(this.#pending ? [lit("ctrl+c", "cancel")] : []),
      lit("esc", this.#page ? "back" : "close"),
    ];
  }
}

function plainList(service: Runs): string {
  const nodes = treeOf(service, leftByOthers(service));
  const runs = nodes.flatMap((node) => (node.kind === "run" ? service.report(node.record).run : []));
  const workflows = nodes.flatMap((node) =>
    node.kind === "workflow" ? `Workflow ${node.record.name} (${node.id}): ${workflowState(node)}` : [],
  );
  return [runs.length ? table(runs) : "There are no runs.", ...workflows].join("\n");
}

/** Opens the live view and resolves when it is closed. Where there is no terminal, gives a table to `say`. */
export async function openLiveView(ctx: ExtensionCommandContext, context: ViewContext): Promise<void> {
  await context.runs.recover();
  if (ctx.mode !== "tui") return context.say(plainList(context.runs));
  // Not an overlay, which would cover the dialogs that children's permission hooks open.
  await ctx.ui.custom<void>(
    (screen, theme, _keybindings, close) => new LiveView(context, { tui: context.tui, theme }, screen, close),
  );
}
