// One reading of the keys of every dialect.

import { dirname } from "node:path";
import { resolveEntry } from "../config/policy.ts";
import { allProtected, protectedPaths } from "../config/protect.ts";
import { lower } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { MODES, THINKING_LEVELS } from "../contract/run.ts";
import { flag, isBlank, isObject, oneOf, optionalLimit, unwrapJson, word, words, wrong } from "../contract/values.ts";
import { plainKey } from "../text/nearest.ts";
import { clip, listed, oneLine, quoted } from "../text/plain.ts";
import { readEvidence } from "./evidence.ts";
import { type Fields, keywordOf, UNREADABLE } from "./front-matter.ts";
import type { Profile } from "./profile.ts";
import { ToolRules } from "./tool-rules.ts";

interface ProfileDraft {
  profile: Profile;
  rules: ToolRules;
  folder: string;
  problems: string[];
  isOff?: boolean;
}

type KeyReader = (draft: ProfileDraft, value: unknown, key: string) => unknown;

/** Keys that describe an agent, and ask for nothing. */
const LABELS = "name id description displayname color version author tags category type license hidden metadata".split(
  " ",
);

/** An unknown key of this shape was probably meant to restrict. */
const MISSPELT = /^(?!inherit|mcp|extension).*tools?$|^tools?(allow|deny|list)|^permis/;

const isOneOf = (value: unknown, ...spellings: string[]): boolean => spellings.includes(keywordOf(value));
const isEmpty = (value: unknown): boolean => !value || (typeof value === "object" && !Object.keys(value).length);

/** For keys where no value is the same as no key. */
const optional =
  (read: KeyReader): KeyReader =>
  (draft, value, key) =>
    isBlank(value) || read(draft, value, key);

/** Skills or extensions. Undefined means all. */
function entries({ folder }: ProfileDraft, value: unknown, key: string): string[] | undefined {
  if (isOneOf(value, "true", "all", "*", "inherit")) return undefined;
  if (isBlank(value) || isOneOf(value, "false", "none")) return [];
  return words(value, key).map((entry) =>
    entry.replace(/^([+-]?)(.*)$/s, (_, sign, name) => sign + resolveEntry(name, folder)),
  );
}

function narrow(draft: ProfileDraft, field: "skills" | "extensions", list: readonly string[] | undefined): void {
  const before = draft.profile[field];
  draft.profile[field] = before && list ? before.filter((entry) => list.includes(entry)) : (before ?? list);
}

/** By the spellings of a key, as `plainKey` gives them. */
const READERS: Record<string, KeyReader> = {
  "tools tool allowedtools allowtools": ({ rules }, value, key) => rules.grant(value, key),
  "excludetools excludedtools disallowedtools disallowtools denytools deniedtools blockedtools disabledtools": (
    { rules },
    value,
    key,
  ) => rules.deny(value, key),
  "permission permissions": ({ rules }, value, key) => rules.permit(value, key),
  readonly: optional(({ profile }, value, key) => (profile.readOnly ||= flag(value, key))),
  permissionmode: optional(({ profile }, value, key) => {
    const modes = [
      "plan",
      "default",
      "manual",
      "acceptEdits",
      "auto",
      "dontAsk",
      "bypassPermissions",
      "delegate",
      "ignore",
    ];
    if (oneOf(modes)(value, key) === "plan") profile.readOnly = true;
  }),
  enabled: optional((draft, value, key) => (draft.isOff ||= !flag(value, key))),
  "disable disabled": optional((draft, value, key) => (draft.isOff ||= flag(value, key))),
  "timeoutms maxruntimems": optional(({ profile }, value, key) => {
    profile.timeoutMs = lower(profile.timeoutMs, optionalLimit(value, key));
  }),
  "maxturns steps maxsteps turnbudget": optional(({ profile }, value, key) => {
    const given = unwrapJson(value);
    profile.maxTurns = lower(profile.maxTurns, optionalLimit(isObject(given) ? given.maxTurns : given, key));
  }),
  mode: optional(({ profile }, value, key) => {
    if (isOneOf(value, "subagent", "primary", "all")) return;
    const mode = oneOf(MODES)(value, key);
    if (profile.mode && profile.mode !== mode) throw new Refusal(`"${key}" is given twice. Keep one.`);
    profile.mode = mode;
  }),
  isolation: optional(({ profile }, value, key) => {
    if (isOneOf(value, "worktree")) profile.isolate = true;
    else if (!isOneOf(value, "none", "off", "false")) throw wrong(key, "worktree or none", value);
  }),
  model: optional(
    ({ profile }, value, key) => (profile.model = isOneOf(value, "inherit") ? undefined : word(value, key)),
  ),
  fallbackmodels: optional(({ profile, problems }, value, key) => {
    if (!profile.fromProject) profile.fallbackModels = words(value, key);
    else problems.push(`A project's agent cannot turn on "${key}". Move the list to your own belay.json.`);
  }),
  thinking: optional(({ profile }, value, key) => {
    if (!isOneOf(value, "inherit")) profile.thinking = value === false ? "off" : oneOf(THINKING_LEVELS)(value, key);
  }),
  "skills skill": (draft, value, key) => narrow(draft, "skills", entries(draft, value, key)),
  extensions: (draft, value, key) => narrow(draft, "extensions", entries(draft, value, key)),
  isolated: optional((draft, value, key) => flag(value, key) && narrow(draft, "extensions", [])),
  excludeextensions: optional((draft, value, key) => {
    const list = entries(draft, value, key);
    if (list) draft.profile.excludeExtensions = [...(draft.profile.excludeExtensions ?? []), ...list];
    else narrow(draft, "extensions", []);
  }),
  "promptmode systempromptmode": optional(({ profile }, value, key) => {
    profile.replacesPrompt = oneOf(["append", "replace"])(value, key) === "replace";
  }),
  verify: optional(
    ({ profile }, value, key) => (profile.verify = word(typeof value === "boolean" ? String(value) : value, key)),
  ),
  protect: optional(({ profile }, value, key) => {
    profile.protect = allProtected(profile.protect, protectedPaths(value, key));
  }),
  evidence: optional(({ profile }, value, key) => (profile.evidence = readEvidence(value, key))),
  "runner launcher hooks": (_draft, value, key) => {
    if (!isEmpty(value))
      throw new Refusal(
        `Belay never runs "${key}", and it may be this agent's guard. Remove it to use the agent here.`,
      );
  },
  mcpservers: ({ problems }, value, key) =>
    isEmpty(value) || problems.push(`Belay does not start an agent's "${key}". Add them to Pi's mcp.json.`),
};

const READER_OF = new Map(
  Object.entries(READERS).flatMap(([keys, read]) => keys.split(" ").map((key) => [key, read] as const)),
);

/** Settles the keys that bear on each other, always towards fewer rights. */
function reconcile(draft: ProfileDraft): void {
  const { profile, rules, problems } = draft;
  if (rules.deniesSkills) profile.skills = [];
  if (rules.paths.length)
    problems.push(`Belay does not load a file named as a tool: ${listed(rules.paths, 5)}. Move it to "extensions".`);
  if (profile.isolate && profile.mode === "direct") profile.mode = undefined;
  // A task that names another mode cannot make a writer of it.
  if (profile.mode === "scout" || profile.mode === "fork" || profile.mode === "inspect") {
    rules.deny("edit, write", "mode");
    profile.shellIn = profile.mode === "inspect" ? ["inspect"] : [];
  }
  if (!profile.mode && rules.onlyObserves) profile.mode = "scout";
  Object.assign(profile, rules.rights());
}

/** A key that cannot be read refuses the launch, since it may have been a restriction. */
export function readProfile(
  base: Pick<Profile, "name" | "prompt" | "fromProject"> & { file: string },
  fields: Fields,
): { profile: Profile; problems: string[] } {
  const label = (wanted: string, most: number): string => {
    const value = fields.findLast(([key]) => plainKey(key) === wanted)?.[1];
    return typeof value === "string" || typeof value === "number" ? oneLine(String(value), most) : "";
  };
  const profile: Profile = { ...base, name: label("name", 100) || base.name, description: label("description", 2000) };
  const draft: ProfileDraft = { profile, rules: new ToolRules(), folder: dirname(base.file), problems: [] };
  const refusals: string[] = [];
  const unknown: string[] = [];
  for (const [key, value] of fields) {
    const read = READER_OF.get(plainKey(key));
    try {
      if (!read && MISSPELT.test(plainKey(key)))
        throw new Refusal(`${quoted(key)} is not a known key. Use "tools", "disallowedTools" or "permission".`);
      if (!read) unknown.push(...(LABELS.includes(plainKey(key)) ? [] : [key]));
      else if (value === UNREADABLE)
        throw new Refusal(`"${key}" is not valid YAML. Check its quotes, brackets and indents.`);
      else read(draft, value, key);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.push(clip(error.message, 600));
    }
  }
  reconcile(draft);
  const unread = unknown.length ? [`Its agent has keys that Belay does not use: ${listed(unknown, 8)}.`] : [];
  profile.notes = [...draft.rules.notes, ...draft.problems, ...unread];
  profile.refusal = draft.isOff ? "It is switched off. Enable it in that file, or remove the file." : refusals[0];
  return { profile, problems: [...refusals, ...draft.problems] };
}
