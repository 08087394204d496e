// What pi-subagents makes of its agent files.

import { readFileSync, statSync } from "node:fs";
import { isWriter } from "../rules/rights/capability.ts";
import { attempt } from "../text/plain.ts";
import { listIn, objectIn } from "./foreign-files.ts";
import { type Search, subagentsFiles } from "./subagents-files.ts";

export interface CustomAgent {
  file: string;
  fields: ReadonlyMap<string, string>;
  writes: boolean;
}

/** pi-subagents' own tools that only pass a message. */
const MESSAGE_TOOLS = ["contact_supervisor", "intercom", "structured_output"];
/** With one of these, the tool list is not all that the agent can do. */
const BEYOND_TOOLS = ["runner", "launcher", "mutationTools", "allowNestedSubagents"];

/** Not YAML: a key starts a line, an empty one takes the indented lines below it, and the last of two wins. */
function frontMatter(file: string, recent: boolean): Map<string, string> {
  // Decoded as pi-subagents does it: a file that it cannot read defines no agent.
  const text = attempt(() => (statSync(file).isFile() ? readFileSync(file, "utf8") : "")) ?? "";
  const block = /^---(.*?)\n---/s.exec(text.replaceAll("\r\n", "\n"))?.[1] ?? "";
  // In 0.34 an empty line ends a value.
  const lines = recent ? block.replace(/\n+/g, "\n") : block;
  const fields = new Map<string, string>();
  for (const [, key = "", line = "", below = ""] of lines.matchAll(/^([\w-]+):(.*)((?:\n[ \t].*)*)/gm))
    fields.set(key, line.trim().replace(/^(["'])(.*)\1$/, "$2") || below.trim());
  return fields;
}

function nameOf(fields: ReadonlyMap<string, string>): string | undefined {
  const [name, prefix] = [fields.get("name"), fields.get("package")];
  if (!name || !fields.get("description")) return undefined;
  return prefix ? `${prefix.toLowerCase().replace(/\s+/g, "-")}.${name}` : name;
}

function overrideOf(name: string, settings: Record<string, unknown>[], { recent, provider = "" }: Search) {
  const general = (level: Record<string, unknown>): unknown => objectIn(level.agentOverrides)[name];
  if (!recent) return objectIn(settings.map(general).findLast(Boolean));
  const special = (level: Record<string, unknown>): unknown =>
    objectIn(objectIn(level.agentOverridesByProvider)[provider])[name];
  return objectIn(Object.assign({}, ...settings.flatMap((level) => [general(level), special(level)])));
}

function toolsOf(declared: string | undefined, override: unknown, recent: boolean): string[] {
  // In 0.34 an override only fills in what the file leaves out.
  if (override !== undefined && (recent || declared === undefined)) return listIn(override).map(String);
  const text = recent ? declared?.replace(/^\s*-\s+(.*?)(\s#.*)?$/gm, "$1") : declared;
  return (text ?? "").split(recent ? /[,\n]/ : ",").flatMap((tool) => tool.trim() || []);
}

/** The user's and the project's agents, by name. They shadow bundled and package agents, which all count as writers. */
export function customAgents(search: Search): Map<string, CustomAgent> {
  const { files, settings } = subagentsFiles(search);
  const agents = new Map<string, CustomAgent>();
  for (const file of files) {
    const fields = frontMatter(file, search.recent);
    const name = nameOf(fields);
    if (!name) continue;
    const override = overrideOf(name, settings, search);
    const tools = toolsOf(fields.get("tools"), override.tools, search.recent);
    const beyond = BEYOND_TOOLS.some((key) => override[key] || (fields.get(key) ?? "false") !== "false");
    const writes = beyond || tools.length === 0 || isWriter(tools.filter((tool) => !MESSAGE_TOOLS.includes(tool)));
    if (override.disabled === true) agents.delete(name);
    else agents.set(name, { file, fields, writes });
  }
  return agents;
}
