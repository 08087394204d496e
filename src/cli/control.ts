// The commands for a run that is active in another process.
import type { CliRequest } from "../contract/cli.ts";
import { isActive } from "../contract/run.ts";
import { message } from "../contract/task.ts";
import { isUnattended } from "../runs/away.ts";
import { control } from "../runs/control.ts";
import { detachRun } from "../runs/detach.ts";
import type { RunRecord } from "../store/record.ts";
import type { Order } from "../store/requests.ts";
import type { Commands } from "./commands.ts";
import { EXIT, print, printJson, warn } from "./output.ts";
import { attendInPi } from "./pi-process.ts";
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

/** Has the run's owner carry out `order`. A run that was left with the workers gets one for that long. */
async function give(commands: Commands, record: RunRecord, order: Order): Promise<number> {
  const { store, packageRoot } = commands;
  if (!isUnattended(store, record)) return commands.report(await control(store, record.id, order));
  await attendInPi(packageRoot, { attend: [record.id], order });
  const after = commands.find(record.id);
  const failure = after.away?.trouble;
  const done =
    order.action === "steer" && after.away ? "The message goes into its next turn." : `The run is ${after.status}.`;
  const kept =
    order.action === "steer" ? 'The message is kept, and "belay collect" sends it.' : `"${order.action}" was not done.`;
  return commands.report({ record: after, ok: !failure, message: failure ? `${failure} ${kept}` : done });
}

export const pause: Handler = (commands, [id = ""]) => give(commands, commands.find(id), { action: "pause" });

export const steer: Handler = (commands, [id = "", text]) =>
  give(commands, commands.find(id), { action: "steer", message: message(text, "message") });

export const stop: Handler = (commands, [id = ""], options) => {
  const record = commands.find(id);
  return isActive(record) ? give(commands, record, { action: "stop" }) : commands.land("stop", record, options);
};
