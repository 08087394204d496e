import { randomUUID } from "node:crypto";
import type { Command, CommandResult } from "../drivers/child.ts";
import { messageOf, shellWord } from "../text/plain.ts";
import { textOf } from "./child/gate.ts";
import type { AnyTool } from "./child/tools.ts";
import type { Host } from "./host.ts";
import { Shell } from "./shell.ts";

const OUTPUT_KEPT = 8000;

/** Asks the parent's permission hooks, as for a `bash` call of its own. They may rewrite the command. */
async function askPermissionHooks({ session }: Host, command: string): Promise<{ command: string; blocked?: string }> {
  const input = { command };
  try {
    const answer = await session.extensionRunner.emitToolCall({
      type: "tool_call",
      toolName: "bash",
      toolCallId: `belay_${randomUUID()}`,
      input,
    });
    return { ...input, blocked: answer?.block ? (answer.reason ?? "An extension blocked it.") : undefined };
  } catch (error) {
    return { ...input, blocked: messageOf(error) };
  }
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
    work.then(resolve, reject);
  });
}

export const askHooks = (host: Host, command: string, signal: AbortSignal) =>
  unlessAborted(askPermissionHooks(host, command), signal);

/** Runs a `verify` or `setup` command. Nothing that it starts outlives it. */
export async function runCommand(host: Host, spec: Command): Promise<CommandResult> {
  const { session, sdk } = host;
  const { command, blocked } = spec.asParent
    ? await askHooks(host, spec.command, spec.signal)
    : { command: spec.command, blocked: undefined };
  if (blocked) return { ok: false, blocked: true, ending: "was blocked", output: blocked };

  const { isolation } = spec;
  const shell = new Shell(host, spec.run, isolation && (() => isolation));
  // If an extension has replaced the parent's shell, the parent's rights are that extension's.
  const replaced = spec.asParent && !shell.isConfined && session.extensionRunner.getToolDefinition("bash");
  const tool =
    replaced ||
    sdk.createBashToolDefinition(spec.cwd, {
      operations: shell,
      commandPrefix: session.settingsManager.getShellCommandPrefix(),
    });
  const timeout = AbortSignal.timeout(spec.timeoutMs);
  const signal = AbortSignal.any([spec.signal, timeout]);
  const id = `belay_${randomUUID()}`;
  const ctx = Object.create(session.extensionRunner.createToolContext(id, signal), { cwd: { value: spec.cwd } });
  try {
    const input = { command: replaced ? `cd ${shellWord(spec.cwd)} || exit\n${command}` : command };
    const { content, isError } = await shell.notingLogs(tool as AnyTool).execute(id, input, signal, undefined, ctx);
    return { ok: !isError, ending: isError ? "failed" : "passed", output: textOf(content).slice(-OUTPUT_KEPT) };
  } catch (error) {
    const ending = timeout.aborted ? `was ended after "verifyMs" (${spec.timeoutMs} ms)` : "failed";
    return { ok: false, ending, output: messageOf(error).slice(-OUTPUT_KEPT) };
  } finally {
    await shell.endAll();
  }
}
