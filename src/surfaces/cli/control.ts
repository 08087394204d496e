// The commands for a run that is active in another process.
import type { Command } from "commander";
import { message } from "../../contract/task.ts";
import type { Done } from "../../runs/actions.ts";
import { isUnattended } from "../../runs/away.ts";
import { control } from "../../runs/control.ts";
import type { RunRecord } from "../../store/record.ts";
import type { Order } from "../../store/requests.ts";
import { printDone } from "./output.ts";
import { inPi } from "./pi-process.ts";
import { type Add, type Cli, type Handler, RUN_ID, runNamed } from "./subcommands.ts";

/** Has the run's owner carry out `order`. A run that was left with the workers gets one for that long. */
export async function orderOwner(cli: Cli, record: RunRecord, order: Order): Promise<Done> {
  const { store, packageRoot } = cli;
  if (!isUnattended(store, record)) return control(store, record.id, order);
  await inPi(packageRoot, { attend: [record.id], order });
  const after = runNamed(cli, record.id);
  const failure = after.away?.trouble;
  const done =
    order.action === "steer" && after.away ? "The message goes into its next turn." : `The run is ${after.status}.`;
  const kept =
    order.action === "steer" ? 'The message is kept, and "belay collect" sends it.' : `"${order.action}" was not done.`;
  return { record: after, ok: !failure, message: failure ? `${failure} ${kept}` : done };
}

const pause: Handler = async (cli, [id]) =>
  printDone(cli, await orderOwner(cli, runNamed(cli, id), { action: "pause" }));

const steer: Handler = async (cli, [id, text]) =>
  printDone(cli, await orderOwner(cli, runNamed(cli, id), { action: "steer", message: message(text, "message") }));

export function addControlCommands(belay: Command, add: Add): void {
  add(belay, "pause", "pause an active run, in whichever process it is, and keep its work", pause).argument(...RUN_ID);
  add(belay, "steer", "tell an active run something, or answer its question", steer)
    .argument(...RUN_ID)
    .argument("<message>", "what to tell the child");
}
