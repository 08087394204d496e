// The commands that look at runs.
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { isActive } from "../../contract/run.ts";
import { diff } from "../../landing/apply.ts";
import { awayNotice, details, table } from "../../reports/terminal.ts";
import { isUnattended } from "../../runs/away.ts";
import { recentCalls, reportOf, runsOfProject } from "../../runs/lookup.ts";
import { recoverCrashed } from "../../runs/recovery.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Store } from "../../store/store.ts";
import { inert, messageOf, oneLine } from "../../text/plain.ts";
import { exportHtml } from "./html.ts";
import { EXIT, exitCodeOf, print, printJson, printRuns, warn } from "./output.ts";
import { type Add, type Cli, type Handler, RUN_ID, runNamed } from "./subcommands.ts";

const POLL_MS = 200;

/** Names each tool call on standard error until the run has a result. It only reads, so Ctrl-C leaves the run alone. */
async function follow(store: Store, record: RunRecord): Promise<RunRecord> {
  const { id } = record;
  let latest = record;
  let shown = 0;
  let asked: string | undefined;
  while (isActive(latest)) {
    await sleep(POLL_MS);
    if (store.ownerOf(id).state === "dead") await recoverCrashed(store);
    const isHeld = store.ownerOf(id).state === "alive";
    latest = store.read(id) ?? latest;
    for (const { summary } of store.journal(id).calls().slice(shown)) warn(`${++shown}. ${oneLine(summary, 200)}`);
    if (latest.question && latest.question !== asked) warn(`It asks: ${oneLine(latest.question, 400)}`);
    asked = latest.question;
    if (!isHeld && store.ownerOf(id).state !== "alive") break;
  }
  return latest;
}

/** With what the workers have pushed of a run that no one is watching. */
async function latestOf(cli: Cli, reference: string | undefined): Promise<RunRecord> {
  const record = runNamed(cli, reference);
  if (!isUnattended(cli.store, record)) return record;
  const { peek } = await import("../../drivers/remote/inbound.ts");
  await peek(cli.store, record.id).catch((error: unknown) => warn(`This may be out of date. ${messageOf(error)}`));
  return runNamed(cli, record.id);
}

const list: Handler = ({ store, json }) => {
  const records = runsOfProject(store, process.cwd(), warn);
  const runs = records.map((record) => reportOf(store, record).run);
  const away = records.filter((record) => isUnattended(store, record));
  if (away.length) warn(awayNotice(away.length));
  if (json) printJson(runs);
  else printRuns(runs.length ? table(runs) : 'No runs in this project yet. Start one with: belay run "TASK"');
  return EXIT.done;
};

async function show(cli: Cli, [id]: string[], options: { follow?: unknown; html?: string | true }): Promise<number> {
  const { store, json } = cli;
  const found = await latestOf(cli, id);
  const report = reportOf(store, options.follow ? await follow(store, found) : found);
  const { run } = report;
  if (options.html !== undefined) {
    const file = resolve(options.html === true ? `belay-${run.id}.html` : options.html);
    await exportHtml(cli, run, file);
    if (json) printJson({ ...run, html: file });
    else print(inert(file));
  } else if (json) {
    printJson(run);
  } else {
    printRuns(details(report, recentCalls(store, run.id)).trimEnd());
    print(`\n${inert(store.readAnswer(run.id))}`.trimEnd());
  }
  return options.follow ? exitCodeOf(run) : EXIT.done;
}

/** A terminal gets inert text. A pipe gets the exact patch, which `git apply` takes. */
const showDiff: Handler = async (cli, [id]) => {
  const { store, json } = cli;
  const record = await latestOf(cli, id);
  const exact = !json && !process.stdout.isTTY;
  const patch = await diff(store, record, exact);
  if (json) printJson({ ...reportOf(store, record).run, diff: patch.toString() });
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
