import type { Command } from "commander";
import { Refusal } from "../../contract/refusal.ts";
import { summary } from "../../reports/terminal.ts";
import { checkDepth } from "../../runs/launch/launch.ts";
import { checkHasView } from "../../runs/shell.ts";
import { shellWord } from "../../text/plain.ts";
import { printJson, printRuns, warn } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, APPROVE, type Handler, RUN_ID, runNamed } from "./subcommands.ts";

/** One word is a line for the shell. Several are a program and its arguments, which the user's shell has split already. */
const lineOf = (words: readonly string[]): string | undefined =>
  words.length > 1 ? words.map(shellWord).join(" ") : words[0];

const shell: Handler = async (cli, [id, ...words], { approve }) => {
  checkDepth();
  const command = lineOf(words);
  if (command?.trim() === "") throw new Refusal('The command is empty. Give one after "--", or none for a shell.');
  if (cli.json && !command) throw new Refusal("--json needs a command: belay shell ID --json -- COMMAND");
  const record = runNamed(cli, id);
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

export function addShellCommand(belay: Command, add: Add): void {
  add(belay, "shell", "open a shell, or run one command, in an isolated run's view; edits are kept as the run's", shell)
    .argument(...RUN_ID)
    .argument("[command...]", 'after "--": a program and its arguments, or one quoted line for the shell')
    .option(...APPROVE);
}
