// The tree of runs with its timeline, and the selection in it.

import { isActive } from "../../contract/run.ts";
import { dollars, statusOf, withItsEnd } from "../../reports/words.ts";
import type { Runs } from "../../runs/service.ts";
import { counted, oneLine } from "../../text/plain.ts";
import { type Body, pointer, rule, windowAround } from "./frame.ts";
import { countsOf, MARKS, needsUser } from "./marks.ts";
import { type Paint, rowPainter } from "./row.ts";
import { type Item, isItem, leftByOthers, type RunNode, type TreeNode, treeOf, type WorkflowNode } from "./tree.ts";

/** A narrower screen needs all of its columns for the words. */
const TIMELINE_FROM = 98;

const runsIn = (nodes: readonly TreeNode[]): RunNode[] => nodes.filter((node) => node.kind === "run");

export function workflowState({ record, steps }: WorkflowNode): string {
  const done = steps.filter((step) => step.status === "completed").length;
  return `${statusOf(record)} · ${done} of ${counted(steps.length, "step")}`;
}

/** What does not fit in an item's own line. */
export function aboutItem(item: Item): string {
  if (item.kind === "workflow") return oneLine(`${item.id} · ${item.record.error ?? item.record.file}`, 400);
  const { id, name, plan, error, question, workflow } = item.record;
  const origin = [id, workflow && `step of ${workflow}`, !item.span && "from another session"].filter(Boolean);
  return oneLine(
    `${origin.join(" · ")} · ${question ?? (error && withItsEnd(error, 160)) ?? `${name} · ${[...new Set([plan.agent, plan.mode])].join(", ")} · ${plan.model}`}`,
    400,
  );
}

/** Returns what draws one line of `nodes`, so that only the lines on the screen are drawn. */
function listPainter(nodes: readonly TreeNode[], width: number, paint: Paint): (node: TreeNode) => string {
  const { theme } = paint;
  const cells = Math.floor(width / 8);
  const spans = runsIn(nodes).flatMap(({ span }) => (span ? [span] : []));
  const hasTimeline = width >= TIMELINE_FROM && spans.length > 0;
  const row = rowPainter(
    runsIn(nodes).map(({ live }) => live),
    hasTimeline ? width - cells - 1 : width,
    paint,
  );
  const first = spans.reduce((least, [from]) => Math.min(least, from), Infinity);
  const last = spans.reduce((most, [, to]) => Math.max(most, to), first + 1);
  const cellOf = (time: number): number =>
    Math.max(0, Math.min(cells - 1, Math.floor(((time - first) / (last - first)) * cells)));

  const bar = ({ span, record }: RunNode, workedMs: number): string => {
    if (!span) return "";
    const [from, to] = [cellOf(span[0]), cellOf(span[1]) + 1];
    const began = record.status === "queued" ? to : Math.max(from, cellOf(span[1] - workedMs));
    const worked = theme.fg(isActive(record) ? "accent" : "muted", "━".repeat(Math.max(0, to - began)));
    return " ".repeat(from) + theme.fg("dim", "·".repeat(began - from)) + worked;
  };
  return (node) => {
    if (node.kind === "run") {
      return row(node.live, node.branch) + (hasTimeline ? ` ${bar(node, node.live.usage.ms)}` : "");
    }
    if (node.kind === "workflow")
      return `${theme.fg("accent", "◆")} ${theme.bold(oneLine(node.record.name, 30))} ${theme.fg("muted", workflowState(node))}`;
    const title = oneLine(node.title, 80);
    return node.kind === "phase" ? theme.fg("dim", "│ ") + theme.fg("mdHeading", title) : theme.fg("muted", title);
  };
}

export class RunList {
  readonly #runs: Runs;
  readonly #others: string[];
  #nodes: TreeNode[] = [];
  #selectedId?: string;
  #top = 0;

  constructor(runs: Runs) {
    this.#runs = runs;
    this.#others = leftByOthers(runs);
  }

  get #items(): Item[] {
    return this.#nodes.filter(isItem);
  }

  get selected(): Item | undefined {
    return this.#items.find(({ id }) => id === this.#selectedId);
  }

  get hasActive(): boolean {
    return this.#items.some(({ record }) => isActive(record));
  }

  /** The top line: how many runs have each mark, and what they have cost. Where it is narrow, the last words go first. */
  header(title: string, width: number, paint: Paint): string {
    const { tui, theme } = paint;
    const runs = runsIn(this.#nodes);
    const counts = countsOf(runs.map(({ standing }) => standing));
    const cost = runs.length ? ` ${dollars(runs.reduce((sum, { live }) => sum + live.usage.cost, 0))} ` : "";
    const line = (worded: number): string => {
      const parts = counts.map(({ standing, count, words }, index) => {
        const [mark, colour] = MARKS[standing];
        return `${theme.fg(colour, mark)} ${theme.fg(needsUser(standing) ? "text" : "muted", index < worded ? words : `${count}`)}`;
      });
      return `${title}${parts.join("  ") || theme.fg("muted", "no runs")} `;
    };
    let worded = counts.length;
    while (worded && tui.visibleWidth(line(worded)) > width - cost.length - 3) worded--;
    return rule(line(worded), cost, width, paint);
  }

  /** Reads the runs again. If the selected line has gone, the first that needs the user or is at work takes its place. */
  read(): void {
    this.#nodes = treeOf(this.#runs, this.#others);
    if (this.selected) return;
    const first = runsIn(this.#nodes).find(({ record, standing }) => needsUser(standing) || isActive(record));
    this.#selectedId = (first ?? this.#items[0])?.id;
  }

  select(id: string): void {
    this.#selectedId = id;
  }

  move(by: number): void {
    const items = this.#items;
    const index = items.findIndex(({ id }) => id === this.#selectedId) + by;
    this.#selectedId = items[Math.max(0, Math.min(items.length - 1, index))]?.id;
  }

  draw(width: number, height: number, paint: Paint): Body {
    const nodes = this.#nodes;
    const { theme } = paint;
    if (!nodes.length) return { lines: [theme.fg("muted", ' Start one with "/belay run AGENT TASK".')], place: "" };
    const at = nodes.findIndex((node) => isItem(node) && node.id === this.#selectedId);
    const { from, place } = windowAround(at, this.#top, height, nodes.length);
    this.#top = from;
    const line = listPainter(nodes, width - 2, paint);
    const lines = nodes
      .slice(from, from + height)
      .map((node, index) => (node.kind === "heading" ? "" : pointer(from + index === at, paint)) + line(node));
    return { lines, place };
  }
}
