// The folders outside a project that its tools read and write, and how the mount view keeps writes from reaching them.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isFolder, namesIn, textIfReadable } from "../../../base/files.ts";
import { isInside, realTarget } from "../../../base/paths.ts";
import { toText } from "../../../git/paths.ts";
import { nameOf } from "../names.ts";
import type { UsersFiles } from "../users-files.ts";

type Env = NodeJS.ProcessEnv;

export const homeOf = (env: Env): string => env.HOME || homedir();

const inHome = (env: Env, path: string): string => join(homeOf(env), path);

/** What `go env -w` has set. */
function goSetting(name: string, env: Env): string | undefined {
  const usual = inHome(env, process.platform === "darwin" ? "Library/Application Support" : ".config");
  const file = env.GOENV || join(env.XDG_CONFIG_HOME || usual, "go", "env");
  return new RegExp(`^${name}=(.+)`, "m").exec(textIfReadable(file) ?? "")?.[1];
}

const unsetOnly = (): undefined => undefined;

/** Each variable that points a tool at a cache, and where that is when it is unset. Nowhere means inside another. */
const CACHES = {
  XDG_CACHE_HOME: (env) => inHome(env, ".cache"),
  npm_config_cache: (env) => inHome(env, ".npm"),
  PNPM_HOME: (env) => join(env.XDG_DATA_HOME || inHome(env, ".local/share"), "pnpm"),
  YARN_GLOBAL_FOLDER: (env) => inHome(env, ".yarn/berry"),
  CARGO_HOME: (env) => inHome(env, ".cargo"),
  GOPATH: (env) => goSetting("GOPATH", env) ?? inHome(env, "go"),
  GOMODCACHE: (env) => goSetting("GOMODCACHE", env),
  GOCACHE: (env) => goSetting("GOCACHE", env),
  MAVEN_USER_HOME: (env) => inHome(env, ".m2"),
  GRADLE_USER_HOME: (env) => inHome(env, ".gradle"),
  // Composer's other home holds only settings, and must not be replaced by an empty one.
  COMPOSER_HOME: (env) => [inHome(env, ".composer")].find(isFolder),
  COMPOSER_CACHE_DIR: unsetOnly,
  PIP_CACHE_DIR: unsetOnly,
  UV_CACHE_DIR: unsetOnly,
  YARN_CACHE_FOLDER: unsetOnly,
  CARGO_TARGET_DIR: unsetOnly,
} satisfies Record<string, (env: Env) => string | undefined>;

export type CacheVariable = keyof typeof CACHES;

/** A sandbox points these at its temp folder unless it is told otherwise. */
const MOVED_BY_SANDBOX: readonly CacheVariable[] = ["XDG_CACHE_HOME", "npm_config_cache"];

/** Where the user's tools keep this cache. The folder may not exist. */
export const cacheFolder = (variable: CacheVariable, env: Env): string | undefined =>
  (env[variable] || CACHES[variable](env))?.split(delimiter)[0];

export interface CacheOptions {
  /** The environment that the command would have in the checkout. */
  env: Env;
  checkout: string;
  files: UsersFiles;
  /** Where a tool gets a cache of its own, if it cannot have the user's. */
  privateFolder: string;
}

/** The caches outside the checkout. One that a variable puts inside it is part of the view. */
export function usersCaches({ env, checkout }: CacheOptions): Map<CacheVariable, string> {
  const found = new Map<CacheVariable, string>();
  for (const variable of Object.keys(CACHES) as CacheVariable[]) {
    const folder = cacheFolder(variable, env);
    if (folder && isAbsolute(folder) && !(env[variable] && isInside(checkout, realTarget(folder))))
      found.set(variable, folder);
  }
  return found;
}

export interface PnpmStore {
  folder: string;
  /** The files that name it, from the project's root. */
  records: string[];
  /** How the variables start that this version of pnpm reads. */
  prefix: string;
}

/**
 * The store that pnpm filled the project from. It refuses to go on with any other, yet picks another by itself
 * wherever it cannot make a hard link from the usual one, as in either view.
 */
export function pnpmStore({ checkout, files }: CacheOptions): PnpmStore | undefined {
  const stores = files.shown
    .outermost()
    .filter((path) => nameOf(path) === "node_modules")
    .flatMap((path) => {
      const record = join(toText(path), ".modules.yaml");
      const named = /^\s*"?storeDir"?: ["']?(\/.*\/v\d+)["']?,?$/m.exec(
        textIfReadable(join(checkout, record)) ?? "",
      )?.[1];
      return named && isFolder(named) && !isInside(checkout, named) ? { named, record } : [];
    });
  const named = stores[0]?.named;
  if (!named) return undefined;
  const prefix = Number(basename(named).slice(1)) > 10 ? "pnpm_config_" : "npm_config_";
  const records = stores.map(({ record }) => record);
  return { folder: dirname(named), records, prefix };
}

/** Where Maven keeps what it has downloaded. */
export function mavenRepository(env: Env): string {
  const settings = textIfReadable(inHome(env, ".m2/settings.xml"))?.replace(/<!--.*?-->/gs, "") ?? "";
  const named = /<localRepository>([^<]+)</.exec(settings)?.[1]?.trim();
  return named?.replace(/\$\{(user\.home|env\.HOME)\}/, () => homeOf(env)) || inHome(env, ".m2/repository");
}

/** MAVEN_OPTS could not hold a path with a space. Java prints a line about this variable. */
export const pointMavenAt = (repository: string): Record<string, string> => ({
  JAVA_TOOL_OPTIONS: `-Dmaven.repo.local="${repository}"`,
});

/**
 * The mount view lays over each cache that exists, and gives a tool an empty one for each that does not.
 * No overlay can have `workspace` below it. `more` is the user's `sandbox.caches`.
 */
export function planMountedCaches(options: CacheOptions, workspace: string, more: readonly string[]) {
  const { env, checkout, privateFolder } = options;
  const holdsProject = (folder: string): boolean => isInside(folder, workspace) || isInside(folder, checkout);
  const folders = new Set<string>();
  const addOverlay = (path: string): void => {
    const folder = realTarget(path);
    if (!isFolder(folder) || isInside(checkout, folder) || isInside(workspace, folder)) return;
    if (!holdsProject(folder)) folders.add(folder);
    else
      for (const name of namesIn(folder))
        if (!holdsProject(realTarget(join(folder, name)))) addOverlay(join(folder, name));
  };
  const variables: Record<string, string> = {};
  for (const [variable, folder] of usersCaches(options)) {
    addOverlay(folder);
    if (!isFolder(folder)) variables[variable] = join(privateFolder, variable);
    else if (env[variable] || MOVED_BY_SANDBOX.includes(variable)) variables[variable] = env[variable] || folder;
  }
  const repository = mavenRepository(env);
  addOverlay(repository);
  if (!isFolder(repository) && existsSync(join(checkout, "pom.xml")))
    Object.assign(variables, pointMavenAt(join(privateFolder, "maven")));
  const store = pnpmStore(options);
  if (store) {
    addOverlay(store.folder);
    variables[`${store.prefix}store_dir`] = store.folder;
  }
  more.forEach(addOverlay);
  const overlaid = [...folders].filter((one) => ![...folders].some((other) => other !== one && isInside(other, one)));
  return { overlaid, env: variables };
}
