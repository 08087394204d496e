// What a view can tell about a file from its name.
import type { RawPath } from "../../git/paths.ts";

const DEPENDENCIES =
  /(^|\/)(node_modules|bower_components|vendor|\.?venv[\w.-]*|site-packages|__pypackages__|\.[tn]ox|deps|Pods|\.yarn|\.pnp\.[\w.]+)(\/|$)/;
const SECRET =
  /^(\.env(rc|[._-].*)?|.*\.(env|pem|key|p12|pfx|jks|keystore|tfvars|tfstate(\.backup)?)|id_(rsa|dsa|ecdsa|ed25519)|\.(netrc|npmrc|pypirc|pgpass|git-credentials|dev\.vars)|\.?(credentials|secrets?)(\.(json|toml|ya?ml))?|auth\.json)$/i;
const EXAMPLE = /\.(example|sample|template)$/i;
const MANIFEST =
  /^(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|bun\.lockb?|(yarn|uv|poetry|pdm|Cargo|composer|mix|Podfile|Gemfile|Pipfile)\.lock|pyproject\.toml|setup\.(py|cfg)|requirements[\w.-]*\.(txt|in)|Pipfile|Gemfile|Podfile|mix\.exs|Cargo\.toml|go\.(mod|sum|work)|pom\.xml|(build|settings)\.gradle(\.kts)?|gradle\.lockfile|libs\.versions\.toml|composer\.json)$/;
const TOOL_CACHE =
  /^(__pycache__|\.(cache|tmp|vite|vite-temp|vitest|\w+_cache|eslintcache|coverage|phpunit\..*cache))$/;

export const nameOf = (path: RawPath): string => path.slice(path.lastIndexOf("/") + 1);

/** Whether a path is, or lies in, a folder that a package manager fills. */
export const isDependency = (path: RawPath): boolean => DEPENDENCIES.test(path);

export const isSecretName = (name: string): boolean => SECRET.test(name) && !EXAMPLE.test(name);

/** Whether a file says which packages a project needs. */
export const isManifest = (path: string): boolean => MANIFEST.test(nameOf(path)) && !isDependency(path);

/** Whether tools make this by themselves, so that it is nobody's work. */
export const isToolCache = (name: string): boolean => TOOL_CACHE.test(name);
