// The commands that look at runs.

import { resolve } from "node:path";
import type { Command } from "commander";
import { stepNumber, type Verb } from "../../contract/manage.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isActive, waitsForQuota } from "../../contract/run.ts";
import { optionalTime } from "../../contract/values.ts";
import { chooseRuns, LIST_OPTIONS } from "../../reports/listing.ts";
import { overviewRuns, overviewText } from "../../reports/overview.ts";
import { stepsText, unchangedText } from "../../reports/steps.ts";
import { details, table, unattendedNotice } from "../../reports/terminal.ts";
import { noSignal, type Result, type Runs } from "../../runs/service.ts";
import type { RunRecord } from "../../store/record.ts";
import { counted, inert, oneLine } from "../../text/plain.ts";
import { exportHtml } from "./html.ts";
import { EXIT, exitCodeOf, print, printDone, printJson, printRuns, warn } from "./output.ts";
import { type Add, type Cli, type Handler, RUN_ID } from "./subcommands.ts";

/** Names each tool call on standard error until the run has a result. It only reads, so Ctrl-C leaves the run alone. */
async function follow(runs: Runs, record: RunRecord): Promise<RunRecord> {
  let latest = record;
  let shown = 0;
  let asked: string | undefined;
  for await (latest of isActive(record) || waitsForQuota(record) ? runs.watch(record.id, noSignal()) : []) {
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

const list: Handler = ({ runs, json }, _args, options) => {
  const { records, stranded } = runs.listing(warn);
  if (stranded) warn(stranded);
  const { shown, older } = chooseRuns(records, options, json);
  const reported = shown.map((record) => runs.report(record).run);
  const unattended = records.filter((record) => runs.isUnattended(record));
  if (unattended.length) warn(unattendedNotice(unattended.length));
  const none = records.length ? "No run matches." : 'No runs in this project yet. Start one with: belay run "TASK"';
  if (json) printJson(reported);
  else printRuns(shown.length ? table(reported) : none);
  if (older && !json) warn(`"belay ls --limit 0" also shows ${counted(older, "older run")}.`);
  return EXIT.done;
};

/** With an id, it is `show`. */
const status: Handler = (cli, args, { since, ...options }) => {
  if (args.length && since !== undefined)
    throw new Refusal("--since is for the whole project. Leave it or the id out.");
  if (args.length) return show(cli, args, options);
  if (Object.keys(options).length) throw new Refusal("--follow and --html are for one run. Give its id.");
  const overview = cli.runs.overview(optionalTime(since, "--since"));
  return printDone(cli.json, overviewRuns(overview), overviewText(overview, "cli", `in the last ${since ?? "day"}`));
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
const showDiff: Handler = async (cli, [id], options) => {
  const step = options.step === undefined ? undefined : stepNumber(options.step, "--step");
  const { runs, json } = cli;
  const exact = !json && !process.stdout.isTTY;
  const { record, patch = Buffer.alloc(0) } = await look(cli, id, { action: "diff", binary: exact, step });
  if (json) printJson({ ...runs.report(record).run, diff: patch.toString() });
  else if (!patch.length) warn(unchangedText(record.id, step));
  else process.stdout.write(exact ? patch : inert(patch.toString()));
  return EXIT.done;
};

const log: Handler = async (cli, [id]) => {
  const { record, steps = [] } = await look(cli, id, { action: "log" });
  return printDone(cli.json, steps, inert(stepsText(record.id, steps)));
};

export function addShowCommands(belay: Command, add: Add): void {
  const ls = add(belay, "ls", "list this project's runs", list).alias("list");
  for (const [flags, help] of LIST_OPTIONS) ls.option(flags, help);
  const withShowOptions = (command: Command): Command =>
    command
      .option("--follow", "print its tool calls until it ends, and exit with its code")
      .option("--html [file]", "export its transcript as a web page (default: belay-ID.html)");
  withShowOptions(add(belay, "show", "show a run and its answer", show)).argument(...RUN_ID);
  withShowOptions(add(belay, "status", "what needs you, what has finished, what is running, and the cost", status))
    .option("--since <time>", "how far back to look: 90m, 12h, 7d (default: a day)")
    .argument("[id]", "one run, as for show");
  add(belay, "diff", "print a run's changes as a patch", showDiff)
    .argument(...RUN_ID)
    .option("--step <step>", "only what this step changed");
  add(belay, "log", "list a run's steps, each with its calls and the files that it changed", log).argument(...RUN_ID);
}
