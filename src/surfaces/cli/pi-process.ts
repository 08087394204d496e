import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textIfExists } from "../../base/files.ts";
import { type AnyRequest, CLI_FOLDER, REPLY_FILE, REQUEST_FILE, type ResultOf } from "../../contract/cli.ts";
import { Refusal } from "../../contract/refusal.ts";
import { CHECK_PI, resultOf, SERVE_ARGS, spawnPi } from "../../pi/program.ts";

/** Longer than Pi waits for an MCP server. */
const INQUIRY_MS = 120_000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs a request in the user's own Pi set-up, with no parent model. A signal to this process pauses the run. */
export async function inPi<Request extends AnyRequest>(
  packageRoot: string,
  request: Request,
  cwd?: string,
): Promise<ResultOf<Request>> {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  let pi: ChildProcess | undefined;
  // Always SIGINT: Ctrl-C reaches Pi directly as well, and a second SIGTERM would make it exit without pausing.
  const pause = (): void => void pi?.kill("SIGINT");
  try {
    writeFileSync(join(folder, REQUEST_FILE), JSON.stringify(request));
    pi = spawnPi(packageRoot, SERVE_ARGS, {
      cwd,
      env: { ...process.env, [CLI_FOLDER]: folder },
      // The last two are `USERS_STREAMS`.
      stdio: ["ignore", process.stderr, process.stderr, ...("shell" in request ? [0, 1] : [])],
      ...("inspect" in request && { timeout: INQUIRY_MS, killSignal: "SIGKILL" }),
    });
    for (const signal of SIGNALS) process.on(signal, pause);
    const [code, signal] = await once(pi, "exit");
    const text = textIfExists(join(folder, REPLY_FILE));
    if (!text && code === 1) throw new Refusal(`Pi could not start; its message is above. ${CHECK_PI}`);
    if (!text)
      throw new Error(
        `Pi ended (${signal ?? `exit code ${code}`}) without a result. ${"inspect" in request ? CHECK_PI : '"belay ls" shows any run that it began.'}`,
      );
    return resultOf(text);
  } finally {
    for (const signal of SIGNALS) process.off(signal, pause);
    rmSync(folder, { recursive: true, force: true });
  }
}
