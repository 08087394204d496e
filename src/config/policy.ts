import { dirname, resolve } from "node:path";
import { expandHome } from "../base/paths.ts";
import { Refusal } from "../contract/refusal.ts";
import { type Reader, type Readers, words } from "../contract/values.ts";
import { type Policy, type Rules, splitEntries } from "../rules/rights/policy.ts";
import { quoted } from "../text/plain.ts";

/** The three lists of a policy, as a file has them. */
export type PolicyLists = Partial<Record<keyof Policy, string[]>>;

const entries: Reader<string[]> = (value, field) => {
  const list = words(value, field);
  // A word processor turns the minus into a dash, which must not turn a denial into a grant.
  const plain = list.map((entry) => entry.replace(/^[\u2010-\u2015\u2212]/, "-"));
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

export function policyOf(sources: readonly { file: string; lists: PolicyLists; fromProject?: boolean }[]): Policy {
  const rules = (key: keyof Policy): Rules => {
    const side = (which: keyof Rules): Rules["allow"] =>
      sources.flatMap(({ file, lists, fromProject }) =>
        splitEntries(lists[key])[which].map((entry) => ({
          entry: key === "tools" ? entry : resolveEntry(entry, dirname(file)),
          file,
          fromProject,
        })),
      );
    return { allow: side("allow"), deny: side("deny") };
  };
  return { tools: rules("tools"), extensions: rules("extensions"), skills: rules("skills") };
}
