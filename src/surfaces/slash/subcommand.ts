import type { RunRecord } from "../../store/record.ts";
import type { Reporting } from "../extension/delivery.ts";

export interface PendingCommand {
  text: string;
  cancel(): void;
}

export interface SlashContext extends Reporting {
  /** Aborts when the user cancels the command. */
  signal: AbortSignal;
  /** The commands before this one that are still at work, oldest first. */
  pending: readonly PendingCommand[];
  /** Shows text to the user, not to the model. */
  say(text: string): void;
  /** True where there is no one to ask: there, the command itself is the consent. */
  confirm(title: string, message: string): Promise<boolean>;
}

export interface Subcommand {
  usage: string;
  /** Set if it takes a run: those that completion offers. */
  fits?(record: RunRecord): boolean;
  /** May return a promise for the end of what it started. */
  run(rest: string, context: SlashContext): Promise<{ ended?: Promise<unknown> } | undefined>;
}

/** The first word, and the rest as it was typed. */
export function splitWord(text: string): [string, string] {
  const [, word = "", rest = ""] = /^\s*(\S*)\s*(.*)$/s.exec(text) ?? [];
  return [word, rest];
}
