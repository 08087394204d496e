import { Refusal } from "../../contract/refusal.ts";
import { hasWorkspace, isIsolated, type Mode } from "../../contract/run.ts";
import { nearest } from "../../text/nearest.ts";
import { quoted } from "../../text/plain.ts";
import { ASK_TOOL, capabilityOf, GIT_TOOL, isWriter, KNOWN_TOOLS, observes, READ_TOOLS } from "./capability.ts";
import { NO_POLICY, type Rules, splitEntries } from "./policy.ts";
import {
  allScopes,
  namesWhole,
  type Scopes,
  scopeEvadedBy,
  scopeIn,
  scopesFor,
  scopesOfDenials,
  scopesOfGrants,
  scopesOfPolicy,
} from "./scope.ts";
import { matchesTool, readToolName } from "./tool-names.ts";

/** The parent's tools at the moment of a launch. */
export interface ParentTools {
  /** Declared to the parent's model. */
  active: readonly string[];
  /** The active ones, and those that it can call through another tool. */
  callable: readonly string[];
}

/** What an agent profile says about tools. Names may hold `*`. */
export interface ProfileRights {
  file?: string;
  mode?: Mode;
  /** `sandbox` if it has a shell, else `worktree`. */
  isolate?: boolean;
  /** An exact list. Without one, the mode's defaults. */
  tools?: readonly string[];
  /** Added to the mode's defaults, where the parent has them. */
  addTools?: readonly string[];
  denyTools?: readonly string[];
  /** Each denial as its file spells it, followed by the other names that it was read as. */
  writtenDenials?: readonly (readonly string[])[];
  /** Besides those that `tools` and `denyTools` write in parentheses. */
  scopes?: Scopes;
  /** The only modes in which it may hold a shell. Unlike a denial of `bash`, this leaves it read-only git. */
  shellIn?: readonly Mode[];
  readOnly?: boolean;
  inheritTools?: boolean;
}

export type TaskRights = Pick<ProfileRights, "mode" | "tools" | "inheritTools">;

export interface Decision {
  tool: string;
  kept: boolean;
  rule: string;
  file?: string;
  /** True when someone asked for the tool by name and would not expect to lose it. */
  surprising?: boolean;
}

export interface Grant {
  mode: Mode;
  tools: readonly string[];
  decisions: readonly Decision[];
  scopes?: Scopes;
  /** The decisions on tools that the agent's file grants, and that the child lacks all the same. */
  lost: readonly Decision[];
  /** Set where the mode is `inspect` only because the shell is scoped. */
  impliesInspect?: boolean;
}

type Reason = Pick<Decision, "rule" | "file"> & { way?: string };
type Offer = Decision & { by: "task" | "profile" | "default" };

const AGENT_DENIES = "the agent denies it";
const ONLY_IN_SCOPE = "the agent grants it only within a scope";
const AGENT_IS_READ_ONLY = "the agent is read-only";

const FILE_TOOLS = [...READ_TOOLS, "edit", "write", "multi_file_edit"];
const MODE_DEFAULTS: Record<Mode, readonly string[]> = {
  scout: READ_TOOLS,
  fork: READ_TOOLS,
  inspect: [...READ_TOOLS, "bash"],
  worktree: FILE_TOOLS,
  sandbox: [...FILE_TOOLS, "bash"],
  direct: ["read", "bash", "edit", "write"],
};

/** Pi's own file tools, which a parent can grant by class: one with `read` can grant `grep`. */
const GRANTED_BY_CLASS = [...READ_TOOLS, "edit", "write"];

const isReading = (mode: Mode): boolean => mode === "scout" || mode === "fork" || mode === "inspect";

const withoutDelegation = (tools: readonly string[]) => tools.filter((tool) => capabilityOf(tool) !== "delegation");

function parentHolds(tool: string, parent: ParentTools): boolean {
  if (tool === ASK_TOOL || parent.callable.includes(tool)) return true;
  if (tool === GIT_TOOL) return parent.callable.some((held) => capabilityOf(held) === "shell");
  return GRANTED_BY_CLASS.includes(tool) && parent.callable.some((held) => capabilityOf(held) === capabilityOf(tool));
}

/** Whether a mode keeps a tool that it inherits. */
function fitsMode(tool: string, mode: Mode): boolean {
  if (mode === "direct" || observes(tool)) return true;
  if (mode === "inspect") return tool === "bash";
  return isIsolated(mode) && (capabilityOf(tool) === "write" || (mode === "sandbox" && tool === "bash"));
}

/** A denial also covers the tools that do the same, or a part of it, under another name. */
function denies(entry: string, tool: string): boolean {
  // A denial of some commands or paths leaves the tool itself, and becomes its scope.
  if (scopeIn(entry)) return scopeEvadedBy(tool, scopesOfDenials([entry])) !== undefined;
  const { name } = readToolName(entry);
  const twin = ["shell", "git"].includes(capabilityOf(tool)) ? "bash" : tool === "multi_file_edit" ? "edit" : tool;
  return matchesTool(name, tool) || matchesTool(name, twin);
}

/** Why no child of this mode and profile may hold `tool`, whoever asks. */
export function denialOf(
  tool: string,
  mode: Mode,
  profile: ProfileRights,
  policy: Rules,
  parent: ParentTools,
): Reason | undefined {
  const capability = capabilityOf(tool);
  if (capability === "delegation") return { rule: "a child cannot delegate" };
  const rule = policy.deny.find(({ entry }) => denies(entry, tool));
  if (rule) return { rule: "the user's policy denies it", file: rule.file };
  if (profile.denyTools?.some((entry) => denies(entry, tool))) return { rule: AGENT_DENIES, file: profile.file };
  const listed = profile.tools ?? [];
  const isWhole = namesWhole(listed, tool);
  const evaded =
    scopeEvadedBy(tool, profile.scopes) ?? (isWhole ? undefined : scopeEvadedBy(tool, scopesOfGrants(listed)));
  if (evaded) return { rule: `it would get round the agent's limits on ${evaded}`, file: profile.file };
  const grants = listed.filter((entry) => matchesTool(readToolName(entry).name, tool));
  if (grants.length && !isWhole && !grants.some(scopeIn)) return { rule: ONLY_IN_SCOPE, file: profile.file };
  if (profile.readOnly && !observes(tool)) return { rule: AGENT_IS_READ_ONLY, file: profile.file };
  if (capability === "shell" && profile.shellIn && !profile.shellIn.includes(mode))
    return { rule: AGENT_DENIES, file: profile.file };
  if (capability === "shell" && hasWorkspace(mode) && !fitsMode(tool, mode)) {
    return {
      rule: `in ${mode} mode, this shell could write outside the workspace`,
      way: mode === "inspect" ? 'Use "bash"' : 'Use mode "sandbox" with "bash"',
    };
  }
  if (capability === "write" && mode === "inspect")
    return { rule: "in inspect mode, every edit is thrown away", way: 'Use mode "sandbox"' };
  if (parentHolds(tool, parent)) return undefined;
  return { rule: tool === GIT_TOOL ? "the parent has no shell" : "the parent does not have it" };
}

export function checkParentCanWrite(mode: Mode, parent: ParentTools): void {
  const usable = withoutDelegation(parent.callable).filter((tool) => fitsMode(tool, mode));
  if (isReading(mode) || isWriter(usable)) return;
  throw new Refusal(
    `Mode "${mode}" writes, and the parent has no tool that can. Use mode "scout", or start Pi with write tools.`,
  );
}

/** The tools that an entry means. A pattern means only those that the parent has. */
function expand(entry: string, parent: ParentTools): string[] {
  const names = entry.includes("*") ? withoutDelegation(parent.callable) : [...parent.callable, ...KNOWN_TOOLS];
  const matches = [...new Set(names)].filter((tool) => matchesTool(entry, tool));
  return matches.includes(entry) ? [entry] : matches;
}

function unknownTool(written: string, parent: ParentTools): Refusal {
  const names = withoutDelegation([...parent.callable, ...GRANTED_BY_CLASS, ASK_TOOL, GIT_TOOL]);
  return new Refusal(`"tools" names ${quoted(written)}, which the parent does not have. ${nearest(written, names)}`);
}

function named(entries: readonly string[], by: "task" | "profile", parent: ParentTools, file?: string): Offer[] {
  return entries.flatMap((written): Offer[] => {
    const { name, scoped } = readToolName(written);
    const lost = { tool: written, kept: false, by, file, surprising: true };
    if (scoped && !scopeIn(written)) return [{ ...lost, rule: "Belay cannot hold this tool to a scope" }];
    const tools = expand(name, parent);
    if (!tools.length && by === "task") throw unknownTool(written, parent);
    if (!tools.length) return [{ ...lost, rule: "this Pi has no such tool" }];
    // Only a tool that the task names in full refuses the launch when it is denied. Read-only git never does.
    const asked = by === "task" && name.includes("*") ? "profile" : by;
    const rule = `the ${by === "task" ? "task" : "agent"} lists it`;
    return tools.map((tool) => ({ tool, kept: true, by: tool === GIT_TOOL ? "profile" : asked, file, rule }));
  });
}

/** Steps 1 and 2: what the task, the profile or the mode starts from. */
function offers(mode: Mode, task: TaskRights, profile: ProfileRights, policy: Rules, parent: ParentTools): Offer[] {
  const { allow, exact } = splitEntries(task.tools);
  if (exact) return named(allow, "task", parent);
  const offer = (tool: string, rule: string, file?: string): Offer => ({ tool, kept: true, by: "default", rule, file });
  const fitted = (item: Offer): Offer =>
    item.kept && !fitsMode(item.tool, mode) ? { ...item, kept: false, rule: `${mode} mode leaves it out` } : item;
  const ask = offer(ASK_TOOL, "every child may ask its parent");
  if (task.inheritTools ?? profile.inheritTools) {
    const extras = policy.allow.flatMap(({ entry, file }) =>
      expand(readToolName(entry).name, parent).flatMap((tool) =>
        readToolName(entry).scoped ? [] : offer(tool, "the user's policy trusts it", file),
      ),
    );
    return [...parent.active.map((tool) => fitted(offer(tool, "inherited from the parent"))), ...extras, ask];
  }
  const own = profile.tools
    ? named(profile.tools, "profile", parent, profile.file)
    : [
        ...MODE_DEFAULTS[mode].map((tool) => offer(tool, `a default of ${mode} mode`)),
        ...(profile.addTools ?? [])
          .flatMap((entry) => expand(readToolName(entry).name, parent))
          .map(
            (tool): Offer => ({
              ...offer(tool, "the agent adds it", profile.file),
              by: profile.file ? "profile" : "default",
            }),
          ),
        ask,
      ];
  // A task that asks for a reader gets one, whatever its agent lists.
  return task.mode && isReading(task.mode) ? own.map(fitted) : own;
}

/** Steps 3 and 4: denials, and the parent as the ceiling. */
function decide(mode: Mode, task: TaskRights, profile: ProfileRights, policy: Rules, parent: ParentTools): Decision[] {
  const { allow, deny } = splitEntries(task.tools);
  const listedScopes: Record<string, unknown> = scopesOfGrants(profile.tools ?? []);
  const unknown = deny.find((entry) => !entry.includes("*") && !expand(readToolName(entry).name, parent).length);
  if (unknown !== undefined) throw unknownTool(unknown, parent);

  const decisions = new Map<string, Decision>();
  for (const { by, ...offer } of offers(mode, task, profile, policy, parent)) {
    const { tool } = offer;
    const subtracted = deny.some((entry) => denies(entry, tool));
    const widens = by === "task" && Object.hasOwn(listedScopes, tool) && namesWhole(allow, tool);
    const denial: Reason | undefined = !offer.kept
      ? undefined
      : subtracted
        ? { rule: "the task subtracts it" }
        : (denialOf(tool, mode, profile, policy, parent) ??
          (widens ? { rule: ONLY_IN_SCOPE, file: profile.file, way: 'Leave "tools" out, name a scope' } : undefined));
    if (denial && by === "task" && !subtracted) {
      const way = denial.way ? `${denial.way}, or remove` : "Remove";
      throw new Refusal(
        `"${tool}" cannot be granted: ${denial.rule}${denial.file ? ` (${denial.file})` : ""}. ${way} it from "tools".`,
      );
    }
    const decision = denial
      ? { tool, kept: false, rule: denial.rule, file: denial.file, surprising: by === "profile" && !subtracted }
      : offer;
    if (!decisions.get(tool)?.kept) decisions.set(tool, decision);
  }
  return [...decisions.values()];
}

const keptOf = (decisions: readonly Decision[]): string[] =>
  decisions.filter(({ kept }) => kept).map(({ tool }) => tool);

/** The scopes of the task and of its agent. */
function scopesAskedFor(task: TaskRights, profile: ProfileRights): Scopes | undefined {
  const { allow, deny } = splitEntries(task.tools);
  const denials = scopesOfDenials([...(profile.denyTools ?? []), ...deny]);
  return allScopes(profile.scopes, scopesOfGrants(profile.tools ?? []), scopesOfGrants(allow), denials);
}

/** Follows from the tools that were meant, before the policy and the parent narrow them: a denial never moves a child. */
function modeOf(task: TaskRights, profile: ProfileRights, parent: ParentTools): Mode {
  const given = task.mode ?? profile.mode;
  if (given) return given;
  const meant = withoutDelegation(keptOf(offers("direct", task, profile, NO_POLICY.tools, parent)));
  if (profile.readOnly || !isWriter(meant)) return "scout";
  const left = meant.filter((tool) => !profile.denyTools?.some((entry) => denies(entry, tool)));
  const hasShell = left.includes("bash");
  // A scope confines nothing, so only a throwaway copy keeps such an agent from changing the checkout.
  const isScoped = hasShell && scopesAskedFor({ tools: splitEntries(task.tools).allow }, profile)?.bash;
  if (isScoped && !left.some((tool) => capabilityOf(tool) === "write")) return "inspect";
  return profile.isolate ? (hasShell ? "sandbox" : "worktree") : "direct";
}

/** Decides a child's mode and tools, with the reason for each. It can only narrow what the parent holds. */
export function grant(task: TaskRights, profile: ProfileRights, policy: Rules, parent: ParentTools): Grant {
  const mode = modeOf(task, profile, parent);
  const decisions = decide(mode, task, profile, policy, parent);
  const tools = keptOf(decisions);
  // A task that lists only observing tools, and names no mode, has not asked for a writer.
  if (task.mode || !splitEntries(task.tools).exact || isWriter(tools)) checkParentCanWrite(mode, parent);
  const isFromFile = profile.file !== undefined && !splitEntries(task.tools).exact;
  return Object.freeze({
    mode,
    tools: Object.freeze(tools),
    decisions: Object.freeze(decisions),
    scopes: scopesFor(tools, allScopes(scopesAskedFor(task, profile), scopesOfPolicy(policy))),
    lost: decisions.filter(
      ({ surprising, rule }) => isFromFile && surprising && rule !== AGENT_DENIES && rule !== AGENT_IS_READ_ONLY,
    ),
    impliesInspect: mode === "inspect" && !task.mode && !profile.mode,
  });
}
