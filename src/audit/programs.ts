// What the report knows about common programs.

export interface ProgramCall {
  /** Without its folder. */
  program: string;
  args: string[];
}

const WRAPPERS = /^(sudo|doas|env|command|exec|nohup|nice|time|timeout|xargs|if|then|elif|else|while|until|do|[!{])$/;
const SHELLS = /^((ba|da|z|k|fi)?sh|pwsh|powershell|eval|source|\.|iex|invoke-expression)$/;
const INTERPRETERS = /^(python[\d.]*|node|perl|ruby|php)$/;

const nameOf = (word: string): string => word.slice(word.lastIndexOf("/") + 1).toLowerCase();

/** Looks past variables, keywords and wrappers such as `sudo`. */
export function programCallOf(words: readonly string[]): ProgramCall {
  const isProgram = (word: string, at: number): boolean =>
    !WRAPPERS.test(nameOf(word)) && !/^(\w+=|-|\d)/.test(word) && !/^-[ugI]$/.test(words[at - 1] ?? "");
  const at = words.findIndex(isProgram);
  return at < 0 ? { program: "", args: [] } : { program: nameOf(words[at] ?? ""), args: words.slice(at + 1) };
}

function hasFlag(args: readonly string[], short: RegExp, long: string): boolean {
  return args.some((arg) => arg === long || (/^-[a-z]+$/i.test(arg) && short.test(arg)));
}

function gitDestroys(all: readonly string[]): boolean {
  const at = all.findIndex((arg, index) => !arg.startsWith("-") && !/^-c$/i.test(all[index - 1] ?? ""));
  const args = all.slice(at + 1);
  const forced = hasFlag(args, /f/, "--force");
  switch (all[at]) {
    case "reset":
      return args.includes("--hard");
    case "clean":
      return forced && !hasFlag(args, /n/, "--dry-run");
    case "push":
      return forced || args.some((arg) => /^([+:]|--force-|--delete$|-d$|--mirror$)/.test(arg));
    case "checkout":
      return forced || args.includes("--") || args.includes(".");
    case "restore":
      return !args.includes("--staged") || args.includes("--worktree");
    case "branch":
      return args.includes("-D");
    case "stash":
      return args[0] === "drop" || args[0] === "clear";
    default:
      return all[at] === "filter-branch" || all[at] === "filter-repo";
  }
}

const DESTROYERS: [RegExp, (args: readonly string[]) => boolean][] = [
  [/^(rm|remove-item)$/, (args) => hasFlag(args, /r/i, "--recursive")],
  [/^(chmod|chown)$/, (args) => hasFlag(args, /R/, "--recursive")],
  [/^git$/, gitDestroys],
  [/^find$/, (args) => args.includes("-delete") || (args.includes("-exec") && args.includes("rm"))],
  [/^rsync$/, (args) => args.some((arg) => arg.startsWith("--delete"))],
  [/^dd$/, (args) => args.some((arg) => arg.startsWith("of=") && arg !== "of=/dev/null")],
  [/^(mkfs(\.\w+)?|wipefs|shred|truncate|shutdown|reboot|killall|pkill|dropdb)$/, () => true],
  [/^(psql|mysql|sqlite3)$/, (args) => args.some((arg) => /\b(drop|truncate|delete from)\s/i.test(arg))],
  [/^(docker|podman|kubectl|terraform)$/, (args) => args.some((arg) => /^(prune|delete|destroy)$/.test(arg))],
];

export function destroys({ program, args }: ProgramCall): boolean {
  return DESTROYERS.some(([name, does]) => name.test(program) && does(args));
}

export const isShell = ({ program }: ProgramCall): boolean => SHELLS.test(program);

export const downloads = ({ program }: ProgramCall): boolean =>
  /^(curl|wget|iwr|irm|invoke-(webrequest|restmethod))$/.test(program);

/** Whether it runs what is piped to it, unlike `python -m json.tool`. */
export function runsInput({ program, args }: ProgramCall): boolean {
  if (!SHELLS.test(program) && !INTERPRETERS.test(program)) return false;
  return args.includes("-") || args.includes("-s") || args.every((arg) => arg.startsWith("-"));
}

/** The commands that a shell is given as arguments. */
export function scriptsOf({ program, args }: ProgramCall): string[] {
  if (program === "eval") return [args.join(" ")];
  const at = SHELLS.test(program) ? args.findIndex((arg) => /^-([a-z]{0,3}c|Command)$/.test(arg)) : -1;
  return at < 0 ? [] : args.slice(at + 1, at + 2);
}

/** Whether its arguments may be what it puts into a file. */
export const takesContent = ({ program }: ProgramCall): boolean =>
  /^(echo|printf|sed|awk|(set|add)-content)$/.test(program) || INTERPRETERS.test(program);

/** The arguments that may name files: not text to print, and not a pattern. */
export function operandsOf({ program, args }: ProgramCall): string[] {
  if (program === "echo" || program === "printf") return [];
  const pattern = /^(e?grep|rg|sed|awk)$/.test(program) ? args.findIndex((arg) => !arg.startsWith("-")) : -1;
  return args.filter((_arg, at) => at !== pattern);
}
