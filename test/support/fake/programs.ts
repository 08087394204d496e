// The ways to start the fake Pi. Each runs inside a fake process.
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CLI_COMMAND, CLI_FOLDER, REPLY_FILE, REQUEST_FILE } from "../../../src/contract/cli.ts";
import { resultOf } from "../../../src/pi/program.ts";
import { FakePi } from "./pi.ts";
import { currentProcess, FakeProcess } from "./process.ts";

export const printEvent = (event: object, stdout = process.stdout) => void stdout.write(`${JSON.stringify(event)}\n`);

/** Pi quits when `work` is done, or when the test is over. */
async function runPi(pi: FakePi, work: () => Promise<unknown>) {
  const over = once(currentProcess().teardown.signal, "abort");
  await pi.start();
  await Promise.race([work(), over]);
  await pi.dispose();
  return 0;
}

/** `pi -p PROMPT`. */
export function printMode(pi: FakePi, prompt: string) {
  return runPi(pi, () => pi.prompt(prompt).then(() => pi.idle()));
}

/** `pi --mode rpc`, which ends with its input. `reload` is not a command of the real one. */
export function rpcMode(pi: FakePi) {
  const commands = {
    prompt: ({ message }) => pi.prompt(message),
    abort: () => pi.abort(),
    reload: () => pi.reload(),
    get_state() {},
  };
  const serve = async (line: string) => {
    const command = JSON.parse(line);
    if (command.type === "extension_ui_response") return pi.ui.answer(command);
    await commands[command.type](command);
    printEvent({ type: "response", id: command.id, success: true });
  };
  const self = currentProcess();
  return runPi(pi, () =>
    once(
      createInterface(self.stdin).on("line", (line) => self.run(() => serve(line))),
      "close",
    ),
  );
}

/** Stands in for the function of this name with which the `belay` binary starts Pi. */
export async function inPi(_packageRoot: string, request: object, cwd = process.cwd()) {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  const { stderr, teardown } = currentProcess();
  try {
    writeFileSync(join(folder, REQUEST_FILE), JSON.stringify(request));
    await Object.assign(new FakeProcess(cwd), { stdout: stderr, stderr, teardown }).run(() => {
      process.env[CLI_FOLDER] = folder;
      return printMode(new FakePi(cwd, ["--no-session"], "print", () => {}), `/${CLI_COMMAND}`);
    });
    return resultOf(readFileSync(join(folder, REPLY_FILE), "utf8"));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
