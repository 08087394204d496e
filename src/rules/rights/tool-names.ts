import { plainKey } from "../../text/nearest.ts";

const OTHER_NAMES = new Map([
  ["glob", "find"],
  ["multiedit", "edit"],
  ["list", "ls"],
  ["webfetch", "fetch_content"],
  ["websearch", "web_search"],
]);

/** What other coding agents call Pi's tools, by `plainKey`. */
const NAMES_ELSEWHERE = Object.entries({
  bash: `shell sh zsh terminal execute exec execcommand executecommand executebash shellcommand localshell bashtool
    runcommand runcommands runshellcommand runterminalcmd runterminalcommand runinterminal`,
  edit: "editfile editfiles replace strreplace searchreplace replaceinfile applypatch",
  write: "editfile editfiles writefile createfile writetofile applypatch",
  read: "readfile readmanyfiles",
  grep: "grepsearch searchfilecontent",
  ls: "listdirectory listdir",
  fetch_content: "webfetch",
  web_search: "googlewebsearch",
}).map(([tool, names]) => ({ tool, names: names.split(/\s+/) }));

/**
 * Pi's tools that a denial also means, when it uses another agent's name for them, alone or as in `set/name`. A grant
 * is not read in this way: an extension may have a tool of that very name, and then only that one is meant.
 */
export function alsoDenied(entry: string): string[] {
  const name = plainKey(readToolName(entry).name).replace(/\/\*$/, "").split("/").at(-1) ?? "";
  return NAMES_ELSEWHERE.flatMap(({ tool, names }) => (names.includes(name) ? tool : []));
}

/** Without the quotes around it, or the punctuation of the sentence that it ended. */
export const withoutPunctuation = (entry: string): string =>
  entry.replace(/^["'`“‘]+|(?<=[\w*)])[.,;:!?…。"'`”’]{1,8}$/g, "");

/**
 * A tool as any dialect writes it, in Pi's name for it. `scoped` marks a grant such as `Bash(git diff:*)`, which
 * holds for only some calls.
 */
export function readToolName(entry: string): { name: string; scoped: boolean } {
  const written = withoutPunctuation(entry.trim());
  const opening = written.indexOf("(");
  const bare = (opening < 0 ? written : written.slice(0, opening)).trim();
  const lower = bare.toLowerCase();
  // A server's name alone means all of its tools.
  const name = /^mcp__(?!.*(__|\*))/.test(lower) ? `${bare}__*` : (OTHER_NAMES.get(lower) ?? bare);
  return { name, scoped: opening >= 0 && !/^\(\*?\)$/.test(written.slice(opening).replace(/\s/g, "")) };
}

/** Without regard to case, and with `*` for any text. Pi writes the dashes of an MCP name as underscores. */
export function matchesTool(pattern: string, tool: string): boolean {
  const plain = (name: string): string => (/^mcp__/i.test(name) ? name.replaceAll("-", "_") : name).toLowerCase();
  const [first = "", ...parts] = plain(pattern).split("*");
  const name = plain(tool);
  const last = parts.pop();
  if (last === undefined) return name === first;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of parts) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
  return at >= 0 && name.length - last.length >= at && name.endsWith(last);
}

/** Whether a denial means one of these tools, by Pi's name for it or by another agent's. */
export const deniesAnyOf = (entry: string, tools: readonly string[]): boolean =>
  alsoDenied(entry).length > 0 || tools.some((tool) => matchesTool(readToolName(entry).name, tool));
