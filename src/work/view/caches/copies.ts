// In the copy view nothing lies over the user's caches, and a sandbox cannot write them. So a tool gets one of three:
//
//   the user's cache, read-only         where it can build from that
//   a private cache of links to it      in a project of that tool, where it must write as well
//   an empty private cache              otherwise

import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { isFolder } from "../../../base/files.ts";
import { shellWord } from "../../../text/plain.ts";
import { relocate, spellingsOf } from "../relocate.ts";
import {
  type CacheOptions,
  type CacheVariable,
  cacheFolder,
  homeOf,
  mavenRepository,
  type PnpmStore,
  pnpmStore,
  pointMavenAt,
  usersCaches,
} from "./caches.ts";
import { type LinkOptions, type LinkRules, linkCache } from "./links.ts";

const WORKS_READ_ONLY: readonly CacheVariable[] = [
  "PNPM_HOME",
  "YARN_GLOBAL_FOLDER",
  "CARGO_HOME",
  "GOPATH",
  "GOMODCACHE",
  "MAVEN_USER_HOME",
];

/** The caches that are linked to, each with the file that marks a project of its tool. */
const LINKED = {
  cargo: {
    marker: "Cargo.toml",
    skip: /^(?!(registry|git|config|config\.toml)(\/|$))/,
    whole: /^(registry\/src|git\/checkouts)\/[^/]+\/[^/]+$|^git\/db\/[^/]+$/,
    copy: /\/config\.json$/,
  },
  goModules: { marker: "go.mod", skip: /^cache\/(vcs|lock|download\/sumdb)$|\/@v\/(list|.*\.lock)$/, whole: /[^/]@/ },
  goBuilds: { marker: "go.mod", skip: /^(?![\da-f]{2}(\/|$))/, whole: /\// },
  maven: {
    marker: "pom.xml",
    // Without `_remote.repositories`, Maven takes a file as it is and does not ask for it again.
    skip: /(^\.locks|\/_remote\.repositories|\.(lastUpdated|lock|part))$/,
    copy: /-SNAPSHOT\/|(maven-metadata[^/]*|resolver-status\.properties)$/,
  },
  pnpmMetadata: { marker: "pnpm-lock.yaml", skip: /^dlx$/, copy: /^[^/]+$/ },
} satisfies Record<string, LinkRules & { marker: string }>;

export interface CopyCacheOptions extends CacheOptions, LinkOptions {
  /** The workspace's tree. */
  root: string;
  hasNetwork: boolean;
  /** A folder that no command can write, for scripts that go before their programs on the PATH. */
  wrappers: string;
}

/**
 * Cargo and Go build a package again when its source lies at a new path. So they keep the user's cache for as long as
 * `probe` finds every package there, except for the subcommands that download.
 */
function privateWhenNeeded(downloads: string[], probe: string, variables: Record<string, string>): string {
  const settings = Object.entries(variables).map(([name, value]) => `${name}=${shellWord(value)}`);
  return `case " $* " in ${downloads.map((word) => `*" ${word} "*`).join("|")}) false ;;
*) ${probe} </dev/null >/dev/null 2>&1 ;;
esac || export ${settings.join(" ")}`;
}

const REPLACE =
  '(at = index($0, ENVIRON["from"])) { $0 = substr($0, 1, at - 1) ENVIRON["to"] substr($0, at + length(ENVIRON["from"])) } 1';

/** Tells the view's copy of pnpm's records that its packages came from the private store. */
function movePnpmStore({ folder, records }: PnpmStore, to: string, root: string): string {
  return `from=${shellWord(`${folder}/v`)} to=${shellWord(`${to}/v`)}
for record in ${records.map((record) => shellWord(join(root, record))).join(" ")}; do
  grep -qsF "$from" "$record" && text=$(from=$from to=$to awk '${REPLACE}' "$record") && printf '%s\\n' "$text" >"$record"
done`;
}

/** Puts a script first on the PATH that runs `lines` and then the `$real` program. One may be running meanwhile. */
function wrap(program: string, lines: string, wrappers: string): void {
  const file = join(wrappers, program);
  const real = `real=$(PATH=\${PATH##*${shellWord(wrappers)}:}; command -v ${program})`;
  mkdirSync(wrappers, { recursive: true });
  writeFileSync(`${file}.new`, `#!/bin/sh\n${real}\n${lines}\nexec "$real" "$@"\n`, { mode: 0o755 });
  renameSync(`${file}.new`, file);
}

/** The variables for a command, and the folders that a sandbox must let it read. */
interface CachePlan {
  env: Record<string, string>;
  readable: string[];
}

/** A command with no sandbox uses the user's caches as their own commands do, but must not build into their target. */
export function unconfinedCaches(options: CacheOptions): CachePlan {
  const isShared = usersCaches(options).has("CARGO_TARGET_DIR");
  return { env: isShared ? { CARGO_TARGET_DIR: join(options.privateFolder, "CARGO_TARGET_DIR") } : {}, readable: [] };
}

/** For a sandboxed command. `names` are those of the project's files, without their folders. */
export async function planCopyCaches(options: CopyCacheOptions, names: ReadonlySet<string>): Promise<CachePlan> {
  const { env, checkout, root, hasNetwork, privateFolder, wrappers } = options;
  const own = (name: string): string => join(privateFolder, name);
  const variables: Record<string, string> = {};
  const readable: string[] = [];
  const linked = async (name: keyof typeof LINKED, from: string): Promise<string> => {
    if (names.has(LINKED[name].marker)) await linkCache(from, own(name), LINKED[name], options);
    readable.push(from);
    return own(name);
  };
  const mayDownload = (program: string): boolean =>
    hasNetwork && (env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));
  const users = (variable: CacheVariable, usual = ""): string => cacheFolder(variable, env) ?? usual;

  for (const [variable, folder] of usersCaches(options)) {
    if (WORKS_READ_ONLY.includes(variable) && isFolder(folder)) readable.push(folder);
    else variables[variable] = own(variable);
  }
  const usualCaches = process.platform === "darwin" ? join(homeOf(env), "Library", "Caches") : users("XDG_CACHE_HOME");
  variables.GOCACHE = await linked("goBuilds", users("GOCACHE", join(usualCaches, "go-build")));
  // uv would build the project again for its new path, with a build backend that it cannot fetch.
  if (!hasNetwork) variables.UV_NO_SYNC = "1";
  if (names.has(LINKED.maven.marker))
    Object.assign(variables, pointMavenAt(await linked("maven", mavenRepository(env))));

  const scripts: Record<string, string> = {};
  if (mayDownload("cargo")) {
    const CARGO_HOME = await linked("cargo", users("CARGO_HOME"));
    const probe = '"$real" tree --frozen --workspace';
    scripts.cargo = privateWhenNeeded(["add", "fetch", "install", "metadata", "update", "vendor"], probe, {
      CARGO_HOME,
    });
  }
  if (mayDownload("go")) {
    const GOMODCACHE = await linked("goModules", users("GOMODCACHE", join(users("GOPATH"), "pkg", "mod")));
    const probe = 'GOPROXY=off "$real" list -deps -test ./...';
    scripts.go = privateWhenNeeded(["get", "install", "mod", "work"], probe, { GOMODCACHE, GOPATH: own("GOPATH") });
  }
  const store = pnpmStore(options);
  if (store) {
    readable.push(store.folder);
    variables[`${store.prefix}store_dir`] = mayDownload("pnpm") ? own("pnpm") : store.folder;
    variables[`${store.prefix}cache_dir`] = await linked("pnpmMetadata", join(usualCaches, "pnpm"));
    if (mayDownload("pnpm")) scripts.pnpm = movePnpmStore(store, own("pnpm"), root);
  }
  for (const [program, lines] of Object.entries(scripts)) {
    wrap(program, lines, wrappers);
    variables.PATH = `${wrappers}${delimiter}${relocate(env.PATH ?? "", spellingsOf(checkout), root)}`;
  }
  return { env: variables, readable };
}
