import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  type CliReply,
  type CliRequest,
  type Inquiry,
  REPLY_FILE,
  REQUEST_FILE,
  type ScheduleAdd,
  type WorkflowStart,
} from "../contract/cli.ts";
import { Refusal } from "../contract/refusal.ts";
import { messageOf } from "../text/plain.ts";
import type { BelaySession } from "./session.ts";

const CHECK_MS = 250;

/** Carries out the request of the `belay` binary that started this Pi. */
export async function serveCli(folder: string, load: () => Promise<BelaySession>): Promise<void> {
  const binary = process.ppid;
  const reply = (value: CliReply): void => {
    if (process.ppid === binary) writeFileSync(join(folder, REPLY_FILE), JSON.stringify(value));
    else rmSync(folder, { recursive: true, force: true });
  };
  let watch: NodeJS.Timeout | undefined;
  try {
    const session = await load();
    // If the binary is killed, no one is left to report to.
    watch = setInterval(() => process.ppid !== binary && session.close(), CHECK_MS);
    const request: CliRequest | WorkflowStart | ScheduleAdd | Inquiry = JSON.parse(
      readFileSync(join(folder, REQUEST_FILE), "utf8"),
    );
    await session.awaitTools();
    if ("inspect" in request) reply({ result: await session.inspect(request) });
    else if ("schedule" in request) reply({ result: await session.addSchedule(request.schedule) });
    else await session.runForCli(request, (result) => reply({ result }));
  } catch (error) {
    reply(error instanceof Refusal ? { refusal: error.message } : { error: messageOf(error) });
  } finally {
    clearInterval(watch);
  }
}
