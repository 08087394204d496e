import type { RunRecord } from "../../store/record.ts";
import type { Reporting } from "../extension/delivery.ts";

/** A command, or a key's action in the live view, that is still at work. */
export interface PendingCommand {
  text: string;
  isFromKey?: boolean;
  cancel(): void;
}

/** Lists `work` as pending while it lasts, so that the user can cancel it. */
export function cancellable<T>(
  pending: PendingCommand[],
  about: Omit<PendingCommand, "cancel">,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const cancelling = new AbortController();
  const command = { ...about, cancel: () => cancelling.abort() };
  pending.push(command);
  return work(cancelling.signal).finally(() => pending.splice(pending.indexOf(command), 1));
}

/** What a command has started. With `goesOn`, that is a run, which "pause" halts and "cancel" leaves alone. */
export interface Started {
  ended: Promise<unknown>;
  goesOn?: boolean;
}

export interface SlashContext extends Reporting {
  /** Aborts when the user cancels the command. */
  signal: AbortSignal;
  /** The commands before this one that are still at work, oldest first. */
  pending: readonly PendingCommand[];
  /** Shows text to the user, not to the model. Pi lets the next such text replace it, so say all of a result at once. */
  say(text: string): void;
  /** Shows a fault. It stays on the screen. */
  fail(text: string): void;
  /** True where there is no one to ask: there, the command itself is the consent. */
  confirm(title: string, message: string): Promise<boolean>;
}

export interface Subcommand {
  usage: string;
  /** Set if it takes a run: those that completion offers. */
  fits?(record: RunRecord): boolean;
  run(rest: string, context: SlashContext): Promise<Started | undefined>;
}

/** The first word, and the rest as it was typed. */
export function splitWord(text: string): [string, string] {
  const [, word = "", rest = ""] = /^\s*(\S*)\s*(.*)$/s.exec(text) ?? [];
  return [word, rest];
}
