import { resolve, sep } from "node:path";
import { expandHome, isInside, realTarget } from "../base/paths.ts";
import { pipelinesOf, type ShellCommand } from "../base/shell/pipelines.ts";
import { isObject } from "../contract/values.ts";
import { attempt, oneLine } from "../text/plain.ts";
import { programCallOf } from "./programs.ts";
import { hideValues, redactWord, redactWords } from "./redact.ts";

type Risk = "outside" | "credentials" | "destructive" | "download-to-shell";

/** Where a call is made. */
interface Place {
  cwd: string;
  home: string;
  /** The project, and an isolated child's workspace. */
  roots: readonly string[];
}

export interface Assessment {
  risks: Risk[];
  /** The risky parts of the call, redacted and then cut. */
  detail: string;
}

const CREDENTIALS = [
  /\/\.(ssh|gnupg|aws|azure|kube|config\/(gh|gcloud))(\/|$)/,
  /\/(\.(netrc|npmrc|pypirc|pgpass|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)|\.?credentials\.(json|toml))$/,
  /\/(\.docker\/config\.json|(agent|\.codex)\/auth\.json|etc\/shadow|proc\/\w+\/environ)$/,
  /\/\.env(\.(?!example$|sample$|template$)[\w.-]+)?$/,
  /\.(pem|p12|pfx)$/,
];
const DEVICES = /^\/dev\/(null|zero|u?random|tty|std(in|out|err)|fd\/\d+)$/;
const PATH_FIELDS = ["path", "file_path", "filePath", "cwd", "root"];
const LONGEST_DETAIL = 500;
// These three keep the work in proportion to the command's length.
const LONGEST_PATH = 4096;
const LONGEST_CWD = 256;
const DEEPEST_SHELL = 3;

class Findings {
  readonly risks = new Set<Risk>();
  detail = "";

  add(risks: readonly Risk[], show: () => string): void {
    for (const risk of risks) this.risks.add(risk);
    if (risks.length && this.detail.length <= LONGEST_DETAIL) this.detail += (this.detail && "; ") + show();
  }
}

function absolute(path: string, { cwd, home }: Place): string {
  return resolve(cwd, expandHome(path.replace(/^(\$HOME|\$\{HOME\})(?=$|[\\/])/, "~"), home));
}

function risksOfPath(path: string, { roots }: Place): Risk[] {
  const risks: Risk[] = [];
  if (!DEVICES.test(path) && !roots.some((root) => path.startsWith(root + sep) || isInside(root, path)))
    risks.push("outside");
  const slashed = path.replaceAll(sep, "/");
  if (CREDENTIALS.some((pattern) => pattern.test(slashed))) risks.push("credentials");
  return risks;
}

function risksOfWord(word: string, place: Place): Risk[] {
  if (word.length > LONGEST_PATH || word.includes("://") || word.includes("\n")) return [];
  const path = word.replace(/^([\w-]+=)?@?/, "");
  // A bare name is where the last `cd` led, and that has been judged.
  return /[./~$\\]/.test(path) ? risksOfPath(absolute(path, place), place) : [];
}

/** Here-documents are left out, and so are arguments that may be a file's contents or a script. */
function redactedText({ words, redirects }: ShellCommand, place: Place): string {
  const call = programCallOf(words);
  const firstArg = words.length - call.args.length;
  const hidesArgs = call.takesContent || call.scripts.length > 0;
  const files = new Set(call.operands.filter((word) => !/\s/.test(word) && risksOfWord(word, place).length));
  const parts = redactWords(words).map((word, at) => {
    const isText = word.includes("\n") || (hidesArgs && at >= firstArg && !files.has(word));
    return isText ? "…" : /\s/.test(word) ? `"${word}"` : word;
  });
  return [
    ...parts.filter((part, at) => part !== "…" || parts[at - 1] !== "…"),
    ...redirects.map(({ operator, target }) => operator + redactWord(target)),
  ].join(" ");
}

function scanShell(text: string, start: Place, found: Findings, depth: number): void {
  const place = { ...start };
  const known = new Map<ShellCommand, ReturnType<typeof programCallOf>>();
  const callOf = (command: ShellCommand) => {
    const call = known.get(command) ?? programCallOf(command.words);
    known.set(command, call);
    return call;
  };
  for (const { commands, within } of pipelinesOf(text)) {
    const risks = new Set<Risk>();
    let downloaded = false;
    let cwd = place.cwd;
    for (const command of commands) {
      const call = callOf(command);
      if (call.destroys) risks.add("destructive");
      if (downloaded && call.runsInput) risks.add("download-to-shell");
      downloaded ||= call.downloads;
      for (const word of [...call.operands, ...command.redirects.map(({ target }) => target)])
        for (const risk of risksOfWord(word, place)) risks.add(risk);
      if (call.program === "cd") cwd = absolute(call.args.at(-1) ?? "~", place);
      if (depth < DEEPEST_SHELL && call.isShell)
        for (const script of [...call.scripts, ...command.input]) scanShell(script, place, found, depth + 1);
    }
    if (downloaded && within && callOf(within).isShell) risks.add("download-to-shell");
    found.add([...risks], () => commands.map((command) => redactedText(command, place)).join(" | "));
    if (cwd.length <= LONGEST_CWD) place.cwd = cwd;
  }
}

const realOrSame = (path: string): string => (path.length <= LONGEST_PATH && attempt(() => realTarget(path))) || path;

/** The paths of a call, and of the changes that it lists. */
function pathsIn(args: Record<string, unknown>): string[] {
  return [args, ...Object.values(args).flat().filter(isObject)]
    .flatMap((holder) => PATH_FIELDS.map((field) => holder[field]))
    .filter((path) => typeof path === "string");
}

/** What is risky in a call of any tool. Only its `command` and its paths are read, never what it writes. */
export function assess(args: unknown, place: Place, env: NodeJS.ProcessEnv): Assessment | undefined {
  if (!isObject(args)) return undefined;
  const found = new Findings();
  if (typeof args.command === "string") scanShell(hideValues(args.command, env), place, found, 0);
  for (const written of pathsIn(args)) {
    const path = absolute(written.replace(/^(@|file:\/\/)/, ""), place);
    const named = risksOfPath(path, place).filter((risk) => risk === "credentials");
    found.add([...named, ...risksOfPath(realOrSame(path), place)], () => redactWord(hideValues(written, env)));
  }
  if (!found.risks.size) return undefined;
  // Once more, for a value that the shell's quoting had split.
  return { risks: [...found.risks].sort(), detail: oneLine(hideValues(found.detail, env), LONGEST_DETAIL) };
}
