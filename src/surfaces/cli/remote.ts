// The commands for workers, and for runs that were left with them.

import type { Command } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import { isActive } from "../../contract/run.ts";
import { checkDepth } from "../../drivers/child.ts";
import { summary } from "../../reports/terminal.ts";
import { noSignal } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted } from "../../text/plain.ts";
import { exitCodeOf, printDone, printJson, printRuns, worstCode } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, APPROVE, type Handler } from "./subcommands.ts";

const collect: Handler = async (cli, [reference], { approve }) => {
  checkDepth();
  const { runs, packageRoot, json } = cli;
  const named = reference === undefined ? undefined : runs.find(reference);
  const isOut = (record: RunRecord): boolean => Boolean(record.plan.remote) && isActive(record);
  if (named && !isOut(named))
    throw new Refusal(`Run ${named.id} is not with the workers, so there is nothing to collect.`);
  const records = named ? [named] : runs.ofProject().filter(isOut);
  const ids = records.flatMap((record) => (runs.isUnattended(record) ? record.id : []));
  const reports = ids.length ? await inPi(packageRoot, { collect: ids, approve: Boolean(approve) }) : [];
  // The others are landed by the processes that watch them.
  for (let record of records.filter(({ id }) => !ids.includes(id))) {
    for await (record of runs.watch(record.id, noSignal()));
    reports.push(runs.report(record));
  }
  if (json) printJson(named ? reports[0]?.run : reports.map(({ run }) => run));
  else
    printRuns(
      reports.map((report) => summary(report)).join("\n") || "No run of this project is waiting to be collected.",
    );
  return worstCode(reports.map(({ run }) => exitCodeOf(run)));
};

const worker: Handler = async ({ packageRoot, json }, _args, { approve }) => {
  const done = await inPi(packageRoot, { worker: true, approve: Boolean(approve) });
  return printDone(json, done, `The worker has quit, after ${counted(done.runs, "run")}.`);
};

export function addRemoteCommands(belay: Command, add: Add): void {
  add(belay, "collect", "wait for the runs that were left with the workers, and land their results", collect)
    .argument("[id]", "one run (default: all of this project's)")
    .option(...APPROVE);
  add(belay, "worker", "run other machines' children here, from a Temporal task queue", worker).option(...APPROVE);
}
