// The commands that act on one run. `show`, `diff` and `log` are in show.ts, and `resume` and `retry` in launch.ts.

import { basename, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { expandHome, realTarget } from "../../base/paths.ts";
import type { CliResult, Terms } from "../../contract/cli.ts";
import type { Verb, VerbName } from "../../contract/manage.ts";
import { NeedsPi, Refusal } from "../../contract/refusal.ts";
import { TASK_FIELDS } from "../../contract/task-fields.ts";
import { message, millisecondsIn } from "../../contract/values.ts";
import { checkDepth } from "../../drivers/child.ts";
import { summary } from "../../reports/terminal.ts";
import { type Caller, CHANGE_VERBS, checkHasView } from "../../runs/service.ts";
import { counted, inert, quoted, shellWord } from "../../text/plain.ts";
import { EXIT, print, printDone, printJson, printResult, printRuns, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { withProgress } from "./progress.ts";
import { type Add, APPROVE, type Cli, type Handler, RUN_ID, termsOf } from "./subcommands.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Lets signals cancel `work`. If it `writes` the user's files or git, none ends the process meanwhile, however often it comes. */
async function cancellable<T>(writes: boolean, work: (caller: Caller) => Promise<T>): Promise<T> {
  const cancelling = new AbortController();
  const cancel = (): void => cancelling.abort();
  if (writes) for (const signal of SIGNALS) process.on(signal, cancel);
  else process.once("SIGINT", cancel);
  try {
    return await work({ signal: cancelling.signal, onWait: warn });
  } finally {
    for (const signal of SIGNALS) process.off(signal, cancel);
  }
}

/** Does a verb here if it can be done without Pi, and else in a Pi of its own. Ctrl-C cancels it. */
export async function act(
  { runs, packageRoot }: Cli,
  reference: string,
  asked: Verb,
  terms: Terms,
): Promise<CliResult> {
  const verb: Verb = { ...asked, surface: "cli" };
  try {
    return await cancellable(CHANGE_VERBS.includes(verb.action), async (caller) => {
      const { ok, message, record } = await runs.act(reference, verb, caller);
      return { ok, message, report: runs.report(record) };
    });
  } catch (error) {
    if (!(error instanceof NeedsPi)) throw error;
  }
  checkDepth();
  const request = { verb, run: runs.find(reference).id, ...terms };
  const forward = (): Promise<CliResult> => inPi(packageRoot, request);
  // The status line is about a child at work.
  return ["resume", "retry", "ask", "wait"].includes(verb.action) ? withProgress(runs.store, forward) : forward();
}

/** Says how a verb went, and returns the exit code. */
function printAttempt({ ok, message, report }: CliResult, cli: Cli): number {
  if (cli.json) printJson(report.run);
  if (cli.json || !ok) warn(message);
  else print(`${inert(message)}\n${summary(report)}`);
  return ok ? EXIT.done : EXIT.failed;
}

/** The answer alone goes to standard output. With `--json`, that is the run which took the question. */
function printSideAnswer(result: CliResult, cli: Cli): number {
  return result.aside ? printDone(cli.json, result.aside, inert(result.message)) : printAttempt(result, cli);
}

/** How the CLI spells a verb, and what it prints of it. */
interface Spelling {
  description: string;
  /** What the message is, if it takes one. */
  message?: string;
  options?: (readonly [string, string])[];
  print?(result: CliResult, cli: Cli): number;
}

const SPELLINGS: Record<Exclude<VerbName, "status" | "diff" | "log" | "resume" | "retry">, Spelling> = {
  wait: {
    description: "wait for a run's result or question, and exit with its code",
    options: [["--timeout <time>", "stop waiting after this long, and leave the run as it is"], APPROVE],
    print: printResult,
  },
  pause: { description: "pause an active run, in whichever process it is, and keep its work" },
  steer: { description: "tell an active run something, or answer its question", message: "what to tell the child" },
  ask: {
    description: "put a side question to an idle run's child",
    message: "the question",
    options: [TASK_FIELDS.timeoutMs.option],
    print: printSideAnswer,
  },
  undo: {
    description: "take a run's changes back, keeping later edits",
    options: [
      ["--all", "also files that someone else may have changed at the same time"],
      ["--last", "only its newest landing"],
    ],
  },
  apply: {
    description: "put a run's changes into the tree",
    options: [
      ["--markers", "write a conflict into the files, for you to settle"],
      ["--no-verify", "skip the run's verify command"],
      APPROVE,
    ],
  },
  discard: { description: "drop a run's unapplied changes and its workspace" },
  stop: { description: "end and retire a run; one in conflict has its merge tried again", options: [APPROVE] },
};

export function readTimeout(text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const ms = millisecondsIn(text);
  if (ms < 2 ** 31) return ms || undefined;
  throw new Refusal(
    `--timeout must be a time such as 90s, 10m, 2h or 5000 (milliseconds), up to 24 days, not ${quoted(text)}.`,
  );
}

/** One word is a line for the shell. Several are a program and its arguments, which the user's shell has split already. */
const lineOf = (words: readonly string[]): string | undefined =>
  words.length > 1 ? words.map(shellWord).join(" ") : words[0];

const shell: Handler = async (cli, [id, ...words], { approve }) => {
  checkDepth();
  const command = lineOf(words);
  if (command?.trim() === "") throw new Refusal('The command is empty. Give one after "--", or none for a shell.');
  if (cli.json && !command) throw new Refusal("--json needs a command: belay shell ID --json -- COMMAND");
  const record = cli.runs.find(id ?? "");
  checkHasView(record);
  if (!command && process.stdin.isTTY) {
    const confined = record.plan.mode === "sandbox" ? ", in its sandbox" : "";
    warn(`A shell in the view of run ${record.id}${confined}. Edits are kept as the run's. "exit" leaves it.`);
  }
  const request = { shell: record.id, command, isCaptured: cli.json, approve: Boolean(approve) };
  const { code, output, report, hasChanged } = await inPi(cli.packageRoot, request);
  if (cli.json) printJson({ code, output });
  else if (hasChanged) printRuns(summary(report), process.stderr);
  return code;
};

const commit: Handler = ({ runs, json }, ids, { branch, message }) =>
  cancellable(true, async (caller) => {
    const { text, ...committed } = await runs.commit({ runs: ids, branch, message, surface: "cli" }, caller);
    if (json) warn(text);
    return printDone(json, committed, inert(text));
  });

const gc: Handler = async ({ runs, json }) => {
  const collected = await runs.collectGarbage();
  const { workspaces, problems } = collected;
  const removed = `${counted(workspaces.length, "spare workspace")} and ${counted(collected.runs.length, "finished run")}`;
  printDone(json, collected, `Removed ${removed}.`);
  for (const problem of problems) warn(problem);
  return problems.length ? EXIT.failed : EXIT.done;
};

const adopt: Handler = async ({ runs, json }, [path = ""]) => {
  const given = resolve(expandHome(path));
  // The last part is kept as it is, since the user may have left a link to the new place there.
  const moved = await runs.adoptFolder(join(realTarget(dirname(given)), basename(given)));
  const what = `${counted(moved.runs.length, "run")}, ${counted(moved.workflows.length, "workflow run")} and ${counted(moved.schedules.length, "schedule")}`;
  return printDone(json, moved, `Moved ${what} to this project.`);
};

export function addVerbCommands(belay: Command, add: Add): void {
  for (const [action, spelling] of Object.entries(SPELLINGS) as [VerbName, Spelling][]) {
    const handle: Handler = async (
      cli,
      [id = "", ...rest],
      { timeout, markers, verify = true, all, last, approve },
    ) => {
      const flags = { markers: Boolean(markers), skipsVerify: !verify, all: Boolean(all), last: Boolean(last) };
      const paths = action === "apply" && rest.length ? rest : undefined;
      const fields = {
        message: spelling.message && message(rest[0], "message"),
        timeoutMs: readTimeout(timeout),
        paths,
      };
      return (spelling.print ?? printAttempt)(
        await act(cli, id, { action, ...fields, ...flags }, termsOf({ approve })),
        cli,
      );
    };
    const command = add(belay, action, spelling.description, handle).argument(...RUN_ID);
    if (spelling.message) command.argument("<message>", spelling.message);
    if (action === "apply")
      command.argument("[paths...]", 'after "--": only these files and folders; the rest stays held');
    for (const option of spelling.options ?? []) command.option(...option);
  }
  add(belay, "commit", "make one git commit for each run, with none of your own edits", commit)
    .argument("<ids...>", "runs or workflows, in the order of their commits")
    .option("--branch <name>", "make or extend this branch, and leave HEAD, the index and your files alone")
    .option("--message <text>", "the commit message (default: from the run)");
  add(belay, "shell", "open a shell, or run one command, in an isolated run's view; edits are kept as the run's", shell)
    .argument(...RUN_ID)
    .argument("[command...]", 'after "--": a program and its arguments, or one quoted line for the shell')
    .option(...APPROVE);
  add(belay, "adopt", "find this project's runs again after its folder has moved", adopt).argument(
    "<path>",
    "the path that the folder had",
  );
  add(belay, "gc", "in every project, remove spare workspaces and old finished runs, never unapplied work", gc);
}
