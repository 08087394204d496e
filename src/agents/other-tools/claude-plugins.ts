// Claude Code keeps one list of the plugins that are installed, and its settings say which of them are enabled.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { expandHome, isInside } from "../../base/paths.ts";
import { readTextFile } from "../../base/text-file.ts";
import { flag, isObject } from "../../contract/values.ts";
import { attempt, messageOf, oneLine, quoted } from "../../text/plain.ts";
import { INSTALLED_PLUGINS, type Problem, projectFolders, type Sources } from "../folders.ts";

export interface Plugin {
  /** What comes before the colon in the names of its agents. */
  name: string;
  folder: string;
  /** Only the project's settings enable it, so what it runs needs approval. */
  fromProject: boolean;
  /** The files and folders that hold its agents, and its workflows. They need not exist. */
  agents: string[];
  workflows: string[];
}

/** A file that is missing or broken counts as empty. */
function readObject(file: string, problems: Problem[]): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(readTextFile(file)?.trim() || "{}");
    if (isObject(value)) return value;
    throw new Error("it must hold one object");
  } catch (error) {
    const cause = oneLine(messageOf(error), 200);
    problems.push({ file, message: `Not read for Claude Code's plugins: ${cause}. Mend it.` });
    return {};
  }
}

const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);
const real = (path: string): string => attempt(() => realpathSync.native(path)) ?? resolve(path);

/** A plugin is installed once for the user and once for each project, perhaps in different versions. */
function installPath(installs: unknown, cwd: string): string | undefined {
  const all = [installs].flat().filter(isObject);
  const { installPath } =
    all.find(({ projectPath }) => typeof projectPath === "string" && isInside(real(projectPath), real(cwd))) ??
    all.find(({ projectPath }) => !projectPath) ??
    all[0] ??
    {};
  return typeof installPath === "string" ? installPath : undefined;
}

function readPlugin(id: string, folder: string, fromProject: boolean, problems: Problem[]): Plugin {
  const file = join(folder, ".claude-plugin", "plugin.json");
  const manifest = readObject(file, problems);
  // A key of the manifest takes the place of the folder of the same name.
  const pathsOf = (key: string): string[] =>
    [manifest[key] ?? key].flat().flatMap((path) => {
      if (typeof path === "string" && isInside(folder, resolve(folder, path))) return resolve(folder, path);
      problems.push({ file, message: `"${key}" has ${quoted(path)}, which is not a path in the plugin. Mend it.` });
      return [];
    });
  const name = (typeof manifest.name === "string" && manifest.name.trim()) || id.replace(/@[^@]*$/, "");
  return { name: oneLine(name, 64), folder, fromProject, agents: pathsOf("agents"), workflows: pathsOf("workflows") };
}

/** The Claude Code plugins that are installed, and enabled for this folder. It never throws for a bad file. */
export function enabledPlugins({ cwd, trusted, home = homedir() }: Pick<Sources, "cwd" | "trusted" | "home">): {
  plugins: Plugin[];
  problems: Problem[];
} {
  const problems: Problem[] = [];
  const installed = entriesOf(readObject(join(home, INSTALLED_PLUGINS), problems).plugins);
  if (!installed.length) return { plugins: [], problems };

  const switchesIn = (folder: string, name: string): [id: string, on: boolean][] =>
    entriesOf(readObject(join(folder, ".claude", name), problems).enabledPlugins).map(([id, value]) => [
      id.trim().toLowerCase(),
      // A list holds the versions that are wanted.
      Array.isArray(value) || attempt(() => flag(value, id)) === true,
    ]);
  const byUser = new Map(switchesIn(home, "settings.json"));
  const byProject = (trusted ? projectFolders(cwd, home) : [])
    .toReversed()
    .flatMap((folder) => [...switchesIn(folder, "settings.json"), ...switchesIn(folder, "settings.local.json")]);
  const enabled = new Map([...byUser, ...byProject]);

  const plugins = installed.flatMap(([id, installs]) => {
    const key = id.trim().toLowerCase();
    const path = enabled.get(key) ? installPath(installs, cwd) : undefined;
    return path ? readPlugin(id, resolve(home, expandHome(path, home)), !byUser.get(key), problems) : [];
  });
  return { plugins, problems };
}
