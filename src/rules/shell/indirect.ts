// Commands that make the shell, or another program, run something that their own name does not tell.

import type { SimpleCommand } from "./command.ts";
import { programName } from "./patterns.ts";

/** Bash's builtins that run text as code, set variables, or change what a later word means. */
const CHANGES_THE_SHELL = new Set(
  [
    ". alias bind builtin compgen complete compopt declare enable eval exec export fc getopts hash history jobs let",
    "local mapfile read readarray readonly set shopt source trap typeset unalias unset",
  ].flatMap((line) => line.split(" ")),
);
const SHELLS = /^((a|ba|rba|da|z|k|mk|c|tc|fi)?sh|pwsh|powershell)(\.exe)?$/;
const WRAPPERS = /^(sudo|doas|env|nohup|nice|ionice|time|timeout|xargs|setsid|stdbuf|busybox|find)$/;

/** The commands that a wrapper such as `sudo` may start. Its options are not known, so any word may be the program. */
export function wrappedBy({ text, words, openEnd }: SimpleCommand): SimpleCommand[] {
  const program = programName(words[0] ?? "");
  if (!WRAPPERS.test(program)) return [];
  const addsWords = program === "find" || words.some((word) => programName(word) === "xargs");
  return words.flatMap((_word, at) => {
    const mayStart = program === "find" ? /^-(exec|ok)(dir)?$/.test(words[at - 1] ?? "") : at > 0;
    return mayStart ? { text, words: words.slice(at), openEnd: openEnd ?? (addsWords ? "" : undefined) } : [];
  });
}

function runsUnseenCode({ words: [name = "", ...args], openEnd }: SimpleCommand): boolean {
  const [first] = args;
  const program = programName(name);
  // A shell may run a script from a file, as any program may. It may not take one from an argument or its input.
  if (SHELLS.test(program)) return first === undefined || /^[-+]|(^|\/)(dev|proc)\//.test(first);
  if (program === "env" && args.some((arg) => /=|^-\w*S|^--s/.test(arg))) return true;
  return WRAPPERS.test(program) && program !== "find" && openEnd !== undefined;
}

export function isBuiltAtRunTime(command: SimpleCommand): boolean {
  const { words, openEnd } = command;
  const [name, first] = words;
  if (name === undefined || CHANGES_THE_SHELL.has(name) || name.startsWith("%")) return true;
  if (name === "command") return first !== "-v" && first !== "-V";
  // These can take the name of a variable. Bash may then set it, or run a substitution in its index.
  if (name === "printf") {
    const format = first === "--" ? words[2] : first;
    return format === undefined || first?.startsWith("-v") || /%[^a-z%]*[hjltz]*n/i.test(format);
  }
  if (name === "test" || name === "[") return openEnd !== undefined || words.some((word) => /^-[vR]$/.test(word));
  if (name === "wait") return openEnd !== undefined || first !== undefined;
  return [command, ...wrappedBy(command)].some(runsUnseenCode);
}
