/** One program with its arguments, as far as the text of a command line tells them. */
export interface SimpleCommand {
  /** As it was written. */
  text: string;
  /** The words before the first that the shell will expand, without their quotes. */
  words: readonly string[];
  /** Set if a word will be expanded: the text that it starts with. Anything may follow that. */
  openEnd?: string;
}

/** Every simple command of a command line, or why they cannot all be known. `obstacle` completes "It has …". */
export type ShellReading = { commands: readonly SimpleCommand[] } | { obstacle: string };
