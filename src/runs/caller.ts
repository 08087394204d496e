import { Refusal } from "../contract/refusal.ts";
import type { Ceiling } from "../contract/schedule.ts";

/** Who asks the service for something, and on what terms. */
export interface Caller {
  /** Cancels what was asked for. A run of this process that is being waited for is paused. */
  signal: AbortSignal;
  /** Lowers the parent's rights to those of whoever asked for this earlier, as the creator of a schedule did. */
  ceiling?: Ceiling;
  /** The user's word, from the command line, for the project's code that this needs. */
  approved?: boolean;
  /** Set for a workflow's script. Its `apply` is no one's word that the work may land on whatever branch is there. */
  isScript?: boolean;
  /** From the user's flag. It takes the place of the setting. */
  quotaWaitMs?: number;
  /** Set if no one asks now, and a run goes on by itself. That renews none of its caps. */
  isWake?: boolean;
  /** When the user asked, if that was not just now, as for the steps of a workflow. */
  askedAt?: number;
  /** Set for a model. It throws unless the model may run the shell command that its request amounts to. */
  permit?(command: string): Promise<void>;
  /** Outside Pi: told whom a verb is waiting for. */
  onWait?(text: string): void;
}

/** For a caller that has no way to cancel. */
export const noSignal = (): AbortSignal => new AbortController().signal;

export function checkNotCancelled({ signal }: Caller): void {
  if (signal.aborted) throw new Refusal("It was cancelled, so nothing was done.");
}
