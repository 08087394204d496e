// The commands that look at runs.

import { resolve } from "node:path";
import type { Command } from "commander";
import type { Verb } from "../../contract/manage.ts";
import { isActive } from "../../contract/run.ts";
import { details, table, unattendedNotice } from "../../reports/terminal.ts";
import { noSignal, type Result, type Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { inert, oneLine } from "../../text/plain.ts";
import { exportHtml } from "./html.ts";
import { EXIT, exitCodeOf, print, printJson, printRuns, warn } from "./output.ts";
import { type Add, type Cli, type Handler, RUN_ID } from "./subcommands.ts";

/** Names each tool call on standard error until the run has a result. It only reads, so Ctrl-C leaves the run alone. */
async function follow(runs: Runs, record: RunRecord): Promise<RunRecord> {
  let latest = record;
  let shown = 0;
  let asked: string | undefined;
  for await (latest of isActive(record) ? runs.watch(record.id, noSignal()) : []) {
    for (const { summary } of runs.store.journal(record.id).calls().slice(shown))
      warn(`${++shown}. ${oneLine(summary, 200)}`);
    if (latest.question && latest.question !== asked) warn(`It asks: ${oneLine(latest.question, 400)}`);
    asked = latest.question;
  }
  return latest;
}

/** For a verb that only reads, so that Ctrl-C may simply end the process. */
async function look({ runs }: Cli, reference: string | undefined, verb: Verb): Promise<Result> {
  const result = await runs.act(reference ?? "", verb, { signal: noSignal() });
  if (result.message) warn(result.message);
  return result;
}

const list: Handler = ({ runs, json }) => {
  const { records, stranded } = runs.listing(warn);
  if (stranded) warn(stranded);
  const shown = records.map((record) => runs.report(record).run);
  const unattended = records.filter((record) => runs.isUnattended(record));
  if (unattended.length) warn(unattendedNotice(unattended.length));
  if (json) printJson(shown);
  else printRuns(shown.length ? table(shown) : 'No runs in this project yet. Start one with: belay run "TASK"');
  return EXIT.done;
};

async function show(cli: Cli, [id]: string[], options: { follow?: unknown; html?: string | true }): Promise<number> {
  const { runs, store, json } = cli;
  const { record } = await look(cli, id, { action: "status" });
  const report = runs.report(options.follow ? await follow(runs, record) : record);
  const { run } = report;
  if (options.html !== undefined) {
    const file = resolve(options.html === true ? `belay-${run.id}.html` : options.html);
    await exportHtml(cli, run, file);
    if (json) printJson({ ...run, html: file });
    else print(inert(file));
  } else if (json) {
    printJson(run);
  } else {
    printRuns(details(report, runs.recentCalls(run.id)).trimEnd());
    print(`\n${inert(store.readAnswer(run.id))}`.trimEnd());
  }
  return options.follow ? exitCodeOf(run) : EXIT.done;
}

/** A terminal gets inert text. A pipe gets the exact patch, which `git apply` takes. */
const showDiff: Handler = async (cli, [id]) => {
  const { runs, json } = cli;
  const exact = !json && !process.stdout.isTTY;
  const { record, patch = Buffer.alloc(0) } = await look(cli, id, { action: "diff", binary: exact });
  if (json) printJson({ ...runs.report(record).run, diff: patch.toString() });
  else if (!patch.length) warn(`Run ${record.id} has changed no file.`);
  else process.stdout.write(exact ? patch : inert(patch.toString()));
  return EXIT.done;
};

export function addShowCommands(belay: Command, add: Add): void {
  add(belay, "ls", "list this project's runs", list).alias("list");
  add(belay, "show", "show a run and its answer", show)
    .alias("status")
    .option("--follow", "print its tool calls until it ends, and exit with its code")
    .option("--html [file]", "export its transcript as a web page (default: belay-ID.html)")
    .argument(...RUN_ID);
  add(belay, "diff", "print a run's changes as a patch", showDiff).argument(...RUN_ID);
}
