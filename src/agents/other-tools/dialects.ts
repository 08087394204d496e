// What Codex, Copilot, Gemini CLI and Cursor write in their own way. Each table turns it into the keys and tool names
// that the one reader knows. Their tool names grant something only in their own folders, since elsewhere a name such
// as `search` may be a tool of an extension.

import { isObject, words } from "../../contract/values.ts";
import { GIT_TOOL, READ_TOOLS } from "../../rules/rights/capability.ts";
import { readToolName } from "../../rules/rights/tool-names.ts";
import { plainKey } from "../../text/nearest.ts";
import { attempt } from "../../text/plain.ts";
import type { DialectName } from "../folders.ts";
import { bySpelling, type Fields, keywordOf } from "../front-matter.ts";

export interface Dialect {
  /** The names of its agent files. What matches is not a part of the agent's name. */
  ending: RegExp;
  /** Pi's tools for each of its own, by `plainKey`. */
  tools?: Map<string, readonly string[]>;
  /** How it names an MCP tool: the first group is the server, and the second the tool. */
  mcpTool?: RegExp;
  /** The fields that take the place of each of its own keys, by `plainKey`. */
  keys?: Map<string, (value: unknown) => Fields>;
  /** Keys with a restriction that Belay cannot honour. */
  refused?: readonly string[];
}

const isFalse = (value: unknown): boolean => ["false", "disabled"].includes(keywordOf(value));
const inTable = (table: unknown, key: string): unknown =>
  isObject(table) ? Object.entries(table).find(([name]) => plainKey(name) === key)?.[1] : undefined;

export const DIALECTS: Record<DialectName, Dialect> = {
  codex: {
    ending: /\.toml$/i,
    refused: ["permissions", "defaultpermissions", "shellenvironmentpolicy"],
    keys: bySpelling<(value: unknown) => Fields>({
      // The other policies only say when to ask about leaving the sandbox, which a child never does.
      approvalpolicy: (value) =>
        keywordOf(value) === "untrusted" ? [["permission", { bash: "ask", edit: "ask" }]] : [],
      websearch: (value) => (isFalse(value) ? [["disallowedTools", "web_search"]] : [["web_search", value]]),
      features: (value) =>
        isFalse(inTable(value, "shelltool")) ? [["disallowedTools", "bash"]] : [["features", value]],
      // Codex switches skills off by its own paths, which need not be Pi's.
      skills: (value) =>
        [inTable(value, "config")].flat().some((skill) => isFalse(inTable(skill, "enabled")))
          ? [["skills", "none"]]
          : [["skills.config", value]],
    }),
  },
  copilot: {
    ending: /(?<!^readme)(\.agent)?\.md$/i,
    tools: bySpelling<readonly string[]>({
      "read/* read/readfile readfile search/readfile view notebookread": ["read"],
      "search search/* codebase search/codebase": READ_TOOLS,
      "search/textsearch textsearch search/usages usages": ["grep"],
      "search/filesearch filesearch findtestfiles": ["find"],
      "search/listdirectory listdirectory": ["ls"],
      "search/changes changes": [GIT_TOOL],
      "edit edit/* edit/editfiles editfiles": ["edit", "write"],
      "edit/createfile createfile create": ["write"],
      "execute execute/* shell powershell runcommands runcommands/*": ["bash"],
      "runinterminal execute/runinterminal runcommands/runinterminal": ["bash"],
      "web web/*": ["fetch_content", "web_search"],
      "web/fetch fetch webfetch": ["fetch_content"],
    }),
    // Its built-in sets of tools are written like servers.
    mcpTool: /^(?!(?:agent|edit|execute|read|runCommands|runTasks|search|vscode|web)\/)(\w[\w.-]*)\/([\w*-]+)$/i,
    keys: bySpelling<(value: unknown) => Fields>({
      // It takes the names of its menu, such as "Claude Sonnet 4.5 (copilot)", or a list in order of preference.
      model(value) {
        const [first] = [value].flat();
        const id = typeof first === "string" && first.split("(")[0]?.trim().replace(/\s+/g, "-");
        return [["model", id || first]];
      },
    }),
  },
  gemini: {
    // Gemini CLI skips a file whose name starts with an underscore.
    ending: /(?<!^readme|^_.*)\.md$/i,
    tools: bySpelling<readonly string[]>({
      "readfile readmanyfiles": ["read"],
      "grepsearch searchfilecontent": ["grep"],
      listdirectory: ["ls"],
      replace: ["edit"],
      writefile: ["write"],
      runshellcommand: ["bash"],
      webfetch: ["fetch_content"],
      googlewebsearch: ["web_search"],
      "mcp*": ["mcp__*"],
    }),
    mcpTool: /^mcp_([^_]+)_(.+)$/i,
    refused: ["agentcardurl", "agentcardjson"],
  },
  cursor: {
    ending: /(?<!^readme)\.md$/i,
    tools: bySpelling<readonly string[]>({
      readfile: ["read"],
      "grepsearch codebasesearch semanticsearch": ["grep"],
      "filesearch globfilesearch": ["find"],
      listdir: ["ls"],
      "strreplace searchreplace": ["edit"],
      editfile: ["edit", "write"],
      "shell runterminalcmd": ["bash"],
    }),
    keys: bySpelling<(value: unknown) => Fields>({
      // Cursor picks these models itself. As an alias, "fast" could match a dearer edition, so it is reported as unused.
      model: (value) => [[["fast", "auto"].includes(keywordOf(value)) ? `model: ${keywordOf(value)}` : "model", value]],
    }),
  },
};

/** Pi's tools for one of a dialect's, each with the scope that it was written with. Empty if it has no other name. */
export function inPisNames(entry: string, { tools, mcpTool }: Dialect): string[] {
  const [, written = "", scope = ""] = /^([^(]*)(.*)$/s.exec(entry) ?? [];
  const known = tools?.get(plainKey(written)) ?? tools?.get(plainKey(readToolName(written).name));
  if (known) return known.map((tool) => tool + scope);
  return mcpTool?.test(written) ? [written.replace(mcpTool, "mcp__$1__$2") + scope] : [];
}

/** A list of granted tools in Pi's names. Any other value is left for the reader to judge. */
export function grantedIn(value: unknown, dialect: Dialect): unknown {
  const spaced = typeof value === "string" ? value.replace(/(?<=[\w*)])[\s;]+(?![^()]{0,200}\))(?=\w)/g, ",") : value;
  const entries = attempt(() => words(spaced, "tools").flatMap((entry) => words(entry, "tools")));
  if (!entries || !dialect.tools) return value;
  return entries.flatMap((entry) => {
    const tools = inPisNames(entry, dialect);
    // A name with a space in it is one tool, and none of its words is granted.
    return tools.length ? tools : entry.replace(/^\w[^(]*/, (name) => name.trim().replace(/\s+/g, "_"));
  });
}
