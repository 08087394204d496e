import { readFileSync, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import type { Profile } from "../../agents/profile.ts";
import { sha256 } from "../../base/hash.ts";
import { expandHome, realTarget } from "../../base/paths.ts";
import type { Settings } from "../../config/settings.ts";
import type { ProjectCode } from "../../contract/project-code.ts";
import { Refusal } from "../../contract/refusal.ts";
import { hasWorkspace, isIsolated, type Thinking } from "../../contract/run.ts";
import type { Task } from "../../contract/task.ts";
import type { Parent } from "../../drivers/child.ts";
import { projectOf } from "../../git/paths.ts";
import type { EvidenceRules } from "../../rules/evidence/rules.ts";
import { checkSchema } from "../../rules/evidence/schema.ts";
import { ASK_TOOL, canWrite, capabilityOf, isWriter, KNOWN_TOOLS, observes } from "../../rules/rights/capability.ts";
import { type ExtensionPlan, isSource, planExtensions, toolDenials } from "../../rules/rights/extensions.ts";
import { checkParentCanWrite, denialOf, type Grant, grant, type TaskRights } from "../../rules/rights/grant.ts";
import { chooseModel, type ModelCatalog } from "../../rules/rights/model.ts";
import type { Rules } from "../../rules/rights/policy.ts";
import { planSkills } from "../../rules/rights/skills.ts";
import { matchesTool, readToolName } from "../../rules/rights/tool-names.ts";
import type { Plan } from "../../store/record.ts";
import { slipOf } from "../../text/nearest.ts";
import { listed, messageOf, quoted } from "../../text/plain.ts";
import { asScout, scoutNote, whyNoInspect } from "./inspect.ts";

export interface Planned {
  plan: Plan;
  notes: string[];
  /** What its agent's file would run, if that is the project's. */
  code: ProjectCode[];
}

function checkFolder(folder: string, way: string): string {
  try {
    if (statSync(folder).isDirectory()) return realTarget(folder);
  } catch {
    // Refused below.
  }
  throw new Refusal(`"cwd" ${quoted(folder)} is not a folder. ${way}`);
}

/** The policy's rules for tools, with the tools of every denied extension among its denials. */
function toolRules({ policy }: Settings, parent: Parent): Rules {
  const { allow, deny } = policy.tools;
  return {
    allow,
    deny: policy.extensions.deny.length ? [...deny, ...toolDenials(policy.extensions.deny, parent.extensions())] : deny,
  };
}

function grantAsGiven(task: TaskRights, profile: Profile, parent: Parent, settings: Settings): Grant {
  const excluded = (profile.excludeExtensions ?? []).map((entry) => ({ entry, file: "" }));
  const ofExcluded = excluded.length ? toolDenials(excluded, parent.extensions()).map(({ entry }) => entry) : [];
  return grant(
    task,
    { ...profile, denyTools: [...(profile.denyTools ?? []), ...ofExcluded] },
    toolRules(settings, parent),
    parent.tools(),
  );
}

const BASH_DENIED = '"bash" is denied.';

/** `whyScout` is set for an agent that would have run in `inspect`. */
type Granted = Grant & Pick<Plan, "orScout"> & { whyScout?: string };

/** A profile's mode and tools under this parent and policy, with the reason for each. */
export function grantFor(task: Partial<Task>, profile: Profile, parent: Parent, settings: Settings): Granted {
  const given = grantAsGiven(task, profile, parent, settings);
  if (!profile.prefersInspect || task.mode || task.tools || task.inheritTools) return given;
  if (task.remote) return { ...given, whyScout: 'Mode "inspect" cannot run remotely.' };
  if (task.verify) return { ...given, whyScout: 'Its "verify" needs the checkout.' };
  const inspecting = grantAsGiven(task, { ...profile, mode: "inspect" }, parent, settings);
  const whyScout = whyNoInspect(parent) ?? (inspecting.tools.includes("bash") ? undefined : BASH_DENIED);
  return whyScout ? { ...given, whyScout } : { ...inspecting, orScout: true };
}

export function checkCanRun({ mode, verify, remote }: Pick<Plan, "mode" | "verify" | "remote">, parent: Parent): void {
  const obstacle = mode === "inspect" && whyNoInspect(parent);
  if (obstacle) throw new Refusal(`Mode "inspect" needs a sandboxed shell. ${obstacle} Use mode "scout".`);
  if (verify && !parent.tools().callable.includes("bash")) {
    throw new Refusal(
      '"verify" is a shell command, and the parent has no "bash". Leave it out, or start Pi with that tool.',
    );
  }
  if (mode === "sandbox" && (verify || !remote)) parent.checkSandbox();
}

/** Both sides check this. A worker runs no extension that it does not have. */
function checkCanTravel({ mode, tools, extensions }: Plan, forks = false): void {
  const local = 'or leave "remote" out';
  if (forks)
    throw new Refusal(`A "fork" cannot run remotely: it would send this conversation. Leave "fork" out, ${local}.`);
  if (mode !== "scout" && !isIsolated(mode))
    throw new Refusal(`Mode "${mode}" cannot run remotely. Use mode "scout", "worktree" or "sandbox", ${local}.`);
  if (mode === "scout" && isWriter(tools)) {
    const writing = listed(
      tools.filter((tool) => !observes(tool)),
      6,
    );
    throw new Refusal(
      `A "scout" with ${writing} changes the checkout, so it cannot run remotely. Use mode "worktree", ${local}.`,
    );
  }
  const source = extensions?.extensions?.find(isSource);
  if (source)
    throw new Refusal(
      `Its agent loads ${source}, and a worker runs only its own extensions. Install it there and list it by name, ${local}.`,
    );
}

/** The worker has its own credentials, so a remote run may name a model that has none here. */
function modelsFor(parent: Parent, name: string | undefined, isRemote: boolean | undefined): ModelCatalog {
  const catalog = parent.models();
  try {
    if (isRemote) chooseModel(name, catalog);
    return catalog;
  } catch {
    return name ? { ...catalog, hasCredentials: () => true } : catalog;
  }
}

/** An agent file is written for many set-ups, so an alias in it that matches nothing here means the parent's model. */
function modelFor(
  task: Task,
  profile: Profile,
  parent: Parent,
  notes: string[],
): { model: string; thinking?: Thinking } {
  try {
    return chooseModel(task.model ?? profile.model, modelsFor(parent, task.model, task.remote));
  } catch (error) {
    if (task.model || !profile.model) throw error;
    if (profile.model.includes("/")) throw new Refusal(`In ${profile.file}, ${messageOf(error)}`);
    const inherited = chooseModel(undefined, parent.models());
    notes.push(
      `Its agent asks for the model ${quoted(profile.model)}, which matches none here, so it ran on the parent's.`,
    );
    return inherited;
  }
}

function notesOn({ mode, tools, decisions, whyScout }: Granted): string[] {
  const lost = Map.groupBy(
    decisions.filter(({ surprising }) => surprising),
    ({ rule }) => rule,
  );
  const unconfined = hasWorkspace(mode) ? tools.filter((tool) => capabilityOf(tool) === "other") : [];
  return [
    ...(whyScout ? [scoutNote(whyScout)] : []),
    ...[...lost].map(
      ([rule, some]) =>
        `Not granted, as ${rule}: ${listed(
          some.map(({ tool }) => tool),
          12,
        )}.`,
    ),
    ...(unconfined.length ? [`Unconfined, so able to act outside the workspace: ${listed(unconfined, 12)}.`] : []),
  ];
}

/** A policy may deny tools that this Pi lacks, so only a denial that looks like a slip is worth a word. */
function missedDenials(tools: readonly string[], parent: Parent, { policy }: Settings): string[] {
  return policy.tools.deny.flatMap(({ entry, file }) => {
    const meant = slipOf(entry, tools);
    const isTool = meant && [...parent.tools().callable, ...KNOWN_TOOLS].some((tool) => matchesTool(entry, tool));
    return meant && !isTool ? `"-${entry}" in ${file} matches no tool, so it holds "${meant}".` : [];
  });
}

/** An approval of an extension file holds for that content alone. */
function withContentHash(entry: string): string {
  if (!isAbsolute(entry) || !statSync(entry, { throwIfNoEntry: false })?.isFile()) return entry;
  return `${entry} (sha256 ${sha256(readFileSync(entry)).slice(0, 16)})`;
}

function codeOf({ fromProject, file = "", verify, extensions }: Profile, plan: Plan): ProjectCode[] {
  if (!fromProject) return [];
  return [
    ...(verify && plan.verify === verify ? [{ file, what: '"verify"', content: verify }] : []),
    ...(extensions?.length
      ? [{ file, what: 'list of "extensions"', content: extensions.map(withContentHash).join("\n") }]
      : []),
  ];
}

/** Its agent's rules, in the names of the tools that the child holds. */
function evidenceFor({ evidence, name, file }: Profile, tools: readonly string[]): EvidenceRules | undefined {
  if (!evidence?.requireAnyOf?.length) return evidence;
  const wanted = evidence.requireAnyOf;
  const held = tools.filter(
    (tool) => tool !== ASK_TOOL && wanted.some((entry) => matchesTool(readToolName(entry).name, tool)),
  );
  if (held.length) return { ...evidence, requireAnyOf: held };
  if (evidence.mode !== "require") return evidence;
  throw new Refusal(
    `The agent "${name}" (${file}) requires a call of one of ${listed(wanted, 12)}, and the child would hold none. Grant one, or change "evidence.requireAnyOf".`,
  );
}

export function planTask(task: Task, profile: Profile, parent: Parent, settings: Settings): Planned {
  if (profile.refusal)
    throw new Refusal(`The agent "${profile.name}" (${profile.file}) cannot be launched: ${profile.refusal}`);
  if (task.schema) checkSchema(task.schema);
  const granted = grantFor(task, profile, parent, settings);
  const { mode, tools, orScout } = granted;
  if (mode === "fork" && task.fork === false)
    throw new Refusal('"fork" is false, but "mode" is "fork". Use mode "scout", or leave "fork" out.');
  if ((mode === "fork" || task.fork) && !parent.canAnswer)
    throw new Refusal('There is no conversation to fork here. Use mode "scout".');
  if (task.apply === false && !isIsolated(mode) && canWrite(granted)) {
    throw new Refusal(
      `"apply" is false, but a child in mode "${mode}" changes the checkout as it goes. Use mode "worktree" or "sandbox".`,
    );
  }
  const skills = planSkills(task.skills, profile.skills, settings.policy.skills, parent.skills());
  const notes = [
    ...(profile.notes ?? []),
    ...notesOn(granted),
    ...missedDenials(tools, parent, settings),
    ...skills.notes,
  ];
  const { model, thinking } = modelFor(task, profile, parent, notes);
  const folder = resolve(parent.cwd, expandHome(task.cwd ?? ""));
  const cwd = checkFolder(folder, 'Name one that exists, or leave "cwd" out.');
  const plan: Plan = {
    agent: profile.name,
    mode,
    orScout,
    tools,
    skills: skills.files,
    extensions:
      profile.extensions || profile.excludeExtensions
        ? { extensions: profile.extensions, excludeExtensions: profile.excludeExtensions }
        : undefined,
    model,
    thinking: task.thinking ?? thinking ?? profile.thinking ?? parent.thinking(),
    prompt: profile.prompt,
    replacesPrompt: profile.replacesPrompt,
    project: projectOf(cwd, realTarget(parent.cwd)),
    cwd,
    timeoutMs: task.timeoutMs ?? profile.timeoutMs,
    maxTurns: task.maxTurns ?? profile.maxTurns,
    verify: task.verify ?? profile.verify ?? (isIsolated(mode) ? settings.verify : undefined),
    schema: task.schema,
    evidence: evidenceFor(profile, tools),
    apply: task.apply,
    remote: task.remote || undefined,
  };
  if (plan.remote) checkCanTravel(plan, task.fork || mode === "fork");
  checkCanRun(plan, parent);
  extensionsFor(plan, parent, settings, profile.file);
  return { plan, notes, code: codeOf(profile, plan) };
}

/** Worked out each time that a child starts, since the parent's extensions and the policy change. */
export function extensionsFor(plan: Plan, parent: Parent, { policy }: Settings, file?: string): ExtensionPlan {
  const hasRules = plan.extensions || policy.extensions.allow.length || policy.extensions.deny.length;
  return planExtensions(
    { ...plan.extensions, file },
    policy.extensions,
    hasRules ? parent.extensions() : [],
    parent.discoversExtensions,
  );
}

/** An earlier plan, held to the policy of this moment and the rights of the parent that takes it up. */
export function planAgain(earlier: Plan, parent: Parent, settings: Settings, isGuest = false): Plan {
  const plan = earlier.orScout && whyNoInspect(parent) ? asScout(earlier) : earlier;
  const ceiling = parent.tools();
  if (isWriter(plan.tools)) checkParentCanWrite(plan.mode, ceiling);
  checkCanRun(plan, parent);
  // A guest's folder is in its workspace, and need not be in the worker's clone.
  if (isGuest) checkCanTravel(plan);
  else checkFolder(plan.cwd, "Put it back to go on with this run.");
  extensionsFor(plan, parent, settings);
  const { model } = chooseModel(plan.model, modelsFor(parent, plan.model, plan.remote));
  if (model !== plan.model) throw new Refusal(`Its model ${plan.model} is not available. Set that provider up again.`);
  const rules = toolRules(settings, parent);
  const { files: skills } = planSkills(undefined, plan.skills, settings.policy.skills, parent.skills());
  return { ...plan, skills, tools: plan.tools.filter((tool) => !denialOf(tool, plan.mode, {}, rules, ceiling)) };
}

/** A side question gets the run's observing tools only. */
export function planAside(plan: Plan, parent: Parent, settings: Settings): Plan {
  const tools = plan.tools.filter((tool) => observes(tool) && tool !== ASK_TOOL);
  return planAgain(
    { ...asScout(plan), tools, verify: undefined, schema: undefined, evidence: undefined, remote: undefined },
    parent,
    settings,
  );
}
