/** One entry of a list, and the file that it is in. */
export interface Rule {
  entry: string;
  file: string;
  /** From a project's file, which can withhold an extension from children but never its permission hooks. */
  fromProject?: boolean;
}

export interface Rules {
  allow: readonly Rule[];
  deny: readonly Rule[];
}

/** The user's standing rules for every child. */
export type Policy = Record<"tools" | "extensions" | "skills", Rules>;

const NO_RULES: Rules = { allow: [], deny: [] };
export const NO_POLICY: Policy = { tools: NO_RULES, extensions: NO_RULES, skills: NO_RULES };

/** `name` or `+name` allows, and `-name` denies. A list with an allow entry, or with no entry, is exact. */
export function splitEntries(entries: readonly string[] | undefined): {
  allow: string[];
  deny: string[];
  exact: boolean;
} {
  const bare = (entry: string): string => entry.replace(/^[+-]\s*/, "");
  const allow = (entries ?? []).filter((entry) => !entry.startsWith("-")).map(bare);
  const deny = (entries ?? []).filter((entry) => entry.startsWith("-")).map(bare);
  return { allow, deny, exact: entries !== undefined && (allow.length > 0 || !deny.length) };
}
