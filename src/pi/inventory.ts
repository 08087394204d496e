// The parent's tools, extensions and skills, in the terms of the rules.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import type { Skill as PiSkill } from "@earendil-works/pi-coding-agent";
import { isFolder, namesIn } from "../base/files.ts";
import { expandHome, realTarget } from "../base/paths.ts";
import { WEB_SWITCH, WEB_TOOLS } from "../rules/rights/capability.ts";
import { type ParentExtension, shortNames } from "../rules/rights/extensions.ts";
import type { ParentTools } from "../rules/rights/grant.ts";
import type { Skill, SkillCatalog } from "../rules/rights/skills.ts";
import { attempt } from "../text/plain.ts";
import type { Host } from "./host.ts";

/** Through these an extension allows, blocks or redacts a tool call, or keeps something from the model. */
export const GUARDING_HOOKS = ["tool_call", "tool_result", "context", "context_with_system"];

/** A parent that can switch web tools on holds them already. */
export function parentTools({ session }: Host): ParentTools {
  const withWeb = (names: string[]): string[] => {
    const registered = names.includes(WEB_SWITCH) ? session.getAllTools() : [];
    const owner = registered.find(({ name }) => name === WEB_SWITCH)?.sourceInfo.path;
    const web = registered.filter(
      ({ name, sourceInfo, exposure }) =>
        WEB_TOOLS.includes(name) && sourceInfo.path === owner && exposure !== "hidden",
    );
    return [...new Set([...names, ...web.map(({ name }) => name)])];
  };
  const active = session.getActiveToolNames();
  return { active: withWeb(active), callable: withWeb([...active, ...session.getCallableToolNames()]) };
}

export function parentExtensions({ session }: Host): ParentExtension[] {
  return session.resourceLoader
    .getExtensions()
    .extensions.map(({ path, resolvedPath, sourceInfo, tools, handlers }) => {
      const isFile = isAbsolute(resolvedPath);
      const { source, origin, baseDir } = sourceInfo;
      const ofPackage =
        origin === "package" ? [source, ...shortNames(source), ...(baseDir ? shortNames(baseDir) : [])] : [];
      const own = isFile
        ? [resolvedPath, realTarget(resolvedPath), ...shortNames(resolvedPath)]
        : [path, ...shortNames(path.replace(/^<inline:(.*)>$/, "$1"))];
      return {
        path: resolvedPath,
        names: [...new Set([...ofPackage, ...own])],
        tools: [...tools.keys()],
        hasHooks: GUARDING_HOOKS.some((event) => handlers.get(event)?.length),
      };
    });
}

const PROVIDER_HOOKS = ["before_provider_request", "before_provider_headers"];

/** The parent's extension files that change its requests to a model. They act only in a session that loads them. */
export function providerHookFiles({ session }: Host): string[] {
  return session.resourceLoader
    .getExtensions()
    .extensions.filter(({ handlers }) => PROVIDER_HOOKS.some((event) => handlers.get(event)?.length))
    .map(({ resolvedPath }) => resolvedPath)
    .filter((path) => isAbsolute(path));
}

/** Pi's search never ends in a folder whose links form a loop. For such a folder, this names the skills' files instead. */
function withoutLoops(top: string): string[] {
  const files: string[] = [];
  const seen = new Set<string>();
  let repeats = false;
  const folders = isFolder(top) ? [top] : [];
  for (const folder of folders) {
    const real = realTarget(folder);
    repeats ||= seen.has(real);
    if (seen.has(real)) continue;
    seen.add(real);
    const names = attempt(() => namesIn(folder))?.filter((name) => name[0] !== "." && name !== "node_modules") ?? [];
    if (names.includes("SKILL.md")) files.push(join(folder, "SKILL.md"));
    else
      for (const path of names.map((name) => join(folder, name))) {
        if (isFolder(path)) folders.push(path);
        else if (folder === top && path.endsWith(".md")) files.push(path);
      }
  }
  return repeats ? files : [top];
}

function loadSkillFiles({ sdk, session }: Host, skillPaths: readonly string[]): PiSkill[] {
  const cwd = session.sessionManager.getCwd();
  return sdk.loadSkills({
    cwd,
    agentDir: sdk.getAgentDir(),
    skillPaths: skillPaths.flatMap(withoutLoops),
    includeDefaults: false,
  }).skills;
}

/** Without Belay's own, since a child cannot delegate. */
function parentsSkills({ session }: Host): PiSkill[] {
  return session.resourceLoader.getSkills().skills.filter(({ name }) => name !== "belay-delegating");
}

export function skillsOf(host: Host, files: readonly string[] | undefined): PiSkill[] {
  return files ? loadSkillFiles(host, files) : parentsSkills(host);
}

export function skillCatalog(host: Host): SkillCatalog {
  const { sdk, session } = host;
  const cwd = session.sessionManager.getCwd();
  const plain = (skills: readonly PiSkill[]): Skill[] => skills.map(({ name, filePath }) => ({ name, file: filePath }));
  const loaded = plain(parentsSkills(host));
  let installed: Skill[] | undefined;
  const switchedOff = (): Skill[] => {
    const project = session.settingsManager.isProjectTrusted() ? [join(cwd, ".pi"), join(cwd, ".agents")] : [];
    const folders = [...project, sdk.getAgentDir(), join(homedir(), ".agents")].map((folder) => join(folder, "skills"));
    installed ??= plain(loadSkillFiles(host, folders.filter(existsSync)));
    return installed;
  };
  const find = (entry: string): Skill[] => {
    if (/[\\/]/.test(entry)) return plain(loadSkillFiles(host, [resolve(cwd, expandHome(entry))]));
    const isNamed = ({ name }: Skill): boolean => name.toLowerCase() === entry.toLowerCase();
    const skill = loaded.find(isNamed) ?? switchedOff().find(isNamed);
    return skill ? [skill] : [];
  };
  return { loaded, find };
}
