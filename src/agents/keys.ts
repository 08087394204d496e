// What each key of an agent file means, in every spelling.

import { resolveEntry } from "../config/policy.ts";
import { allProtected, protectedPaths } from "../config/protect.ts";
import { lower } from "../config/settings.ts";
import { Refusal } from "../contract/refusal.ts";
import { MODES, THINKING_LEVELS } from "../contract/run.ts";
import {
  amount,
  flag,
  isBlank,
  isObject,
  oneOf,
  optionalLimit,
  unwrapJson,
  word,
  words,
  wrong,
} from "../contract/values.ts";
import { plainKey } from "../text/nearest.ts";
import { readEvidence } from "./evidence.ts";
import { bySpelling, keywordOf } from "./front-matter.ts";
import { type Dialect, grantedIn } from "./other-tools/dialects.ts";
import type { Memory, Profile } from "./profile.ts";
import type { ToolRules } from "./tool-rules.ts";

export interface ProfileDraft {
  profile: Profile;
  rules: ToolRules;
  dialect?: Dialect;
  /** Of the file whose keys are being read. */
  folder: string;
  fromProject?: boolean;
  problems: string[];
  isOff?: boolean;
  /** Codex's `sandbox_mode`. */
  sandbox?: "read-only" | "workspace-write";
}

type KeyReader = (draft: ProfileDraft, value: unknown, key: string) => unknown;

const isOneOf = (value: unknown, ...spellings: string[]): boolean => spellings.includes(keywordOf(value));
const isEmpty = (value: unknown): boolean => !value || (typeof value === "object" && !Object.keys(value).length);

/** For keys where no value is the same as no key. */
const optional =
  (read: KeyReader): KeyReader =>
  (draft, value, key) =>
    isBlank(value) || read(draft, value, key);

/** For keys that restrict nothing, so that a bad value costs a note and not the launch. */
const preference = (read: KeyReader): KeyReader =>
  optional((draft, value, key) => {
    try {
      read(draft, value, key);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      draft.problems.push(`${error.message} The agent runs without it.`);
    }
  });

function readMemory(value: unknown, key: string): Memory | undefined {
  if (isOneOf(value, "false", "none", "off")) return undefined;
  const given = isObject(value) ? value : { scope: value };
  const scope = oneOf(["user", "project", "local"] as const)(given.scope, key);
  const path = isBlank(given.path) ? undefined : word(given.path, `${key}.path`);
  if (path?.split(/[\\/]/).includes("..")) throw wrong(`${key}.path`, 'the name of a folder, without ".."', path);
  return scope && { scope, path };
}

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
export const KEY_READERS = bySpelling<KeyReader>({
  "tools tool allowedtools allowtools": ({ rules, dialect }, value, key) =>
    rules.grant(dialect ? grantedIn(value, dialect) : value, key),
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
  timeoutmins: optional(({ profile }, value, key) => {
    profile.timeoutMs = lower(profile.timeoutMs, optionalLimit(Math.ceil(amount(value, key) * 60_000), key));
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
  sandboxmode: optional((draft, value, key) => {
    const mode = oneOf(["read-only", "workspace-write", "danger-full-access"] as const)(value, key);
    if (draft.sandbox !== "read-only" && mode !== "danger-full-access") draft.sandbox = mode;
  }),
  sandboxworkspacewrite: optional(({ profile }, value, key) => {
    if (!isObject(value)) throw wrong(key, "a table", value);
    for (const [name, allowed] of Object.entries(value))
      if (plainKey(name) === "networkaccess") profile.isOffline ||= !flag(allowed, `${key}.${name}`);
  }),
  kind: (_draft, value, key) => {
    if (isOneOf(value, "remote"))
      throw new Refusal(`Its "${key}" is remote, and Belay does not call an agent on a server. Use a local agent.`);
  },
  isolation: optional(({ profile }, value, key) => {
    if (isOneOf(value, "worktree")) profile.isolate = true;
    else if (!isOneOf(value, "none", "off", "false")) throw wrong(key, "worktree or none", value);
  }),
  model: optional(
    ({ profile }, value, key) => (profile.model = isOneOf(value, "inherit") ? undefined : word(value, key)),
  ),
  fallbackmodels: optional(({ profile, problems, fromProject }, value, key) => {
    if (!fromProject) profile.fallbackModels = words(value, key);
    else problems.push(`A project's agent cannot turn on "${key}". Move the list to your own belay.json.`);
  }),
  thinking: optional(({ profile }, value, key) => {
    if (!isOneOf(value, "inherit")) profile.thinking = value === false ? "off" : oneOf(THINKING_LEVELS)(value, key);
  }),
  "effort reasoningeffort modelreasoningeffort": preference(({ profile }, value, key) => {
    profile.thinking ??= isOneOf(value, "none") ? "off" : oneOf(THINKING_LEVELS)(value, key);
  }),
  memory: preference(({ profile }, value, key) => (profile.memory = readMemory(value, key))),
  "background isbackground runinbackground": preference(
    ({ profile }, value, key) => (profile.background = flag(value, key)),
  ),
  defaultcontext: preference(({ profile }, value, key) => {
    profile.prefersFork = value !== false && oneOf(["fresh", "fork"])(value, key) === "fork";
  }),
  inheritcontext: preference(({ profile }, value, key) => (profile.prefersFork = flag(value, key))),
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
});
