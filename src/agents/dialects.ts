// One reading of the fields of every dialect: denials add up, and grants intersect.

import { dirname } from "node:path";
import { Refusal } from "../contract/refusal.ts";
import { KNOWN_TOOLS } from "../rules/rights/capability.ts";
import { alsoDenied, readToolName } from "../rules/rights/tool-names.ts";
import { plainKey, slipOf } from "../text/nearest.ts";
import { clip, listed, oneLine, quoted } from "../text/plain.ts";
import { type Fields, UNREADABLE } from "./front-matter.ts";
import { KEY_READERS, type ProfileDraft } from "./keys.ts";
import { type Dialect, inPisNames } from "./other-tools/dialects.ts";
import type { Override } from "./other-tools/overrides.ts";
import type { Profile } from "./profile.ts";
import { ToolRules } from "./tool-rules.ts";

/** Keys that describe an agent, and ask for nothing. */
const LABELS = `name id description displayname color version author tags category type license hidden metadata
  argumenthint nicknamecandidates`.split(/\s+/);

/** An unknown key of this shape was probably meant to restrict. */
const MISSPELT = /^(?!inherit|mcp|extension).*tools?$|^tools?(allow|deny|list)|^permis/;

const WRITING_TOOLS = ["bash", "edit", "write"];
const sorted = (name: string): string => [...name].sort().join("");

/** A denial holds for what it means: one of Pi's tools under another name, or with a slip of the keyboard in it. */
function denyAsMeant({ rules, dialect, problems }: ProfileDraft): void {
  for (const entry of rules.rights().denyTools ?? []) {
    const name = readToolName(entry).name.toLowerCase();
    if (KNOWN_TOOLS.includes(name) && !dialect) continue;
    const others = [...alsoDenied(entry), ...(dialect ? inPisNames(name, dialect) : [])];
    const slip = slipOf(name, WRITING_TOOLS) ?? WRITING_TOOLS.find((tool) => sorted(tool) === sorted(name));
    const meant = slip !== name && !name.includes("*") ? slip : undefined;
    if (meant) problems.push(`It denies ${quoted(entry)}, which is taken to mean "${meant}". Correct the name.`);
    rules.denyAlso(entry, [...others, ...(meant ? [meant] : [])]);
  }
}

/** Settles the keys that bear on each other, always towards fewer rights. */
function reconcile(draft: ProfileDraft): void {
  const { profile, rules, problems, sandbox } = draft;
  denyAsMeant(draft);
  if (rules.deniesSkills) profile.skills = [];
  if (rules.paths.length)
    problems.push(`Belay does not load a file named as a tool: ${listed(rules.paths, 5)}. Move it to "extensions".`);
  if (sandbox === "read-only" && profile.mode !== "scout" && profile.mode !== "fork")
    Object.assign(profile, { mode: "scout", prefersInspect: true });
  if (sandbox === "workspace-write") Object.assign(profile, { isolate: true, shellIn: ["sandbox", "inspect"] });
  if (profile.isolate && profile.mode === "direct") profile.mode = undefined;
  // A task that names another mode cannot make a writer of it.
  if (profile.mode === "scout" || profile.mode === "fork" || profile.mode === "inspect") {
    rules.deny("edit, write", "mode");
    profile.shellIn = profile.mode === "inspect" || profile.prefersInspect ? ["inspect"] : [];
  }
  if (!profile.mode && rules.onlyObserves) profile.mode = "scout";
  const rights = rules.rights();
  Object.assign(profile, rights, { addTools: rights.addTools ?? profile.addTools });
  if (profile.tools) profile.inheritTools = undefined;
}

/** Gives why the keys that could not be read refuse the launch, and the keys that Belay does not know. */
function readKeys(draft: ProfileDraft, fields: Fields): { refusals: string[]; unknown: string[] } {
  const { keys, refused } = draft.dialect ?? {};
  const refusals: string[] = [];
  const unknown: string[] = [];
  for (const [key, value] of keys
    ? fields.flatMap((field) => keys.get(plainKey(field[0]))?.(field[1]) ?? [field])
    : fields) {
    const plain = plainKey(key);
    const read = KEY_READERS.get(plain);
    try {
      if (refused?.includes(plain))
        throw new Refusal(`Belay cannot honour ${quoted(key)}. Remove it to use the agent here.`);
      if (!read && MISSPELT.test(plain))
        throw new Refusal(`${quoted(key)} is not a known key. Use "tools", "disallowedTools" or "permission".`);
      if (!read && draft.dialect && slipOf(plain, ["sandboxmode", "readonly"]))
        throw new Refusal(`${quoted(key)} is not a known key. Use "sandbox_mode" or "readonly".`);
      if (!read) unknown.push(...(LABELS.includes(plain) ? [] : [key]));
      else if (value === UNREADABLE)
        throw new Refusal(`"${key}" is not valid YAML. Check its quotes, brackets and indents.`);
      else read(draft, value, key);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.push(clip(error.message, 600));
    }
  }
  return { refusals, unknown };
}

function label(fields: Fields, wanted: string, most: number): string {
  const value = fields.findLast(([key]) => plainKey(key) === wanted)?.[1];
  return typeof value === "string" || typeof value === "number" ? oneLine(String(value), most) : "";
}

/** An override's other keys mean what they do in a file. */
function readOverride(draft: ProfileDraft, { file, fromProject, fields }: Override): ReturnType<typeof readKeys> {
  const { profile } = draft;
  const prompt = fields.find(([key, value]) => plainKey(key) === "systemprompt" && typeof value === "string");
  if (prompt) profile.prompt = String(prompt[1]);
  profile.description = label(fields, "description", 2000) || profile.description;
  if (fromProject && fields.some(([key]) => ["verify", "extensions"].includes(plainKey(key))))
    profile.fromProject = true;
  const wasOff = draft.isOff;
  Object.assign(draft, { folder: dirname(file), fromProject, dialect: undefined });
  const { refusals, unknown } = readKeys(
    draft,
    fields.filter((field) => field !== prompt),
  );
  const where = `In "agentOverrides" of ${file}`;
  if (draft.isOff && !wasOff) profile.refusal ??= `${where}, it is switched off. Enable it there.`;
  return { refusals: refusals.map((refusal) => `${where}: ${refusal}`), unknown };
}

/** Whether these fields bear on an agent's tools. */
const touchesTools = ({ fields }: Override): boolean =>
  fields.some(([key]) => /tools?$|^permission|^(sandbox)?mode$|^isolation$/.test(plainKey(key)));

/** A key that cannot be read refuses the launch, since it may have been a restriction. */
export function readProfile(
  base: Omit<Profile, "description"> & { file: string; description?: string },
  fields: Fields,
  { dialect, overrides = [] }: { dialect?: Dialect; overrides?: readonly Override[] } = {},
): { profile: Profile; problems: string[] } {
  const description = label(fields, "description", 2000) || (base.description ?? "");
  const profile: Profile = { ...base, name: label(fields, "name", 100) || base.name, description };
  const { file, fromProject } = base;
  const draft: ProfileDraft = {
    profile,
    rules: new ToolRules(),
    dialect,
    folder: dirname(file),
    fromProject,
    problems: [],
  };
  const parts = [readKeys(draft, fields), ...overrides.map((override) => readOverride(draft, override))];
  draft.dialect = dialect;
  // A bundled agent, which comes with its mode, keeps its rights unless an override is about them.
  if (!base.mode || overrides.some(touchesTools)) reconcile(draft);
  const [refusals, unknown] = [parts.flatMap((part) => part.refusals), parts.flatMap((part) => part.unknown)];
  const unread = unknown.length ? [`Its agent has keys that Belay does not use: ${listed(unknown, 8)}.`] : [];
  profile.notes = [...draft.rules.notes, ...draft.problems, ...unread];
  profile.refusal ??= draft.isOff ? "It is switched off. Enable it in that file, or remove the file." : refusals[0];
  return { profile, problems: [...refusals, ...draft.problems] };
}
