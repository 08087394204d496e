import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, CommanderError } from "commander";
import { Refusal } from "../contract/refusal.ts";
import { MODES, THINKING_LEVELS } from "../contract/run.ts";
import { message, readTask } from "../contract/task.ts";
import { discardRun, undoRun } from "../runs/actions.ts";
import { messageOf } from "../text/plain.ts";
import { audit } from "./audit.ts";
import { DETACH, launcher, pause, steer, stop } from "./control.ts";
import { readDuration } from "./duration.ts";
import { addExamples } from "./help.ts";
import { EXIT, printJson, warn } from "./output.ts";
import { addRemoteCommands } from "./remote.ts";
import { addScheduleCommands } from "./schedule.ts";
import { show } from "./show.ts";
import { APPROVE, declare, type Handler, type Options, subcommands } from "./subcommands.ts";
import { taskText } from "./task-input.ts";
import { addWorkflowCommands } from "./workflow.ts";

type Standalone = (packageRoot: string, json: boolean) => Promise<number>;

const ID = ["<id>", 'a run\'s id, a prefix of it, its name, or "last"'] as const;
const TIMEOUT = [
  "--timeout <time>",
  "pause after this long: 90s, 10m, 2h; a bare number is milliseconds, and 0 sets none",
] as const;

/** One of Commander's errors, in the voice of Belay's own. */
function plainly(error: string): string {
  const text = error.trim().replace(/^error: /, "");
  return text.startsWith("too many arguments") ? `${text} Put quotes around a task or message.` : text;
}

function program(packageRoot: string, finish: (exitCode: number) => void): Command {
  const belay = new Command("belay")
    .description("Subagents for Pi that never lose work.")
    .version(JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")).version)
    .addHelpText("after", "\nExit codes: 0 done, 1 failed or in conflict, 2 refused, 3 paused.")
    .configureOutput({ outputError: (text) => warn(`belay: ${plainly(text)}`) })
    .exitOverride();
  const maker = subcommands(packageRoot, finish);
  /** For a command that leaves the user's runs alone. */
  const addAlone = (name: string, description: string, load: () => Promise<Standalone>): Command =>
    declare(belay, name, description).action(async ({ json }: Options) =>
      finish(await (await load())(packageRoot, Boolean(json))),
    );
  const add = (name: string, description: string, handle: Handler): Command =>
    maker.add(belay, name, description, handle);

  add(
    "run",
    "give a task to a child, and wait for it",
    async (commands, [task], { timeout, approve, detach, ...options }) =>
      launcher(
        commands,
        detach,
      )({
        approve: Boolean(approve),
        tasks: [
          readTask({
            ...options,
            task: await taskText(task),
            tools: options.tools?.split(/,(?![^()]*\))/),
            timeoutMs: readDuration(timeout, "--timeout"),
          }),
        ],
      }),
  )
    .argument(
      "[task]",
      'what the child should do; "-" or a pipe gives it on standard input; put "--" before a task that starts with "-"',
    )
    .option("--agent <name>", "the agent's profile (default: general)")
    .option("--mode <mode>", MODES.join(", "))
    .option("--tools <list>", "names with commas between: name allows exactly these, -name subtracts")
    .option("--name <name>", "a label for the run")
    .option("--model <model>", "provider/id, an id, or a word such as sonnet (default: Pi's)")
    .option("--thinking <level>", THINKING_LEVELS.join(", "))
    .option(...TIMEOUT)
    .option("--max-turns <turns>", "ask the child to wrap up after this many turns")
    .option("--verify <command>", "a shell command that must exit 0 on the result")
    .option("--schema <json>", "a JSON Schema that the answer must fit; --json gives the value as output")
    .option("--no-apply", "hold an isolated writer's changes for review")
    .option("--remote", "run it on a worker; your uncommitted files go to the git remote in your settings")
    .option(...APPROVE);

  add(
    "resume",
    "go on with a paused, failed or completed run",
    (commands, [id = "", text], { timeout, approve, detach }) =>
      launcher(
        commands,
        detach,
      )({
        approve: Boolean(approve),
        resume: commands.find(id).id,
        message: text?.trim() ? message(text, "message") : undefined,
        timeoutMs: readDuration(timeout, "--timeout"),
      }),
  )
    .argument(...ID)
    .argument("[message]", "what to tell the child")
    .option(...TIMEOUT)
    .option(...DETACH)
    .option(...APPROVE);
  add("pause", "pause an active run, in whichever process it is, and keep its work", pause).argument(...ID);
  add("steer", "tell an active run something, or answer its question", steer)
    .argument(...ID)
    .argument("<message>", "what to tell the child");

  add("ls", "list this project's runs", (commands) => commands.list()).alias("list");
  add("show", "show a run and its answer", async (commands, [id = ""], options) =>
    show(commands, await commands.latest(id), options),
  )
    .alias("status")
    .option("--follow", "print its tool calls until it ends, and exit with its code")
    .option("--html [file]", "export its transcript as a web page (default: belay-ID.html)")
    .argument(...ID);
  add("diff", "print a run's changes as a patch", async (commands, [id = ""]) =>
    commands.diff(await commands.latest(id)),
  ).argument(...ID);
  add("undo", "take a run's changes back, keeping later edits", async (commands, [id = ""], { all }) =>
    commands.report(await undoRun(commands.store, commands.find(id).id, Boolean(all))),
  )
    .argument(...ID)
    .option("--all", "also files that someone else may have changed at the same time");
  add("apply", "put a run's changes into the tree", (commands, [id = ""], options) =>
    commands.land("apply", commands.find(id), options),
  )
    .argument(...ID)
    .option("--markers", "write a conflict into the files, for you to settle")
    .option("--no-verify", "skip the run's verify command")
    .option(...APPROVE);
  add("discard", "drop a run's unapplied changes and its workspace", async (commands, [id = ""]) =>
    commands.report(await discardRun(commands.store, commands.find(id).id)),
  ).argument(...ID);
  add("stop", "end and retire a run; one in conflict has its merge tried again", stop)
    .argument(...ID)
    .option(...APPROVE);
  add("gc", "in every project, remove spare workspaces and old finished runs, never unapplied work", (commands) =>
    commands.gc(),
  );
  add("agents", "list the agents, or show why one keeps or loses each tool", (commands, [name]) =>
    commands.agents(name),
  ).argument("[name]", "an agent's name");
  add("audit", "list the risky calls that were asked for in this project", (commands, _args, { all }) =>
    audit(commands, Boolean(all)),
  ).option("--all", "in every project");

  addRemoteCommands(belay, maker);
  addWorkflowCommands(belay.command("workflow").description("list, run and resume workflows"), maker);
  const run = belay.commands.find((command) => command.name() === "run");
  addScheduleCommands(belay.command("schedule").description("run tasks and workflows later"), maker, run);
  // Only now, since a schedule takes the other options of "run".
  run?.option(...DETACH);

  addAlone(
    "doctor",
    "check the set-up, and say how to mend what is wrong",
    async () => (await import("./doctor.ts")).doctor,
  );
  addAlone(
    "demo",
    "see Belay work in a throwaway repository, with a scripted model and no API key",
    async () => (await import("./demo.ts")).demo,
  );
  addExamples(belay);
  return belay;
}

export async function main(argv: readonly string[], packageRoot: string): Promise<number> {
  // A reader such as `head` may close the pipe early.
  process.stdout.on("error", () => {});
  let exitCode: number = EXIT.done;
  try {
    await program(resolve(packageRoot), (code) => {
      exitCode = code;
    }).parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError && !error.exitCode) return EXIT.done;
    // Commander has printed its own message.
    if (!(error instanceof CommanderError)) warn(`belay: ${messageOf(error)}`);
    if (argv.includes("--json")) printJson({ error: plainly(messageOf(error)) });
    return error instanceof Refusal || error instanceof CommanderError ? EXIT.refused : EXIT.failed;
  }
}
