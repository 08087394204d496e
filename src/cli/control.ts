// The commands for a run that is active in another process.
import type { CliRequest } from "../contract/cli.ts";
import { isActive } from "../contract/run.ts";
import { message } from "../contract/task.ts";
import { control } from "../runs/control.ts";
import { detachRun } from "../runs/detach.ts";
import type { Commands } from "./commands.ts";
import { EXIT, print, printJson, warn } from "./output.ts";
import type { Handler } from "./subcommands.ts";

export const DETACH = ["--detach", "go on with no terminal; print the run's id once it has begun"] as const;

/** A pipe gets the id alone. */
async function detach({ packageRoot, json }: Commands, request: CliRequest): Promise<number> {
  const { run } = await detachRun(packageRoot, request, process.cwd());
  if (json) {
    printJson(run);
  } else {
    print(run.id);
    warn(`Detached. Next: ${["show", "pause", "stop"].map((command) => `belay ${command} ${run.id}`).join("  |  ")}`);
  }
  return EXIT.done;
}

export const launcher =
  (commands: Commands, isDetached: unknown) =>
  (request: CliRequest): Promise<number> =>
    isDetached ? detach(commands, request) : commands.launch(request);

export const pause: Handler = async (commands, [id = ""]) =>
  commands.report(await control(commands.store, commands.find(id).id, { action: "pause" }));

export const steer: Handler = async (commands, [id = "", text]) =>
  commands.report(
    await control(commands.store, commands.find(id).id, { action: "steer", message: message(text, "message") }),
  );

export const stop: Handler = async (commands, [id = ""], options) => {
  const record = commands.find(id);
  if (!isActive(record)) return commands.land("stop", record, options);
  return commands.report(await control(commands.store, record.id, { action: "stop" }));
};
