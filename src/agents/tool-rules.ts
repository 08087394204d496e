// What the keys of any dialect say about tools. Denials add up, and grants intersect.
import { Refusal } from "../contract/refusal.ts";
import { flag, isObject, wrong } from "../contract/values.ts";
import { observes } from "../rules/rights/capability.ts";
import type { ProfileRights } from "../rules/rights/grant.ts";
import {
  allScopes,
  type Scope,
  type Scopes,
  scopableOf,
  scopeIn,
  scopesOfGrants,
  strictest,
  VERDICTS,
  type Verdict,
  withSibling,
} from "../rules/rights/scope.ts";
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

/** The strictest verdict in a permission, however deep it is nested. */
function verdictIn(value: unknown, field: string): Verdict {
  if (isObject(value))
    return strictest(Object.entries(value).map(([key, inner]) => verdictIn(inner, `${field}.${key}`)));
  const word = keywordOf(value);
  const verdict = word === "true" ? "allow" : word === "false" ? "deny" : VERDICTS.find((known) => known === word);
  if (!verdict) throw wrong(field, "allow, ask or deny", value);
  return verdict;
}

const isCatchAll = (pattern: string): boolean => /^\*+(\/\*+)?$/.test(pattern.trim());

/** OpenCode's map from commands or paths to verdicts. `outer` is the verdict for the tools that have no entry. */
function scopeOfMap(map: Record<string, unknown>, field: string, isPaths: boolean, outer?: Verdict): Scope {
  const rules = Object.entries(map).map(([pattern, value]) => ({
    // There, one slash starts at the root of the disk.
    pattern: isPaths ? pattern.trim().replace(/^\/(?!\/)/, "//") : pattern.trim(),
    verdict: verdictIn(value, `${field}.${pattern}`),
  }));
  const rest = rules.filter(({ pattern }) => isCatchAll(pattern)).map(({ verdict }) => verdict);
  const [allow = [], ask = [], deny = []] = VERDICTS.map((wanted) =>
    rules.flatMap(({ pattern, verdict }) => (verdict === wanted && !isCatchAll(pattern) ? pattern : [])),
  );
  // A map that only allows would say nothing, unless it is meant as the whole list.
  const unsaid = outer ?? (allow.length && !ask.length && !deny.length ? "deny" : "allow");
  return { allow, ask, deny, otherwise: rest.length ? strictest(rest) : unsaid };
}

export class ToolRules {
  readonly notes: string[] = [];
  /** Files named among the tools, which are never loaded. */
  readonly paths: string[] = [];
  deniesSkills = false;
  #exact?: string[];
  readonly #added: string[] = [];
  readonly #denied: string[] = [];
  readonly #writtenDenials: string[][] = [];
  /** Those of each exact list. */
  readonly #listScopes: Scopes[] = [];
  readonly #scopes: Scopes[] = [];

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
    if (changesDefaults && !off.includes("*")) {
      this.#added.push(...on.filter((name) => name !== "*"));
      this.#scopes.push(scopesOfGrants(on));
    } else this.#only(on);
  }

  deny(value: unknown, field: string): void {
    for (const [name, on] of switches(value, field)) if (on || !isObject(value)) this.#deny(name, false);
  }

  permit(value: unknown, field: string): void {
    if (value === null) return;
    const allowed: string[] = [];
    const scoped: string[] = [];
    let closed = false;
    const permissions = isObject(value) ? value : { "*": value };
    const outer = permissions["*"] === undefined ? undefined : verdictIn(permissions["*"], `${field}.*`);
    for (const [name, rule] of Object.entries(permissions)) {
      const [base, where] = [baseOf(name), `${field}.${name}`];
      if (NEVER_GRANTED.includes(base)) continue;
      if (base === "tools") {
        this.permit(rule, where);
        continue;
      }
      const tool = isWriting(name) ? "edit" : scopableOf(readToolName(name).name);
      if (tool && isObject(rule) && !readToolName(name).scoped) {
        const scope = scopeOfMap(rule, where, tool !== "bash", outer);
        const restricts = scope.otherwise !== "allow" || scope.ask?.length || scope.deny?.length;
        if (scope.otherwise === "deny" && !scope.allow?.length && !scope.ask?.length) this.#deny(name, true);
        else {
          allowed.push(...(base === "edit" ? ["edit", "write"] : [name]));
          if (restricts) this.#scopes.push(Object.fromEntries(withSibling(tool).map((held) => [held, [scope]])));
        }
        continue;
      }
      const isScoped = isObject(rule) && !Object.keys(rule).every(isCatchAll);
      const isAllowed = verdictIn(rule, where) === "allow";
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
      this.notes.push(`Not granted, as Belay cannot hold these tools to a scope: ${listed(scoped, 12)}.`);
  }

  /** Whether nothing is left of the defaults but reading. */
  get onlyObserves(): boolean {
    const isDenied = (tool: string): boolean =>
      this.#denied.some((entry) => !scopeIn(entry) && matchesTool(readToolName(entry).name, tool));
    const added = this.#added.filter((entry) => !NEVER_GRANTED.includes(baseOf(entry)));
    const offered = ["bash", "edit", "write", ...added.map((entry) => readToolName(entry).name)];
    return !this.#exact && offered.every((tool) => isDenied(tool) || observes(tool.toLowerCase()));
  }

  /** Denies more tools for a denial that is there already, which then no longer counts as matching nothing. */
  denyAlso(entry: string, tools: readonly string[]): void {
    this.#writtenDenials.find((means) => means.includes(entry))?.push(...tools);
    this.deny(tools, "disallowedTools");
  }

  rights(): Pick<ProfileRights, "tools" | "addTools" | "denyTools" | "writtenDenials" | "scopes"> {
    return {
      tools: this.#exact,
      addTools: this.#added.length && !this.#exact ? this.#added : undefined,
      denyTools: this.#denied.length ? [...new Set(this.#denied)] : undefined,
      writtenDenials: this.#writtenDenials.length ? this.#writtenDenials : undefined,
      // One list carries its scopes in its entries. Two must both hold, which their merged entries cannot say.
      scopes: allScopes(...this.#scopes, ...(this.#listScopes.length > 1 ? this.#listScopes : [])),
    };
  }

  #deny(entry: string, isOpenCode: boolean): void {
    const known = this.#denied.length;
    if (scopeIn(entry)) this.#denied.push(entry);
    else this.#denyWhole(entry, isOpenCode);
    if (![...NEVER_GRANTED, "skill", "skills"].includes(baseOf(entry)))
      this.#writtenDenials.push(this.#denied.slice(known));
  }

  #denyWhole(entry: string, isOpenCode: boolean): void {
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
    this.#listScopes.push(scopesOfGrants(entries));
    // An entry whose scope Belay cannot enforce grants nothing, and stays for the note that it earns.
    const isVoid = (entry: string): boolean => readToolName(entry).scoped && !scopeIn(entry);
    const within = (list: string[]) => {
      const patterns = list.filter((entry) => !isVoid(entry)).map(readToolName);
      return (entry: string) => {
        const { name } = readToolName(entry);
        return isVoid(entry) || patterns.some((pattern) => matchesTool(pattern.name, name));
      };
    };
    const before = this.#exact;
    const both = before ? [...before.filter(within(entries)), ...entries.filter(within(before))] : entries;
    this.#exact = [...new Set(both)];
  }
}
