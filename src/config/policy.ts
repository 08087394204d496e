import { dirname, resolve } from "node:path";
import { expandHome } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { type Reader, type Readers, words } from "../contract/values.ts";
import { type Policy, type Rules, splitEntries } from "../rules/rights/policy.ts";
import { alsoDenied, withoutPunctuation } from "../rules/rights/tool-names.ts";
import { quoted } from "../text/plain.ts";

/** The three lists of a policy, as a file has them. */
export type PolicyLists = Partial<Record<keyof Policy, string[]>>;

/** No tool has a space or a comma in its name, so `"-bash, write"` in one entry denies two. */
function deniedOneByOne(entry: string): string[] {
  const names = entry.startsWith("-") && !entry.includes("(") && entry.match(/\+?[^\s,;+-][^\s,;]*/g);
  return names && names.length > 1 ? names.map((name) => (name.startsWith("+") ? name : `-${name}`)) : [entry];
}

const entries: Reader<string[]> = (value, field) => {
  const list = words(value, field);
  // A word processor turns the minus into a dash, which must not turn a denial into a grant.
  const signed = list.map((entry) => entry.replace(/\p{Cf}/gu, "").replace(/^[!\u2010-\u2015\u2212]/, "-"));
  const plain = field === "tools" ? signed.flatMap(deniedOneByOne) : signed;
  const empty = plain.find((entry) => /^[+-]\s*([+-]|$)/.test(entry));
  if (empty) throw new Refusal(`"${field}" has the entry ${quoted(empty)}. Write "+name" to allow or "-name" to deny.`);
  return plain;
};

const denialsOnly: Reader<string[]> = (value, field) => {
  const list = entries(value, field);
  const [allowed] = splitEntries(list).allow;
  if (allowed) throw new Refusal(`A project can only deny ${field}. Move ${quoted(allowed)} to your own belay.json.`);
  return list;
};

const eachList = (read: Reader<string[]>): Readers<PolicyLists> => ({ tools: read, extensions: read, skills: read });

export const USERS_POLICY = eachList(entries);
export const PROJECTS_POLICY = eachList(denialsOnly);

/** A path among extensions or skills is made absolute, from the folder of the file that names it. */
export function resolveEntry(entry: string, folder: string): string {
  const isPath = /^[~.]?[\\/]|^\.\.[\\/]/.test(entry) || (/[\\/]/.test(entry) && !/^(@|git@|[a-z+]{2,}:)/i.test(entry));
  return isPath ? resolve(folder, expandHome(entry)) : entry;
}

/** What one entry stands for. */
function meaningsOf(entry: string, key: keyof Policy, side: keyof Rules, folder: string): string[] {
  if (key !== "tools") return [resolveEntry(side === "deny" ? withoutPunctuation(entry) : entry, folder)];
  return side === "deny" ? [entry, ...alsoDenied(entry)] : [entry];
}

export function policyOf(sources: readonly { file: string; lists: PolicyLists; fromProject?: boolean }[]): Policy {
  const rules = (key: keyof Policy): Rules => {
    const side = (which: keyof Rules): Rules["allow"] =>
      sources.flatMap(({ file, lists, fromProject }) =>
        splitEntries(lists[key])
          [which].flatMap((entry) => meaningsOf(entry, key, which, dirname(file)))
          .map((entry) => ({ entry, file, fromProject })),
      );
    return { allow: side("allow"), deny: side("deny") };
  };
  return { tools: rules("tools"), extensions: rules("extensions"), skills: rules("skills") };
}
