import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Tui } from "../../pi/host.ts";
import { statusOf } from "../../reports/words.ts";
import type { LiveRun, Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { oneLine } from "../../text/plain.ts";
import { drawn, latestRows, type Progress } from "./call-view.ts";
import { renderRows, tally } from "./row.ts";

const BACKGROUND_KEY = "ctrl+b";
const WIDGET = "belay";
const WIDGET_ROWS = 4;
const PLAIN_ROWS = 8;

export type OnUpdate = (update: { content: { type: "text"; text: string }[]; details: Partial<Progress> }) => void;

/** What a tool call waits for: some runs, or the steps of a workflow. */
interface Subject {
  records?: readonly RunRecord[];
  workflow?: string;
  /** False where the result could not be delivered later. */
  canLeave: boolean;
}

/** Shows `subject` in the call until `until` settles. Gives true if the user sent it to the background first. */
export type Follow = (subject: Subject, until: Promise<unknown>) => Promise<boolean>;

interface Followed {
  records: Map<string, RunRecord>;
  workflow?: string;
  leave?(): void;
  onUpdate?: OnUpdate;
  shown?: string;
}

/** The sessions whose live view is open. */
const viewed = new WeakSet<Runs>();

/** The live view lists the same runs as the widget, and needs its rows. */
export function withoutWidget(runs: Runs, showView: () => Promise<void>): Promise<void> {
  viewed.add(runs);
  return showView().finally(() => viewed.delete(runs));
}

function plainLines(runs: readonly LiveRun[]): string[] {
  const line = (run: LiveRun): string => `${run.id} ${oneLine(run.name, 60)}: ${statusOf(run)}`;
  return runs.length > PLAIN_ROWS ? [tally(runs)] : runs.map(line);
}

/** Keeps the running tool calls and the widget up to date. Its one timer runs only while the session is busy. */
export class Monitor {
  readonly #runs: Runs;
  readonly #ctx: ExtensionContext;
  readonly #tui: Tui;
  readonly #isTerminal: boolean;
  readonly #calls = new Set<Followed>();
  #timer?: NodeJS.Timeout;
  #stopListening?: () => void;
  #widget = "";
  /** Outside its fullscreen mode, Pi would print the whole conversation again for each change to an earlier row. */
  #canRedrawEarlierRows = false;

  constructor(runs: Runs, ctx: ExtensionContext, tui: Tui) {
    this.#runs = runs;
    this.#ctx = ctx;
    this.#tui = tui;
    this.#isTerminal = ctx.mode === "tui";
    runs.session.on("busy", (busy) => {
      clearInterval(this.#timer);
      if (busy) this.#timer = setInterval(() => this.#refresh(), this.#isTerminal ? 200 : 1000).unref();
      else this.#refresh();
    });
    // A step can start and end between two looks.
    runs.session.on("news", (record) => this.#adopt(record));
    for (const event of ["news", "changed"] as const)
      runs.session.on(event, (record) => latestRows.has(record.id) && latestRows.set(record.id, runs.live(record)));
    // What another process does with a run is not seen here.
    runs.session.on("left", (id) => latestRows.delete(id));
  }

  follower(onUpdate?: OnUpdate): Follow {
    return async ({ records = [], workflow, canLeave }, until) => {
      const left = Promise.withResolvers<boolean>();
      const leave = canLeave && this.#isTerminal ? () => left.resolve(true) : undefined;
      const call = { records: new Map(records.map((record) => [record.id, record])), workflow, leave, onUpdate };
      this.#calls.add(call);
      if (leave) this.#stopListening ??= this.#ctx.ui.onTerminalInput((data) => this.#onKey(data));
      this.#refresh();
      try {
        return await Promise.race([until.then(() => false), left.promise]);
      } finally {
        this.#calls.delete(call);
        if (!this.#calls.size) {
          this.#stopListening?.();
          this.#stopListening = undefined;
        }
      }
    };
  }

  /** With text in the editor, the key keeps its meaning there: one character to the left. */
  get #keyIsFree(): boolean {
    return !this.#ctx.ui.getEditorText();
  }

  #onKey(data: string): { consume: true } | undefined {
    if (!this.#tui.matchesKey(data, BACKGROUND_KEY) || !this.#keyIsFree) return undefined;
    for (const call of this.#calls) call.leave?.();
    return { consume: true };
  }

  #adopt(record: RunRecord): void {
    for (const { workflow, records } of this.#calls)
      if (workflow && record.workflow === workflow) records.set(record.id, record);
  }

  /** Differs whenever what is shown would. A terminal shows whole seconds, and the other modes only states. */
  #look(runs: readonly LiveRun[]): string {
    if (!this.#isTerminal) return plainLines(runs).join("\n");
    return JSON.stringify(runs, (key, value) => (key === "ms" ? Math.floor(value / 1000) : value));
  }

  #refresh(): void {
    const active = this.#runs.session.supervisors().map(({ record }) => record);
    for (const record of active) this.#adopt(record);
    const calls = [...this.#calls];
    try {
      for (const call of calls) this.#update(call);
      this.#showWidget(active.filter(({ id }) => !calls.some(({ records }) => records.has(id))));
    } catch {
      // A host has disposed of the session, and there is no one to show anything to.
      clearInterval(this.#timer);
    }
  }

  #update(call: Followed): void {
    const live = [...call.records.values()].map((record) => this.#runs.live(record));
    for (const run of live) if (latestRows.has(run.id)) latestRows.set(run.id, run);
    const key = call.leave && this.#keyIsFree ? BACKGROUND_KEY : undefined;
    const look = this.#look(live) + (key ?? "");
    if (look === (call.shown ?? "")) return;
    call.shown = look;
    const content = [{ type: "text" as const, text: plainLines(live).join("\n") }];
    call.onUpdate?.({ content, details: this.#isTerminal ? { live, key } : {} });
  }

  #showWidget(records: readonly RunRecord[]): void {
    const { ui, hasUI } = this.#ctx;
    const runs = records.map((record) => this.#runs.live(record));
    if (this.#canRedrawEarlierRows) for (const run of runs) latestRows.set(run.id, run);
    const look = runs.length && !viewed.has(this.#runs) ? this.#look(runs) : "";
    if (!hasUI || look === this.#widget) return;
    this.#widget = look;
    const tui = this.#tui;
    if (!look) ui.setWidget(WIDGET, undefined);
    else if (!this.#isTerminal) ui.setWidget(WIDGET, plainLines(runs));
    else
      ui.setWidget(WIDGET, (screen, theme) => {
        this.#canRedrawEarlierRows = screen.mode === "fullscreen";
        if (this.#canRedrawEarlierRows) for (const run of runs) latestRows.set(run.id, run);
        return drawn((width) =>
          [
            theme.fg("dim", `Background: ${tally(runs)} · /belay to manage`),
            ...renderRows(runs, WIDGET_ROWS, width - 2, { tui, theme }),
          ].map((line) => tui.truncateToWidth(` ${line}`, width, "…")),
        );
      });
  }
}
