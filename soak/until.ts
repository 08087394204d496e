import { setTimeout as sleep } from "node:timers/promises";

/** Far more than anything in a round takes, even on a busy machine. */
const HANG_MS = 120_000;

export async function until(what: string, isSo: () => boolean): Promise<void> {
  const end = performance.now() + HANG_MS;
  while (!isSo()) {
    if (performance.now() > end) throw new Error(`hang: waited in vain until ${what}`);
    await sleep(25);
  }
}
