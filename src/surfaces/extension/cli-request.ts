import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../base/files.ts";
import { isAlive } from "../../base/owner.ts";
import { type AnyRequest, type CliReply, type Detached, REPLY_FILE, REQUEST_FILE } from "../../contract/cli.ts";
import { Refusal } from "../../contract/refusal.ts";
import { runDetached } from "../../runs/detach.ts";
import { messageOf } from "../../text/plain.ts";
import type { BelaySession } from "./session.ts";

const CHECK_MS = 250;

/** Carries out the request of the process that started this Pi. */
export async function serveCli(folder: string, load: () => Promise<BelaySession>): Promise<void> {
  const binary = process.ppid;
  let isAwaited = (): boolean => process.ppid === binary;
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  const reply = (value: CliReply): void =>
    isAwaited() ? writeAtomically(join(folder, REPLY_FILE), JSON.stringify(value)) : remove();
  let watch: NodeJS.Timeout | undefined;
  try {
    const request: AnyRequest | Detached = JSON.parse(readFileSync(join(folder, REQUEST_FILE), "utf8"));
    if ("detach" in request) isAwaited = () => isAlive({ pid: request.starter, seenAt: Date.now() });
    const session = await load();
    // If the binary is killed, no one is left to report to.
    if (!("detach" in request)) watch = setInterval(() => isAwaited() || session.close(), CHECK_MS);
    await session.cli.awaitTools();
    if ("detach" in request) {
      await runDetached(request, (report) => reply({ result: { report } }));
      // The starter removes the folder, unless it is killed before it has read the reply.
      if (!isAwaited()) remove();
    } else if ("inspect" in request) reply({ result: await session.cli.inspect(request) });
    else if ("schedule" in request) reply({ result: await session.cli.addSchedule(request.schedule) });
    else if ("shell" in request || "trial" in request)
      await session.cli.runInView(request, (result) => reply({ result }));
    else await session.cli.run(request, (result) => reply({ result }));
  } catch (error) {
    reply(error instanceof Refusal ? { refusal: error.message } : { error: messageOf(error) });
  } finally {
    clearInterval(watch);
  }
}
