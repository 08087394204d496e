import { hash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { promptWithMemory } from "../../agents/memory.ts";
import type { Profile } from "../../agents/profile.ts";
import { isFolder } from "../../base/files.ts";
import { expandHome, realTarget } from "../../base/paths.ts";
import { allProtected, protectedPaths } from "../../config/protect.ts";
import { Refusal } from "../../contract/refusal.ts";
import { isIsolated, type Warning } from "../../contract/run.ts";
import type { ProjectCode, Task } from "../../contract/task.ts";
import { driverOf } from "../../drivers/choose.ts";
import { extensionsFor } from "../../drivers/local/driver.ts";
import { projectOf } from "../../git/paths.ts";
import type { EvidenceRules } from "../../rules/evidence/rules.ts";
import { checkSchema } from "../../rules/evidence/schema.ts";
import { ASK_TOOL, canWrite, isWriter, observes } from "../../rules/rights/capability.ts";
import { toolDenials } from "../../rules/rights/extensions.ts";
import { checkParentCanWrite, denialOf, type Grant, grant, type TaskRights } from "../../rules/rights/grant.ts";
import type { Rules } from "../../rules/rights/policy.ts";
import { allScopes, scopesFor, scopesOfPolicy } from "../../rules/rights/scope.ts";
import { planSkills } from "../../rules/rights/skills.ts";
import { matchesTool, readToolName } from "../../rules/rights/tool-names.ts";
import type { Plan } from "../../store/record.ts";
import { listed, quoted } from "../../text/plain.ts";
import { asScout, scoutNote, whyNoInspect } from "./inspect.ts";
import type { Launcher } from "./launcher.ts";
import { checkFallbacks, modelFor, modelNamed } from "./models.ts";
import { notesOn, notGranted, unmatchedDenials } from "./rights-notes.ts";

export interface Planned {
  plan: Plan;
  notes: string[];
  warnings?: Warning[];
  /** What its agent's file would run, if that is the project's. */
  code: ProjectCode[];
}

function checkFolder(folder: string, way: string): string {
  if (isFolder(folder)) return realTarget(folder);
  throw new Refusal(`"cwd" ${quoted(folder)} is not a folder. ${way}`);
}

/** The policy's rules for tools, with the tools of every denied extension among its denials. */
function toolRules({ settings: { policy }, parent }: Launcher): Rules {
  const ofExtensions = policy.extensions.deny.length ? toolDenials(policy.extensions.deny, parent.extensions()) : [];
  return { allow: policy.tools.allow, deny: [...policy.tools.deny, ...ofExtensions] };
}

function grantAsGiven(task: TaskRights, profile: Profile, launcher: Launcher): Grant {
  const excluded = (profile.excludeExtensions ?? []).map((entry) => ({ entry, file: "" }));
  const ofExcluded = excluded.length
    ? toolDenials(excluded, launcher.parent.extensions()).map(({ entry }) => entry)
    : [];
  const denyTools = [...(profile.denyTools ?? []), ...ofExcluded];
  return grant(task, { ...profile, denyTools }, toolRules(launcher), launcher.tools());
}

const BASH_DENIED = '"bash" is denied.';

/** `whyScout` is set for an agent that would have run in `inspect`. */
type Granted = Grant & Pick<Plan, "orScout"> & { whyScout?: string };

/** Where a scoped shell cannot run in `inspect`, the child goes without it. */
function inspectOrScout(given: Grant, task: Partial<Task>, profile: Profile, launcher: Launcher): Granted {
  const hasShell = given.tools.includes("bash");
  const whyScout = hasShell ? (driverOf(task).whyNoInspect ?? whyNoInspect(launcher)) : BASH_DENIED;
  if (!whyScout) return { ...given, orScout: true };
  if (!hasShell) return { ...given, mode: "scout" };
  const shell = {
    tool: "bash",
    kept: false,
    rule: "a scoped shell needs a sandbox",
    file: profile.file,
    surprising: true,
  };
  const tools = given.tools.filter((tool) => tool !== "bash");
  const decisions = given.decisions.map((decision) => (decision.tool === "bash" ? shell : decision));
  const scopes = scopesFor(tools, given.scopes);
  return { mode: "scout", tools, decisions, scopes, lost: [...given.lost, shell], whyScout };
}

/**
 * A profile's mode and tools under this parent and policy, with the reason for each. It refuses a child that has lost
 * them all, since that one could only guess at an answer.
 */
export function grantFor(task: Partial<Task>, profile: Profile, launcher: Launcher): Granted {
  const granted = grantInBestMode(task, profile, launcher);
  if (!granted.lost.length || granted.tools.some((tool) => tool !== ASK_TOOL)) return granted;
  const why = [...notGranted(granted.lost), granted.whyScout ?? []].flat().join(" ");
  throw new Refusal(
    `The agent "${profile.name}"${profile.file ? ` (${profile.file})` : ""} would have none of its tools. ${why} Give it a tool that is available here, or use another agent.`,
  );
}

function grantInBestMode(task: Partial<Task>, profile: Profile, launcher: Launcher): Granted {
  const given = grantAsGiven(task, profile, launcher);
  if (given.impliesInspect) return inspectOrScout(given, task, profile, launcher);
  if (!profile.prefersInspect || task.mode || task.tools || task.inheritTools) return given;
  const driver = driverOf(task);
  if (driver.whyNoInspect) return { ...given, whyScout: driver.whyNoInspect };
  if (task.verify) return { ...given, whyScout: 'Its "verify" needs the checkout.' };
  const inspecting = grantAsGiven(task, { ...profile, mode: "inspect" }, launcher);
  const whyScout = whyNoInspect(launcher) ?? (inspecting.tools.includes("bash") ? undefined : BASH_DENIED);
  return whyScout ? { ...given, whyScout } : { ...inspecting, orScout: true };
}

export function checkCanRun(plan: Pick<Plan, "mode" | "verify" | "remote">, launcher: Launcher): void {
  const { mode, verify } = plan;
  const obstacle = mode === "inspect" && whyNoInspect(launcher);
  if (obstacle) throw new Refusal(`Mode "inspect" needs a sandboxed shell. ${obstacle} Use mode "scout".`);
  if (verify && !launcher.tools().callable.includes("bash")) {
    throw new Refusal(
      '"verify" is a shell command, and the parent has no "bash". Leave it out, or start Pi with that tool.',
    );
  }
  if (mode === "sandbox" && (verify || !driverOf(plan).hasOwnSetup)) launcher.parent.checkSandbox();
}

/** An approval of an extension file holds for that content alone. */
function withContentHash(entry: string): string {
  if (!isAbsolute(entry) || !statSync(entry, { throwIfNoEntry: false })?.isFile()) return entry;
  return `${entry} (sha256 ${hash("sha256", readFileSync(entry)).slice(0, 16)})`;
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

/** A reader changes nothing, so it needs no list. The setting is for isolated writers alone. */
function protectFor(task: Task, profile: Profile, granted: Grant, { settings }: Launcher): string[] | undefined {
  const asked = allProtected(task.protect && protectedPaths(task.protect, "protect"), profile.protect);
  if (isIsolated(granted.mode)) return allProtected(asked, settings.protect);
  if (!asked || !canWrite(granted)) return undefined;
  const source = task.protect?.length ? '"protect"' : `The "protect" of ${profile.file}`;
  throw new Refusal(
    `${source} cannot be enforced, since a child in mode "${granted.mode}" changes the checkout as it goes. Use mode "worktree" or "sandbox".`,
  );
}

export function planTask(task: Task, profile: Profile, launcher: Launcher): Planned {
  const { parent, settings } = launcher;
  if (profile.refusal)
    throw new Refusal(`The agent "${profile.name}" (${profile.file}) cannot be launched: ${profile.refusal}`);
  if (task.schema) checkSchema(task.schema);
  const granted = grantFor(task, profile, launcher);
  const { mode, tools, scopes, orScout, whyScout, lost } = granted;
  if (mode === "fork" && task.fork === false)
    throw new Refusal('"fork" is false, but "mode" is "fork". Use mode "scout", or leave "fork" out.');
  if ((mode === "fork" || task.fork) && !launcher.canAnswer)
    throw new Refusal('There is no conversation to fork here. Use mode "scout".');
  if (task.apply === false && !isIsolated(mode) && canWrite(granted)) {
    throw new Refusal(
      `"apply" is false, but a child in mode "${mode}" changes the checkout as it goes. Use mode "worktree" or "sandbox".`,
    );
  }
  const skills = planSkills(task.skills, profile.skills, settings.policy.skills, parent.skills());
  const notes = [
    ...(profile.notes ?? []),
    ...(whyScout ? [scoutNote(whyScout)] : []),
    ...notesOn(granted, task),
    ...unmatchedDenials(profile, launcher, tools, task),
    ...skills.notes,
  ];
  const { model, thinking } = modelFor(task, profile, launcher, notes);
  const own = settings.agents.get(profile.name.toLowerCase()) ?? {};
  const folder = resolve(parent.cwd, expandHome(task.cwd ?? ""));
  const cwd = checkFolder(folder, 'Name one that exists, or leave "cwd" out.');
  const plan: Plan = {
    agent: profile.name,
    mode,
    orScout,
    tools,
    scopes,
    skills: skills.files,
    extensions:
      profile.extensions || profile.excludeExtensions
        ? { extensions: profile.extensions, excludeExtensions: profile.excludeExtensions }
        : undefined,
    model,
    fallbackModels: profile.fallbackModels,
    thinking:
      task.thinking ??
      (task.model ? thinking : undefined) ??
      own.thinking ??
      (own.model || profile.model ? thinking : undefined) ??
      profile.thinking ??
      settings.thinking ??
      thinking ??
      parent.thinking(),
    prompt: profile.prompt,
    replacesPrompt: profile.replacesPrompt,
    project: projectOf(cwd, realTarget(parent.cwd)),
    cwd,
    timeoutMs: task.timeoutMs ?? own.timeoutMs ?? profile.timeoutMs,
    maxTurns: task.maxTurns ?? own.maxTurns ?? profile.maxTurns,
    maxCost: task.maxCost,
    verify: task.verify ?? profile.verify ?? (isIsolated(mode) ? settings.verify : undefined),
    schema: task.schema,
    evidence: evidenceFor(profile, tools),
    protect: protectFor(task, profile, granted, launcher),
    apply: task.apply,
    remote: task.remote || undefined,
  };
  plan.prompt = promptWithMemory(profile, launcher, plan, notes);
  driverOf(plan).checkPlan?.(plan, task.fork || mode === "fork");
  checkCanRun(plan, launcher);
  checkFallbacks(plan, launcher, notes);
  extensionsFor(plan, parent, settings, profile.file);
  const warnings = lost.length ? [{ code: "narrowed", text: notGranted(lost).join(" ") }] : undefined;
  return { plan, notes, warnings, code: codeOf(profile, plan) };
}

/** An earlier plan, held to the policy of this moment and the rights of the parent that takes it up. */
export function planAgain(earlier: Plan, launcher: Launcher, isHosted = false): Plan {
  const { parent, settings } = launcher;
  const plan = earlier.orScout && whyNoInspect(launcher) ? asScout(earlier) : earlier;
  const ceiling = launcher.tools();
  if (isWriter(plan.tools)) checkParentCanWrite(plan.mode, ceiling);
  checkCanRun(plan, launcher);
  // A hosted run's folder is in its workspace, and need not be in the worker's clone.
  if (!isHosted) checkFolder(plan.cwd, "Put it back to go on with this run.");
  extensionsFor(plan, parent, settings);
  const { model } = modelNamed(plan.model, launcher, plan);
  if (model !== plan.model)
    throw new Refusal(
      `Its model ${plan.model} is not available. Set that provider up again, or resume it with another "model".`,
    );
  const rules = toolRules(launcher);
  const { files: skills } = planSkills(undefined, plan.skills, settings.policy.skills, parent.skills());
  const tools = plan.tools.filter((tool) => !denialOf(tool, plan.mode, {}, rules, ceiling));
  const protect = isIsolated(plan.mode) ? allProtected(plan.protect, settings.protect) : undefined;
  const scopes = scopesFor(tools, allScopes(plan.scopes, scopesOfPolicy(rules)));
  return { ...plan, skills, tools, scopes, protect };
}

/** A side question gets the run's observing tools only. */
export function planAside(plan: Plan, launcher: Launcher): Plan {
  const tools = plan.tools.filter((tool) => observes(tool) && tool !== ASK_TOOL);
  const unchecked = { verify: undefined, schema: undefined, evidence: undefined, maxCost: undefined };
  return planAgain({ ...asScout(plan), ...unchecked, tools, remote: undefined }, launcher);
}
