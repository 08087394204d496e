import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, CommanderError } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import { messageOf } from "../../text/plain.ts";
import { addExamples } from "./help.ts";
import { addLaunchCommands } from "./launch.ts";
import { EXIT, printJson, warn } from "./output.ts";
import { addRemoteCommands } from "./remote.ts";
import { addRightsCommands } from "./rights.ts";
import { addScheduleCommands } from "./schedule.ts";
import { addShowCommands } from "./show.ts";
import { APPROVE, adder, declare, type Options } from "./subcommands.ts";
import { addVerbCommands } from "./verbs.ts";
import { addWorkflowCommands } from "./workflow.ts";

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
  const add = adder(packageRoot, finish);
  addLaunchCommands(belay, add);
  addShowCommands(belay, add);
  addVerbCommands(belay, add);
  addRightsCommands(belay, add);
  addRemoteCommands(belay, add);
  addWorkflowCommands(belay, add);
  addScheduleCommands(belay, add);

  // These two leave the user's runs alone.
  declare(belay, "doctor", "check the set-up, and say how to mend what is wrong")
    .action(async (options: Options) => finish(await (await import("./doctor.ts")).doctor(packageRoot, options)))
    .option("--verify <command>", "also try this command in a fresh view, as a writer's verify")
    .option("--checkout", "run that command in the checkout too, without asking, and compare")
    .option(...APPROVE);
  declare(belay, "demo", "see Belay work in a throwaway repository, with a scripted model and no API key").action(
    async ({ json }: Options) => finish(await (await import("./demo/demo.ts")).demo(packageRoot, Boolean(json))),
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
