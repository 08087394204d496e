import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CLI_COMMAND, CLI_FOLDER, type CliReply, REPLY_FILE } from "../../contract/cli.ts";

const PROBE = "belay:stood-down";

/** All that Belay does in a Pi that is too old: say so, once. To throw would keep Pi itself from starting. */
export function standDown(pi: ExtensionAPI, found: string, oldest: string): void {
  // The CLI names its own copy of Belay, and the user's Pi may have another installed.
  const probe = { said: false };
  pi.events.emit(PROBE, probe);
  if (probe.said) return;
  pi.events.on(PROBE, (asked) => Object.assign(asked as object, { said: true }));

  const refusal = `Belay needs Pi ${oldest} or later, and is off in this Pi (${found}). Run "pi update".`;
  const cliFolder = process.env[CLI_FOLDER];
  if (cliFolder) {
    // Pi would send an unknown command to the model.
    pi.registerCommand(CLI_COMMAND, {
      handler: async () => writeFileSync(join(cliFolder, REPLY_FILE), JSON.stringify({ refusal } satisfies CliReply)),
    });
  } else {
    pi.on("session_start", (_event, ctx) => (ctx.hasUI ? ctx.ui.notify(refusal, "warning") : console.error(refusal)));
  }
}
