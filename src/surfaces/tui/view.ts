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
import { ACTIONS, type Action, holdsFiles, questionOf, type Target } from "./actions.ts";
import { type Block, wrap } from "./blocks.ts";
import { type Hint, hintLines, rowsFor, rule } from "./frame.ts";
import { aboutItem, RunList, workflowState } from "./list.ts";
import { withoutWidget } from "./monitor.ts";
import { FilesPage } from "./pages/files-page.ts";
import type { Page } from "./pages/page.ts";
import { StepsPage } from "./pages/steps-page.ts";
import { TextPage } from "./pages/text-page.ts";
import { Prompt } from "./prompt.ts";
import { type Paint, renderRows } from "./row.ts";
import { type Item, leftByOthers, treeOf } from "./tree.ts";

const TICK_MS = 500;
/** The keys that open a page about a run. */
const PAGE_KEYS = { enter: "transcript", d: "diff", l: "steps", f: "files" } as const;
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
  /** The open pages. The last is shown, and Escape goes back to the one before. */
  #pages: Page[] = [];
  /** Of the body as it was last drawn. */
  #height = 1;
  #prompt?: Prompt;
  #confirming?: { action: Action; target: Target };
  #showsAllKeys = false;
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

  get #page(): Page | undefined {
    return this.#pages.at(-1);
  }

  /** They stay chosen during a look at the diff, so that `apply` does not then take all of the files. */
  get #chosenFiles(): readonly string[] | undefined {
    return this.#pages[0]?.files;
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
    for (const page of this.#pages) page.invalidate?.();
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
      if (item?.id !== before) this.#pages = [];
      if (session.isBusy || this.#list.hasActive) this.#timer = setTimeout(this.#tick, TICK_MS).unref();
      this.#readPage();
    } catch (error) {
      this.#fail(error);
    }
    this.#screen.requestRender();
  };

  #readPage(): void {
    const item = this.#list.selected;
    if (item?.kind === "run")
      this.#page?.read(item.record).then((isNew) => isNew && this.#screen.requestRender(), this.#fail);
  }

  /** A run whose process has died would otherwise be shown as running for ever. */
  readonly #tick = (): void => void this.#context.runs.recover().then(this.#refresh, this.#fail);

  handleInput(data: string): void {
    try {
      if (this.#prompt) this.#prompt.handleInput(data);
      else if (this.#confirming) this.#confirm(data);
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
    else if (key === "escape") this.#pages.pop();
    else if (key === "?") this.#showsAllKeys = !this.#showsAllKeys;
    else if (Object.hasOwn(moves, key)) (this.#page ?? this.#list).move(moves[key as keyof typeof moves]);
    else if (!item || this.#page?.press?.(key)) return;
    else if (Object.hasOwn(PAGE_KEYS, key)) this.#open(item, PAGE_KEYS[key as keyof typeof PAGE_KEYS]);
    else if (action?.name === "retry" && !this.#page?.step) this.#open(item, "steps");
    else if (action) this.#begin(action, { item, step: this.#page?.step, files: this.#chosenFiles });
    this.#readPage();
  }

  #open(item: Item, kind: (typeof PAGE_KEYS)[keyof typeof PAGE_KEYS]): void {
    const { runs } = this.#context;
    const from = this.#page;
    if (item.kind !== "run") throw new Error(`A workflow has no ${kind} page. Select one of its steps.`);
    if (kind === "files" && !holdsFiles(item)) throw new Error("It holds no files to choose from.");
    if (kind === "steps") this.#pages = [new StepsPage(runs, item.id)];
    else if (kind === "files") this.#pages = [new FilesPage(runs)];
    else {
      // A look at a diff or a transcript does not lose a choice of steps or files.
      const chooser = this.#pages.filter((page) => !(page instanceof TextPage));
      this.#pages = [...chooser, new TextPage(runs, item.id, kind, kind === "diff" ? from?.step : undefined)];
    }
  }

  #begin(action: Action, target: Target): void {
    const form = action.form?.(target);
    if (!form && !action.question) this.#perform(action, target);
    else if (!action.suits(target.item)) throw new Error(`There is nothing to ${action.name} here.`);
    else if (!form) this.#confirming = { action, target };
    else
      this.#prompt = new Prompt(form, this.#paint, (texts) => {
        this.#prompt = undefined;
        const now = this.#list.selected;
        if (texts) this.#perform(action, now?.id === target.item.id ? { ...target, item: now } : target, texts);
      });
  }

  #confirm(data: string): void {
    const asked = this.#confirming;
    this.#confirming = undefined;
    if (asked && this.#paint.tui.matchesKey(data, "y")) this.#perform(asked.action, asked.target);
    else this.#notice = { text: "Nothing was changed.", colour: "muted" };
  }

  #perform(action: Action, target: Target, texts: string[] = []): void {
    const name = oneLine(target.item.record.name, 24);
    this.#notice = { text: `${name}: ${action.name}…`, colour: "muted" };
    const about = { text: `${action.name} ${name}`, isFromKey: true };
    const show = (id: string): void => {
      this.#pages = [];
      this.#list.select(id);
    };
    const press = { ...this.#context, ...target, texts, show };
    void cancellable(this.#context.pending, about, (signal) => action.perform({ ...press, signal }))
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
    const title = ` ${theme.bold(theme.fg("accent", "Belay"))} `;
    const head =
      page && item?.kind === "run"
        ? [
            rule(`${title}${theme.fg("muted", page.title)} `, "", width, paint),
            ...renderRows([item.live], 1, width, paint),
          ]
        : [this.#list.header(title, width, paint)];
    const rows = rowsFor(this, this.#screen, width) - head.length - 1;
    // A long question may take all but two rows of the list, and one of keys.
    const status = this.#prompt?.draw(width, rows - 3, this.focused) ?? this.#status(width);
    const foot = [...status, ...hintLines(this.#hints(), width, paint)];
    this.#height = Math.max(2, rows - foot.length);
    const { lines, place, label } = (page ?? this.#list).draw(width, this.#height, paint);
    const filler = page ? Array<string>(Math.max(0, this.#height - lines.length)).fill("") : [];
    const bottom = rule(label ? ` ${theme.fg("muted", label)} ` : "", place, width, paint);
    return [...head, ...lines, ...filler, bottom, ...foot].map((line) => tui.truncateToWidth(line, width, "…"));
  }

  #status(width: number): readonly string[] {
    const [asked, item] = [this.#confirming, this.#list.selected];
    const warning = asked ? asked.action.question?.(asked.target.item) : !this.#notice && item && questionOf(item);
    const notice: Block | undefined = warning ? { text: warning, colour: "warning" } : this.#notice;
    if (!notice) return item && !this.#page ? [this.#paint.theme.fg("muted", aboutItem(item))] : [];
    const lines = wrap(notice, width, this.#paint);
    return lines.length > 6 ? [...lines.slice(0, 5), this.#paint.theme.fg("dim", "…")] : lines;
  }

  /** The keys that suit the selection. A page keeps its rows for its text, and offers the rest behind "?". */
  #hints(): Hint[] {
    if (this.#prompt) return this.#prompt.hints();
    if (this.#confirming)
      return [
        ["y", "yes"],
        ["n", "no"],
      ];
    const [item, page] = [this.#list.selected, this.#page];
    const when = (suits: unknown, ...hints: Hint[]): Hint[] => (suits ? hints : []);
    const isAsking = item && questionOf(item);
    const own = [
      ...(page?.hints() ?? when(item, ["↑↓", "move"])),
      ...when(isAsking, ["s", "answer"]),
      ...when(page?.step, ["e", "retry from before it"]),
    ];
    const others = [
      ...when(item?.kind === "run", ["enter", "transcript"], ["d", "diff"], ["l", "steps"]),
      ...ACTIONS.flatMap(({ key, name, suits }) => when(item && suits(item), [key, name])),
      ...when(item && holdsFiles(item), ["f", "apply some"]),
    ].filter(([key]) => !own.some(([taken]) => taken === key));
    return [
      ...own,
      ...(page && !this.#showsAllKeys ? when(true, ["?", "more keys"]) : others),
      ...when(this.#pending, ["ctrl+c", "cancel"]),
      ["esc", page ? "back" : "close"],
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
  await withoutWidget(context.runs, () =>
    ctx.ui.custom<void>(
      (screen, theme, _keybindings, close) => new LiveView(context, { tui: context.tui, theme }, screen, close),
    ),
  );
}
