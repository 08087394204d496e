// What the report knows about common programs.

const WRAPPERS = /^(sudo|doas|env|command|exec|nohup|nice|time|timeout|xargs)$/;
const SHELLS = /^((ba|da|z|k|fi)?sh|pwsh|powershell|eval|source|\.|iex|invoke-expression)$/;
const INTERPRETERS = /^(python[\d.]*|node|perl|ruby|php)$/;

const nameOf = (word: string): string => word.slice(word.lastIndexOf("/") + 1).toLowerCase();

type Rules = [name: RegExp, destroys: (args: readonly string[]) => boolean][];

function hasFlag(args: readonly string[], short: RegExp, long: string): boolean {
  return args.some((arg) => arg === long || (/^-[a-z]+$/i.test(arg) && short.test(arg)));
}

const destroys = (rules: Rules, name: string, args: readonly string[]): boolean =>
  rules.some(([pattern, does]) => pattern.test(name) && does(args));

const isForced = (args: readonly string[]): boolean => hasFlag(args, /f/, "--force");

const DESTRUCTIVE_IN_GIT: Rules = [
  [/^reset$/, (args) => args.includes("--hard")],
  [/^clean$/, (args) => isForced(args) && !hasFlag(args, /n/, "--dry-run")],
  [/^push$/, (args) => isForced(args) || args.some((arg) => /^([+:]|--force-|--delete$|-d$|--mirror$)/.test(arg))],
  [/^checkout$/, (args) => isForced(args) || args.includes("--") || args.includes(".")],
  [/^restore$/, (args) => !args.includes("--staged") || args.includes("--worktree")],
  [/^branch$/, (args) => args.includes("-D")],
  [/^stash$/, (args) => args[0] === "drop" || args[0] === "clear"],
  [/^filter-(branch|repo)$/, () => true],
];

function gitDestroys(all: readonly string[]): boolean {
  const at = all.findIndex((arg, index) => !arg.startsWith("-") && !/^-c$/i.test(all[index - 1] ?? ""));
  return destroys(DESTRUCTIVE_IN_GIT, all[at] ?? "", all.slice(at + 1));
}

const DESTRUCTIVE: Rules = [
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

function scriptsOf(program: string, args: string[]): string[] {
  if (program === "eval") return [args.join(" ")];
  const at = SHELLS.test(program) ? args.findIndex((arg) => /^-([a-z]{0,3}c|Command)$/.test(arg)) : -1;
  return at < 0 ? [] : args.slice(at + 1, at + 2);
}

function operandsOf(program: string, args: string[]): string[] {
  if (program === "echo" || program === "printf") return [];
  const pattern = /^(e?grep|rg|sed|awk)$/.test(program) ? args.findIndex((arg) => !arg.startsWith("-")) : -1;
  return args.filter((_arg, at) => at !== pattern);
}

/** What the program that these words start will do. It looks past variables and wrappers such as `sudo`. */
export function programCallOf(words: readonly string[]) {
  const isProgram = (word: string, at: number): boolean =>
    !WRAPPERS.test(nameOf(word)) && !/^(\w+=|-|\d)/.test(word) && !/^-[ugI]$/.test(words[at - 1] ?? "");
  const at = words.findIndex(isProgram);
  const [program, args] = at < 0 ? ["", []] : [nameOf(words[at] ?? ""), words.slice(at + 1)];
  const [isShell, isInterpreter] = [SHELLS.test(program), INTERPRETERS.test(program)];
  const hasNoScript = args.includes("-") || args.includes("-s") || args.every((arg) => arg.startsWith("-"));
  return {
    /** Without its folder. */
    program,
    args,
    isShell,
    destroys: destroys(DESTRUCTIVE, program, args),
    downloads: /^(curl|wget|iwr|irm|invoke-(webrequest|restmethod))$/.test(program),
    /** Whether it runs what is piped to it, unlike `python -m json.tool`. */
    runsInput: (isShell || isInterpreter) && hasNoScript,
    /** Whether its arguments may be what it puts into a file. */
    takesContent: isInterpreter || /^(echo|printf|sed|awk|(set|add)-content)$/.test(program),
    /** The commands that a shell is given as arguments. */
    scripts: scriptsOf(program, args),
    /** The arguments that may name files: not text to print, and not a pattern. */
    operands: operandsOf(program, args),
  };
}
