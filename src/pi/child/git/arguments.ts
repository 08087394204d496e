// Decides which git calls only read. It touches no file. The words that git gets are built anew, with each value
// attached to its option, so that git cannot read them in another way than this does.

import { isAbsolute, relative, resolve, sep } from "node:path";
import { isInside } from "../../../base/paths.ts";
import { isGitData } from "../../../git/paths.ts";
import { quoted } from "../../../text/plain.ts";
import { COMMANDS, type GitCommand } from "./commands.ts";

export interface Folders {
  /** The top of the files that git reads. */
  root: string;
  cwd: string;
  /** The user's checkout. A path in it means the same path in `root`. */
  checkout: string;
}

export interface ReadingCall {
  command: string;
  options: string[];
  /** The words before `--`: revisions, or paths. */
  operands: string[];
  /** The words after it, if it is there. */
  paths?: string[];
}

const NO_REMOTES = 'It has no remotes and no network. ["branch", "-r"] lists the remote branches as last fetched.';
const USE_SHOW = 'To read a file at another commit, use ["show", "COMMIT:PATH"].';
const INSTEAD: ReadonlyMap<string, string> = new Map([
  ...["fetch", "pull", "push", "remote", "ls-remote", "clone"].map((name) => [name, NO_REMOTES] as const),
  ...["checkout", "switch", "restore", "worktree"].map((name) => [name, USE_SHOW] as const),
  ["stash", 'For uncommitted work, use ["diff", "HEAD"].'],
  ["reflog", 'Use ["log", "--all"].'],
  ["-C", 'Give the folder as a path: ["log", "--", "FOLDER"].'],
  ["--no-index", "Use the read tool for files that git does not track."],
  ["--output", "The output comes back as this tool's result."],
  ["--dirty", 'Use ["status", "--short"] for that.'],
  ["-f", 'To search for several patterns, give each with "-e".'],
]);

/** Their value is HEAD when they are the last word. */
const DEFAULT_TO_HEAD = ["--contains", "--no-contains", "--merged", "--no-merged"];
const FORMATS = ["--format", "--pretty", "--sort"];
/** The placeholders for which git runs gpg or ssh-keygen. */
const SIGNATURE = /%[-+ ]?G|(%\(|^-?(v(ersion)?:)?)\*?signature/;

/** The words from the subcommand on. Models often begin as they would in a shell. */
export function fromSubcommand(args: readonly string[]): string[] {
  const start = args.findIndex((word, at) => word !== "--no-pager" && !(at === 0 && word === "git"));
  return start < 0 ? [] : args.slice(start);
}

function refuseCommand(name: string | undefined): never {
  const way = /\s/.test(name ?? "") ? 'Give each word by itself: ["log", "-5"].' : INSTEAD.get(name ?? "");
  const what = name === undefined ? '"args" is empty' : `${quoted(name)} is not available`;
  const all = `"args" must begin with one of: ${[...COMMANDS.keys()].join(", ")}.`;
  throw new Error([`${what}: this git only reads.`, way, all].filter(Boolean).join(" "));
}

function refuseOption(command: string, { options }: GitCommand, name: string): never {
  const all = `Options must be spelt in full, and git ${command} takes these: ${[...options.keys()].join(" ")}`;
  const what = `${quoted(name)} is not available: this git only reads the project's history and tracked files.`;
  throw new Error([what, INSTEAD.get(name), all].filter(Boolean).join(" "));
}

/** Reads one word of options, such as `--stat`, `-sb` or `-n`. A value may be taken from `following`. */
function readOptions(command: string, spec: GitCommand, word: string, following: string[]): string[] {
  if (/^-\d+$/.test(word) && spec.options.has("--skip")) return [`--max-count=${word.slice(1)}`];
  const isLong = word.startsWith("--");
  const end = !isLong ? 2 : word.includes("=") ? word.indexOf("=") : word.length;
  const [name, rest] = [word.slice(0, end), word.slice(end)];
  const takes = spec.options.get(name) ?? refuseOption(command, spec, name);
  if (takes !== "needed" && !rest) return [name];
  if (takes === "none") {
    if (isLong || rest.startsWith("-")) throw new Error(`${name} takes no value, but was given as ${quoted(word)}.`);
    return [name, ...readOptions(command, spec, `-${rest}`, following)];
  }
  const implied = DEFAULT_TO_HEAD.includes(name) ? "HEAD" : undefined;
  const value = rest ? rest.slice(isLong ? 1 : 0) : (following.shift() ?? implied);
  // With nothing attached, a short option would take the word after it.
  if (value === undefined || (!value && !isLong)) throw new Error(`${name} needs a value.`);
  if (FORMATS.includes(name) && SIGNATURE.test(value.replaceAll("%%", "")))
    throw new Error(`${quoted(value)} would run a program to check signatures. Leave that placeholder out.`);
  return [isLong ? `${name}=${value}` : name + value];
}

/** A revision or a path. Given a path outside the project, `git diff` would compare any two files. */
function readOperand(word: string, { root, cwd, checkout }: Folders): string {
  if (word.startsWith("-")) throw new Error(`${quoted(word)} looks like an option. Write such a path as "./${word}".`);
  const written = resolve(cwd, word);
  const isCheckouts = isAbsolute(word) && !isInside(root, written) && isInside(checkout, written);
  const path = isCheckouts ? resolve(root, relative(checkout, written)) : written;
  if (!isInside(root, path)) throw new Error(`${quoted(word)} is outside the project. Use a path in ${root}.`);
  if (isGitData(relative(root, path))) throw new Error(`${quoted(word)} is in .git. Name one of the project's files.`);
  // Git takes a path that leaves the project and comes back for one outside.
  if (!isAbsolute(word) && !/(^|[\\/])\.\.([\\/]|$)/.test(word)) return word;
  return `./${relative(cwd, path).replaceAll(sep, "/")}`;
}

/** Throws, with what to use instead, unless the call only reads. */
export function readArguments(args: readonly string[], folders: Folders): ReadingCall {
  if (args.some((word) => word.includes("\0"))) throw new Error('A word of "args" holds a NUL character. Remove it.');
  const [command, ...words] = fromSubcommand(args);
  const spec = COMMANDS.get(command ?? "");
  if (command === undefined || !spec) return refuseCommand(command);
  const options: string[] = [];
  const operands: string[] = [];
  let paths: string[] | undefined;
  const addOptions = (word: string, rest: string[]) => options.push(...readOptions(command, spec, word, rest));
  const needsPattern = (): boolean => command === "grep" && !options.some((option) => option.startsWith("-e"));
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (needsPattern() && !operands.length && word === "--") addOptions("-e", words);
    else if (word === "--") paths = words.splice(0);
    else if (word.startsWith("-")) addOptions(word, words);
    else if (["|", "&&", ";", ">", "2>&1"].includes(word) && !needsPattern())
      throw new Error(`${quoted(word)} needs a shell, and there is none. Narrow the output with git's own options.`);
    else operands.push(word);
  }
  if (needsPattern()) addOptions("-e", operands);
  const hasRevision = operands.length > 0 || options.some((option) => /^--(all$|branches|tags|remotes)/.test(option));
  // With no revision, it would summarize its input.
  if (command === "shortlog" && !hasRevision) operands.push("HEAD");
  return {
    command,
    // Git refuses to list branches and show the current one in one call.
    options: [...(options.includes("--show-current") ? [] : spec.forced), ...options],
    operands: operands.map((word) => readOperand(word, folders)),
    paths: paths?.map((word) => readOperand(word, folders)),
  };
}

export function wordsOf({ command, options, operands, paths }: ReadingCall): string[] {
  return [command, ...options, ...operands, ...(paths ? ["--", ...paths] : [])];
}
