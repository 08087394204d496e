import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";

const seed = Number(process.env.FUZZ_SEED ?? 1);

/** For one input. Reading a megabyte once stays far below both, and reading it once for each byte is far above. */
const CAPS = { ms: 30_000, megabytes: 512 };

/**
 * Checks a claim in a thread, since nothing else can stop a regular expression or survive a full heap. `scale`
 * multiplies the number of inputs that the claim draws.
 */
export async function check(module: URL, name: string, scale: number, caps: Partial<typeof CAPS> = {}) {
  const { ms, megabytes } = { ...CAPS, ...caps };
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-fuzz-")));
  const worker = new Worker(new URL("worker.ts", import.meta.url), {
    workerData: { module: module.href, name, seed, scale, folder },
    resourceLimits: { maxOldGenerationSizeMb: megabytes, stackSizeMb: 1 },
    execArgv: [],
  });
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  let deadline: NodeJS.Timeout | undefined;
  let latest = "";
  const fail = (cause: string) => reject(new Error(`${cause}\nFUZZ_SEED=${seed}, last input: ${latest}`));
  worker.on("message", (input) => {
    latest = input;
    clearTimeout(deadline);
    deadline = setTimeout(fail, ms, `No end after ${ms} ms.`);
  });
  worker.on("error", (error: Error) => fail(`${error.message}\n${(error.cause as Error | undefined)?.stack ?? ""}`));
  worker.on("exit", (code) => (code ? fail(`The thread ended with code ${code}.`) : resolve()));
  try {
    await promise;
  } finally {
    await worker.terminate();
    clearTimeout(deadline);
    rmSync(folder, { recursive: true, force: true });
  }
}
