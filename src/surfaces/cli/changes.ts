// The commands that settle what becomes of a run's changes.
import type { Command } from "commander";
import { loadSettings } from "../../config/settings.ts";
import { isActive } from "../../contract/run.ts";
import { applyRun, discardRun, needsVerify, stopLands, stopRun, undoRun } from "../../runs/actions.ts";
import { collect } from "../../runs/gc.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted } from "../../text/plain.ts";
import { orderOwner } from "./control.ts";
import { EXIT, print, printAttempt, printDone, printJson, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, APPROVE, type Cli, type Handler, RUN_ID, runNamed } from "./subcommands.ts";

/** Goes through Pi only when there is a `verify` to run. */
async function land(
  cli: Cli,
  action: "apply" | "stop",
  record: RunRecord,
  { markers, approve, verify }: { markers?: boolean; approve?: boolean; verify?: boolean },
): Promise<number> {
  const lands = action === "apply" || stopLands(record);
  if (!lands || verify === false || !needsVerify(record))
    return printDone(cli, await (action === "apply" ? applyRun : stopRun)(cli.store, record.id, { markers }));
  const { report, attempt } = await inPi(cli.packageRoot, { land: record.id, action, markers, approve });
  return printAttempt(report, attempt ?? { ok: false, message: "Pi did not say how it went." }, cli.json);
}

const undo: Handler = async (cli, [id], { all }) =>
  printDone(cli, await undoRun(cli.store, runNamed(cli, id).id, Boolean(all)));

const apply: Handler = (cli, [id], options) => land(cli, "apply", runNamed(cli, id), options);

const discard: Handler = async (cli, [id]) => printDone(cli, await discardRun(cli.store, runNamed(cli, id).id));

const stop: Handler = async (cli, [id], options) => {
  const record = runNamed(cli, id);
  if (!isActive(record)) return land(cli, "stop", record, options);
  return printDone(cli, await orderOwner(cli, record, { action: "stop" }));
};

const gc: Handler = async ({ store, json }) => {
  const { retainDays } = await loadSettings(store.agentDir, undefined);
  const collected = await collect(store, retainDays);
  const { runs, workspaces, problems } = collected;
  if (json) printJson(collected);
  else print(`Removed ${counted(workspaces.length, "spare workspace")} and ${counted(runs.length, "finished run")}.`);
  for (const problem of problems) warn(problem);
  return problems.length ? EXIT.failed : EXIT.done;
};

export function addChangeCommands(belay: Command, add: Add): void {
  add(belay, "undo", "take a run's changes back, keeping later edits", undo)
    .argument(...RUN_ID)
    .option("--all", "also files that someone else may have changed at the same time");
  add(belay, "apply", "put a run's changes into the tree", apply)
    .argument(...RUN_ID)
    .option("--markers", "write a conflict into the files, for you to settle")
    .option("--no-verify", "skip the run's verify command")
    .option(...APPROVE);
  add(belay, "discard", "drop a run's unapplied changes and its workspace", discard).argument(...RUN_ID);
  add(belay, "stop", "end and retire a run; one in conflict has its merge tried again", stop)
    .argument(...RUN_ID)
    .option(...APPROVE);
  add(belay, "gc", "in every project, remove spare workspaces and old finished runs, never unapplied work", gc);
}
