// What the keys of any dialect say about tools. Denials add up, and grants intersect.
import { Refusal } from "../contract/refusal.ts";
import { flag, isObject, wrong } from "../contract/values.ts";
import { observes } from "../rules/rights/capability.ts";
import type { ProfileRights } from "../rules/rights/grant.ts";
import { matchesTool, readToolName } from "../rules/rights/tool-names.ts";
import { plainKey } from "../text/nearest.ts";
import { listed, quoted } from "../text/plain.ts";
import { keywordOf } from "./front-matter.ts";

/** OpenCode has one right for all of these. */
const WRITING = ["edit", "write", "patch", "applypatch", "multiedit"];
/** Permissions for places, not tools, which no list of tools can honour. */
const UNENFORCEABLE = ["externaldirectory", "path", "paths", "special", "defaultpolicy"];
/** Things that a child never has. */
const NEVER_GRANTED = ["task", "doomloop"];

const baseOf = (entry: string): string => plainKey(readToolName(entry).name);
const isWriting = (entry: string): boolean => WRITING.includes(baseOf(entry));
const isPath = (entry: string): boolean => /^[^(]*\.[cm]?[jt]s$|^([.~]*[\\/]|[a-z]:[\\/])/i.test(entry);

/** Names between commas or spaces. What is in parentheses belongs to the name before it. */
function names(text: string): string[] {
  return text.replace(/(?<!\s)\s+(?=\()/g, "").match(/(?:[^\s,;|("'`“”‘’[\]]|\([^)]*\)?)+/g) ?? [];
}

function switches(value: unknown, field: string): [name: string, on: boolean][] {
  if (value === null || value === false) return [];
  if (Array.isArray(value)) return value.flatMap((item) => switches(item, field));
  if (isObject(value)) return Object.entries(value).map(([name, on]) => [name, flag(on, `${field}.${name}`)]);
  if (value === true) return [["*", true]];
  if (typeof value !== "string") throw wrong(field, "a list of tools", value);
  return names(value)
    .filter((name) => !/^(none|[-+])$/i.test(name))
    .map((name) => [name.replace(/^[-+!\u2010-\u2015\u2212]/, "").replace(/^all$/i, "*"), /^[\w*+./~@\\]/.test(name)]);
}

function allows(value: unknown, field: string): boolean {
  if (isObject(value)) return Object.entries(value).every(([key, inner]) => allows(inner, `${field}.${key}`));
  const word = keywordOf(value);
  if (!["allow", "true", "ask", "deny", "false"].includes(word)) throw wrong(field, "allow, ask or deny", value);
  return word === "allow" || word === "true";
}

export class ToolRules {
  readonly notes: string[] = [];
  /** Files named among the tools, which are never loaded. */
  readonly paths: string[] = [];
  deniesSkills = false;
  #exact?: string[];
  readonly #added: string[] = [];
  readonly #denied: string[] = [];

  grant(value: unknown, field: string): void {
    const all = switches(value, field);
    this.paths.push(...all.map(([name]) => name).filter(isPath));
    const on = all.flatMap(([name, isOn]) => (isOn && !isPath(name) ? name : []));
    const off = all.flatMap(([name, isOn]) => (isOn ? [] : name));
    const isMap = [value].flat().some(isObject);
    for (const name of off) if (name !== "*") this.#deny(name, isMap);
    if (isMap && on.some(isWriting) && off.some(isWriting))
      this.notes.push("Its agent switches one writing tool off, which in OpenCode's form means all of them.");
    const changesDefaults = isObject(value) ? all.length > 0 : off.length > 0 && off.length === all.length;
    if (changesDefaults && !off.includes("*")) this.#added.push(...on.filter((name) => name !== "*"));
    else this.#only(on);
  }

  deny(value: unknown, field: string): void {
    for (const [name, on] of switches(value, field)) if (on || !isObject(value)) this.#deny(name, false);
  }

  permit(value: unknown, field: string): void {
    if (value === null) return;
    const allowed: string[] = [];
    const scoped: string[] = [];
    let closed = false;
    for (const [name, rule] of Object.entries(isObject(value) ? value : { "*": value })) {
      const [base, where] = [baseOf(name), `${field}.${name}`];
      if (NEVER_GRANTED.includes(base)) continue;
      if (base === "tools") {
        this.permit(rule, where);
        continue;
      }
      const isScoped = isObject(rule) && Object.keys(rule).some((pattern) => !/^\*+(\/\*+)?$/.test(pattern));
      const isAllowed = allows(rule, where);
      if (UNENFORCEABLE.includes(base)) {
        if (!isAllowed) throw new Refusal(`Belay cannot enforce ${quoted(where)}. Remove it, and deny whole tools.`);
      } else if (isAllowed && !isScoped) allowed.push(...(base === "edit" ? ["edit", "write"] : [name]));
      else if (name === "*") closed = true;
      else {
        this.#deny(isScoped ? `${name}(…)` : name, true);
        if (isScoped) scoped.push(name);
      }
    }
    if (closed) this.#only(allowed);
    if (scoped.length)
      this.notes.push(`Not granted, as Belay cannot hold a tool to some commands or paths: ${listed(scoped, 12)}.`);
  }

  /** Whether nothing is left of the defaults but reading. */
  get onlyObserves(): boolean {
    const isDenied = (tool: string): boolean =>
      this.#denied.some((entry) => matchesTool(readToolName(entry).name, tool));
    const added = this.#added.filter((entry) => !NEVER_GRANTED.includes(baseOf(entry)));
    const offered = ["bash", "edit", "write", ...added.map((entry) => readToolName(entry).name)];
    return !this.#exact && offered.every((tool) => isDenied(tool) || observes(tool.toLowerCase()));
  }

  rights(): Pick<ProfileRights, "tools" | "addTools" | "denyTools"> {
    return {
      tools: this.#exact,
      addTools: this.#added.length && !this.#exact ? this.#added : undefined,
      denyTools: this.#denied.length ? [...new Set(this.#denied)] : undefined,
    };
  }

  #deny(entry: string, isOpenCode: boolean): void {
    const { scoped } = readToolName(entry);
    const base = baseOf(entry);
    this.#denied.push(entry);
    if (isWriting(entry) && (isOpenCode || scoped || base.endsWith("patch"))) this.#denied.push("edit", "write");
    // A search shows the lines of the files that may not be read.
    if (base === "read" && scoped) this.#denied.push("grep");
    if (base === "shell") this.#denied.push("bash");
    if (base === "mcp") this.#denied.push("mcp__*");
    if (base === "skill" || base === "skills") this.deniesSkills = true;
    if (/^mcp:/i.test(entry)) this.#denied.push(entry.replace(/[:/]/g, "__"));
    // OpenCode calls an MCP tool `server_tool`.
    if (isOpenCode && /^(?!mcp__)[^(]+[_*]/i.test(entry)) this.#denied.push(`mcp__${entry.replace(/_/g, "_*")}`);
  }

  #only(entries: string[]): void {
    // A scoped entry grants nothing, and stays for the note that it earns.
    const within = (list: string[]) => {
      const patterns = list.map(readToolName).filter(({ scoped }) => !scoped);
      return (entry: string) => {
        const { name, scoped } = readToolName(entry);
        return scoped || patterns.some((pattern) => matchesTool(pattern.name, name));
      };
    };
    const before = this.#exact;
    const both = before ? [...before.filter(within(entries)), ...entries.filter(within(before))] : entries;
    this.#exact = [...new Set(both)];
  }
}
