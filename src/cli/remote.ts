// The commands for workers, and for runs that were left with them.
import type { Command } from "commander";
import { Refusal } from "../contract/refusal.ts";
import { isUnattended } from "../runs/away.ts";
import { checkDepth } from "../runs/launch.ts";
import { runsOfProject } from "../runs/lookup.ts";
import { counted } from "../text/plain.ts";
import { summary } from "../ui/terminal.ts";
import { EXIT, exitCodeOf, print, printJson, printRuns } from "./output.ts";
import { attendInPi, workerInPi } from "./pi-process.ts";
import { APPROVE, type Handler, type Subcommands } from "./subcommands.ts";

const collect: Handler = async (commands, [reference], { approve }) => {
  checkDepth();
  const { store, packageRoot, json } = commands;
  const named = reference === undefined ? undefined : commands.find(reference);
  if (named && !isUnattended(store, named))
    throw new Refusal(
      `Run ${named.id} is ${named.away ? "being watched by another process" : "not with the workers"}, so there is nothing to collect.`,
    );
  const records = named ? [named] : runsOfProject(store, process.cwd()).filter((record) => isUnattended(store, record));
  const attend = records.map(({ id }) => id);
  const reports = attend.length ? await attendInPi(packageRoot, { attend, approve: Boolean(approve) }) : [];
  if (json) printJson(named ? reports[0]?.run : reports.map(({ run }) => run));
  else printRuns(reports.map(summary).join("\n") || "No run of this project is waiting to be collected.");
  const codes = reports.map(({ run }) => exitCodeOf(run));
  return codes.includes(EXIT.failed) ? EXIT.failed : Math.max(EXIT.done, ...codes);
};

const worker: Handler = async ({ packageRoot, json }, _args, { approve }) => {
  const done = await workerInPi(packageRoot, { worker: true, approve: Boolean(approve) });
  if (json) printJson(done);
  else print(`The worker has quit, after ${counted(done.runs, "run")}.`);
  return EXIT.done;
};

export function addRemoteCommands(belay: Command, { add }: Subcommands): void {
  add(belay, "collect", "wait for the runs that were left with the workers, and land their results", collect)
    .argument("[id]", "one run (default: all of this project's)")
    .option(...APPROVE);
  add(belay, "worker", "run other machines' children here, from a Temporal task queue", worker).option(...APPROVE);
}
