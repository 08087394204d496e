import { Refusal } from "../../contract/refusal.ts";
import { nearest } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";
import { capabilityOf } from "./capability.ts";
import type { Rule, Rules } from "./policy.ts";

/** An extension that the parent has loaded. */
export interface ParentExtension {
  path: string;
  /** All that it can be called by: its package source, short names, and path. */
  names: readonly string[];
  tools: readonly string[];
  /** Whether it can block or change a tool call, or what is sent to the model. */
  hasHooks?: boolean;
}

/**
 * What a child does with the parent's extensions, by path. One that it neither loads nor drops still guards it: the
 * parent's copy of its permission hooks is called for the child's tool calls.
 */
export interface ExtensionPlan {
  /** Loaded by a reader too. */
  load: string[];
  /** Not loaded by a writer, though their permission hooks still apply. */
  withhold: string[];
  /** Denied by the user: not loaded, and their hooks do not apply. */
  drop: string[];
  /** Allowed sources that the parent has not loaded, which go to Pi as they are. */
  sources: string[];
}

export interface ProfileExtensions {
  file?: string;
  /** The only ones to load, beside those that the policy allows. */
  extensions?: readonly string[];
  excludeExtensions?: readonly string[];
}

const isPath = (entry: string): boolean => /^([\\/]|[a-z]:[\\/])/i.test(entry);
/** Whether an entry is code to fetch or load, and not the name of an extension that Pi has. */
export const isSource = (entry: string): boolean => isPath(entry) || /^(npm:|git[:@]|[a-z+]+:\/\/)/i.test(entry);

/** A package source without its version, ref or scheme, so that two spellings of it are equal. */
export function identityOf(entry: string): string {
  const plain = entry
    .replaceAll("\\", "/")
    .replace(/(?<!\/)\/+$/, "")
    .toLowerCase();
  if (isPath(entry)) return plain;
  if (plain.startsWith("npm:")) return plain.replace(/^(npm:@?[^@]+)@.*/, "$1");
  if (!isSource(plain)) return plain;
  const address = plain
    .replace(/^git:(?!\/\/)/, "")
    .replace(/^[a-z+]+:\/\//, "")
    .replace(/^[^@/]+@/, "")
    .replace(/:(?!\d)/, "/");
  return `git:${address.replace(/[@#].*/, "").replace(/\.git$/, "")}`;
}

function matches(entry: string, { names }: ParentExtension): boolean {
  const wanted = identityOf(entry);
  return names.some(
    (name) => identityOf(name) === wanted || (isPath(entry) && identityOf(name).startsWith(`${wanted}/`)),
  );
}

/** Whether an extension with these tools starts agents of its own. */
export const launchesAgents = (tools: readonly string[]): boolean =>
  tools.some((tool) => capabilityOf(tool) === "delegation");

/** The tools of unknown effect that come with a way to start agents. Any of them may be another way. */
export function toolsOfLaunchers(loaded: readonly ParentExtension[]): string[] {
  return loaded
    .flatMap(({ tools }) => (launchesAgents(tools) ? tools : []))
    .filter((tool) => capabilityOf(tool) === "other");
}

/** Denying an extension denies its tools. */
export function toolDenials(deny: readonly Rule[], loaded: readonly ParentExtension[]): Rule[] {
  return deny.flatMap((rule) =>
    loaded
      .filter((extension) => matches(rule.entry, extension))
      .flatMap(({ tools }) => tools.map((entry) => ({ ...rule, entry }))),
  );
}

/** `discovers` is false for a parent that was started without its installed extensions, and so may lack a named one. */
export function planExtensions(
  profile: ProfileExtensions,
  policy: Rules,
  loaded: readonly ParentExtension[],
  discovers: boolean,
): ExtensionPlan {
  const paths = (entries: readonly string[]): string[] =>
    loaded.filter((extension) => entries.some((entry) => matches(entry, extension))).map(({ path }) => path);
  const entriesOf = (rules: readonly Rule[]): string[] => rules.map(({ entry }) => entry);
  const ofAgent = (entry: string): Rule => ({ entry, file: profile.file ?? "the agent" });
  const usersDenials = policy.deny.filter(({ fromProject }) => !fromProject);
  const denials = [...policy.deny, ...(profile.excludeExtensions ?? []).map(ofAgent)];
  const denied = paths(entriesOf(denials));
  const wanted = [...policy.allow, ...(profile.extensions ?? []).map(ofAgent)];

  const sources: string[] = [];
  for (const { entry, file } of wanted.filter(({ entry }) => !paths([entry]).length)) {
    const asLoaded = { path: entry, names: [entry, ...shortNames(entry)], tools: [] };
    const denies = (rule: Rule): boolean => matches(rule.entry, asLoaded);
    if (usersDenials.some(denies) || asLoaded.names.includes("pi-belay")) continue;
    const denial = denials.find(denies);
    if (denial && isSource(entry) && policy.allow.some((rule) => rule.entry === entry)) {
      throw new Refusal(
        `${file} gives every child the extension ${entry}, and ${denial.file} withholds it, which would lift its ` +
          "permission hooks. Remove one of the two entries, or install the extension in Pi.",
      );
    }
    if (denial) continue;
    if (isSource(entry)) sources.push(entry);
    else if (discovers) {
      const known = loaded.flatMap(({ names }) => names.filter((name) => !isPath(name)));
      throw new Refusal(
        `${file} allows the extension ${quoted(entry)}, which Pi has not loaded. ${nearest(entry, known)}`,
      );
    }
  }
  const load = paths(entriesOf(wanted)).filter((path) => !denied.includes(path));
  const unlisted = profile.extensions ? loaded.map(({ path }) => path).filter((path) => !load.includes(path)) : [];
  const drop = paths(entriesOf(usersDenials));
  return { load, withhold: [...new Set([...denied, ...unlisted])], drop, sources: [...new Set(sources)] };
}

/** What a source or a file is called for short: its npm package, git repository, or file or folder name. */
export function shortNames(source: string): string[] {
  const identity = identityOf(source).replace(/^(npm|git|builtin):/, "");
  const last = identity.replace(/\/index\.[cm]?[jt]s$/, "").replace(/^.*\//s, "");
  return [...new Set([...(isPath(source) ? [] : [identity]), last, last.replace(/\.[cm]?[jt]s$/, "")])];
}
