// A scope holds a tool to some commands or paths. A tool can have several, from its agent, its task and the policy. A
// call must pass them all, so adding one can only narrow the tool.

import { listed } from "../../text/plain.ts";
import type { Rules } from "./policy.ts";
import { matchesTool, readToolName } from "./tool-names.ts";

export const VERDICTS = ["allow", "ask", "deny"] as const;
export type Verdict = (typeof VERDICTS)[number];

/** Patterns by their verdict. Of those that match, the strictest decides. */
export interface Scope extends Partial<Record<Verdict, readonly string[]>> {
  otherwise: Verdict;
}

export const SCOPABLE = ["bash", "read", "edit", "write"] as const;
export type Scopable = (typeof SCOPABLE)[number];
export type Scopes = Partial<Record<Scopable, readonly Scope[]>>;

/** Tools that could do what a scope forbids, and whose calls Belay cannot hold to it. */
const WAYS_ROUND = new Map<string, Scopable>([
  ["powershell", "bash"],
  ["jar_shell", "bash"],
  ["belay_git", "bash"],
  ["multi_file_edit", "edit"],
  ["grep", "read"],
]);

export const scopableOf = (name: string): Scopable | undefined => SCOPABLE.find((tool) => tool === name.toLowerCase());

/** `edit` and `write` can each do the other's work, so a rule for one is a rule for both. */
export const withSibling = (tool: Scopable): Scopable[] =>
  tool === "edit" || tool === "write" ? ["edit", "write"] : [tool];

/** The scope in an entry such as `Bash(git diff:*, git log:*)`, if it is one that Belay can enforce. */
export function scopeIn(entry: string): { tool: Scopable; patterns: string[] } | undefined {
  const { name, scoped } = readToolName(entry);
  const tool = scopableOf(name);
  const [opening, closing] = [entry.indexOf("("), entry.lastIndexOf(")")];
  if (!scoped || !tool || closing < opening) return undefined;
  const inner = entry.slice(opening + 1, closing);
  const patterns = inner.split(/["']/.test(inner) ? /(?<=\*),/ : /(?<=\*),|,\s/).map((pattern) => pattern.trim());
  return patterns.some(Boolean) ? { tool, patterns: patterns.filter(Boolean) } : undefined;
}

/** Whether a list names the tool with no scope. */
export const namesWhole = (entries: readonly string[], tool: string): boolean =>
  entries.map(readToolName).some(({ name, scoped }) => !scoped && matchesTool(name, tool));

/** What a list of grants holds its tools to. */
export function scopesOfGrants(entries: readonly string[]): Scopes {
  const scoped = entries.flatMap((entry) => scopeIn(entry) ?? []);
  const patternsOf = (tools: Scopable[]): string[] =>
    scoped.flatMap(({ tool, patterns }) => (tools.includes(tool) ? patterns : []));
  const scopes: Scopes = {};
  for (const tool of scoped.length ? SCOPABLE : []) {
    const own = patternsOf([tool]);
    const allow = own.length ? own : patternsOf(withSibling(tool));
    if (allow.length && !namesWhole(entries, tool)) scopes[tool] = [{ allow, otherwise: "deny" }];
  }
  return scopes;
}

export function scopesOfDenials(entries: readonly string[]): Scopes {
  const scoped = entries.flatMap((entry) => scopeIn(entry) ?? []);
  const scopes: Scopes = {};
  for (const held of SCOPABLE) {
    const deny = scoped.flatMap(({ tool, patterns }) => (withSibling(tool).includes(held) ? patterns : []));
    if (deny.length) scopes[held] = [{ deny, otherwise: "allow" }];
  }
  return scopes;
}

export const scopesOfPolicy = ({ deny }: Rules): Scopes => scopesOfDenials(deny.map(({ entry }) => entry));

/** All of them at once, each only once. Undefined if there is none. */
export function allScopes(...sources: (Scopes | undefined)[]): Scopes | undefined {
  const all = SCOPABLE.flatMap((tool) => {
    const scopes = sources.flatMap((source) => source?.[tool] ?? []);
    const distinct = [...new Map(scopes.map((scope) => [JSON.stringify(scope), scope])).values()];
    return distinct.length ? [[tool, distinct] as const] : [];
  });
  return all.length ? Object.fromEntries(all) : undefined;
}

/** Those that bear on a child with these tools. The rules for writing also judge what a shell has changed. */
export function scopesFor(tools: readonly string[], scopes: Scopes | undefined): Scopes | undefined {
  const bears = (tool: Scopable): boolean =>
    withSibling(tool).some((held) => tools.includes(held)) || (tool !== "read" && tools.includes("bash"));
  return allScopes(Object.fromEntries(SCOPABLE.filter(bears).map((tool) => [tool, scopes?.[tool]])));
}

/** The scoped tool whose limits `tool` would get round. */
export function scopeEvadedBy(tool: string, scopes: Scopes | undefined): Scopable | undefined {
  const scoped = WAYS_ROUND.get(tool);
  return scoped && scopes?.[scoped] ? scoped : undefined;
}

export const strictest = (verdicts: readonly Verdict[]): Verdict =>
  VERDICTS.findLast((verdict) => verdicts.includes(verdict)) ?? "allow";

/** A pattern that allows must surely match. For one that restricts, it is enough that it may. */
export interface Subject {
  surelyMatches(pattern: string): boolean;
  mayMatch(pattern: string): boolean;
}

export function verdictOn(subject: Subject, scopes: readonly Scope[]): Verdict {
  return strictest(
    scopes.map(({ allow, ask, deny, otherwise }) => {
      if (deny?.some(subject.mayMatch)) return "deny";
      if (allow?.some(subject.surelyMatches)) return ask?.some(subject.mayMatch) ? "ask" : "allow";
      if (ask?.some(subject.surelyMatches)) return "ask";
      return ask?.some(subject.mayMatch) ? strictest(["ask", otherwise]) : otherwise;
    }),
  );
}

/** The scopes as sentences, for a refusal or a report. */
export function describeScopes(scopes: readonly Scope[]): string {
  const sentences = scopes.map(({ allow = [], ask = [], deny = [], otherwise }) => {
    const some = (label: string, patterns: readonly string[], isRest: boolean): string[] => {
      const all = [...(patterns.length ? [listed(patterns, 40)] : []), ...(isRest ? ["anything else"] : [])];
      return all.length ? [`${label}: ${all.join(", and ")}.`] : [];
    };
    return [
      ...some(otherwise === "deny" ? "Allowed only" : "Allowed", otherwise === "allow" ? [] : allow, false),
      ...some("With the user's consent", ask, otherwise === "ask"),
      ...some("Denied", deny, false),
    ];
  });
  return sentences.flat().join(" ");
}
