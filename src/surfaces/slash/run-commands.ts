// The subcommands of `/belay` that act on runs. They speak to the user, so none counts as a report to the parent.
import { searchAgents } from "../../agents/search.ts";
import { Refusal } from "../../contract/refusal.ts";
import { hasUnappliedWork, isActive, isIsolated } from "../../contract/run.ts";
import { diff } from "../../landing/apply.ts";
import { details, summary, table } from "../../reports/terminal.ts";
import { applyRun, type Done, discardRun, stopRun, undoRun } from "../../runs/actions.ts";
import { attend } from "../../runs/attend.ts";
import type { Fleet } from "../../runs/fleet.ts";
import { catalogOf } from "../../runs/launch/agents.ts";
import { landingOptions, launch, settingsOf } from "../../runs/launch/launch.ts";
import { findRun, recentCalls, reportOf, runsOfProject } from "../../runs/lookup.ts";
import { giveOrder } from "../../runs/orders.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { Supervisor } from "../../runs/supervisor/supervisor.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted, oneLine } from "../../text/plain.ts";
import { type SlashContext, type Subcommand, splitWord } from "./subcommand.ts";

const MOST_LISTED = 64;
const MOST_OUTPUT = 8000;
const MOST_DIFF_BYTES = 48_000;

type Act = (record: RunRecord, rest: string, context: SlashContext) => ReturnType<Subcommand["run"]>;

/** `takes` says what may follow the id, and `fits` which runs completion offers. */
function onRun(usage: string, takes: RegExp, fits: (record: RunRecord) => boolean, act: Act): Subcommand {
  return {
    usage,
    fits,
    async run(text, context) {
      const { store, parent } = context.fleet;
      const [reference, rest] = splitWord(text);
      if (!reference || !takes.test(rest.trim())) throw new Refusal(`Usage: /belay ${usage}`);
      await recoverCrashed(store);
      const own = context.fleet.records();
      const project = (): RunRecord[] => runsOfProject(store, parent.cwd);
      const found = findRun(store, reference, own.length ? [() => own, project] : [project]);
      return act(await attend(context.fleet, found, splitWord(usage)[0]), rest.trim(), context);
    },
  };
}

export function whenSettled(
  supervisor: Supervisor | undefined,
  { fleet, say }: SlashContext,
): { ended?: Promise<void> } {
  return { ended: supervisor?.settled.then(() => say(summary(reportOf(fleet.store, supervisor.record)))) };
}

function tell({ ok, message, record }: Done, { changed, say }: SlashContext): undefined {
  changed(record);
  if (!ok) throw new Refusal(message);
  say(message);
}

const NOTHING = /^$/;
const hasChanges = ({ changes }: RunRecord): boolean => changes.state !== "none";

export async function agentsOf({ parent }: Fleet): Promise<Awaited<ReturnType<typeof catalogOf>>["agents"]> {
  return (await catalogOf(parent, await settingsOf(parent))).agents;
}

export const RUN_COMMANDS: Record<string, Subcommand> = {
  ls: {
    usage: "ls",
    async run(rest, { fleet, say }) {
      if (rest.trim()) throw new Refusal("Usage: /belay ls");
      await recoverCrashed(fleet.store);
      const all = runsOfProject(fleet.store, fleet.parent.cwd);
      const isOpen = (record: RunRecord): boolean => record.status === "paused" || hasUnappliedWork(record);
      const shown = all.filter((record, index) => index >= all.length - MOST_LISTED || isOpen(record));
      const runs = shown.map((record) => reportOf(fleet.store, fleet.supervisorOf(record.id)?.record ?? record).run);
      const older = all.length - shown.length;
      const more = older ? `\n"belay ls" also shows ${counted(older, "older run")}.` : "";
      say(runs.length ? table(runs) + more : "This project has no runs.");
    },
  },
  show: onRun(
    "show ID",
    NOTHING,
    () => true,
    async (record, _rest, { fleet, say }) => {
      const report = reportOf(fleet.store, record);
      say(`${details(report, recentCalls(fleet.store, record.id))}\n\n${report.run.answer}`.trimEnd());
    },
  ),
  diff: onRun("diff ID", NOTHING, hasChanges, async (record, _rest, { fleet, say }) => {
    const patch = await diff(fleet.store, record, false);
    const cut = patch.length > MOST_DIFF_BYTES ? `\nCut. "belay diff ${record.id}" prints all of it.` : "";
    say(patch.length ? patch.toString("utf8", 0, MOST_DIFF_BYTES) + cut : `Run ${record.id} has changed no file.`);
  }),
  pause: onRun("pause ID", NOTHING, isActive, async (record, _rest, context) => {
    const given = await giveOrder(context.fleet, record, { action: "pause" });
    if (!given.supervisor) return tell(given, context);
    context.say(`Pausing ${record.id}.`);
    return whenSettled(given.supervisor, context);
  }),
  steer: onRun("steer ID MESSAGE", /./, isActive, async (record, message, context) =>
    tell(await giveOrder(context.fleet, record, { action: "steer", message }), context),
  ),
  resume: onRun(
    "resume ID [MESSAGE]",
    /^/,
    (record) => !isActive(record) && record.status !== "stopped",
    async ({ id }, message, context) => {
      const [supervisor] = await launch(context.fleet, { resume: id, message: message || undefined });
      context.say(`Resumed ${id}.`);
      return whenSettled(supervisor, context);
    },
  ),
  stop: onRun(
    "stop ID",
    NOTHING,
    ({ status }) => status !== "stopped",
    async (record, _rest, context) => {
      const { id } = record;
      const { fleet } = context;
      if (fleet.supervisorOf(id) || isActive(record)) {
        const given = await giveOrder(fleet, record, { action: "stop" });
        return given.supervisor ? whenSettled(given.supervisor, context) : tell(given, context);
      }
      const done = await stopRun(fleet.store, id, landingOptions(fleet)).finally(() => fleet.idle.hibernate(id));
      return tell(done, context);
    },
  ),
  apply: onRun(
    "apply ID [--markers]",
    /^(--markers)?$/,
    (record) => hasChanges(record) && record.changes.state !== "applied",
    async ({ id }, markers, context) => {
      const options = { ...landingOptions(context.fleet), markers: Boolean(markers) };
      return tell(await applyRun(context.fleet.store, id, options), context);
    },
  ),
  undo: onRun(
    "undo ID [--all]",
    /^(--all)?$/,
    ({ changes }) => changes.state === "applied",
    async ({ id }, all, context) => tell(await undoRun(context.fleet.store, id, Boolean(all)), context),
  ),
  discard: onRun("discard ID", NOTHING, hasUnappliedWork, async (record, _rest, context) => {
    const what = `${oneLine(record.name, 60)} (${record.id}): ${counted(record.changes.files.length, "file")}`;
    if (hasUnappliedWork(record) && !(await context.confirm("Discard these changes?", what)))
      return void context.say("Nothing was discarded.");
    return tell(await discardRun(context.fleet.store, record.id), context);
  }),
  shell: onRun(
    "shell ID COMMAND",
    /./,
    (record) => isIsolated(record.plan.mode) && !isActive(record),
    async (record, line, { fleet, changed, say }) => {
      const { checkHasView, openShell } = await import("../../runs/shell.ts");
      checkHasView(record);
      const command = line.replace(/^--\s+/, "");
      say(`Running it in the view of ${record.id}.`);
      const ended = openShell(fleet, record.id, { command, isTimed: true }).then(
        ({ code, output, hasChanged, report }) => {
          changed(fleet.read(record.id) ?? record);
          say(
            [output.slice(-MOST_OUTPUT).trimEnd(), `Exit code ${code}.`, hasChanged && summary(report)]
              .filter(Boolean)
              .join("\n"),
          );
        },
      );
      return { ended };
    },
  ),
  agents: {
    usage: "agents [WORDS]",
    run: async (words, { fleet, say }) => void say(searchAgents(await agentsOf(fleet), words)),
  },
};
