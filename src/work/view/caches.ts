// The folders outside a project that its tools read and write.
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { namesIn } from "../../store/files.ts";
import { isInside, realTarget } from "../../store/paths.ts";

interface Cache {
  /** The variable that points the tool at this folder. */
  variable: string;
  /** Where it is when the variable is unset. Without one, it is then inside another cache. */
  usual?(home: string, env: NodeJS.ProcessEnv): string;
  /** True if it holds packages that the tool can use without writing there. */
  worksReadOnly?: boolean;
}

const CACHES: readonly Cache[] = [
  { variable: "XDG_CACHE_HOME", usual: (home) => join(home, ".cache") },
  { variable: "npm_config_cache", usual: (home) => join(home, ".npm") },
  {
    variable: "PNPM_HOME",
    usual: (home, env) => join(env.XDG_DATA_HOME || join(home, ".local", "share"), "pnpm"),
    worksReadOnly: true,
  },
  { variable: "YARN_GLOBAL_FOLDER", usual: (home) => join(home, ".yarn", "berry"), worksReadOnly: true },
  { variable: "CARGO_HOME", usual: (home) => join(home, ".cargo"), worksReadOnly: true },
  {
    variable: "GOPATH",
    usual: (home) => join(home, "go"),
    worksReadOnly: true,
  },
  { variable: "GOMODCACHE", worksReadOnly: true },
  { variable: "MAVEN_USER_HOME", usual: (home) => join(home, ".m2"), worksReadOnly: true },
  { variable: "GRADLE_USER_HOME", usual: (home) => join(home, ".gradle") },
  { variable: "COMPOSER_HOME", usual: (home) => join(home, ".composer") },
  ...["GOCACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "YARN_CACHE_FOLDER", "COMPOSER_CACHE_DIR", "CARGO_TARGET_DIR"].map(
    (variable) => ({ variable }),
  ),
];

const isFolder = (path: string): boolean => {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
};

export interface CachePlan {
  /** The folders to lay over. */
  laidOver: string[];
  /** The variables to set: each to the user's folder, or to a new one in `privateFolder`. */
  env: Record<string, string>;
}

export interface CacheOptions {
  env: NodeJS.ProcessEnv;
  checkout: string;
  /** The workspace's folder, which no overlay can have below it. */
  workspace: string;
  /** The user's `sandbox.caches`. */
  more: readonly string[];
  /** Where a tool gets an empty cache, if it cannot have the user's. */
  privateFolder: string;
  /** False in the copy view. */
  canLayOver: boolean;
}

/** How a command's tools find their caches without writing to the user's. */
export function planCaches({ env, checkout, workspace, more, privateFolder, canLayOver }: CacheOptions): CachePlan {
  const home = env.HOME || homedir();
  const holdsProject = (folder: string): boolean => isInside(folder, workspace) || isInside(folder, checkout);
  const plan: CachePlan = { laidOver: [], env: {} };
  const layOver = (path: string): void => {
    const folder = realTarget(path);
    if (!canLayOver || !isFolder(folder) || isInside(checkout, folder) || isInside(workspace, folder)) return;
    if (!holdsProject(folder)) plan.laidOver.push(folder);
    else
      for (const name of namesIn(folder))
        if (!holdsProject(realTarget(join(folder, name)))) layOver(join(folder, name));
  };
  for (const { variable, usual, worksReadOnly } of CACHES) {
    const folder = env[variable]?.split(delimiter)[0] || usual?.(home, env);
    // One that is inside the project is part of the view.
    if (!folder || !isAbsolute(folder) || (env[variable] && isInside(checkout, realTarget(folder)))) continue;
    layOver(folder);
    const isUsable = isFolder(folder) && (canLayOver || worksReadOnly);
    const value = isUsable ? env[variable] : join(privateFolder, variable);
    if (value) plan.env[variable] = value;
    // A sandbox has its own default for these two.
    else if (!worksReadOnly) plan.env[variable] = folder;
  }
  more.forEach(layOver);
  const laidOver = [...new Set(plan.laidOver)];
  return {
    ...plan,
    laidOver: laidOver.filter((one) => !laidOver.some((other) => other !== one && isInside(other, one))),
  };
}
