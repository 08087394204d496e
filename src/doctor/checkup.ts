// The checks of `belay doctor` that need the parent's tools, extensions and trust.

import { existsSync, mkdtempSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import type { Catalog } from "../agents/load.ts";
import { realTarget } from "../base/paths.ts";
import { readTextFile } from "../base/text-file.ts";
import { DEFAULT_SETTINGS, type Settings, settingsFiles } from "../config/settings.ts";
import type { Remote } from "../contract/remote.ts";
import { MODES } from "../contract/run.ts";
import { type Finding, findingOf } from "../contract/setup.ts";
import type { Parent } from "../drivers/child.ts";
import { remoteDriver } from "../drivers/remote/driver.ts";
import { projectAround } from "../git/paths.ts";
import { KNOWN_TOOLS } from "../rules/rights/capability.ts";
import { type ExtensionPlan, planExtensions } from "../rules/rights/extensions.ts";
import { chooseModel } from "../rules/rights/model.ts";
import type { Policy, Rule } from "../rules/rights/policy.ts";
import { deniesAnyOf, matchesTool, readToolName } from "../rules/rights/tool-names.ts";
import { catalogOf } from "../runs/launch/launcher.ts";
import type { Runs } from "../runs/service.ts";
import { nearest } from "../text/nearest.ts";
import { attempt, messageOf, quoted } from "../text/plain.ts";
import { removeTree } from "../work/isolated/scrub.ts";
import { chooseView, mindsDotFolder } from "../work/view/choose.ts";
import { listWorkflows } from "../workflows/discovery.ts";
import { agentFindings } from "./agent-findings.ts";

function model(parent: Parent): Finding {
  try {
    return { level: "ok", subject: "model", message: chooseModel(undefined, parent.models()).model };
  } catch {
    const fix = "Start Pi and use /login, or set a provider's API key.";
    return { level: "warning", subject: "model", message: "Pi has no model with credentials.", fix };
  }
}

/** The settings that name models and agents. */
function modelSettings(parent: Parent, settings: Settings, { agents }: Catalog): Finding[] {
  const subject = "model";
  const named = [
    settings.model,
    ...settings.fallbackModels,
    ...[...settings.agents.values()].map(({ model }) => model),
  ];
  const known = [...agents.map(({ name }) => name.toLowerCase()), ...MODES];
  const unusable = [...new Set(named)].flatMap((name): Finding[] => {
    try {
      if (name) chooseModel(name, parent.models());
      return [];
    } catch (error) {
      return [
        findingOf("error", subject, `belay.json names ${quoted(name)}: ${messageOf(error)}`, "Name another model."),
      ];
    }
  });
  const unknown = [...settings.agents.keys()].filter((name) => !known.includes(name));
  return [
    ...unusable,
    ...unknown.map((name): Finding => {
      const message = `The setting "agents" names ${quoted(name)}, which is no agent here.`;
      return { level: "warning", subject, message, fix: `Correct or remove it. ${nearest(name, known)}` };
    }),
  ];
}

/** The number of the first line that lost a character in decoding, or 0. Other checks report an unreadable file. */
function firstMisreadLine(file: string): number {
  const lines = attempt(() => readTextFile(file))?.split("\n") ?? [];
  return lines.findIndex((line) => line.includes("\uFFFD")) + 1;
}

/** The user's files that load, but not as they were written: those saved as Windows-1252, for example. */
function misreadFiles(parent: Parent, { agents }: Catalog, packageRoot: string): Finding[] {
  const { agentDir, cwd } = parent;
  const root = projectAround(cwd);
  const project = parent.isTrusted() ? root : undefined;
  const settings = settingsFiles(agentDir, cwd);
  const files = [
    ...[settings.user, settings.jar, ...(project ? [settings.project] : [])].map(({ file }) => file),
    join(root, ".worktreeinclude"),
    ...[...agents, ...listWorkflows({ packageRoot, agentDir, cwd, project })].flatMap(({ file }) => file ?? []),
  ];
  return files.flatMap((file): Finding | [] => {
    const line = firstMisreadLine(file);
    if (!line) return [];
    const message = `${file}, line ${line}: a character is not valid UTF-8, and is read as "\uFFFD".`;
    return { level: "warning", subject: "encoding", message, fix: "Save the file as UTF-8." };
  });
}

/** What these entries mean among the parent's extensions. A name that matches none is left out. */
function resolved(rules: readonly Rule[], parent: Parent): ExtensionPlan {
  return planExtensions({}, { allow: rules, deny: [] }, parent.extensions(), false);
}

function policyEntries(parent: Parent, policy: Policy): Finding[] {
  const tools = [...parent.tools().callable, ...KNOWN_TOOLS];
  const skills = parent.skills();
  const lists: Record<keyof Policy, { names: string[]; matches(rule: Rule, allows: boolean): boolean }> = {
    tools: {
      names: tools,
      matches: ({ entry }, allows) =>
        allows ? tools.some((tool) => matchesTool(readToolName(entry).name, tool)) : deniesAnyOf(entry, tools),
    },
    skills: { names: skills.loaded.map(({ name }) => name), matches: ({ entry }) => skills.find(entry).length > 0 },
    extensions: {
      names: parent.extensions().flatMap(({ names }) => names.filter((name) => !isAbsolute(name))),
      matches(rule, allows) {
        const { load, sources } = resolved([rule], parent);
        // An allowed source that is not installed goes to Pi as it is.
        return load.length > 0 || (allows && sources.some((source) => !isAbsolute(source) || existsSync(source)));
      },
    },
  };
  return (["tools", "extensions", "skills"] as const).flatMap((key) => {
    const { allow, deny } = policy[key];
    return [...allow, ...deny].flatMap((rule): Finding[] => {
      const allows = allow.includes(rule);
      if (lists[key].matches(rule, allows)) return [];
      const stops = allows && key !== "tools" && !deny.some(({ entry }) => entry === rule.entry);
      const entry = quoted(`${allows ? "+" : "-"}${rule.entry}`);
      return [
        {
          level: stops ? "error" : "warning",
          subject: "policy",
          message: `${rule.file}: ${entry} in "${key}" matches nothing${stops ? ", so launches fail" : ""}.`,
          fix: `Correct or remove the entry. ${nearest(rule.entry, lists[key].names)}`,
        },
      ];
    });
  });
}

function providerHooks(parent: Parent, { extensions }: Policy, files: readonly string[]): Finding[] {
  // A denial is a decision too.
  const decided = resolved([...extensions.allow, ...extensions.deny], parent).load;
  return files
    .filter((file) => !decided.includes(file))
    .map((file) => ({
      level: "warning",
      subject: "extensions",
      message: `${file} changes requests to the model, and scouts and other readers do not load it.`,
      fix: `If they need it, add ${JSON.stringify(`+${file}`)} to "extensions" in ${join(parent.agentDir, "belay.json")}.`,
    }));
}

/** Found by a trial mount where the workspaces would be. */
async function view({ store, cwd }: Runs, { workspaceView, workspaceDir }: Settings): Promise<Finding> {
  const subject = "view";
  let scratch: string | undefined;
  try {
    let home = workspaceDir ?? store.folder;
    while (!existsSync(home)) home = dirname(home);
    scratch = mkdtempSync(join(realTarget(home), "belay-doctor-"));
    const project = projectAround(cwd);
    const { why } = await chooseView({ setting: workspaceView }, project, scratch);
    const message = why ? `copy, since ${why}` : "mount, since overlays work here";
    if (!mindsDotFolder(project, workspaceDir ?? store.folder)) return { level: "ok", subject, message };
    return {
      level: "warning",
      subject,
      message: `${message}. Workspaces lie below a dot folder, from which Express refuses to serve files.`,
      fix: 'Set "workspaceDir" in your own belay.json to a folder such as "~/belay-workspaces".',
    };
  } catch (error) {
    return findingOf("error", subject, error, 'Check "workspaceDir" in belay.json.');
  } finally {
    if (scratch) removeTree(scratch);
  }
}

async function workers(parent: Parent, settings: Settings, remote: Remote): Promise<Finding> {
  const subject = "remote";
  try {
    await remoteDriver.checkReady?.(settings, parent);
    return { level: "ok", subject, message: `a worker answers on "${remote.taskQueue}" at ${remote.address}` };
  } catch (error) {
    return findingOf("warning", subject, error, 'Check "remote" in belay.json.');
  }
}

export async function checkParent(runs: Runs, providerHookFiles: readonly string[]): Promise<Finding[]> {
  const { parent } = runs.session;
  // The binary reports a malformed settings file. Without the policy, nothing can be said about its entries.
  const launcher = await runs.launcher().catch(() => undefined);
  const settings = launcher?.settings;
  await parent.toolsSettled();
  const catalog = await catalogOf({ parent, isTrusted: parent.isTrusted(), settings: settings ?? DEFAULT_SETTINGS });
  return [
    ...(settings ? [await view(runs, settings)] : []),
    model(parent),
    ...(settings ? modelSettings(parent, settings, catalog) : []),
    ...agentFindings(catalog, launcher),
    ...misreadFiles(parent, catalog, runs.packageRoot),
    ...(settings
      ? [...policyEntries(parent, settings.policy), ...providerHooks(parent, settings.policy, providerHookFiles)]
      : []),
    ...(settings?.remote ? [await workers(parent, settings, settings.remote)] : []),
  ];
}
