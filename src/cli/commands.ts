import { type Attempt, diff } from "../changes/apply.ts";
import type { CliRequest } from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import { isActive, type Report } from "../contract/run.ts";
import { applyRun, type Done, needsVerify, stopLands, stopRun } from "../runs/actions.ts";
import { isUnattended } from "../runs/away.ts";
import { collect } from "../runs/gc.ts";
import { checkDepth } from "../runs/launch.ts";
import { findRun, recentCalls, reportOf, runsOfProject } from "../runs/lookup.ts";
import { recoverCrashed } from "../runs/recovery.ts";
import { loadSettings } from "../settings/settings.ts";
import type { RunRecord } from "../store/record.ts";
import { Store } from "../store/store.ts";
import { WorkflowStore } from "../store/workflows.ts";
import { counted, inert, messageOf } from "../text/plain.ts";
import { agentDetails, agentTable } from "../ui/setup.ts";
import { awayNotice, crashNotice, details, summary, table } from "../ui/terminal.ts";
import { agentDir } from "./agent-dir.ts";
import { EXIT, exitCodeOf, print, printJson, printRuns, warn } from "./output.ts";
import { askPi, launchInPi } from "./pi-process.ts";
import { withProgress } from "./progress.ts";

/** What the subcommands do. Each returns its exit code. */
export class Commands {
  readonly store = new Store(agentDir());
  readonly packageRoot: string;
  readonly json: boolean;

  private constructor(packageRoot: string, json: boolean) {
    this.packageRoot = packageRoot;
    this.json = json;
  }

  static async start(packageRoot: string, json: boolean): Promise<Commands> {
    const commands = new Commands(packageRoot, json);
    const { paused, problems } = await recoverCrashed(commands.store);
    for (const notice of [...(paused.length ? [crashNotice(paused)] : []), ...problems]) warn(notice);
    return commands;
  }

  find(reference: string): RunRecord {
    if (new WorkflowStore(this.store).read(reference)) {
      throw new Refusal(
        `${reference} is a run of a workflow. Use "belay workflow show ${reference}" or "belay workflow resume ${reference}".`,
      );
    }
    return findRun(this.store, reference, [() => runsOfProject(this.store, process.cwd())]);
  }

  /** The same, with what the workers have pushed of a run that no one is watching. */
  async latest(reference: string): Promise<RunRecord> {
    const record = this.find(reference);
    if (!isUnattended(this.store, record)) return record;
    const { peek } = await import("../remote/inbound.ts");
    await peek(this.store, record.id).catch((error: unknown) => warn(`This may be out of date. ${messageOf(error)}`));
    return this.find(record.id);
  }

  /** The answer goes to standard output and the rest to standard error, so that a pipe gets the answer alone. */
  async launch(request: CliRequest): Promise<number> {
    checkDepth();
    const { report } = await withProgress(this.store, () => launchInPi(this.packageRoot, request));
    if (this.json) {
      printJson(report.run);
      const { id, reason } = report.run;
      if (reason === "user" || reason === "shutdown") warn(`Paused. Go on with: belay resume ${id}`);
      if (isActive(report.run)) warn(report.notes.join("\n"));
    } else {
      print(inert(this.store.readAnswer(report.run.id)));
      printRuns(summary(report), process.stderr);
    }
    return exitCodeOf(report.run);
  }

  list(): number {
    const records = runsOfProject(this.store, process.cwd(), warn);
    const runs = records.map((record) => reportOf(this.store, record).run);
    const away = records.filter((record) => isUnattended(this.store, record));
    if (away.length) warn(awayNotice(away.length));
    if (this.json) printJson(runs);
    else printRuns(runs.length ? table(runs) : 'No runs in this project yet. Start one with: belay run "TASK"');
    return EXIT.done;
  }

  show(record: RunRecord): number {
    const report = reportOf(this.store, record);
    if (this.json) printJson(report.run);
    else {
      printRuns(details(report, recentCalls(this.store, record.id)).trimEnd());
      print(`\n${inert(this.store.readAnswer(record.id))}`.trimEnd());
    }
    return EXIT.done;
  }

  /** A terminal gets inert text. A pipe gets the exact patch, which `git apply` takes. */
  async diff(record: RunRecord): Promise<number> {
    const exact = !this.json && !process.stdout.isTTY;
    const patch = await diff(this.store, record, exact);
    if (this.json) printJson({ ...reportOf(this.store, record).run, diff: patch.toString() });
    else if (!patch.length) warn(`Run ${record.id} has changed no file.`);
    else process.stdout.write(exact ? patch : inert(patch.toString()));
    return EXIT.done;
  }

  /** Goes through Pi only when there is a `verify` to run. */
  async land(
    action: "apply" | "stop",
    record: RunRecord,
    { markers, approve, verify }: { markers?: boolean; approve?: boolean; verify?: boolean },
  ): Promise<number> {
    const lands = action === "apply" || stopLands(record);
    if (!lands || verify === false || !needsVerify(record)) {
      return this.report(await (action === "apply" ? applyRun : stopRun)(this.store, record.id, { markers }));
    }
    const { report, attempt } = await launchInPi(this.packageRoot, { land: record.id, action, markers, approve });
    return this.#print(report, attempt ?? { ok: false, message: "Pi did not say how it went." });
  }

  async gc(): Promise<number> {
    const { retainDays } = await loadSettings(this.store.agentDir, undefined);
    const collected = await collect(this.store, retainDays);
    const { runs, workspaces, problems } = collected;
    if (this.json) printJson(collected);
    else print(`Removed ${counted(workspaces.length, "spare workspace")} and ${counted(runs.length, "finished run")}.`);
    for (const problem of problems) warn(problem);
    return problems.length ? EXIT.failed : EXIT.done;
  }

  async agents(name?: string): Promise<number> {
    const listing = await askPi(this.packageRoot, { inspect: "agents", name });
    if (this.json) printJson(listing);
    else print(name === undefined ? agentTable(listing) : agentDetails(listing));
    return EXIT.done;
  }

  report({ record, ...attempt }: Done): number {
    return this.#print(reportOf(this.store, record), attempt);
  }

  #print(report: Report, { ok, message }: Attempt): number {
    if (this.json) printJson(report.run);
    if (this.json || !ok) warn(message);
    else print(`${inert(message)}\n${summary(report)}`);
    return ok ? EXIT.done : EXIT.failed;
  }
}
