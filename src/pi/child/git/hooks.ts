// Permission hooks know `bash`, not `belay_git`. Pi hands one event from each extension to the next, so an extension
// before the others rewrites the call as `bash`, and one after them turns it back.

import type { Extension, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { GIT_TOOL } from "../../../rules/rights/capability.ts";
import { quoted, shellWord } from "../../../text/plain.ts";
import type { Host } from "../../host.ts";
import { extensionWithHandlers } from "../extensions.ts";
import { fromSubcommand } from "./arguments.ts";
import type { GitReader } from "./reader.ts";

interface CallEvent {
  toolName: string;
  input: { args?: string[]; command?: unknown };
}

/** A piece of a word that a shell would not expand. */
const PLAIN_PIECE = /[\w@%+=:,./^-]|(?<=\w)~|'[^']*'|"[^"$`\\!]*"|\\[^\n]/g;
const PLAIN_WORD = new RegExp(`(?:${PLAIN_PIECE.source})+`, "g");

export const commandOf = (args: readonly string[]): string => ["git", ...fromSubcommand(args)].map(shellWord).join(" ");

/** The arguments of a command that is one call of git, and needs no shell. */
export function argumentsOf(command: string): string[] | undefined {
  if (/[^ \t]/.test(command.trim().replace(PLAIN_WORD, ""))) return undefined;
  const unquoted = (piece: string): string =>
    piece.length === 1 ? piece : piece.slice(1, piece.startsWith("\\") ? undefined : -1);
  const [program, ...args] = (command.match(PLAIN_WORD) ?? []).map((word) => word.replace(PLAIN_PIECE, unquoted));
  return program === "git" ? args : undefined;
}

const blocked = (reason: string): ToolCallEventResult => ({ block: true, reason: `This call did not run: ${reason}` });

/** `extensions`, which now see each call of `belay_git`, and its result, as those of `bash`. */
export function showingGitAsBash(host: Host, extensions: readonly Extension[], reader: GitReader): Extension[] {
  const inputs = new WeakMap<CallEvent, CallEvent["input"]>();
  const showAsBash = async (data: unknown): Promise<undefined> => {
    const event = data as CallEvent;
    if (event.toolName !== GIT_TOOL) return;
    inputs.set(event, event.input);
    Object.assign(event, { toolName: "bash", input: { command: commandOf(event.input.args ?? []) } });
  };
  const restoreGitCall = async (data: unknown): Promise<ToolCallEventResult | undefined> => {
    const event = data as CallEvent;
    if (event.toolName === GIT_TOOL) return blocked("this Pi did not show it to the permission hooks as a command.");
    const input = inputs.get(event);
    if (!input) return undefined;
    const { command } = event.input;
    Object.assign(event, { toolName: GIT_TOOL, input });
    if (command === commandOf(input.args ?? [])) return undefined;
    const args = typeof command === "string" ? argumentsOf(command) : undefined;
    if (!args)
      return blocked(`an extension rewrote it to ${quoted(command)}, which needs a shell. Use your other tools.`);
    input.args = args;
    return undefined;
  };
  // The child's first call of any tool is the earliest moment at which its workspace is sure to be there. A failure
  // shows when git is called.
  const pin = async (): Promise<undefined> => void reader.pin().catch(() => {});
  const before: Extension["handlers"] = new Map([
    ["tool_call", [pin, showAsBash]],
    ["tool_result", [showAsBash]],
  ]);
  const after: Extension["handlers"] = new Map([["tool_call", [restoreGitCall]]]);
  return [
    extensionWithHandlers(host, "<belay:git-as-bash>", before),
    ...extensions,
    extensionWithHandlers(host, "<belay:git>", after),
  ];
}
